"""The sandbox on macOS: a profile for `sandbox-exec`. It names paths, present or not, so nothing has to be watched."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.sandbox.access import Access, Wrapping
from deeppilot.workspace.sandbox.layout import Layout, real_path

# dirhelper tells a program where the user's temporary folder is, and trustd checks certificates.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
(allow mach-lookup (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.trustd.agent"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-write-data file-ioctl (literal "/dev/tty"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR = 65537, 65538


class Seatbelt:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    @contextmanager
    def wrap(self, access: Access, cwd: Path) -> Iterator[Wrapping]:
        layout = self._layout
        writable = (*_users_temporary_folders(), *access.writable, layout.tmp, layout.cache)
        read_only = (*access.settings, *map(real_path, access.settings), *access.uncovered)
        rules = [
            *((path, "allow file-read* file-write* (subpath {})") for path in writable),
            *((path, "allow file-read* (subpath {})") for path in access.readable),
            *((path, "deny file-read-data file-write* (subpath {})") for path in access.hidden),
            *((path, "deny file-write* (subpath {})") for path in dict.fromkeys(read_only)),
            *((path, "deny file-write-unlink (literal {})") for path in access.immovable),
            (layout.tmp, "allow network-bind network-outbound (subpath {})"),
        ]
        rules.sort(key=lambda rule: len(rule[0].parts))  # The last rule that matches decides.
        # Paths go in as parameters, so that none can be read as part of the profile.
        profile = _BASE + "".join("(" + rule.format(f'(param "P{n}")') + ")\n" for n, (_, rule) in enumerate(rules))
        parameters = [f"-DP{number}={path}" for number, (path, _) in enumerate(rules)]
        yield Wrapping(["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"])

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """The sandbox shares the machine's loopback."""
        return socket.socket(family)

    def explain(self, said: str) -> str:
        return Phrase("sandbox.seatbelt_failed", said=said)


def _users_temporary_folders() -> list[Path]:
    """`mktemp` and Apple's git ask the system for these, and take no notice of TMPDIR."""
    folders = []
    for name in (_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR):
        with suppress(OSError, ValueError):
            if folder := os.confstr(name):
                folders.append(real_path(folder))
    return folders
