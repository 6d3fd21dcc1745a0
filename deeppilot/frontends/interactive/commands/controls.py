"""Commands that steer the open session: its mode, rules, check and tools."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from deeppilot.core.values import Mode
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, translatable, use_language
from deeppilot.frontends.render.text import columns
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.settings.load import save_user_settings

Name = TypeVar("Name", bound=str)

MODES: dict[Mode, str] = {
    "strict": translatable("every action asks, reads too"),
    "plan": translatable("looks, and changes nothing until you accept a plan"),
    "ask": translatable("reads and read-only commands run; the rest asks"),
    "edits": translatable("file edits in the workspace run too"),
    "auto": translatable("any command runs too, inside the sandbox"),
    "yolo": translatable("everything runs, but for deny rules"),
}
THEMES = {
    "auto": translatable("follows the terminal"),
    "dark": translatable("light text on a dark page"),
    "light": translatable("dark text on a light page"),
}
LANGUAGES = {
    "auto": translatable("follows your locale"),
    "en": translatable("English"),
    "zh": translatable("简体中文, a model-made translation"),
}
_INIT = """\
Look through this repository, then write AGENTS.md at its root, or improve the one that is there. It is for a coding \
agent that is new here: what the project is, the exact commands to build, test and lint it, its layout, and the \
conventions that the code does not make obvious. State only what you have seen, in under 60 lines."""


async def one_of(view: SessionView, title: str, options: Mapping[Name, str], given: str, current: str) -> Name | None:
    """The option that was named or, if none was, the one that the user picks. Their meanings are `translatable`."""
    names = list(options)
    if given:
        if given not in options:
            raise InputError(tr("It must be one of {names}.", names=", ".join(names)))
        return names[[*map(str, names)].index(given)]
    start = next((number for number, name in enumerate(names) if name == current), 0)
    choices = [Choice(name, tr(meaning)) for name, meaning in options.items()]
    index = await view.pick(Menu(title, choices, start=start))
    return None if index is None else names[index]


async def mode(view: SessionView, given: str) -> None:
    if chosen := await one_of(view, tr("Choose the mode"), MODES, given, view.session.settings.mode):
        view.session.configure(mode=chosen)
        view.tell(tr("Mode {mode}: {meaning}.", mode=chosen, meaning=tr(MODES[chosen])))


async def permissions(view: SessionView, arguments: str) -> None:
    session = view.session
    verb, _, text = arguments.partition(" ")
    if arguments and (verb != "remove" or not text):
        raise InputError(tr("Use /permissions, or /permissions remove RULE."))
    removed = [text] if text else []
    if not arguments:
        rules = session.rules()
        listing = columns([(rule.effect, rule.source, rule.text) for rule in rules])
        view.report(
            Block(
                "report", listing or tr("There are no rules."), tr("Rules, in mode {mode}", mode=session.settings.mode)
            )
        )
        if own := [rule for rule in rules if rule.source != "settings"]:
            choices = [Choice(rule.text, rule.source) for rule in own]
            picked = await view.choose(Menu(tr("Tick the rules to remove"), choices, multiple=True))
            removed = [own[index].text for index in picked.indexes] if picked else []
    for rule_text in dict.fromkeys(removed):
        try:
            session.forget_rule(rule_text)
        except ValueError as error:
            raise InputError(str(error)) from None
        view.tell(tr("Removed the rule {rule}.", rule=rule_text))


async def check(view: SessionView, command: str) -> None:
    if command:
        view.session.configure(check="" if command == "off" else command)
    now = view.session.settings.check
    if now:
        view.tell(tr("A turn that changes files ends only when this passes: {command}", command=now))
    else:
        view.tell(tr("There is no check."))


async def mcp(view: SessionView, arguments: str) -> None:
    match arguments.split():
        case [("on" | "off") as state, tool]:
            try:
                view.session.switch_mcp_tool(tool, state == "on")
            except ValueError as error:
                raise InputError(str(error)) from None
        case [_, *_]:
            raise InputError(tr("Use /mcp, /mcp on TOOL, or /mcp off TOOL."))
    view.report(Block("report", view.session.mcp_report(), tr("MCP servers")))


async def compact(view: SessionView, focus: str) -> None:
    view.session.compact(focus)


async def init(view: SessionView, _: str) -> None:
    await view.send(_INIT)


async def theme(view: SessionView, given: str) -> None:
    if chosen := await one_of(view, tr("Choose the theme"), THEMES, given, view.session.settings.theme):
        view.session.configure(theme=chosen)
        view.frontend.use_theme(chosen)
        save_user_settings(view.session.workspace.home, {"theme": chosen})
        view.tell(tr("The full screen's theme is now {theme}, and is saved in your settings.", theme=chosen))


async def language(view: SessionView, given: str) -> None:
    if chosen := await one_of(view, tr("Choose the language"), LANGUAGES, given, view.session.settings.language):
        view.session.configure(language=chosen)
        use_language(chosen)
        view.transcript = Transcript(view.session.settings.currency, view.session.events)
        view.frontend.show_session()
        save_user_settings(view.session.workspace.home, {"language": chosen})
        view.tell(tr("The language is now {language}, and is saved in your settings.", language=chosen))


async def leave(view: SessionView, _: str) -> None:
    view.quit()
