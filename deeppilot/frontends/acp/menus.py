"""A command's menu as requests for permission, the one way of asking that every editor has."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from acp import schema

from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, Picked
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import one_line

Ask = Callable[[schema.ToolCallUpdate, list[schema.PermissionOption]], Awaitable[str]]
_PAGE = 8


async def ask_menu(menu: Menu, call: schema.ToolCallUpdate, ask: Ask) -> Picked | None:
    """A request takes one answer, so each tick and each further page is a request of its own."""
    choices = menu.choices
    ticked = {index for index, choice in enumerate(choices) if choice.ticked}
    doubtful = [index for index, choice in enumerate(choices) if choice.detail or not choice.ticked]
    if menu.multiple and not doubtful:
        return Picked(tuple(sorted(ticked)))  # The command itself was the user's yes.
    order = list(dict.fromkeys((*doubtful, *range(len(choices))))) if menu.multiple else list(range(len(choices)))
    first = 0
    while True:
        names = {}
        if menu.multiple:
            names["done"] = tr_count("Go on with {count} ticked", "Go on with {count} ticked", len(ticked))
        for index in order[first : first + _PAGE]:
            box = ("[x] " if index in ticked else "[ ] ") if menu.multiple else ""
            names[str(index)] = box + _label(choices[index])
        if len(order) > _PAGE:
            names["more"] = tr("Show others")
        options = [schema.PermissionOption(option_id=key, name=name, kind="allow_once") for key, name in names.items()]
        answer = await ask(
            call, [*options, schema.PermissionOption(option_id="cancel", name=tr("Cancel"), kind="reject_once")]
        )
        if answer not in names:
            return None
        if answer == "done":
            return Picked(tuple(sorted(ticked)))
        if answer == "more":
            first = first + _PAGE if first + _PAGE < len(order) else 0
        elif menu.multiple:
            ticked ^= {int(answer)}
        else:
            return Picked((int(answer),))


def _label(choice: Choice) -> str:
    return one_line(f"{choice.label} ({choice.detail})" if choice.detail else choice.label)
