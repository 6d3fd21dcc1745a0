"""The sandbox on macOS: a profile for `sandbox-exec`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deeppilot.workspace.sandbox.access import Access, Wrapping

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""


class Seatbelt:
    """The profile names paths, present or not, so there is nothing to set up or to tidy."""

    forks = False

    async def open(self) -> None:
        pass

    @contextmanager
    def wrap(self, access: Access, scratch: Path, cwd: Path) -> Iterator[Wrapping]:
        rules = [
            *((path, "allow file-read* file-write* (subpath {})") for path in (*access.writable, scratch)),
            *((path, "allow file-read* (subpath {})") for path in access.readable),
            *((path, "deny file-read-data file-write* (subpath {})") for path in access.hidden),
            *((real, "deny file-write* (subpath {})") for path in access.frozen for real in {path, path.resolve()}),
            *((path, "deny file-write-unlink (literal {})") for path in access.pinned),
            (scratch, "allow network-bind network-outbound (subpath {})"),
        ]
        rules.sort(key=lambda rule: len(rule[0].parts))  # The last rule that matches decides.
        # Paths go in as parameters, so that none can be read as part of the profile.
        profile = _BASE + "".join("(" + rule.format(f'(param "P{n}")') + ")\n" for n, (_, rule) in enumerate(rules))
        parameters = [f"-DP{number}={path}" for number, (path, _) in enumerate(rules)]
        cache = scratch / "cache"
        variables = {"TMPDIR": str(scratch / "tmp"), "XDG_CACHE_HOME": str(cache), "npm_config_cache": f"{cache}/npm"}
        yield Wrapping(["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"], variables)

    def explain(self, said: str) -> str:
        return f"sandbox-exec failed: {said}. It cannot start inside another sandbox."

    def tidy(self, idle: bool) -> list[str]:
        return []

    async def close(self) -> None:
        pass
