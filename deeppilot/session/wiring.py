"""The one place where the concrete parts are wired together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from deeppilot.context import system_prompt
from deeppilot.context.briefing import Briefing
from deeppilot.context.cache import CacheWatch
from deeppilot.context.compaction import Compactor
from deeppilot.context.instructions import Instructions
from deeppilot.core.agent import Agent
from deeppilot.core.budget import Budget
from deeppilot.core.events import Activity, Event, ModeChanged, Notice, Prefix
from deeppilot.core.gate import Gate
from deeppilot.core.journal import Journal
from deeppilot.core.ports import Tool
from deeppilot.core.request import Retries
from deeppilot.core.supervisor import Supervisor
from deeppilot.extensions import skill
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.functions import FunctionTool
from deeppilot.extensions.hooks import Hooks
from deeppilot.extensions.library import Library, find_library
from deeppilot.extensions.mcp import McpServers
from deeppilot.extensions.subagent import SubagentTool
from deeppilot.guards.check import Check
from deeppilot.guards.limits import BudgetWarning, CutReplies
from deeppilot.guards.repetition import RepetitionGuard
from deeppilot.model.connection import ModelConnection
from deeppilot.model.dialects import DEEPSEEK
from deeppilot.permissions.policy import Permissions
from deeppilot.session.launch import Launch
from deeppilot.session.live import Handle
from deeppilot.session.log import LogFile
from deeppilot.settings.load import Configuration
from deeppilot.settings.schema import Settings
from deeppilot.tools.ask_user_question import AskUserQuestionTool
from deeppilot.tools.bash import BashTool
from deeppilot.tools.edit import EditTool
from deeppilot.tools.exit_plan_mode import ExitPlanModeTool
from deeppilot.tools.glob import GlobTool
from deeppilot.tools.grep import GrepTool
from deeppilot.tools.job_kill import JobKillTool
from deeppilot.tools.job_output import JobOutputTool
from deeppilot.tools.read import ReadTool
from deeppilot.tools.todo_write import TodoWriteTool
from deeppilot.tools.web.backends import DdgsSearch, DeepSeekSearch, SearchBackend, SearxngSearch
from deeppilot.tools.web.fetch import WebFetchTool
from deeppilot.tools.web.search import WebSearchTool
from deeppilot.tools.write import WriteTool
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.process.shell import Shell


def assemble(launch: Launch, functions: Sequence[Callable[..., object]] = (), hidden: Sequence[Path] = ()) -> Handle:
    """`functions` become tools, and the sandbox hides the `hidden` folders. It needs no event loop."""
    journal = launch.open()
    try:
        return _wire(launch, journal, functions, hidden)
    except BaseException:
        journal.log.close()
        raise


def _wire(
    launch: Launch, journal: Journal, functions: Sequence[Callable[..., object]], hidden: Sequence[Path]
) -> Handle:
    assert isinstance(journal.log, LogFile)
    path, workspace, keys = journal.log.path, launch.workspace, launch.configuration.keys
    settings = _with_remembered(launch.configuration, journal)
    outputs = workspace.outputs / path.stem

    link = ModelConnection(settings, keys, lambda text: journal.record(Activity(text)))
    journal.secrets |= keys.known()
    writable = [*map(workspace.resolve, settings.sandbox_write)]
    shell = Shell(workspace, outputs, keys.variables, writable, hidden=hidden, secrets=journal.secrets)
    policy = Permissions(workspace, settings, journal, shell.sandbox_problem)
    store = Store(workspace, path.stem, tell=lambda text: journal.record(Notice(text)))
    library = find_library(workspace)

    def follow_mode(event: Event) -> None:
        if isinstance(event, ModeChanged):
            policy.mode = event.mode

    journal.listeners.append(follow_mode)
    if settings.mode != _last_mode(journal):
        journal.record(ModeChanged(settings.mode))

    tools: dict[str, Tool] = {}
    budget = Budget(settings.max_steps, settings.max_tokens, settings.max_cost, settings.max_time, settings.currency)
    agent = Agent(
        journal, link, tools, Gate(policy, store), store, [], budget, Retries(settings.retries, settings.retry_delay)
    )
    external = ExternalContext(workspace, outputs, keys.variables, journal.secrets)
    hooks = Hooks(settings.hooks, external, path)

    async def wanted_prefix() -> Prefix:
        server, now = (await link.connect()).server, link.settings
        return Prefix(
            model=server.model,
            base_url=now.base_url,
            effort=server.effort,
            system="",
            tools=(),
            protocol=server.protocol,
            profile=now.profile,
            local=now.local,
            toolset=now.tools,
            approach=now.approach,
        )

    def supervisors(compactor: Compactor, role: dict[str, str]) -> list[Supervisor]:
        """Those that a subagent has too, in the order in which they act."""

        def facts() -> dict[str, str]:
            return _facts(launch, link.settings, policy, library) | role

        briefing = Briefing(workspace.root, Instructions(workspace, launch.cwd), wanted_prefix, facts)
        cache = CacheWatch(lambda: link.server.dialect is DEEPSEEK)
        return [briefing, hooks, BudgetWarning(), compactor, RepetitionGuard(outputs), CutReplies(), cache]

    def new_compactor() -> Compactor:
        return Compactor(lambda: link.window, settings.compact_at, outputs)

    bash = BashTool(shell, job_tools=settings.tools == "standard")
    offered: list[Tool] = []
    if settings.tools != "none":
        offered += [ReadTool(workspace, link.takes_images), EditTool(workspace), bash]
    if settings.tools == "standard":
        offered += [WriteTool(workspace), GlobTool(workspace), GrepTool(workspace, policy.hides)]
        offered += [JobOutputTool(shell), JobKillTool(shell), WebSearchTool(lambda: _search(link)), WebFetchTool()]
        offered += [TodoWriteTool(), AskUserQuestionTool(), ExitPlanModeTool(lambda: policy.mode)]
        offered += [SubagentTool(agent, lambda: supervisors(new_compactor(), {"role": system_prompt.SUBAGENT}))]
        offered += [skill.SkillTool(library.skills, workspace, policy.hides)] if library.skills else []
    for tool in (*offered, *(FunctionTool(function, external) for function in functions)):
        if tools.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"There is already a tool named {tool.name}.")

    mcp = McpServers(settings.mcp_servers if settings.tools == "standard" else {}, external, journal, tools)
    compactor, check = new_compactor(), Check(settings.check, settings.check_attempts, bash)
    agent.supervisors = [mcp, check, *supervisors(compactor, {})]
    return Handle(path, launch, agent, link, policy, shell, bash, store, compactor, check, library, mcp)


def _search(link: ModelConnection) -> SearchBackend:
    if link.settings.searxng_url:
        return SearxngSearch(link.settings.searxng_url)
    return DeepSeekSearch(link.server.base_url, link.server.key) if link.server.dialect is DEEPSEEK else DdgsSearch()


def _facts(launch: Launch, settings: Settings, policy: Permissions, library: Library) -> dict[str, str]:
    """What the model should know and may change during a session, by topic."""
    if settings.tools == "none":
        return {}
    facts = {"mode": system_prompt.MODES[policy.mode]}
    if settings.tools == "standard" or settings.approach != "balanced":
        facts["approach"] = system_prompt.APPROACHES[settings.approach]
    if settings.tools == "standard":
        workspace = launch.workspace
        place = f" The user works in {workspace.display(launch.cwd)}/." if launch.cwd != workspace.root else ""
        added = "".join(f" {folder} is part of the workspace too." for folder in workspace.added)
        facts["today"] = f"Today is {date.today()}.{place}{added}"
        if library.skills:
            facts["skills"] = skill.listing(library.skills)
    return facts


def _last_mode(journal: Journal) -> str:
    return next((event.mode for event in reversed(journal.events) if isinstance(event, ModeChanged)), "")


def _with_remembered(configuration: Configuration, journal: Journal) -> Settings:
    """A resumed session's model and mode win over the settings, and options over them. `yolo` is never restored."""
    settings, options, prefix = configuration.settings, configuration.options, journal.conversation.prefix
    remembered: dict[str, Any] = {"mode": mode} if (mode := _last_mode(journal)) not in ("", "yolo") else {}
    if prefix:
        remembered |= {"tools": prefix.toolset, "approach": prefix.approach, "protocol": prefix.protocol}
        if "approach" not in options:
            remembered["effort"] = prefix.effort
        if "local" not in options and ("profile" not in options or prefix.profile == settings.profile):
            remembered["model"] = prefix.model
            # An address that is set now holds, as long as it is for the same kind of server.
            same_kind = prefix.profile == settings.profile and not prefix.local
            if "base_url" not in options and not (same_kind and settings.base_url):
                remembered |= {"profile": prefix.profile, "base_url": prefix.base_url, "local": prefix.local}
    return replace(settings, **{name: value for name, value in remembered.items() if name not in options})
