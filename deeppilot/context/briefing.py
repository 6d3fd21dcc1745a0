"""Keeps the model told of what changes, without breaking the cache.

The prefix states each fact as it was at the start. When one changes (the date, the mode, an `AGENTS.md`), a note is
appended; the prefix itself changes only with the model, the effort or the set of tools.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from deeppilot.context.instructions import TOPIC, Instructions
from deeppilot.context.system_prompt import brief, system_prompt
from deeppilot.core.conversation import digest
from deeppilot.core.events import Note, Notice, Prefix, UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Intent, Observation

_MOVED_TOPIC = "moved"
_MOVED = "The workspace has been moved, and is now {}. Earlier absolute paths into it are out of date."
_WITHDRAWN = "The instructions that were in {} have been removed."


class Briefing(Supervisor):
    def __init__(
        self,
        root: Path,
        instructions: Instructions,
        wanted: Callable[[], Awaitable[Prefix]],
        facts: Callable[[], dict[str, str]],
    ) -> None:
        """`wanted` gives the prefix that the settings ask for, without its system text and tools."""
        self._root = root
        self._instructions = instructions
        self._wanted = wanted
        self._facts = facts

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> None:
        # News goes before the user's message, so that the request ends with what they asked.
        if agent.journal.conversation.prefix:
            self._tell_changes(agent)

    async def before_step(self, agent: AgentView) -> None:
        wanted, current = await self._wanted(), agent.journal.conversation.prefix
        changed = _differences(current, wanted, list(agent.tools)) if current else []
        if changed:
            # Or an older note would have the last word over the new system text.
            self._tell_changes(agent)
        if changed or not current:
            self._record_prefix(agent, wanted)
        if changed:
            parts = [Phrase(f"context.{name}") for name in changed]
            agent.journal.record(Notice(Phrase("context.prefix_changed", parts=parts)))
        elif current and (moved := replace(wanted, system=current.system, tools=current.tools)) != _unstamped(current):
            # Another address or approach changes no byte of the prefix, but a resumed session should have it.
            agent.journal.record(moved)
        self._tell_changes(agent)

    async def after_call(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> Observation:
        self._instructions.visit(filter(None, (*intent.paths, intent.workdir)))
        return observation

    def _current_facts(self, agent: AgentView) -> dict[str, str]:
        facts = self._facts() | self._instructions.facts()
        while self._instructions.problems:
            agent.journal.record(Notice(self._instructions.problems.pop(0), "warning"))
        return {topic: agent.journal.scrub(text) for topic, text in facts.items()}

    def _record_prefix(self, agent: AgentView, wanted: Prefix) -> None:
        facts = self._current_facts(agent)
        specs = (tool.spec for tool in agent.tools.values())
        prefix = replace(
            wanted,
            system=system_prompt(wanted.toolset, self._root, facts),
            tools=tuple(map(brief, specs) if wanted.toolset == "minimal" else specs),
            facts={topic: digest(text) for topic, text in facts.items()},
        )
        agent.journal.record(prefix)

    def _tell_changes(self, agent: AgentView) -> None:
        told = agent.journal.conversation.facts
        folders = {topic: topic.removeprefix(TOPIC) for topic in told if topic.startswith(TOPIC)}
        self._instructions.visit(folders.values())
        withdrawn = {topic: _WITHDRAWN.format(folder) for topic, folder in folders.items()}
        for topic, text in (withdrawn | self._move(agent) | self._current_facts(agent)).items():
            if told.get(topic) != digest(text):
                agent.journal.record(Note(text, topic))

    def _move(self, agent: AgentView) -> dict[str, str]:
        """The system text names the workspace's path, which is wrong once the folder has been moved."""
        conversation = agent.journal.conversation
        named = conversation.prefix and conversation.prefix.toolset == "standard" and conversation.prefix.system
        moved = (named and f"Workspace: {self._root} " not in named) or _MOVED_TOPIC in conversation.facts
        return {_MOVED_TOPIC: _MOVED.format(self._root)} if moved else {}


def _unstamped(prefix: Prefix) -> Prefix:
    return replace(prefix, seq=0, at=0.0, facts={})


def _differences(current: Prefix, wanted: Prefix, tools: list[str]) -> list[str]:
    """Tools are compared by name, so that a session outlives an upgrade that rewords one."""
    pairs = {
        "model": (current.model, wanted.model),
        "effort": (current.effort, wanted.effort),
        "protocol": (current.protocol, wanted.protocol),
        "api": (current.api, wanted.api),
        "tools": ([spec.name for spec in current.tools], tools),
    }
    return [name for name, (old, new) in pairs.items() if old != new]
