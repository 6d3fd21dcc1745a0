"""The sandbox on Linux, in two layers of bubblewrap.

The outer one lasts for the session, and only holds a network and a process table: so a later command can reach, and
kill, a server that an earlier one started. Each command joins it with `nsenter`, and gets its own inner layer of
mounts. That has its own user namespace too, which keeps it out of the outer layer's files under /proc.
"""

from __future__ import annotations

import asyncio
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.paths import is_secret
from deeppilot.workspace.process import processes
from deeppilot.workspace.sandbox.access import Access, SandboxError, Wrapping
from deeppilot.workspace.sandbox.protected_paths import Guards

_INSTALLED_IN_CACHE = ("pypoetry/virtualenvs", "ms-playwright")
_SYSTEM_IN_RUN = ("/run/current-system", "/run/opengl-driver")  # NixOS


class Bubblewrap:
    forks = True

    def __init__(self, find_program: Callable[[str], str | None]) -> None:
        self._programs = {name: find_program(name) or "" for name in ("bwrap", "nsenter", "bash")}
        self._guards = Guards()
        self._outer: processes.Process | None = None
        self._lifeline = self._first_pid = 0

    async def open(self) -> None:
        """Starts the outer layer, unless it runs."""
        if self._outer and self._outer.status is None:
            return
        await self.close()
        for name, package in (("bwrap", "bubblewrap"), ("nsenter", "util-linux"), ("bash", "bash")):
            if not self._programs[name]:
                raise SandboxError(f"{name} is not on PATH. Install the package {package} (apt install {package}).")
        said, ready = bytearray(), asyncio.Event()

        def hear(data: bytes) -> None:
            said.extend(data)
            if b"child-pid" in said and b"ready\n" in said:
                ready.set()

        # Bash, as process 1, reaps orphans. It exits when our end of the pipe closes, and the kernel ends the rest.
        outlet, self._lifeline = os.pipe()
        argv = [self._programs["bwrap"], "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc"]
        argv += ["--as-pid-1", "--dev-bind", "/", "/", "--proc", "/proc", "--json-status-fd", "2"]
        argv += [self._programs["bash"], "--norc", "-c", "echo ready; read", "deeppilot-sandbox"]
        try:
            self._outer = outer = processes.start(argv, cwd=Path("/"), env={}, stdin=outlet, on_output=hear)
        finally:
            os.close(outlet)
        waits = [asyncio.ensure_future(ready.wait()), asyncio.ensure_future(outer.wait())]
        try:
            await asyncio.wait(waits, timeout=30, return_when=asyncio.FIRST_COMPLETED)
            if not ready.is_set() or not (found := re.search(rb'"child-pid": (\d+)', said)):
                raise SandboxError(self.explain(re.sub(r"\{.*\}", "", said.decode(errors="replace")).strip()))
            self._first_pid = int(found[1])
        except BaseException:
            await self.close()
            raise
        finally:
            for wait in waits:
                wait.cancel()

    @contextmanager
    def wrap(self, access: Access, scratch: Path, cwd: Path) -> Iterator[Wrapping]:
        cache = Path(os.path.realpath(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"))
        if not os.path.isdir(cache):
            cache = Path("/tmp/.cache")
        options = ["--unshare-user", "--cap-drop", "ALL", "--chdir", str(cwd)]
        options += self._mounts(access, scratch, cache).arguments(scratch)
        # On the command line, all these paths would flood `ps` and be hit by `pkill -f`.
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
            file.seek(0)
            argv = [self._programs["nsenter"], f"--target={self._first_pid}", "--preserve-credentials"]
            argv += ["--user", "--mount", "--net", "--pid", "--ipc", "--"]
            argv += [self._programs["bwrap"], "--args", str(file.fileno()), "--"]
            variables = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(cache), "npm_config_cache": str(cache / "npm")}
            yield Wrapping(argv, variables, (file.fileno(),))

    def _mounts(self, access: Access, scratch: Path, cache: Path) -> _Mounts:
        mounts = _Mounts()
        for folder in ("/run", "/tmp", "/var/tmp"):
            if os.path.isdir(folder):
                mounts.add(Path(folder).resolve(), *(("--tmpfs",) if folder == "/run" else ("--bind", scratch / "tmp")))
        mounts.add(cache, "--bind", scratch / "cache")
        for path in _tools(cache):
            if not mounts.shows(path) and path not in mounts.table and not any(map(path.is_relative_to, access.hidden)):
                mounts.add(path, "--ro-bind", path)
        for paths, how in ((access.readable, "--ro-bind"), (access.writable, "--bind")):
            for path in filter(os.path.exists, paths):
                mounts.add(path, how, path)
        # In the private /tmp, a write beside the workspace would seem to succeed, and be lost.
        if (above := access.writable[0].parent) not in mounts.table and not mounts.shows(above):
            mounts.add(above, "--tmpfs")
        for path in sorted((*access.hidden, *_sockets()), key=_depth):
            if os.path.exists(path) and mounts.shows(path):
                mounts.add(path, *(("--tmpfs",) if path.is_dir() else ("--ro-bind", "/dev/null")))
        for path in filter(mounts.shows, access.pinned):
            mounts.add(path, "--bind", path)
        # With this file in it, a placeholder is nothing that `git clean` or `git stash -u` would try to remove.
        if not (blank := scratch / "blank").exists():
            (private_folder(blank) / ".gitignore").write_text("*\n")
        for path in filter(mounts.shows, access.frozen):
            real = Path(os.path.realpath(path))
            if self._guards.guard(path):
                mounts.add(path, "--ro-bind", blank)
            elif os.path.exists(real) and mounts.shows(real):
                mounts.add(real, "--ro-bind", real)
        # `git add -A` would fail on a hidden file, so git is told to ignore those names.
        if names := sorted({path.name for path in access.hidden if is_secret(path) and "\n" not in path.name}):
            for path in filter(mounts.shows, access.git_excludes):
                with suppress(OSError):
                    mounts.add(path, "--ro-bind", _copy_with_names(path, names, scratch / "excludes"))
        return mounts

    def explain(self, said: str) -> str:
        return (
            f"bubblewrap failed: {said[:500] or 'it gave no reason'}. It needs unprivileged user namespaces: see the "
            "sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or your container's "
            "security options."
        )

    def tidy(self, idle: bool) -> list[str]:
        return self._guards.tidy(idle)

    async def close(self) -> None:
        if self._lifeline:
            os.close(self._lifeline)
        outer, self._outer, self._lifeline = self._outer, None, 0
        if outer:
            with suppress(TimeoutError):
                await asyncio.wait_for(outer.wait(), 1)
            await outer.end()


class _Mounts:
    def __init__(self) -> None:
        self.table: dict[Path, tuple[str, ...]] = {}
        self.add(Path("/"), "--ro-bind", "/")
        self.add(Path("/dev"), "--dev")
        # The kernel's settings in /proc belong to root, which needs no capability to write them.
        self.add(Path("/proc"), "--bind" if os.geteuid() else "--ro-bind", "/proc")

    def add(self, path: Path, *how: str | Path) -> None:
        self.table[path] = tuple(map(str, how))

    def shows(self, path: Path) -> bool:
        """Whether the real file is what a command would find at `path`."""
        cover = next(folder for folder in (path, *path.parents) if folder in self.table)
        return self.table[cover][-1] == str(cover)

    def arguments(self, scratch: Path) -> Iterator[str]:
        for path in sorted(self.table, key=_depth):
            self._clear_way(path, scratch)
            yield from (*self.table[path], str(path))
        for path, how in self.table.items():
            if how == ("--tmpfs",):
                yield from ("--remount-ro", str(path))

    def _clear_way(self, path: Path, scratch: Path) -> None:
        """Mount points in the private folders are made by bubblewrap, which must not follow a command's link there."""
        cover = next((folder for folder in path.parents if folder in self.table), None)
        if cover and (spot := Path(self.table[cover][-1])).parent == scratch:
            for name in path.relative_to(cover).parts:
                if os.path.islink(spot := spot / name):
                    spot.unlink()


def _tools(cache: Path) -> list[Path]:
    """What commands need, but the private folders might cover: a virtual environment in /tmp, say."""
    named = [os.environ.get(name, "") for name in ("HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "GIT_CONFIG_GLOBAL")]
    named += [sys.prefix, sys.base_prefix, *os.get_exec_path(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    named += [os.path.dirname(folder) for folder in os.get_exec_path() if os.path.exists(f"{folder}/../pyvenv.cfg")]
    named += [str(cache / name) for name in _INSTALLED_IN_CACHE]
    found = {Path(os.path.realpath(name)) for name in named if os.path.isabs(name) and os.path.exists(name)}
    return sorted({*found, *(Path(name) for name in _SYSTEM_IN_RUN if os.path.exists(name))}, key=_depth)


def _copy_with_names(excludes: Path, names: list[str], folder: Path) -> Path:
    with open(os.open(excludes, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        lines = [file.read(1 << 20) or b"", *(os.fsencode(re.sub(r"[][*?!#\\ ]", r"\\\g<0>", name)) for name in names)]
    text = b"\n".join(lines) + b"\n"
    if not (copy := private_folder(folder) / hashlib.sha256(text).hexdigest()).exists():
        copy.write_bytes(text)
    return copy


def _sockets() -> set[Path]:
    """The host's Unix sockets. A read-only mount would not keep a command from connecting to them."""
    with suppress(OSError):
        names = set(re.findall(rb"(?m)^\S+(?: +\S+){6} (/.*)$", Path("/proc/net/unix").read_bytes()))
        paths = {Path(os.path.realpath(os.fsdecode(name))) for name in names}
        return {path for path in paths if os.path.exists(path) and path.is_socket()}
    return set()


def _depth(path: Path) -> int:
    return len(path.parts)
