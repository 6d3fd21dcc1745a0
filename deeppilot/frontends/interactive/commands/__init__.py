"""The one table of slash commands, for the full screen and for plain mode."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from deeppilot.frontends.interactive.commands import (
    commit,
    controls,
    copies,
    during_turn,
    login,
    models,
    reports,
    review,
    sessions,
    undo,
)
from deeppilot.frontends.interactive.frontend import Frontend, InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, translatable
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
    gives_way: bool = False
    """It is newer than custom commands, so a user may have one of that name already. Theirs wins."""

    @property
    def runs_bare(self) -> bool:
        """It needs nothing after its name."""
        return self.arguments[:1] in ("", "[")


async def _help(view: SessionView, _: str) -> None:
    view.report(help_page(view.frontend, view))


_BUILT_IN = (
    Command("help", "", translatable("list the commands and keys"), _help),
    Command("new", "", translatable("start a new session"), sessions.new, needs_idle=True),
    Command("resume", "[ID]", translatable("open another session"), sessions.resume, needs_idle=True),
    Command(
        "fork", "[STEP]", translatable("go on in a copy, from the end or before a step"), sessions.fork, needs_idle=True
    ),
    Command("rename", "TITLE", translatable("give this session a title"), sessions.rename),
    Command("delete", "[ID]", translatable("delete another session with its checkpoints"), sessions.delete),
    Command("undo", "[--git]", translatable("put files back as before the last turn"), undo.undo, needs_idle=True),
    Command("redo", "", translatable("take back an undo or a rewind"), undo.redo, needs_idle=True),
    Command("rewind", "[STEP]", translatable("go back to a prompt or a step"), undo.rewind, needs_idle=True),
    Command("diff", "[TURN]", translatable("review the changes, hunk by hunk"), review.diff),
    Command("why", "PATH:LINE", translatable("explain how a line came to be"), review.why, gives_way=True),
    Command(
        "commit",
        "[MESSAGE]",
        translatable("commit the agent's changes"),
        commit.commit,
        needs_idle=True,
        gives_way=True,
    ),
    Command(
        "attempts",
        "[N TEXT]",
        translatable("try a task N times side by side, and apply the best"),
        copies.attempts,
        needs_idle=True,
        gives_way=True,
    ),
    Command(
        "apply",
        "[NAME]",
        translatable("bring a worktree's changes into your files"),
        copies.apply,
        needs_idle=True,
        gives_way=True,
    ),
    Command("mode", "[MODE]", translatable("choose what runs without asking"), controls.mode),
    Command("permissions", "[remove …]", translatable("list and remove rules"), controls.permissions),
    Command("check", "[COMMAND|off]", translatable("set the command that must pass"), controls.check),
    Command("queue", "TEXT", translatable("hold a message until this turn is done"), during_turn.queue, gives_way=True),
    Command(
        "btw", "QUESTION", translatable("ask on the side, outside the conversation"), during_turn.btw, gives_way=True
    ),
    Command("jobs", "[ID|kill ID]", translatable("show and end background commands"), during_turn.jobs),
    Command("mcp", "[on|off TOOL]", translatable("show MCP servers, and switch their tools"), controls.mcp),
    Command("model", "[NAME]", translatable("switch to a model or a profile"), models.model),
    Command("effort", "[EFFORT]", translatable("choose how long the model thinks"), models.effort),
    Command("login", "", translatable("choose a provider, or a local model"), login.login, needs_idle=True),
    Command(
        "compact", "[FOCUS]", translatable("summarise the conversation to make room"), controls.compact, needs_idle=True
    ),
    Command(
        "status", "", translatable("show the settings in force, and what was loaded"), reports.status, gives_way=True
    ),
    Command("context", "", translatable("draw what fills the context window"), reports.context),
    Command("cost", "", translatable("show tokens, cache hits and money"), reports.cost),
    Command("init", "", translatable("draft an AGENTS.md for this repository"), controls.init),
    Command("copy", "", translatable("copy the last answer"), reports.copy),
    Command("export", "[FILE]", translatable("save the session as .html, .md or .json"), reports.export),
    Command("theme", "[THEME]", translatable("switch the colours"), controls.theme),
    Command(
        "language",
        "[auto|en|zh]",
        translatable("switch the language"),
        controls.language,
        needs_idle=True,
        gives_way=True,
    ),
    Command("quit", "", translatable("leave"), controls.leave),
)
_ALIASES = {"exit": "quit", "clear": "new"}


def available(view: SessionView | None) -> list[Command]:
    """With their descriptions in the user's language. The user's own come last."""
    taken = {*_ALIASES, *(command.name for command in _BUILT_IN if not command.gives_way)}
    own = [
        Command(name, f"[{custom.argument_hint.strip('[]') or 'TEXT'}]", custom.description, partial(_custom, name))
        for name, custom in (view.session.custom_commands.items() if view else ())
        if name not in taken
    ]
    ours = (command for command in _BUILT_IN if all(command.name != other.name for other in own))
    return [*(replace(command, description=tr(command.description)) for command in ours), *own]


async def run_slash_command(view: SessionView, name: str, arguments: str) -> None:
    commands = {command.name: command for command in available(view)}
    if not (command := commands.get(_ALIASES.get(name, name))):
        if await view.session.has_custom_command(name):  # A prompt of a server that was still starting.
            return await _custom(name, view, arguments)
        advice = suggest(name, commands)
        raise InputError(tr("There is no command /{name}.{advice} /help lists them.", name=name[:80], advice=advice))
    if arguments and not command.arguments:
        raise InputError(tr("/{name} takes nothing after it.", name=name))
    if command.needs_idle:
        view.need_idle(f"/{name}")
    try:
        await command.run(view, arguments)
    except UndoError as error:
        raise InputError(str(error)) from None


def help_page(frontend: Frontend, view: SessionView | None) -> Block:
    commands = [(f"/{command.name} {command.arguments}", command.description) for command in available(view)]
    prompt = [("@path, @path:10-20", tr("attach a file, some of its lines, or an image"))]
    prompt += [("!command", tr("run a command, and share its output"))]
    return Block("report", columns([*frontend.describe_keys(), (), *prompt, (), *commands]), tr("Keys and commands"))


async def _custom(name: str, view: SessionView, arguments: str) -> None:
    await view.send(f"/{name} {arguments}")
