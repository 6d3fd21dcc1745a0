"""From entries in the store back to files on disk."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, child, parents
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.files.writing import draft_beside, replace_bytes
from deeppilot.workspace.paths import Workspace

_LARGEST_IN_MEMORY = 256 << 20


def settle(root: Path, wanted: Iterable[Delta], present: Mapping[str, Entry]) -> tuple[list[Delta], dict[str, str]]:
    """What can be done of `wanted`, with any folders that it needs, outermost first; and why the rest cannot.

    Nothing is removed or replaced that `wanted` does not name, and nothing is written through a link.
    """
    deltas = {delta.path: delta for delta in wanted}
    refused: dict[str, str] = {}
    for path, delta in sorted(deltas.items(), reverse=True):
        if not delta.old.known:
            refused[path] = Phrase("undo.refused_unsaved")
        elif delta.old.kind == "folder" != delta.new.kind and not _will_be_empty(root, path, deltas):
            refused[path] = Phrase("undo.refused_not_empty")
        if path in refused:
            del deltas[path]
    for path, delta in sorted(deltas.items()):
        if delta.new == ABSENT:
            continue
        above = {folder: deltas[folder].new if folder in deltas else present[folder] for folder in parents(path)}
        if obstacle := next((name for name, entry in above.items() if entry.kind not in ("folder", "absent")), None):
            refused[path] = Phrase("undo.refused_no_folder", path=obstacle)
            del deltas[path]
            continue
        for folder in (name for name, entry in above.items() if entry == ABSENT):
            made = present[folder] if present[folder].kind == "folder" else Entry("folder", 0o755)
            deltas[folder] = Delta(folder, present[folder], made)
    return sorted((delta for delta in deltas.values() if delta.old != delta.new), key=_depth), refused


def restore(objects: Objects, workspace: Workspace, deltas: Sequence[Delta]) -> dict[str, str]:
    """Carries out what `settle` gave. One path's failure does not stop the rest; each is returned with its cause."""
    root = workspace.root
    failures: dict[str, str] = {}

    @contextmanager
    def trying(delta: Delta) -> Iterator[Path]:
        try:
            yield root / delta.path
        except (OSError, CheckpointError) as error:
            failures[delta.path] = getattr(error, "strerror", None) or str(error)

    with _writable({(root / delta.path).parent for delta in deltas}):
        for delta in reversed(deltas):
            with trying(delta) as path:
                if delta.old.kind == "folder" != delta.new.kind:
                    path.rmdir()
                elif delta.old.has_content and not delta.new.has_content:
                    path.unlink()
        for delta in deltas:
            if any(part in failures for part in (*parents(delta.path), delta.path)):
                continue
            with trying(delta) as path:
                if delta.new.has_content:
                    _write(objects, path, delta, workspace.state / "recovery")
                elif delta.new.kind == "folder" != delta.old.kind:
                    path.mkdir(0o700)
    for delta in reversed(deltas):
        if delta.new.kind == "folder" and not any(part in failures for part in (*parents(delta.path), delta.path)):
            with trying(delta) as path:
                path.chmod(delta.new.mode)
    return failures


def _write(objects: Objects, path: Path, delta: Delta, recovery: Path) -> None:
    old, new = delta.old, delta.new
    # A hard link that was made since must not carry the old content to the file at its other end.
    same_file = old.kind == new.kind == "file" and old.inode in (0, new.inode)
    data = objects.get_small(new.oid, _LARGEST_IN_MEMORY) if same_file else None
    if data is not None:
        if old.oid != new.oid:
            if not old.mode & stat.S_IWUSR or old.mode & ~new.mode:
                path.chmod(old.mode & new.mode | stat.S_IWUSR)  # Private content is never in a file open to more.
            replace_bytes(path, data, recovery)
        if stat.S_IMODE(path.stat().st_mode) != new.mode:
            path.chmod(new.mode)
        return
    draft = draft_beside(path)
    try:
        if new.kind == "link":
            os.symlink(objects.get(new.oid), draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.writelines(objects.pieces(new.oid))
            draft.chmod(new.mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _writable(folders: Iterable[Path]) -> Iterator[None]:
    """Opens read-only folders for the length of the work."""
    modes = {}
    for folder in folders:
        with suppress(OSError):
            mode = folder.lstat().st_mode
            if stat.S_ISDIR(mode) and not mode & stat.S_IWUSR:
                folder.chmod(stat.S_IMODE(mode) | stat.S_IWUSR)
                modes[folder] = stat.S_IMODE(mode)
    try:
        yield
    finally:
        for folder, mode in modes.items():
            with suppress(OSError):
                if stat.S_ISDIR(folder.lstat().st_mode):
                    folder.chmod(mode)


def _will_be_empty(root: Path, folder: str, deltas: Mapping[str, Delta]) -> bool:
    try:
        inside = [child(folder, name) for name in os.listdir(root / folder)]
    except OSError:
        return False
    return all(path in deltas and deltas[path].new == ABSENT for path in inside)


def _depth(delta: Delta) -> list[str]:
    return list(Path(delta.path).parts)
