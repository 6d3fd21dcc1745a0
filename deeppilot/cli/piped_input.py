"""Standard input, as part of a headless prompt."""

from __future__ import annotations

import os
import select
import sys
import time

from deeppilot import charsets
from deeppilot.frontends.language import tr
from deeppilot.settings.schema import SettingsError

_LARGEST = 16 << 20
_PATIENCE = 3.0


def read_piped_input(required: bool) -> str:
    """All of it. If it is slow to end, as that of `tail -f` is, the user is told what we wait for."""
    if sys.stdin is None or (sys.stdin.isatty() and not required):
        return ""
    data = bytearray()
    ended = _read_into(data, _PATIENCE)
    if not (ended or data or required):
        # A parent that leaves its pipe open and silent, as many do, must not hang us.
        told = tr(
            "Nothing came on standard input in {seconds} s; going on. `-p -` waits for it.", seconds=int(_PATIENCE)
        )
        print(told, file=sys.stderr)
    elif not ended:
        print(_waiting(len(data)), file=sys.stderr, flush=True)
        _read_into(data, None)
    return charsets.decode(bytes(data)).rstrip("\n")


def _waiting(size: int) -> str:
    if sys.stdin.isatty():
        return tr("Waiting for the prompt on standard input. End it with Ctrl-D.")
    return tr(
        "Waiting for standard input to end ({size} bytes so far). If it never will, as with `tail -f`, press Ctrl-C "
        "and pipe a part of it, as with `tail -n 200`.",
        size=size,
    )


def _read_into(data: bytearray, seconds: float | None) -> bool:
    """False if the time ran out before the input did."""
    began = time.monotonic()
    while len(data) <= _LARGEST:
        left = None if seconds is None else seconds - (time.monotonic() - began)
        if (left is not None and left <= 0) or not select.select([0], [], [], left)[0]:
            return False
        piece = os.read(0, 1 << 20)
        if not piece:
            return True
        data += piece
    raise SettingsError(tr("The piped input is over 16 MiB. Save it to a file, and name the file in the prompt."))
