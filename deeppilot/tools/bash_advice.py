"""Advice for a command that went wrong because of how we run it: with no terminal, no editor and no `.bashrc`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deeppilot.workspace.process.environment import LIST_UNEDITED
from deeppilot.workspace.process.job import Job

_NOT_FOUND = re.compile(r"([\w.+-]{1,80})(?:: |：)(?:command not found|未找到命令)|Run '(conda|mamba) (?:shell )?init'")
_UNANSWERED_PROMPT = re.compile(
    r"^(?:\((?:Pdb|gdb|lldb)\) |ipdb> |\(\d+/\d+\) Stage |bdb\.BdbQuit)[^\n]*\s*\Z", re.MULTILINE
)
_WANTS_TERMINAL = re.compile(
    r"^bdb\.BdbQuit|^EOFError: EOF when reading a line"
    r"|\b(?:not|isn't) (?:a |an |to a |from a )?(?:tty|terminal|interactive terminal)\b|\bno tty\b"
    r"|\b(?:requires|needs|must be run (?:from|in)) an? (?:interactive )?(?:tty|terminal)\b"
    r"|\ba terminal is required\b|^(?!bash: ).*inappropriate ioctl for device|/dev/tty\W+no such device",
    re.IGNORECASE | re.MULTILINE,
)
_INTERACTIVE_REBASE = re.compile(
    r"(?:^|[;&|(])\s*git\s[^;&|\n]{0,200}?\brebase\s(?:[^;&|\n]{0,200}\s)?-(?:i|-interactive)\b"
)
_SOURCED = re.compile(r"""(?:^|[\s;&\\])(?:source|\.)\s+["']?([^\s"';]+)""", re.MULTILINE)
_STARTUP_FILES = {".bashrc": "bash -ic", ".bash_profile": "bash -lc", ".profile": "bash -lc", ".zshrc": "zsh -ic"}
"""Each with a shell that reads it."""
_LARGEST_STARTUP_FILE = 1 << 18


def advice(job: Job, text: str) -> Iterator[str]:
    missing = dict.fromkeys(found[1] or found[2] for found in _NOT_FOUND.finditer(text))
    for name in list(missing)[:3]:
        if startup_file := _where_set_up(name):
            yield (
                f"Commands do not read ~/{startup_file}, which seems to set up {name}. Run the whole command as "
                f"{_STARTUP_FILES[startup_file]} '…', or first source the script that defines {name}. "
                "Neither carries over to the next command."
            )
    if job.keyboard:
        return
    tail = text[-2000:]
    if _UNANSWERED_PROMPT.search(tail) or (job.process.status and _WANTS_TERMINAL.search(tail)):
        yield "There was no terminal or input. To type into a program, set terminal and run_in_background."
    # Git's editor says this itself, unless the command has thrown its words away.
    rebased = job.process.status == 0 and _INTERACTIVE_REBASE.search(job.command) and "fatal:" not in text
    if rebased and "GIT_SEQUENCE_EDITOR" not in job.command and LIST_UNEDITED not in text:
        yield LIST_UNEDITED.strip("[]")


def _where_set_up(name: str) -> str:
    """The first startup file that defines the name, or loads a script of that name, or sources one that does."""
    word = re.escape(name)
    defines = re.compile(
        rf"^[^#\n]*?(?:\b(?:alias|function)\s+{word}(?![\w-])|(?<![\w-]){word}\s*\(\)"
        rf"|(?:\b(?:source|eval|PATH=)|(?<![\w.])\.\s)[^#\n]*(?<![\w-]){word}\b)",
        re.MULTILINE,
    )
    for file_name in _STARTUP_FILES:
        text = _read(Path.home() / file_name)
        sourced = (Path.home() / os.path.expandvars(os.path.expanduser(path)) for path in _SOURCED.findall(text)[:50])
        if defines.search(text) or any(defines.search(_read(path)) for path in sourced):
            return file_name
    return ""


def _read(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(errors="replace") as file:
                return "\n".join(line[:500] for line in file.read(_LARGEST_STARTUP_FILE).split("\n"))
    return ""
