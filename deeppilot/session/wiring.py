"""The one place where the concrete parts are wired together."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.context import system_prompt
from deeppilot.context.briefing import Briefing
from deeppilot.context.cache import CacheWatch
from deeppilot.context.compaction import Compactor
from deeppilot.context.instructions import Instructions
from deeppilot.core.agent import Agent
from deeppilot.core.budget import Budget
from deeppilot.core.events import Activity, Event, Notice, StepStarted
from deeppilot.core.gate import Gate
from deeppilot.core.journal import Journal
from deeppilot.core.ports import Model, Tool
from deeppilot.core.request import Retries
from deeppilot.core.supervisor import Supervisor
from deeppilot.extensions import skill
from deeppilot.extensions.custom_commands import InlineCommands
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.functions import FunctionTool
from deeppilot.extensions.hooks import Hooks
from deeppilot.extensions.library import Document, find_library
from deeppilot.extensions.mcp import McpServers
from deeppilot.extensions.subagent import SubagentTool
from deeppilot.guards.check import Check
from deeppilot.guards.limits import BudgetWarning, CutReplies
from deeppilot.guards.repetition import RepetitionGuard
from deeppilot.guards.todos import OpenTodos
from deeppilot.model.connection import ModelConnection
from deeppilot.permissions.in_attempt import AttemptPermissions
from deeppilot.permissions.policy import Permissions
from deeppilot.session.beside_turn import UserCommands
from deeppilot.session.composing import Composer
from deeppilot.session.facts import SessionFacts
from deeppilot.session.launch import Launch
from deeppilot.session.live import LiveSession
from deeppilot.session.log import LogFile
from deeppilot.session.parts import Parts
from deeppilot.session.sandbox_owner import SessionSandboxOwner
from deeppilot.settings.live import LiveSettings
from deeppilot.settings.schema import Settings
from deeppilot.tools.ask_user_question import AskUserQuestionTool
from deeppilot.tools.bash import BashTool
from deeppilot.tools.edit import EditTool
from deeppilot.tools.exit_plan_mode import ExitPlanModeTool
from deeppilot.tools.glob import GlobTool
from deeppilot.tools.grep import GrepTool
from deeppilot.tools.job_input import JobInputTool
from deeppilot.tools.job_kill import JobKillTool
from deeppilot.tools.job_news import JobNews
from deeppilot.tools.job_output import JobOutputTool
from deeppilot.tools.read import ReadTool
from deeppilot.tools.repair import CallRepairs
from deeppilot.tools.todo_write import TodoWriteTool
from deeppilot.tools.web.backends import DdgsSearch, DeepSeekSearch, SearchBackend, SearxngSearch
from deeppilot.tools.web.fetch import WebFetchTool
from deeppilot.tools.web.search import WebSearchTool
from deeppilot.tools.write import WriteTool
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.attempt_store import AttemptStore
from deeppilot.workspace.checkpoints.watching import WORTH_WATCHING
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell
from deeppilot.workspace.view import PathView

if TYPE_CHECKING:
    from deeppilot.session.attempts.running import AttemptParts
    from deeppilot.session.attempts.turn import Attempts


def open_session(
    launch: Launch, functions: Sequence[Callable[..., object]] = (), hidden: Sequence[Path] = ()
) -> LiveSession:
    """`functions` become tools, and the sandbox hides the `hidden` folders. It needs no event loop."""
    journal = launch.open()
    try:
        return _Wiring(launch, journal, hidden).session(functions)
    except BaseException:
        journal.log.close()
        raise


class _Wiring:
    def __init__(self, launch: Launch, journal: Journal, hidden: Sequence[Path]) -> None:
        """Builds the parts that tools and supervisors share."""
        assert isinstance(journal.log, LogFile)
        keys = launch.configuration.keys
        self.launch, self.journal, self.hidden = launch, journal, hidden
        self.path = journal.log.path
        self.outputs = launch.workspace.outputs / self.path.stem
        self.is_attempt = False
        self.settings = LiveSettings(launch.configuration, journal, launch.carried)
        settings = self.settings.current

        self.connection = ModelConnection(
            settings, keys, report=lambda text: journal.record(Activity(text)), session_id=self.path.stem
        )
        journal.secrets |= keys.known()
        for notice in launch.notices:
            journal.record(Notice(notice, "warning"))
        self._work_in(launch.workspace)
        self.library = find_library(self.workspace, launch.cwd, launch.configuration, self.policy.hides)
        self.tools: dict[str, Tool] = {}
        mcp_servers = settings.mcp_servers if settings.tools == "standard" else {}
        self.mcp = McpServers(mcp_servers, self.external, journal, self.tools)

    def _work_in(self, workspace: Workspace) -> None:
        """Builds the parts that act on the files. An attempt has its own."""
        self.workspace = workspace = replace(workspace, view=self._path_view)
        journal, settings, keys = self.journal, self.settings.current, self.launch.configuration.keys
        writable = [workspace.resolve(folder) for folder in settings.sandbox_write]
        self.shell = Shell(
            workspace,
            self.outputs,
            keys.variables,
            writable,
            hidden=self.hidden,
            secrets=journal.secrets,
            record=journal.record,
            keep_jobs=settings.keep_jobs,
        )
        policy = AttemptPermissions if workspace.copy_of else Permissions
        self.policy: Permissions = policy(workspace, lambda: self.settings.current, journal, self.shell.sandbox_problem)
        store = AttemptStore if workspace.copy_of else Store
        self.store: Store = store(
            replace(workspace, added=()) if workspace.copy_of else workspace,
            self.path.stem,
            tell=lambda text: journal.record(Notice(text)),
            rebuildable=settings.rebuildable,
            cap=settings.checkpoint_cap_mb << 20,
            jobs_running=lambda: bool(self.shell.running()),
            watch_from=WORTH_WATCHING if settings.watch_files else None,
        )
        journal.listeners.append(self._prepare_while_model_thinks)
        self.external = ExternalContext(workspace, self.outputs, keys.variables, journal.secrets)
        self.gate = Gate(self.policy, self.store, never_asks=lambda: self.settings.current.mode == "yolo")
        self.bash = BashTool(self.shell, job_tools=settings.tools == "standard")

    def session(self, functions: Sequence[Callable[..., object]]) -> LiveSession:
        settings, tools, mcp = self.settings.current, self.tools, self.mcp
        compactor, instructions = self._compactor(self.connection), self._instructions()
        shared = self._supervisors(self.connection, compactor, instructions)
        check = Check(lambda: self.settings.current, self.bash, self.shell.sandbox_problem)
        user_commands = UserCommands(self.bash, self.launch.wait_until_ready)
        agent = Agent(
            journal=self.journal,
            model=self.connection,
            tools=tools,
            unlisted_tools=mcp.unlisted,
            gate=self.gate,
            checkpoints=self.store,
            supervisors=[
                mcp,
                user_commands,
                OpenTodos(lambda: self.settings.current.mode),
                check,
                InlineCommands(self.bash),
                *shared,
            ],
            budget=_budget(settings),
            retries=Retries(times=settings.retries, first_delay=settings.retry_delay),
        )
        self.shell.sandbox_owner = SessionSandboxOwner(agent, self.policy, self.store, lambda: self.settings.current)
        for tool in (*self._tools(agent), *(FunctionTool(function, self.external) for function in functions)):
            if tool.name in tools:
                raise ValueError(f"There is already a tool named {tool.name}.")
            tools[tool.name] = tool
        composer = Composer(
            workspace=self.workspace,
            cwd=self.launch.cwd,
            library=self.library,
            connection=self.connection,
            is_forbidden=self.policy.hides,
            record=self.journal.record,
            mcp=mcp,
            session_id=self.path.stem,
        )
        parts = Parts(
            agent=agent,
            settings=self.settings,
            connection=self.connection,
            policy=self.policy,
            store=self.store,
            shell=self.shell,
            bash=self.bash,
            user_commands=user_commands,
            compactor=compactor,
            composer=composer,
            instructions=instructions,
            library=self.library,
            mcp=mcp,
            attempts=partial(self._attempts, agent, shared),
        )
        return LiveSession(self.path, self.launch, parts)

    def _attempts(self, agent: Agent, closing: Sequence[Supervisor]) -> Attempts:
        from deeppilot.session.attempts.turn import Attempts

        return Attempts(
            agent=agent,
            store=self.store,
            shell=self.shell,
            settings=lambda: self.settings.current,
            rules=self.policy.rules,
            window=lambda: self.connection.window,
            wire=lambda workspace, journal: copy(self)._become_attempt(agent, workspace, journal),
            briefed_as_attempt=self._briefed_as_attempt,
            closing=closing,
        )

    @contextmanager
    def _briefed_as_attempt(self) -> Iterator[None]:
        self.is_attempt = True
        try:
            yield
        finally:
            self.is_attempt = False

    def _become_attempt(self, parent: Agent, workspace: Workspace, journal: Journal) -> AttemptParts:
        """For a copy of the session's wiring. It keeps the connection, the library and the list of tools."""
        from deeppilot.session.attempts.running import AttemptParts, confined

        self.journal, self.is_attempt = journal, True
        self.settings = confined(self.launch.configuration, self.settings.current, journal)
        self._work_in(workspace)
        tools: dict[str, Tool] = {}
        supervisors = [
            OpenTodos(lambda: "auto"),
            Check(lambda: self.settings.current, self.bash, self.shell.sandbox_problem),
            *self._supervisors(self.connection, self._compactor(self.connection), self._instructions()),
        ]
        agent = replace(
            parent, journal=journal, tools=tools, gate=self.gate, checkpoints=self.store, supervisors=supervisors
        )
        self.shell.sandbox_owner = SessionSandboxOwner(agent, self.policy, self.store, lambda: self.settings.current)
        # Those of MCP stay in the list, or the cache would miss. The policy refuses their calls.
        tools |= {**parent.tools, **{tool.name: tool for tool in self._tools(agent)}}
        return AttemptParts(agent, self.shell, self.store, self.bash)

    def _tools(self, agent: Agent) -> list[Tool]:
        """In the order in which the model is told of them."""
        workspace, toolset = self.workspace, self.settings.current.tools
        if toolset == "none":
            return []
        minimal: list[Tool] = [
            ReadTool(workspace, self.connection.takes_images, self.policy),
            EditTool(workspace, self.policy),
            self.bash,
        ]
        if toolset == "minimal":
            return minimal
        tools: list[Tool] = [
            *minimal,
            WriteTool(workspace, self.policy),
            GlobTool(workspace),
            GrepTool(workspace, self.policy.hides),
            JobOutputTool(self.shell),
            JobInputTool(self.shell),
            JobKillTool(self.shell),
            WebSearchTool(self._search_backend),
            WebFetchTool(),
            TodoWriteTool(),
            AskUserQuestionTool(),
            ExitPlanModeTool(lambda: self.settings.current.mode),
            SubagentTool(agent, self._subagent_parts, self.library.subagents),
        ]
        if self.library.skills:
            tools.append(skill.SkillTool(self.library.skills, workspace, self.policy.hides))
        return tools

    @asynccontextmanager
    async def _subagent_parts(self, named: Document | None) -> AsyncIterator[tuple[Model, list[Supervisor]]]:
        """One that names a model gets a connection of its own, to the session's server."""
        connection, settings = self.connection, self.settings.current
        if named and named.model and not settings.local:
            connection = ModelConnection(replace(settings, model=named.model), self.launch.configuration.keys)
        role = f"{system_prompt.SUBAGENT}\n{named.body}" if named else system_prompt.SUBAGENT
        name = named.name if named else "general-purpose"
        supervisors = self._supervisors(connection, self._compactor(connection), self._instructions(), role, name)
        try:
            yield connection, supervisors
        finally:
            if connection is not self.connection:
                await connection.close()

    def _supervisors(
        self,
        connection: ModelConnection,
        compactor: Compactor,
        instructions: Instructions,
        role: str = "",
        subagent: str | None = None,
    ) -> list[Supervisor]:
        """Those that a subagent has too, in the order in which they act."""
        facts = SessionFacts(
            self.launch, self.settings, connection, self.library, self._can_ask, self.mcp, role, lambda: self.is_attempt
        )
        return [
            Briefing(self.workspace.shown_root, instructions, facts.wanted_prefix, facts.by_topic),
            Hooks(lambda: self.settings.current, self.external, self.path, self.gate.require_approval, subagent),
            JobNews(self.shell),
            CallRepairs(),
            BudgetWarning(),
            compactor,
            RepetitionGuard(self.outputs),
            CutReplies(),
            CacheWatch(lambda: connection.server.reports_cache_hits),
        ]

    def _prepare_while_model_thinks(self, event: Event) -> None:
        if isinstance(event, StepStarted) and self._may_run_commands():
            self.store.scan_ahead()

    def _may_run_commands(self) -> bool:
        """Those that take a checkpoint."""
        settings = self.settings.current
        is_possible = settings.tools != "none" and settings.mode != "plan"
        return is_possible and (settings.mode in ("auto", "yolo") or bool(settings.allow) or self._can_ask())

    def _path_view(self) -> PathView:
        return self.shell.sandbox_view() if self.settings.current.mode == "auto" else PathView()

    def _can_ask(self) -> bool:
        return self.shell.sandbox_owner.can_ask()

    def _instructions(self) -> Instructions:
        """An attempt reads the user's own files, so that the model is told nothing anew."""
        workspace = self.launch.workspace if self.workspace.copy_of else self.workspace
        other_agents = self.settings.current.other_agents
        return Instructions(workspace, self.launch.cwd, self.policy.hides, other_agents, self.workspace.in_original)

    def _compactor(self, connection: ModelConnection) -> Compactor:
        return Compactor(lambda: connection.window, self.settings.current.compact_at, self.outputs)

    def _search_backend(self) -> SearchBackend:
        server, searxng_url = self.connection.server, self.settings.current.searxng_url
        if searxng_url:
            return SearxngSearch(searxng_url)
        return DeepSeekSearch(server.base_url, server.key) if server.may_search else DdgsSearch()


def _budget(settings: Settings) -> Budget:
    return Budget(
        steps=settings.max_steps,
        tokens=settings.max_tokens,
        cost=settings.max_cost,
        seconds=settings.max_time,
        currency=settings.currency,
    )
