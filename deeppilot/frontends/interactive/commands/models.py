"""Choosing the model and its effort."""

from __future__ import annotations

from deeppilot.core.values import Effort
from deeppilot.frontends.interactive.commands.controls import one_of
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, translatable

EFFORTS: dict[Effort, str] = {
    "off": translatable("no thinking"),
    "low": translatable("quick"),
    "high": translatable("the usual"),
    "max": translatable("slow, for hard problems"),
}


async def model(view: SessionView, name: str) -> None:
    models, profiles = await view.session.model_choices(ask_server=not name)
    if not name:
        choices = [Choice(each, tr("model")) for each in models] + [Choice(each, tr("profile")) for each in profiles]
        if current := view.session.model.name:
            title = tr("The model is {model}. Pick another, or type its name", model=current)
        else:
            title = tr("Pick a model, or type its name")
        if not (picked := await view.choose(Menu(title, choices, typing="answer"))):
            return
        name = picked.words or choices[picked.indexes[0]].label
    match name.split():
        case [profile, *named] if profile in profiles and len(named) < 2:
            view.session.use_server(profile=profile, model="".join(named))
        case [named_model]:
            view.session.configure(model=named_model)
        case _:
            listed = ", ".join(profiles)
            raise InputError(tr("Use /model NAME, or /model PROFILE [NAME]. The profiles are: {names}.", names=listed))
    tell_model(view)


async def effort(view: SessionView, given: str) -> None:
    if chosen := await one_of(view, tr("Choose the effort"), EFFORTS, given, view.session.model.effort):
        view.session.configure(effort=chosen)
        tell_model(view)


def tell_model(view: SessionView) -> None:
    model = view.session.model
    facts = {"model": model.name or tr("the first model"), "host": model.host, "effort": model.effort}
    if view.session.step:
        view.tell(tr("Now using {model} at {host}, with effort {effort}. The next request misses the cache.", **facts))
    else:
        view.tell(tr("Now using {model} at {host}, with effort {effort}.", **facts))
