"""Codex's `apply_patch`, as a tool or as a command, turned into our own calls: one for each file."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from deeppilot.core.lenient_json import read_arguments
from deeppilot.core.values import Json

TOOL_NAMES = ("applypatch", "patch")
MOST_FILES = 100
_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_FILE_HEADER = re.compile(r"(?m)^\*\*\* (Add|Update|Delete) File: *(\S.*?)\s*$\n?")
_MOVE = re.compile(r"\*\*\* Move to: *(\S.*?)[ \t\r]*(?:\n|$)")
_CD = r"""(?P<cd>cd +(?P<folder>[\w./-]+|'[^'\n]+'|"[^"$`\\\n]+") *&& *)?"""
_PROGRAM = r"apply_?patch\b(?![-./=])"
_HERE = r"""<<-? *(?P<quote>['"]?)(?P<mark>\w+)(?P=quote) *"""
_HERE_DOCUMENTS = [
    re.compile(rf"(?s)\s*{_CD}{head}\n(?P<patch>.*?)\n(?P=mark) *(?:\n(?P<rest>.*))?")
    for head in (rf"{_PROGRAM} *{_HERE}", rf"cat *{_HERE}\| *{_PROGRAM} *")
]
_AS_ARGUMENT = re.compile(rf"(?s)\s*{_CD}(?P<words>{_PROGRAM}.*)")
_FORM = (
    f"There is no apply_patch here, and nothing was changed. Use edit, or git apply for a unified diff. A whole patch "
    f"from {_BEGIN} to {_END} is taken too, alone in a here-document: apply_patch <<'EOF'."
)


class Meant(NamedTuple):
    calls: list[tuple[str, Json]]
    """Each is a tool's name and its arguments."""
    has_follow_up: bool = False


def calls_for_tool(arguments: str, tools: Collection[str], notes: list[str]) -> Meant:
    """The patch may be any one argument, or stand in place of the JSON."""
    texts = [arguments]
    with suppress(ValueError):
        texts = [value for value in read_arguments(arguments)[0].values() if isinstance(value, str)]
    patches = [text for text in texts if _BEGIN in text]
    if len(patches) != 1:
        raise ValueError(_FORM)
    return Meant(_calls(patches[0], "", tools, notes))


def calls_for_command(arguments: Json, tools: Collection[str], notes: list[str]) -> Meant | None:
    """None if the command is no `apply_patch`. What follows the patch runs as a command of its own."""
    command, workdir = arguments.get("command"), str(arguments.get("workdir", ""))
    if not isinstance(command, str) or not re.search(_PROGRAM, command[:1000]):
        return None
    rest = ""
    if found := next(filter(None, (form.fullmatch(command) for form in _HERE_DOCUMENTS)), None):
        patch, rest = found["patch"], (found["rest"] or "").strip()
    elif found := _AS_ARGUMENT.fullmatch(command):
        try:
            _, patch = shlex.split(found["words"])
        except ValueError:
            raise ValueError(_FORM) from None
    else:
        return None
    folder = os.path.join(workdir, found["folder"].strip("'\"")) if found["cd"] else workdir
    calls = _calls(patch, folder, tools, notes)
    if rest:
        calls.append(("bash", arguments | {"command": (found["cd"] or "") + rest}))
    return Meant(calls, has_follow_up=bool(rest))


def _calls(patch: str, folder: str, tools: Collection[str], notes: list[str]) -> list[tuple[str, Json]]:
    patch = patch.strip()
    if not (patch.startswith(_BEGIN) and patch.endswith(f"\n{_END}")):
        raise ValueError(_FORM)
    before, *parts = _FILE_HEADER.split(patch.removeprefix(_BEGIN).removesuffix(_END))
    if before.strip() or not parts:
        raise ValueError("Nothing was changed. A patch names each file first, as in *** Update File: src/app.py")
    if len(parts) > 3 * MOST_FILES:
        raise ValueError(f"Nothing was changed. A patch may change up to {MOST_FILES} files.")
    calls: list[tuple[str, Json]] = []
    for verb, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = os.path.join(folder, name)
        if verb == "Add":
            calls.append(_creation(path, body, tools))
        elif verb == "Delete":
            calls.append(("bash", {"command": f"rm -- {shlex.quote(path)}"}))
        else:
            move = _MOVE.match(body)
            hunks = body[move.end() :] if move else body
            if hunks.strip() or not move:
                calls.append(("edit", {"file_path": path, "old_string": "", "new_string": "", "patch": hunks or "@@"}))
            if move:
                calls.append(("bash", {"command": _move_command(path, os.path.join(folder, move[1]))}))
    notes.append(f"apply_patch was taken as {' and '.join(dict.fromkeys(name for name, _ in calls))}")
    return calls


def _creation(path: str, body: str, tools: Collection[str]) -> tuple[str, Json]:
    lines = body.rstrip("\n").split("\n") if body.strip() else []
    if stray := next((line for line in lines if line and not line.startswith("+")), None):
        raise ValueError(f"Nothing was changed. Each line of a new file starts with +, but this does not: {stray:.200}")
    content = "".join(f"{line[1:]}\n" for line in lines)
    if "write" in tools:
        return "write", {"file_path": path, "content": content}
    return "edit", {"file_path": path, "old_string": "", "new_string": content}


def _move_command(source: str, target: str) -> str:
    """It fails rather than replace a file."""
    folder = os.path.dirname(target)
    make_folder = f"mkdir -p -- {shlex.quote(folder)} && " if folder else ""
    return f"test ! -e {shlex.quote(target)} && {make_folder}mv -- {shlex.quote(source)} {shlex.quote(target)}"
