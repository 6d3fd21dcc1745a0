"""What `edit` and `write` share: from a change in a file's text to an action that can be approved and run."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.ports import Action, CallContext, Policy, ToolError
from deeppilot.core.values import Call, Intent, Observation
from deeppilot.workspace.files import opening
from deeppilot.workspace.files.drafting import Draft, Wanted, draft, load
from deeppilot.workspace.files.reading import missing
from deeppilot.workspace.files.seen import in_part
from deeppilot.workspace.files.writing import replace_bytes
from deeppilot.workspace.paths import Workspace


@dataclass(frozen=True)
class Editor:
    workspace: Workspace
    policy: Policy | None
    """Tells which files the model may read. With none, only those that it has read can be changed."""

    async def plan(self, context: CallContext, tool: str, given: str, wanted: Wanted) -> Action:
        path = opening.locate(self.workspace, given)
        if given.endswith("/"):
            raise ToolError(f"{given} names a folder. Give the path of a file.")
        drafted = await self._draft_if_readable(path, wanted, context)

        async def run() -> Observation:
            writing = asyncio.ensure_future(asyncio.to_thread(_apply, self.workspace, given, path, drafted))
            try:
                await asyncio.shield(writing)
            except asyncio.CancelledError:
                # A thread cannot be stopped, and the checkpoint that follows has to see what it did.
                while not writing.done():
                    try:
                        await asyncio.wait([writing])
                    except asyncio.CancelledError:
                        continue
                context.partial = "Nothing was changed." if writing.exception() else drafted.observation.text
                raise
            return drafted.observation

        change = drafted.change
        title = f"{opening.title(self.workspace, given, path)} +{change.added} −{change.removed}"
        return Action(Intent(tool, "edit", title, (str(path),), diff=change.diff), run)

    async def _draft_if_readable(self, path: Path, wanted: Wanted, context: CallContext) -> Draft:
        """Whether a text matches tells what a file holds, so this needs a read that was made or would be allowed."""
        name, recorded = self.workspace.display(path), context.seen.get(str(path))
        data = await asyncio.to_thread(load, path, name)
        if data is None and not wanted.may_create:
            raise ToolError(f"{missing(self.workspace, path)} To create it, give an empty old_string.")
        fingerprint = await asyncio.to_thread(opening.digest, data or b"")
        if not data or recorded in (fingerprint, in_part(fingerprint)):
            return await asyncio.to_thread(draft, path, name, data, wanted, context)

        if recorded is None:
            unread = ToolError(f"{name} exists, and you have not read it. Read it first.")
        else:
            unread = ToolError(f"{name} has changed since you read it. Read it again.")
        reading = Intent("read", "read", name, (str(path),))
        if self.policy is None or (await self.policy.judge(reading)).effect != "allow":
            raise unread
        if await context.objection(Call("", "read", json.dumps({"file_path": str(path)}), context.key), reading):
            raise unread
        return await asyncio.to_thread(draft, path, name, data, wanted, context)


def _apply(workspace: Workspace, given: str, path: Path, drafted: Draft) -> None:
    name = workspace.display(path)
    opening.confirm_target(workspace, given, path)
    if load(path, name) != drafted.old:
        raise ToolError(f"{name} has changed since this was prepared, so nothing was written. Read it again.")
    if drafted.new != drafted.old:
        try:
            replace_bytes(path, drafted.new, workspace.state / "recovery")
        except OSError as error:
            raise ToolError(f"{name} could not be written: {error.strerror}.") from None
