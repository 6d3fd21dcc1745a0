"""One open session and its editor: events go out in order, and the editor answers for the person."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import acp
from acp import schema

from deeppilot.core.events import CallStarted, Event, TurnEnded
from deeppilot.core.ports import Answer, Approval, Question
from deeppilot.core.trajectory import surviving
from deeppilot.core.values import Stop
from deeppilot.frontends.acp import content
from deeppilot.frontends.acp.incoming import PromptPart, read_prompt
from deeppilot.frontends.acp.updates import Update, Updates
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.session.live import LiveSession

_IN_A_MESSAGE = "(The user will reply in their next message. End your turn now, and say what you need to know.)"


class EditorSession:
    def __init__(self, live: LiveSession, editor: acp.Client) -> None:
        self.live = live
        self.announced = asyncio.Event()
        """Set once the editor knows the session's id. Updates wait for that."""
        self._editor = editor
        self._root = live.workspace.root
        self._updates = Updates(self._root)
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sending = asyncio.create_task(self._send_updates())
        self._cancelled = False
        self._stop = Stop("completed")
        self._running_call = ""
        for event in surviving(live.events):
            self._post(self._updates.replayed(event))
        self._post([self._commands()])
        live.subscribe(self._on_event)
        live.answer_with(self)

    async def prompt(self, blocks: Sequence[PromptPart]) -> Stop:
        """Starts a turn or steers the one that runs, and tells how it ended."""
        live = self.live
        if self._cancelled:  # A turn that is on its way out would not read the message.
            self._cancelled = False
            await live.idle()
        text, attachments = await read_prompt(live, blocks)
        if self._cancelled:
            return Stop("interrupted")
        live.send(text, attachments)
        try:
            await live.idle()
        except asyncio.CancelledError:
            self.cancel()
            raise
        stop = self._stop
        await self.flush()
        return stop

    def cancel(self) -> None:
        self._cancelled = True
        self.live.take_back()
        self.live.interrupt()

    async def flush(self) -> None:
        """Until the updates so far are sent, or the session is closed."""
        sent = asyncio.create_task(self._outbox.join())
        try:
            await asyncio.wait([sent, self._sending], return_when=asyncio.FIRST_COMPLETED)
        finally:
            sent.cancel()

    async def close(self) -> None:
        try:
            await self.live.close()
        finally:
            self._sending.cancel()

    async def approve(self, approval: Approval) -> Answer:
        rules = visible(", ".join(approval.rules))
        choices: list[tuple[Answer, str, schema.PermissionOptionKind]] = [(Answer("once"), "Allow", "allow_once")]
        if rules:
            choices.append((Answer("session"), f"Allow {rules} in this session", "allow_always"))
            choices.append((Answer("project"), f"Allow {rules} in this project", "allow_always"))
        choices.append((Answer("reject"), "Reject", "reject_once"))
        call = schema.ToolCallUpdate(
            tool_call_id=approval.key,
            title=content.title(approval.key, approval.intent),
            kind=content.kind(approval.intent.tool),
            content=[
                *content.proposed(approval.intent, self._root),
                content.literal(f"{approval.why} {approval.undo}"),
            ],
        )
        options = [schema.PermissionOption(option_id=one.choice, name=name, kind=kind) for one, name, kind in choices]
        chosen = await self._choose(call, options)
        return next((answer for answer, _, _ in choices if answer.choice == chosen), Answer("reject"))

    async def ask(self, question: Question) -> tuple[str, ...]:
        """As a request for permission, the one way of asking that every editor has. It takes no free text."""
        answers = {f"option-{n}": label for n, (label, _) in enumerate(question.options, 1)}
        options = [
            schema.PermissionOption(option_id=n, name=one_line(a), kind="allow_once") for n, a in answers.items()
        ]
        options.append(schema.PermissionOption(option_id="message", name="Reply in a message", kind="reject_once"))
        meanings = [f"- {label}: {meaning}" for label, meaning in question.options if meaning]
        text = "\n\n".join(filter(None, (question.document, question.text, "\n".join(meanings))))
        call = schema.ToolCallUpdate(tool_call_id=self._running_call, content=[content.prose(text)])
        answer = (answers | {"message": _IN_A_MESSAGE}).get(await self._choose(call, options))
        return (answer,) if answer else ()

    async def _choose(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str:
        """The id of the chosen option, or "" when the editor gives none."""
        await self.flush()
        try:
            outcome = (await self._editor.request_permission(self.live.id, call, options)).outcome
        except (acp.RequestError, ValueError):
            return ""
        except ConnectionError:
            # The editor has left. That is no rejection for the model to go on from.
            self.cancel()
            await asyncio.sleep(0)
            return ""
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else ""

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CallStarted):
            self._running_call = event.key
        elif isinstance(event, TurnEnded):
            self._stop = Stop(event.reason, event.detail)
        self._post(self._updates.live(event))

    def _post(self, updates: list[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _send_updates(self) -> None:
        await self.announced.wait()
        while True:
            update = await self._outbox.get()
            with suppress(ConnectionError):  # The editor has left, and the session is about to close.
                await self._editor.session_update(self.live.id, update)
            self._outbox.task_done()

    def _commands(self) -> Update:
        hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="arguments"))
        commands = [
            schema.AvailableCommand(name=name, description=one_line(command.description), input=hint)
            for name, command in self.live.custom_commands.items()
        ]
        return schema.AvailableCommandsUpdate(available_commands=commands)
