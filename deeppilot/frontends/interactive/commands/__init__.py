"""The one table of slash commands, for the full screen and for plain mode."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from deeppilot.frontends.interactive.commands import controls, login, models, reports, sessions, undo
from deeppilot.frontends.interactive.frontend import Frontend, InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.text import columns
from deeppilot.frontends.render.transcript import Block
from deeppilot.settings.validate import suggest
from deeppilot.undo.operations import UndoError


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    description: str
    run: Callable[[SessionView, str], Awaitable[None]]
    needs_idle: bool = False

    @property
    def runs_bare(self) -> bool:
        """It needs nothing after its name."""
        return self.arguments[:1] in ("", "[")


async def _help(view: SessionView, _: str) -> None:
    view.report(help_page(view.frontend, view))


_BUILT_IN = (
    Command("help", "", "list the commands and keys", _help),
    Command("new", "", "start a new session", sessions.new, needs_idle=True),
    Command("resume", "[ID]", "open another session", sessions.resume, needs_idle=True),
    Command("fork", "[STEP]", "go on in a copy, from the end or before a step", sessions.fork, needs_idle=True),
    Command("rename", "TITLE", "give this session a title", sessions.rename),
    Command("delete", "[ID]", "delete another session with its checkpoints", sessions.delete),
    Command("undo", "", "put files back as before the last turn", undo.undo, needs_idle=True),
    Command("redo", "", "take back an undo or a rewind", undo.redo, needs_idle=True),
    Command("rewind", "[STEP]", "go back to a prompt or a step", undo.rewind, needs_idle=True),
    Command("diff", "", "show all that this session changed", undo.diff),
    Command("mode", "[MODE]", "choose what runs without asking", controls.mode),
    Command("permissions", "[remove …]", "list and remove rules", controls.permissions),
    Command("check", "[COMMAND|off]", "set the command that must pass", controls.check),
    Command("jobs", "[kill ID]", "list and end background commands", controls.jobs),
    Command("mcp", "[on|off TOOL]", "show MCP servers, and switch their tools", controls.mcp),
    Command("model", "[NAME]", "switch to a model or a profile", models.model, needs_idle=True),
    Command("effort", "[EFFORT]", "choose how long the model thinks", models.effort, needs_idle=True),
    Command("login", "", "choose a provider, or a local model", login.login, needs_idle=True),
    Command("compact", "[FOCUS]", "summarise the conversation to make room", controls.compact, needs_idle=True),
    Command("status", "", "show the settings in force, and what was loaded", reports.status),
    Command("context", "", "draw what fills the context window", reports.context),
    Command("cost", "", "show tokens, cache hits and money", reports.cost),
    Command("init", "", "draft an AGENTS.md for this repository", controls.init),
    Command("copy", "", "copy the last answer", reports.copy),
    Command("export", "[FILE]", "save the session as .html, .md or .json", reports.export),
    Command("theme", "[dark|light]", "switch the colours", controls.theme),
    Command("quit", "", "leave", controls.leave),
)
_ALIASES = {"exit": "quit", "clear": "new"}


def available(view: SessionView | None) -> list[Command]:
    """The user's own come last, and cannot take the name of one of ours."""
    taken = {*_ALIASES, *(command.name for command in _BUILT_IN)}
    own = [
        Command(name, f"[{custom.argument_hint.strip('[]') or 'TEXT'}]", custom.description, partial(_custom, name))
        for name, custom in (view.session.custom_commands.items() if view else ())
        if name not in taken
    ]
    return [*_BUILT_IN, *own]


async def run_slash_command(view: SessionView, name: str, arguments: str) -> None:
    commands = {command.name: command for command in available(view)}
    if not (command := commands.get(_ALIASES.get(name, name))):
        if await view.session.has_custom_command(name):  # A prompt of a server that was still starting.
            return await _custom(name, view, arguments)
        raise InputError(f"There is no command /{name[:80]}.{suggest(name, commands)} /help lists them.")
    if arguments and not command.arguments:
        raise InputError(f"/{name} takes nothing after it.")
    if command.needs_idle:
        view.need_idle(f"/{name}")
    try:
        await command.run(view, arguments)
    except UndoError as error:
        raise InputError(str(error)) from None


def help_page(frontend: Frontend, view: SessionView | None) -> Block:
    commands = [(f"/{command.name} {command.arguments}", command.description) for command in available(view)]
    prompt = [("@path, @path:10-20", "attach a file, some of its lines, or an image")]
    prompt += [("!command", "run a command, and share its output")]
    return Block("report", columns([*frontend.describe_keys(), (), *prompt, (), *commands]), "Keys and commands")


async def _custom(name: str, view: SessionView, arguments: str) -> None:
    await view.send(f"/{name} {arguments}")
