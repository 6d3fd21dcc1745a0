"""Standing instructions: `AGENTS.md`, or else `CLAUDE.md`, from the user and from the repository."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from deeppilot.settings.files import read_small
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace, is_secret

TOPIC = "instructions:"
_NAMES = ("AGENTS.md", "CLAUDE.md")


class Instructions:
    def __init__(self, workspace: Workspace, cwd: Path) -> None:
        self._workspace = workspace
        self._folders = dict.fromkeys([workspace.home.config, workspace.root])
        self._cache: dict[Path, tuple[tuple[int, ...], str]] = {}
        self.problems: list[str] = []
        """For the user, who takes them out."""
        self.visit([str(cwd)])

    def visit(self, paths: Iterable[str]) -> None:
        """The agent works at these paths, so the instructions in their folders now apply."""
        root = self._workspace.root
        for path in map(Path, paths):
            for folder in (*reversed(path.parents), path) if path.is_relative_to(root) else ():
                if folder not in self._folders and folder.is_relative_to(root) and self._file_in(folder):
                    self._folders[folder] = None

    def facts(self) -> dict[str, str]:
        """By topic. Read again whenever a file has changed."""
        found = ((folder, self._file_in(folder)) for folder in self._folders)
        return {f"{TOPIC}{folder}": text for folder, file in found if file and (text := self._text(file))}

    @staticmethod
    def _file_in(folder: Path) -> Path | None:
        try:
            return next((folder / name for name in _NAMES if (folder / name).is_file()), None)
        except OSError:
            return None

    def _text(self, file: Path) -> str:
        status = file.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if self._cache.get(file, ((), ""))[0] != stamp:
            self._cache[file] = (stamp, self._read(file))
        return self._cache[file][1]

    def _read(self, file: Path) -> str:
        workspace, real = self._workspace, file.resolve()
        own = file.parent == workspace.home.config
        # These are read unasked, so a stranger's link must not lead to something private.
        if not own and (not workspace.contains(real) or is_secret(real)):
            self.problems.append(f"{file} is skipped: it links to {real}, which is secret or outside the workspace.")
            return ""
        try:
            text = read_small(file).strip()
        except SettingsError as error:
            self.problems.append(f"{error} It is skipped.")
            return ""
        source = "the user's own AGENTS.md" if own else workspace.display(file)
        return f"\nInstructions from {source}, as it now stands:\n{text}" if text else ""
