"""The sandbox on Linux, in two layers of bubblewrap.

The outer one lasts for the session, and only holds a network and a process table: so a later command can reach, and
kill, a server that an earlier one started. Each command joins it with `nsenter`, and gets its own inner layer of
mounts. That has its own user namespace too, which keeps it out of the outer layer's files under /proc.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import socket
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import private_folder
from deeppilot.workspace.process import processes
from deeppilot.workspace.sandbox.access import Access, Wrapping
from deeppilot.workspace.sandbox.finding_secrets import SandboxError
from deeppilot.workspace.sandbox.layout import Layout
from deeppilot.workspace.sandbox.mounts import Mounts

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PACKAGES = {"bwrap": "bubblewrap", "nsenter": "util-linux"}
_ANSWER_SECONDS = 30


class Bubblewrap:
    def __init__(self, layout: Layout, watch_record: Path, on_lost_cover: Callable[[str], None]) -> None:
        self.first_pid = 0
        """That of first_process.py, as the machine numbers it. 0 while the outer layer does not run."""
        self._layout, self._watch_record, self._on_lost_cover = layout, watch_record, on_lost_cover
        self._programs = {name: layout.program(name) or "" for name in _PACKAGES}
        self._outer: processes.Process | None = None
        self._channel: socket.socket | None = None
        self._said, self._ready = bytearray(), asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._outer is not None and self._outer.status is None

    async def open(self) -> None:
        """Starts the outer layer."""
        await self.close()
        for name, package in _PACKAGES.items():
            if not self._programs[name]:
                raise SandboxError(Phrase("sandbox.program_missing", program=name, package=package))
        self._outer = outer = self._start_outer()
        waits = [asyncio.ensure_future(self._ready.wait()), asyncio.ensure_future(outer.wait())]
        try:
            await asyncio.wait(waits, timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            found = re.search(rb'"child-pid": (\d+)', self._said)
            if not self._ready.is_set() or not found:
                raise SandboxError(self.explain(re.sub(r"\{.*\}", "", self._said.decode(errors="replace")).strip()))
            self.first_pid = int(found[1])
        except BaseException:
            await self.close()
            raise
        finally:
            for wait in waits:
                wait.cancel()

    @contextmanager
    def wrap(self, access: Access, cwd: Path) -> Iterator[Wrapping]:
        mounts = Mounts(self._layout, access)
        options = ["--unshare-user", "--cap-drop", "ALL", "--chdir", str(cwd), *mounts.options()]
        # On the command line, all these paths would flood `ps` and be hit by `pkill -f`.
        with tempfile.TemporaryFile(dir=self._layout.scratch) as file:
            file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
            file.seek(0)
            argv = [self._programs["nsenter"], f"--target={self.first_pid}", "--preserve-credentials"]
            argv += ["--user", "--mount", "--net", "--pid", "--ipc", "--"]
            argv += [self._programs["bwrap"], "--args", str(file.fileno()), "--"]
            yield Wrapping(argv, descriptors=(file.fileno(),), covers=tuple(mounts.covers))

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """A socket in the sandbox's network."""
        descriptors = self._ask({"socket": family})
        if not descriptors:
            raise OSError(f"the sandbox has no sockets of the kind {family.name}")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def keep_covers(self, kept: Collection[tuple[str, ...]], added: Collection[tuple[str, ...]] = ()) -> None:
        """`kept` are those of all running commands. `added` are mounted for them now."""
        self._ask({"keep": [*kept], "add": [*added]})

    def activity(self) -> object | None:
        """A value that changes whenever any sandboxed process runs. None while one does, or if that is not known."""
        counts = {}
        try:
            for status in Path(f"/proc/{self.first_pid}/root/proc").glob("[0-9]*/task/*/status"):
                text = status.read_bytes()
                if status.parents[2].name != "1":
                    if not re.search(rb"(?m)^State:\s+[STZ]", text):
                        return None
                    counts[status.parent.name] = text.rpartition(b"\nvoluntary_ctxt_switches")[2]
        except OSError:
            return None
        return counts or None

    def explain(self, said: str) -> str:
        with suppress(OSError):
            if APPARMOR_SWITCH.read_text().strip() == "1":
                return Phrase("sandbox.apparmor", said=said[:500], bwrap=os.path.realpath(self._programs["bwrap"]))
        return Phrase("sandbox.bubblewrap_failed", said=said[:500] or Phrase("sandbox.no_reason"))

    async def close(self) -> None:
        if self._channel:
            self._channel.close()  # The first process then ends the rest, and exits.
        outer, self._outer, self._channel, self.first_pid = self._outer, None, None, 0
        if outer:
            with suppress(TimeoutError):
                await asyncio.wait_for(outer.wait(), 1)
            await outer.end()

    def _start_outer(self) -> processes.Process:
        self._said.clear()
        self._ready.clear()
        argv = [self._programs["bwrap"], "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc"]
        argv += ["--as-pid-1", "--dev-bind", "/", "/", "--proc", "/proc", "--json-status-fd", "2"]
        argv += self._overlays()
        script = Path(__file__).with_name("first_process.py")
        argv += [os.path.realpath(sys.executable), "-I", "-S", str(script), str(self._watch_record)]
        env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_ANSWER_SECONDS)
        with theirs:
            return processes.start(argv, cwd=Path("/"), env=env, stdin=theirs.fileno(), on_output=self._hear)

    def _overlays(self) -> Iterator[str]:
        """They are mounted here, once for all commands: two overlays must not write to one folder."""
        root = self._layout.workspace.root
        for number, (own, lent) in enumerate(self._layout.view.borrowed.items()):
            work = private_folder(root.with_name(f"{root.name}.overlays") / str(number))
            yield from ("--overlay-src", str(lent), "--overlay", str(own), str(work), str(own))

    def _hear(self, data: bytes) -> None:
        self._said.extend(data)
        if b"child-pid" in self._said and b"ready" in self._said:
            self._ready.set()
        for line in re.findall(rb'\{"cover-lost": ".*"\}', data):
            self._on_lost_cover(json.loads(line)["cover-lost"])

    def _ask(self, request: dict[str, object]) -> list[int]:
        """The descriptors that came with the answer. It takes microseconds, so it does not go through the loop."""
        if self._channel is None:
            raise ConnectionError("the sandbox has closed")
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        answer, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not answer:
            raise ConnectionError("the sandbox has closed")
        return descriptors
