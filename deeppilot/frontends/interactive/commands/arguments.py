"""What can follow a slash command's name, for completion."""

from __future__ import annotations

import asyncio
from itertools import islice

from deeppilot.core.trajectory import actions
from deeppilot.frontends.interactive.commands.controls import LANGUAGES, MODES, THEMES
from deeppilot.frontends.interactive.commands.models import EFFORTS
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.headlines import headline
from deeppilot.frontends.render.text import one_line
from deeppilot.session.saved import list_sessions

TAKE_PATHS = ("why",)


async def options(view: SessionView, words: list[str]) -> dict[str, str]:
    """Each word that can come after these, the first of which is the command's name, with what it means."""
    session = view.session
    match words:
        case ["mode"]:
            return {name: tr(meaning) for name, meaning in MODES.items()}
        case ["effort"]:
            return {name: tr(meaning) for name, meaning in EFFORTS.items()}
        case ["theme"]:
            return {name: tr(meaning) for name, meaning in THEMES.items()}
        case ["language"]:
            return {name: tr(meaning) for name, meaning in LANGUAGES.items()}
        case ["model"]:
            models, profiles = await session.model_choices(ask_server=False)
            return dict.fromkeys(models, tr("model")) | dict.fromkeys(profiles, tr("profile"))
        case ["resume" | "delete"]:
            others = await asyncio.to_thread(list_sessions, session.workspace)
            return {other.id: other.title for other in others if other.id != session.id}
        case ["jobs"]:
            return {job.id: job.command for job in session.jobs()} | {"kill": tr("end a job")}
        case ["jobs", "kill"]:
            return {job.id: job.command for job in session.jobs() if job.running}
        case ["permissions"]:
            return {"remove": tr("remove a rule")}
        case ["permissions", "remove"]:
            return {rule.text: rule.source for rule in session.rules() if rule.source != "settings"}
        case ["check"]:
            return {"off": one_line(session.settings.check)} if session.settings.check else {}
        case ["mcp"]:
            return {"on": tr("switch a tool on"), "off": tr("switch a tool off")}
        case ["apply"]:
            from deeppilot.workspace.copies.worktree import worktree_names

            return dict.fromkeys(await asyncio.to_thread(worktree_names, session.workspace), tr("worktree"))
        case ["diff"]:
            changed = (call for call in reversed(actions(session.events)) if call.finished and call.finished.changes)
            return {str(call.turn): one_line(call.request) for call in changed}
        case ["rewind" | "fork"]:
            steps = (block for block in reversed(view.transcript.blocks) if block.step and not block.depth)
            return {str(block.step): headline(block) for block in islice(steps, 200) if not block.hidden}
    return {}
