"""What `edit` and `write` share: from a change in a file's text to an action that can be approved and run."""

from __future__ import annotations

import asyncio
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deeppilot.charsets import Charset, detect
from deeppilot.core.masking import MASK
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.workspace.files import opening
from deeppilot.workspace.files.diffs import file_change
from deeppilot.workspace.files.syntax_check import syntax_warning
from deeppilot.workspace.files.textfile import Change, TextFile, is_binary
from deeppilot.workspace.files.writing import replace_bytes
from deeppilot.workspace.paths import Workspace

Revise = Callable[[TextFile], tuple[list[Change], str]]
"""Gives the changes to a file, and anything that the model should be told about them."""


@dataclass(frozen=True)
class _Draft:
    old: bytes | None
    new: bytes
    intent: Intent
    observation: Observation


async def plan_change(
    workspace: Workspace, context: CallContext, tool: str, given: str, revise: Revise, may_create: bool
) -> Action:
    path = opening.locate(workspace, given)
    if given.endswith("/"):
        raise ToolError(f"{given} names a folder. Give the path of a file.")
    seen = context.seen.get(str(path))
    draft = await asyncio.to_thread(_draft, workspace, tool, given, path, seen, revise, may_create)

    async def run() -> Observation:
        writing = asyncio.ensure_future(asyncio.to_thread(_apply, workspace, given, path, draft))
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and the checkpoint that follows has to see what it did.
            while not writing.done():
                try:
                    await asyncio.wait([writing])
                except asyncio.CancelledError:
                    continue
            context.partial = "Nothing was changed." if writing.exception() else draft.observation.text
            raise
        return draft.observation

    return Action(draft.intent, run)


def _draft(
    workspace: Workspace, tool: str, given: str, path: Path, seen: str | None, revise: Revise, may_create: bool
) -> _Draft:
    name = workspace.display(path)
    data = _load(path, name)
    if data is None and not may_create:
        raise ToolError(f"{name} does not exist. To create it, give an empty old_string.")
    old = TextFile(b"", Charset()) if data is None else _known(data, path, name, seen)
    changes, remark = revise(old)
    encoded = old.changed(changes)
    if len(encoded) > opening.WHOLE_BYTES:
        raise _too_large(name)
    before, charset = None if data is None else old.text, old.charset
    del old  # Each TextFile takes several times the file's size.
    after = TextFile(encoded, charset).text
    if MASK in after and MASK not in (before or ""):
        raise ToolError(f"{MASK} only stands for a key, and would be written in its place. Edit around that text.")
    change = file_change(name, before, after)
    if not change.diff:  # Only line ends differ, if anything.
        change = file_change(name, *(each.decode(charset.name, "replace") for each in (data or b"", encoded)))
    counts = f"+{change.added} −{change.removed}"
    done = f"{'Created' if data is None else 'Changed'} {name} ({counts})."
    warning = syntax_warning(path.suffix, before, after)
    text = "\n".join(filter(None, (f"{name} already has this content." if encoded == data else done, remark, warning)))
    return _Draft(
        data,
        encoded,
        Intent(tool, "edit", f"{opening.title(workspace, given, path)} {counts}", (str(path),), diff=change.diff),
        Observation(text, summary=counts + ", syntax error" * bool(warning), seen={str(path): opening.digest(encoded)}),
    )


def _load(path: Path, name: str) -> bytes | None:
    try:
        with opening.open_regular(path) as file:
            data = opening.read_whole(file)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"{name} cannot be opened: {error.strerror}.") from None
    if data is None:
        raise _too_large(name)
    return data


def _too_large(name: str) -> ToolError:
    return ToolError(f"{name} is too large to change: the limit is {opening.WHOLE_BYTES:,} bytes. Use a command.")


def _known(data: bytes, path: Path, name: str, seen: str | None) -> TextFile:
    """Comes before every message that could quote the file, since no permission has been given to read it."""
    if seen is None and data:
        raise ToolError(f"{name} exists, and you have not read it. Read it first.")
    if seen not in (None, opening.digest(data)):
        raise ToolError(f"{name} has changed since you read it. Read it again.")
    if not (os.access(path, os.W_OK) and path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
        raise ToolError(f"{name} is read-only.")
    charset = detect(data)
    if is_binary(data, charset):
        raise ToolError(f"{name} is a binary file, not text.")
    return TextFile(data, charset)


def _apply(workspace: Workspace, given: str, path: Path, draft: _Draft) -> None:
    name = workspace.display(path)
    opening.confirm_target(workspace, given, path)
    if _load(path, name) != draft.old:
        raise ToolError(f"{name} has changed since this was prepared, so nothing was written. Read it again.")
    if draft.new != draft.old:
        try:
            replace_bytes(path, draft.new, workspace.state / "recovery")
        except OSError as error:
            raise ToolError(f"{name} could not be written: {error.strerror}.") from None
