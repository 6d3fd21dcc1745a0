"""One open session and its editor: events go out in order, and the editor answers for the person."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

import acp
from acp import schema

from deeppilot.core.events import CallStarted, Event, ModeChanged, Reply, SettingsChanged, TurnEnded
from deeppilot.core.phrases import code_of
from deeppilot.core.ports import Answer, Approval, Question
from deeppilot.core.trajectory import surviving
from deeppilot.core.values import Stop
from deeppilot.frontends.acp import commands, content
from deeppilot.frontends.acp.incoming import PromptPart, as_location, read_prompt
from deeppilot.frontends.acp.options import Option, describe_options
from deeppilot.frontends.acp.updates import Update, Updates
from deeppilot.frontends.interactive.commands import Command
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.session.live import LiveSession
from deeppilot.settings.live import SERVER

KEY_FAULTS = ("model.no_key", "model.needs_key", "model.key_refused")
_COMMAND = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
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
        self._key_failed = False
        self._running_call = ""
        self._models: Sequence[str] = ()
        self._background: set[asyncio.Task[None]] = set()
        self._running_commands: set[asyncio.Task[None]] = set()
        for event in surviving(live.events):
            self.post(self._updates.replayed(event))
        self.post([commands.offered(live)])
        live.subscribe(self._on_event)
        live.answer_with(self)

    async def start(self) -> None:
        """What takes time, the server's models and the MCP servers' prompts, follows as updates."""
        await self.live.start(warm_up=True)
        self._models, _ = await self.live.model_choices(ask_server=False)
        _keep(self._background, self._list_models())
        _keep(self._background, self._list_mcp_prompts())

    def options(self) -> list[Option]:
        return describe_options(self.live, self._models)

    async def prompt(self, blocks: Sequence[PromptPart]) -> Stop:
        """Runs a command, starts a turn or steers the one that runs, and tells how it ended."""
        live = self.live
        if self._cancelled:  # A turn that is on its way out would not read the message.
            self._cancelled = False
            await live.idle()
        if self._key_failed:
            live.configure(model=live.settings.model)  # Reads the key again: the user may have signed in since.
        text, given = await read_prompt(live, blocks)
        typed = _COMMAND.fullmatch(text.strip())
        try:
            if typed and (command := commands.built_in(live, typed[1])):
                return await self._run_command(command, typed[2])
            text, mentioned = await live.compose(text)
            if self._cancelled:
                return Stop("interrupted")
            live.send(text, (*given, *mentioned), attempts=1)  # An editor has no way to show several.
            await live.idle()
        except asyncio.CancelledError:
            self.cancel()
            raise
        stop = self._stop
        await self.flush()
        return stop

    async def _run_command(self, command: Command, arguments: str) -> Stop:
        during_turn = self.live.busy
        if not during_turn:
            self._stop = Stop("completed")
        view = commands.CommandView(self)
        running = _keep(
            self._running_commands, view.run(command, as_location(arguments) if command.name == "why" else arguments)
        )
        await asyncio.wait([running])
        if not during_turn:
            await self.live.idle()  # /compact and /init set the agent to work.
        await self.flush()
        if running.cancelled():
            return Stop("interrupted")
        running.result()
        return Stop("completed") if during_turn else self._stop

    def cancel(self) -> None:
        self._cancelled = True
        for command in self._running_commands:
            command.cancel()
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
        tasks = (*self._background, *self._running_commands)
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.live.close()
        finally:
            self._sending.cancel()

    async def approve(self, approval: Approval) -> Answer:
        rules = visible(", ".join(approval.rules))
        choices: list[tuple[Answer, str, schema.PermissionOptionKind]] = [(Answer("once"), tr("Allow"), "allow_once")]
        if rules:
            choices.append((Answer("session"), tr("Allow {rules} in this session", rules=rules), "allow_always"))
            choices.append((Answer("project"), tr("Allow {rules} in this project", rules=rules), "allow_always"))
        choices.append((Answer("reject"), tr("Reject"), "reject_once"))
        call = schema.ToolCallUpdate(
            tool_call_id=approval.key,
            title=content.title(approval.key, approval.intent),
            kind=content.kind(approval.intent.tool),
            content=[
                *content.proposed(approval.intent, self._root),
                content.literal(f"{worded(approval.why)} {worded(approval.undo)}"),
            ],
        )
        options = [schema.PermissionOption(option_id=one.choice, name=name, kind=kind) for one, name, kind in choices]
        chosen = await self.choose(call, options)
        return next((answer for answer, _, _ in choices if answer.choice == chosen), Answer("reject"))

    async def ask(self, question: Question) -> tuple[str, ...]:
        """As a request for permission, the one way of asking that every editor has. It takes no free text."""
        answers = {f"option-{n}": label for n, (label, _) in enumerate(question.options, 1)}
        options = [
            schema.PermissionOption(option_id=n, name=one_line(a), kind="allow_once") for n, a in answers.items()
        ]
        options.append(schema.PermissionOption(option_id="message", name=tr("Reply in a message"), kind="reject_once"))
        meanings = [f"- {worded(label)}: {worded(meaning)}" for label, meaning in question.options if meaning]
        text = "\n\n".join(filter(None, (question.document, worded(question.text), "\n".join(meanings))))
        call = schema.ToolCallUpdate(tool_call_id=self._running_call, content=[content.prose(text)])
        answer = (answers | {"message": _IN_A_MESSAGE}).get(await self.choose(call, options))
        return (answer,) if answer else ()

    async def choose(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str:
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
            self._key_failed = code_of(event.detail) in KEY_FAULTS
        self.post(self._updates.live(event))
        if isinstance(event, SettingsChanged) and event.values.keys() & {*SERVER} - {"model"}:
            self._models = ()
            _keep(self._background, self._list_models())
        if isinstance(event, SettingsChanged | ModeChanged):
            self.post([schema.ConfigOptionUpdate(config_options=self.options())])
        if isinstance(event, Reply) and (window := self.live.model.window):
            self.post([schema.UsageUpdate(used=self.live.context_tokens, size=window)])

    async def _list_models(self) -> None:
        shown = self.options()
        self._models, _ = await self.live.model_choices(ask_server=True)
        if self.options() != shown:
            self.post([schema.ConfigOptionUpdate(config_options=self.options())])

    async def _list_mcp_prompts(self) -> None:
        shown = commands.offered(self.live)
        await self.live.mcp_started()
        if (offered := commands.offered(self.live)) != shown:
            self.post([offered])

    def post(self, updates: Sequence[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _send_updates(self) -> None:
        await self.announced.wait()
        while True:
            update = await self._outbox.get()
            with suppress(ConnectionError):  # The editor has left, and the session is about to close.
                await self._editor.session_update(self.live.id, update)
            self._outbox.task_done()


def _keep(tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Runs it as a task, which is among `tasks` until it ends."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
