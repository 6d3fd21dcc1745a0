"""For tests of the sandbox."""

import os
import shlex
import sys

PYTHON = shlex.quote(os.path.realpath(sys.executable)) + " -S"


def write(path, text="SECRET\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


async def succeeded(terminal, attempts):
    """Those of the commands that exit 0."""
    script = "\n".join(f"({attempt}) >/dev/null 2>&1 && echo {shlex.quote(attempt)}" for attempt in attempts)
    lines = (await terminal.bash(f"{script}\necho end")).text.split("\n")
    return lines[: lines.index("end")]
