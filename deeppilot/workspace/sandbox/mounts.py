"""One command's mounts on Linux, as options for bubblewrap."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.paths import is_secret
from deeppilot.workspace.sandbox.access import Access
from deeppilot.workspace.sandbox.layout import Layout, real_path


@dataclass(frozen=True)
class _Mount:
    option: str
    source: Path | None = None

    def options(self, at: Path) -> tuple[str, ...]:
        return (self.option, str(self.source), str(at)) if self.source else (self.option, str(at))


_EMPTY_FOLDER = _Mount("--tmpfs")
_UNREADABLE_FILE = _Mount("--ro-bind", Path("/dev/null"))


class Mounts:
    """Its methods take real paths. The layout's view says where each is mounted."""

    def __init__(self, layout: Layout, access: Access) -> None:
        self.covers: list[tuple[str, str, str]] = []
        self._layout, self._seen = layout, layout.view.seen
        self._immovable: dict[Path, list[Path]] = {}
        """By the writable mount that they lie in."""
        self._table = {
            Path("/"): _Mount("--ro-bind", Path("/")),
            Path("/dev"): _Mount("--dev"),
            # The kernel's settings in /proc belong to root, which needs no capability to write them.
            Path("/proc"): _Mount("--bind" if os.geteuid() else "--ro-bind", Path("/proc")),
        }
        self._add_folders(access)
        self._add_covers(access)
        self._hide_secrets_from_git(access)

    def options(self) -> Iterator[str]:
        for path, mount in sorted(self._table.items()):
            self._clear_way(path)
            yield from mount.options(path)
            if folders := self._immovable.get(path):
                # A folder that is mounted on cannot be renamed, but neither can a file be renamed into it. So these
                # mounts go beneath a second one of the whole: there they still hold, and split nothing.
                for folder in folders:
                    yield from _Mount("--bind", folder).options(self._seen(folder))
                yield from mount.options(path)
        for path, mount in self._table.items():
            if mount is _EMPTY_FOLDER:
                yield from ("--remount-ro", str(path))

    def _add_folders(self, access: Access) -> None:
        if os.path.isdir("/run"):
            self._table[real_path("/run")] = _EMPTY_FOLDER
        for seen, private in self._layout.replaced.items():
            self._table[seen] = _Mount("--bind", private_folder(private))
        for path in self._layout.tools:
            if os.path.exists(path) and not self._shows(path) and path not in self._table:
                self._bind("--ro-bind", path)
        for path in filter(os.path.exists, access.readable):
            self._bind("--ro-bind", path)
        for path in filter(os.path.exists, access.writable):
            self._bind("--bind", path)
        beside = self._seen(access.writable[0]).parent
        if beside not in self._table and not self._shows(beside):
            self._table[beside] = _EMPTY_FOLDER

    def _add_covers(self, access: Access) -> None:
        for path in sorted((*access.hidden, *_sockets())):
            if os.path.exists(path) and self._shows(path):
                self._table[self._seen(path)] = _EMPTY_FOLDER if path.is_dir() else _UNREADABLE_FILE
                self._keep(path, "hidden")
        for path in (*map(real_path, access.settings), *access.uncovered):
            if os.path.exists(path) and self._shows(path):
                self._bind("--ro-bind", path)
                self._keep(path, "read_only")
        for folder in access.immovable:
            holder = self._holder(self._seen(folder))
            if self._shows(folder) and holder != self._seen(folder) and self._table[holder].option == "--bind":
                self._immovable.setdefault(holder, []).append(folder)
                self._keep(folder, "immovable")

    def _hide_secrets_from_git(self, access: Access) -> None:
        """`git add -A` would fail on a hidden file, so git is told to ignore those names."""
        names = sorted({path.name for path in access.hidden if is_secret(path) and "\n" not in path.name})
        for path in filter(self._shows, access.git_excludes if names else ()):
            with suppress(OSError):
                copy = _copy_with_names(path, names, self._layout.scratch / "excludes")
                self._table[self._seen(path)] = _Mount("--ro-bind", copy)

    def _bind(self, option: str, path: Path) -> None:
        self._table[self._seen(path)] = _Mount(option, path)

    def _keep(self, path: Path, how: str) -> None:
        self.covers.append((str(path), str(self._seen(path)), how))

    def _holder(self, seen: Path) -> Path:
        return next(folder for folder in (seen, *seen.parents) if folder in self._table)

    def _shows(self, path: Path) -> bool:
        """Whether a command can find this real file."""
        seen = self._seen(path)
        holder = self._holder(seen)
        source = self._table[holder].source
        return source is not None and source / seen.relative_to(holder) == path

    def _clear_way(self, path: Path) -> None:
        """Mount points in the private folders are made by bubblewrap, which must not follow a command's link there."""
        holder = self._holder(path.parent)
        spot = self._table[holder].source
        if spot and spot in self._layout.view.private:
            for name in path.relative_to(holder).parts:
                spot /= name
                if os.path.islink(spot):
                    spot.unlink()


def _copy_with_names(excludes: Path, names: list[str], folder: Path) -> Path:
    with open(os.open(excludes, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        lines = [file.read(1 << 20) or b"", *(os.fsencode(re.sub(r"[][*?!#\\ ]", r"\\\g<0>", name)) for name in names)]
    text = b"\n".join(lines) + b"\n"
    copy = private_folder(folder) / hashlib.sha256(text).hexdigest()
    if not copy.exists():
        copy.write_bytes(text)
    return copy


def _sockets() -> set[Path]:
    """The host's Unix sockets. A read-only mount would not keep a command from connecting to them."""
    with suppress(OSError):
        names = set(re.findall(rb"(?m)^\S+(?: +\S+){6} (/.*)$", Path("/proc/net/unix").read_bytes()))
        paths = {real_path(os.fsdecode(name)) for name in names}
        return {path for path in paths if os.path.exists(path) and path.is_socket()}
    return set()
