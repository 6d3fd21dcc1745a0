"""JSON on standard output, for programs to read."""

from __future__ import annotations

import sys

from deeppilot.core import codec


def print_json(value: object) -> None:
    """One line, in UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(codec.encode(value).encode() + b"\n")
    sys.stdout.buffer.flush()
