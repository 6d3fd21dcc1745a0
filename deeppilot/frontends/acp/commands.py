"""Slash commands in an editor: the terminal's own, with their reports and menus put in the protocol's terms."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, cast

from acp import schema

from deeppilot.core.events import Event, Restored, Rewound
from deeppilot.core.ports import Person
from deeppilot.frontends.acp import content
from deeppilot.frontends.acp.menus import ask_menu
from deeppilot.frontends.acp.updates import Update, notice
from deeppilot.frontends.interactive.commands import Command, available, run_slash_command
from deeppilot.frontends.interactive.dialogs.menu import Menu, Picked
from deeppilot.frontends.interactive.frontend import Frontend, InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, tr_count, worded
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.frontends.review.state import Review
from deeppilot.session.launch import Launch
from deeppilot.session.live import LiveSession

_WITHOUT_SCREEN = (
    *("undo", "why", "redo", "rewind", "diff", "status", "context", "cost", "compact", "btw"),
    *("model", "effort", "mode", "permissions", "check", "jobs", "mcp", "init", "rename", "export"),
)


class Editor(Person, Protocol):
    live: LiveSession

    def post(self, updates: Sequence[Update]) -> None: ...

    async def choose(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str: ...


def offered(live: LiveSession) -> Update:
    """A user's own command wins over ours of the same name."""
    ours = {command.name: (command.description, command.arguments) for command in available(None)}
    listed = {name: ours[name] for name in _WITHOUT_SCREEN if name in ours}
    for name, custom in live.custom_commands.items():
        listed[name] = (custom.description, custom.argument_hint or tr("arguments"))
    commands = [
        schema.AvailableCommand(
            name=name,
            description=one_line(description),
            input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=one_line(hint))) if hint else None,
        )
        for name, (description, hint) in listed.items()
    ]
    return schema.AvailableCommandsUpdate(available_commands=commands)


def built_in(live: LiveSession, name: str) -> Command | None:
    """InputError for one that only the terminal has, which the model should not get as a message."""
    command = next((each for each in available(None) if each.name == name), None)
    if command is None or name in live.custom_commands:
        return None
    if name not in _WITHOUT_SCREEN:
        names = ", ".join(f"/{each}" for each in _WITHOUT_SCREEN)
        raise InputError(tr("/{name} works only in the terminal. Here there are {names}.", name=name, names=names))
    return command


class CommandView(SessionView):
    """What one command acts on. The agent's steps and questions stay with the editor."""

    def __init__(self, editor: Editor) -> None:
        live = editor.live
        self._editor = editor
        self._later: list[Callable[[], Awaitable[object]]] = []
        transcript = Transcript(live.settings.currency, live.events)
        super().__init__(live, transcript, cast(Frontend, _NoScreen(self)), _keep_session, self._later.append)
        live.answer_with(editor)

    async def run(self, command: Command, arguments: str) -> None:
        try:
            await run_slash_command(self, command.name, arguments)
            for work in self._later:  # An editor shows nothing more once the prompt is answered.
                await work()
        finally:
            self.session.unsubscribe(self._on_event)

    def report(self, block: Block) -> None:
        if block.changes:
            self._start_call(block.title, block, "completed")
        elif block.kind == "notice":
            self._editor.post(notice(block.text))
        elif block.kind != "user":
            text = "\n\n".join(filter(None, (block.title, worded(block.text))))
            shown = text if block.kind == "answer" else content.fenced(text)
            self._editor.post([schema.AgentMessageChunk(content=content.block(f"\n\n{shown}\n\n"))])

    async def choose(self, menu: Menu) -> Picked | None:
        call = self._start_call(menu.title, menu.document or Block("report"), "pending")
        picked = None
        try:
            picked = await ask_menu(menu, call, self._editor.choose)
        finally:
            status: schema.ToolCallStatus = "completed" if picked else "failed"
            self._editor.post([schema.ToolCallProgress(tool_call_id=call.tool_call_id, status=status)])
        return picked

    async def pick(self, menu: Menu) -> int | None:
        picked = await self.choose(menu)
        return picked.indexes[0] if picked else None

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Restored | Rewound):
            told = self.transcript.apply(event)[-1]
            self.tell("\n".join(filter(None, (told.title, told.text))))

    def _start_call(self, title: str, block: Block, status: schema.ToolCallStatus) -> schema.ToolCallUpdate:
        """Only a tool call can carry a diff or a question."""
        root = self.session.workspace.root
        shown = [content.literal(worded(block.text))] if block.text else []
        shown += [hunk for change in block.changes for hunk in content.changed(change, root)]
        key, title = f"command-{os.urandom(4).hex()}", one_line(title)
        kind: schema.ToolKind = "edit" if block.changes else "other"
        self._editor.post(
            [schema.ToolCallStart(tool_call_id=key, title=title, kind=kind, status=status, content=shown)]
        )
        return schema.ToolCallUpdate(tool_call_id=key, title=title, kind=kind, content=shown)


class _NoScreen:
    """The part of a `Frontend` that the offered commands use."""

    def __init__(self, view: SessionView) -> None:
        self._view = view

    def show(self, blocks: Sequence[Block]) -> None:
        """There is no status line to draw again."""

    def restore_draft(self, text: str) -> None:
        self._view.report(Block("report", text, tr("The message that was taken back:")))

    async def review(self, source: object, review: Review) -> None:
        changes = tuple(file.change for file in review.files)
        title = tr_count("The agent changed {count:,} file", "The agent changed {count:,} files", len(changes))
        self._view.report(Block("report", title=title, changes=changes))


async def _keep_session(_: Launch) -> SessionView:
    raise InputError(tr("The editor chooses which session is open."))
