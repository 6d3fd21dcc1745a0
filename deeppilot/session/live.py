"""An open session, and all that a front end can do with it. Several can be open in one process."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deeppilot.context.compaction import LATEST_STEP, NO_STEP
from deeppilot.core.events import Notice, SessionStarted, Titled, UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Person
from deeppilot.core.values import Attachment, Effort, Stop, Todo
from deeppilot.extensions.custom_commands import CustomCommand
from deeppilot.permissions.rules import Rule
from deeppilot.session import status
from deeppilot.session.beside_turn import ask_aside
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.session.logged import LoggedSession
from deeppilot.session.login import KeyTest, Login, Provider, providers
from deeppilot.session.parts import Parts
from deeppilot.session.recovery import recover
from deeppilot.settings.inventory import Item
from deeppilot.settings.live import CHANGEABLE, MODEL, SERVER
from deeppilot.settings.schema import Settings, SettingsError
from deeppilot.workspace.git.branch import branch_in_head_file
from deeppilot.workspace.process.job import JobInfo

if TYPE_CHECKING:
    from deeppilot.undo.sharing import CommitPlan


@dataclass(frozen=True)
class ModelInfo:
    name: str
    """Empty until a server that chooses for itself has been asked."""
    host: str
    effort: Effort
    window: int
    """In tokens; 0 while it is unknown."""
    compacts_at: int
    lacks_key: bool


class LiveSession(LoggedSession):
    """Adds the agent to a session's past. `wiring.open_session` makes one."""

    def __init__(self, path: Path, launch: Launch, parts: Parts) -> None:
        super().__init__(path, launch.workspace, parts.agent.journal, parts.store)
        self.cwd = launch.cwd
        self.resumed_events = self._journal.loaded
        """How many of `events` were in the log when it was opened."""
        self._launch = launch
        self._parts = parts
        self._agent = parts.agent
        self._background: list[asyncio.Task[None]] = []

    # Opening and closing.

    async def start(self, warm_up: bool) -> None:
        """Mends what a crash left. With `warm_up`, it also does the slow preparations while the user types."""
        header = self.events[0]
        if isinstance(header, SessionStarted) and header.forked_from:
            await asyncio.to_thread(self._store.adopt, self._journal.events)
        await recover(self._journal, self._store)
        configuration = self._launch.configuration
        warnings = [item.warning for item in (*configuration.inventory, *self._parts.library.inventory) if item.warns]
        for problem in filter(None, (configuration.warning, *warnings)):
            self._journal.record(Notice(problem, "warning"))
        self._parts.mcp.start()
        if warm_up:
            self._background += map(asyncio.create_task, (self.load_client(), self._store.warm_up()))

    async def load_client(self) -> None:
        """The slow import that the first request would else wait for."""
        await self._parts.connection.load()

    async def close(self) -> None:
        parts = self._parts
        try:
            self.interrupt()
            await self.idle()
            await parts.user_commands.finish()
            for task in self._background:
                task.cancel()
            await asyncio.gather(
                parts.shell.close(),
                parts.mcp.close(),
                parts.connection.close(),
                parts.store.close(),
                return_exceptions=True,
            )
        finally:
            await super().close()
            if not self.path.exists():
                self.path.with_suffix(".title").unlink(missing_ok=True)

    def launch_like_this(self, log: Path | None = None) -> Launch:
        """For a new session or a fork, with the settings that are in force here."""
        return replace(self._launch, carried=self._parts.settings.changeable()).of(log)

    def launch_other(self, log: Path) -> Launch:
        """For another session, which gets its own model and mode back."""
        configuration, mode = self._launch.configuration, self.settings.mode
        if mode != configuration.settings.mode:
            # A mode given as an option holds only until the user has left it.
            settings = configuration.settings if mode == "yolo" else replace(configuration.settings, mode=mode)
            configuration = replace(configuration, settings=settings, options=configuration.options - {"mode"})
        return replace(self._launch, configuration=configuration, carried={"theme": self.settings.theme}).of(log)

    # Turns.

    @property
    def busy(self) -> bool:
        return self._agent.busy

    @property
    def stopping(self) -> bool:
        return self._agent.stopping

    @property
    def todos(self) -> tuple[Todo, ...]:
        return self._journal.conversation.todos

    @property
    def custom_commands(self) -> Mapping[str, CustomCommand]:
        """The user's commands and skills, and the prompts of the MCP servers that have started."""
        parts = self._parts
        prompts = [CustomCommand(name, x.prompt.description, x.prompt.usage) for name, x in parts.mcp.commands.items()]
        own = [CustomCommand(name, x.description, x.argument_hint) for name, x in parts.library.commands.items()]
        return {command.name: command for command in (*prompts, *own)}

    async def has_custom_command(self, name: str) -> bool:
        """Where it would be an MCP server's, this waits for that server."""
        return name in self._parts.library.commands or await self._parts.mcp.command_named(name) is not None

    def answer_with(self, person: Person | None) -> None:
        """Who is asked for approvals and answers. With nobody, the answer is no."""
        self._agent.gate.person = person

    async def compose(self, typed: str) -> tuple[str, tuple[Attachment, ...]]:
        """The text to send, with a custom command expanded, and the files it names. ToolError if one is refused."""
        return await self._parts.composer.compose(typed)

    def send(self, text: str, attachments: tuple[Attachment, ...] = (), attempts: int | None = None) -> None:
        """Starts a turn, or steers the one that runs. `attempts` overrules that setting for a new turn."""
        if not any(isinstance(event, Titled) for event in self.events):
            self.rename(text)
        count = attempts or self.settings.attempts
        steps = partial(self._parts.attempts().take_steps, count) if count > 1 else None
        self._agent.send(UserMessage(text, attachments, branch_in_head_file(self.workspace.root)), steps)

    async def attempts_problem(self, count: int) -> str:
        """Why a turn cannot be run that many times side by side, or ""."""
        return await self._parts.attempts().problem(count)

    def take_back(self) -> list[UserMessage]:
        """The messages that were sent to steer, and that the model has not seen yet."""
        return self._agent.take_back() if self._agent.inbox else []

    def interrupt(self, error: str = "") -> None:
        """With `error`, the turn ends as failed, for that reason."""
        self._agent.cancel(Stop("error", error) if error else Stop("interrupted"))
        self._parts.user_commands.interrupt()

    async def idle(self) -> None:
        await self._agent.idle()

    def run_command(self, command: str) -> None:
        """`!command`. During a turn it runs beside that, and the model gets its output at the next step."""
        self._parts.user_commands.start(self._agent, command)

    async def ask_aside(self, text: str) -> str:
        """The model's answer, outside the conversation and during a turn too. SessionError if it gives none."""
        return await ask_aside(self._agent, text)

    async def draft_commit_message(self, plan: CommitPlan) -> str:
        from deeppilot.context.commit_message import message_in, question

        return message_in(await self.ask_aside(question(plan.diff, plan.recent_subjects)))

    def compact(self, focus: str) -> None:
        self._require_idle()
        self._agent.start(Phrase("session.compacting"), lambda: self._compact(focus))

    @property
    def context_tokens(self) -> int:
        """The size of the next request."""
        return self._journal.conversation.tokens

    def context_parts(self) -> dict[str, int]:
        """Estimated tokens of the system text, the tools, and each kind of message. Empty before the first step."""
        return self._journal.conversation.estimate_by_kind()

    # Settings and the model.

    @property
    def settings(self) -> Settings:
        return self._parts.settings.current

    @property
    def model(self) -> ModelInfo:
        connection = self._parts.connection
        server = connection.server
        return ModelInfo(
            name=server.model,
            host=server.host,
            effort=server.effort,
            window=connection.window,
            compacts_at=self._parts.compactor.threshold,
            lacks_key=server.lacks_key,
        )

    def settings_in_force(self) -> Sequence[status.SettingInForce]:
        return status.settings_in_force(self._launch.configuration, self.settings)

    def inventory(self) -> Sequence[Item]:
        """What was found in the user's and the repository's files, whether it is in use or not."""
        parts = self._parts
        return status.inventory(self._launch.configuration, parts.instructions, parts.library, parts.mcp.faults)

    def configure(self, **changes: Any) -> None:
        """Changes settings from the next step on, and logs that. SettingsError, and no change, if one is unusable."""
        for name in changes:
            if name not in CHANGEABLE:
                raise SettingsError(Phrase("session.not_changeable", name=name))
        if any(name in MODEL for name in changes):
            self._reconnect(replace(self.settings, **changes))
        self._parts.settings.change(changes)
        if "mode" in changes:
            self._agent.gate.judge_again()

    def use_server(self, **chosen: str) -> None:
        """Like `configure`, and nothing of the present server's address, profile or model stays."""
        self.configure(**dict.fromkeys(SERVER, "") | chosen)

    async def use_local_model(self, model: str) -> bool:
        """Starts it as the agent's own task, so that a download shows and can be interrupted. Whether it runs."""
        self._require_idle()
        before = {name: getattr(self.settings, name) for name in SERVER}
        self.use_server(local=model)
        self._agent.start(Phrase("session.starting_model"), lambda: self._connect_or_go_back(before))
        await self.idle()
        return self.settings.local == model

    def providers(self) -> list[Provider]:
        return providers(self.settings)

    def login(self, **chosen: str) -> Login:
        """For the present server, or for the one that `use_server` would choose."""
        changes: dict[str, Any] = dict.fromkeys(SERVER, "") | chosen if chosen else {}
        return Login(replace(self.settings, **changes), self._parts.connection.keys)

    async def submit_key(self, login: Login, key: str) -> KeyTest:
        """Tests a key, and stores it. ModelError, and no change, if the server refuses it."""
        test = await login.submit(key)
        self._reconnect(self.settings)
        return test

    async def model_choices(self, ask_server: bool) -> tuple[list[str], list[str]]:
        """The models that this server is known to have, and the profiles."""
        return await self._parts.connection.alternatives(ask_server)

    async def find_local_servers(self) -> dict[str, str]:
        """The first model of each local server that answers, by profile."""
        return await self._parts.connection.find_local_servers()

    async def takes_images(self) -> bool:
        return await self._parts.connection.learn_images()

    # Rules, jobs and MCP servers.

    def rules(self) -> Sequence[Rule]:
        return self._parts.policy.rules()

    def forget_rule(self, text: str) -> None:
        """ValueError unless it is a rule of this session or of this project."""
        self._parts.policy.forget(text)

    def jobs(self) -> Sequence[JobInfo]:
        return self._parts.shell.jobs()

    async def kill_job(self, job_id: str) -> None:
        await self._parts.shell.kill(job_id)

    async def mcp_started(self) -> None:
        await self._parts.mcp.started()

    def mcp_report(self) -> str:
        return self._parts.mcp.report()

    def switch_mcp_tool(self, tool: str, on: bool) -> None:
        """ValueError if there is no such tool."""
        self._parts.mcp.switch(tool, on)

    def _require_idle(self) -> None:
        if self.busy:
            raise SessionError(Phrase("session.busy"))

    def _reconnect(self, settings: Settings) -> None:
        self._parts.connection.switch(settings)
        self._journal.secrets |= self._parts.connection.keys.known()

    async def _connect_or_go_back(self, before: dict[str, str]) -> None:
        try:
            await self._parts.connection.connect()
        except BaseException:
            self.configure(**before)
            raise

    async def _compact(self, focus: str) -> None:
        await self._parts.connection.connect()
        # The latest step stays whole, unless it is all that there is.
        for keep in (LATEST_STEP,) if self._journal.conversation.owes_reply else (LATEST_STEP, NO_STEP):
            if await self._parts.compactor.compact(self._agent, focus, keep=keep, summarise=True):
                return
        self._journal.record(Notice(Phrase("session.nothing_to_compact")))
