"""Where DeepPilot keeps its own files. All of them are private to the user, and none is in a workspace."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    config: Path
    state: Path

    @staticmethod
    def find() -> Home:
        if chosen := os.environ.get("DEEPPILOT_HOME", "").strip():
            folder = Path(os.path.expanduser(chosen)).resolve()
            return Home(folder, folder)
        import platformdirs

        config, state = platformdirs.user_config_path("deeppilot"), platformdirs.user_data_path("deeppilot")
        return Home(config.resolve(), state.resolve())

    def project(self, root: Path) -> Path:
        """The folder for one workspace's sessions, checkpoints, rules and trust."""
        name = re.sub(rb"[^\w.-]+", b"_", os.fsencode(root.name))[:40].decode()  # From bytes: the same in any locale.
        return self.state / "projects" / f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def find_root(cwd: Path) -> Path:
    """The git root, or `cwd` where there is none."""
    return next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), cwd)


def private_folder(folder: Path) -> Path:
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
    return folder


def write_private(path: Path, content: str | bytes, durable: bool = False) -> None:
    """Replaces one of our own files, whole or not at all. A link to it, as from a dotfiles folder, stays a link.

    `durable` waits for the disk, so that this holds through a power cut too.
    """
    path = path.resolve()
    draft = private_folder(path.parent) / f".{path.name}.{os.urandom(4).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Waits until the disk has the folder's new names, on the file systems that can tell."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
