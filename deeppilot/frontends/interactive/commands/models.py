"""Choosing the model, its effort and its key. `/login` is also the offer of a first run."""

from __future__ import annotations

from deeppilot.core.masking import SHORTEST_KEY
from deeppilot.core.ports import ModelError
from deeppilot.core.values import Effort
from deeppilot.frontends.interactive.commands.controls import one_of
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.transcript import Block
from deeppilot.settings.live import SERVER
from deeppilot.settings.load import save_user_settings
from deeppilot.settings.schema import SettingsError

_EFFORTS: dict[Effort, str] = {
    "off": "no thinking",
    "low": "quick",
    "high": "the usual",
    "max": "slow, for hard problems",
}


async def model(view: SessionView, name: str) -> None:
    models, profiles = view.session.model_choices()
    if not name:
        choices = [*(Choice(each, "model") for each in models), *(Choice(each, "profile") for each in profiles)]
        title = f"The model is {view.session.model.name or 'not known yet'}. Pick another, or type its name"
        if not (picked := await view.choose(Menu(title, choices, typing="answer"))):
            return
        name = picked.words or choices[picked.indexes[0]].label
    match name.split():
        case [profile, *named] if profile in profiles and len(named) < 2:
            view.session.use_server(profile=profile, model="".join(named))
        case [named_model]:
            view.session.configure(model=named_model)
        case _:
            raise InputError(f"Use /model NAME, or /model PROFILE [NAME]. The profiles are: {', '.join(profiles)}.")
    _tell_model(view)


async def effort(view: SessionView, given: str) -> None:
    if chosen := await one_of(view, "effort", _EFFORTS, given, view.session.model.effort):
        view.session.configure(effort=chosen)
        _tell_model(view)


async def login(view: SessionView, _: str) -> None:
    """It asks until something works, or the user leaves it."""
    while True:
        try:
            return await _offer(view)
        except (InputError, SettingsError, ModelError) as error:
            view.tell(str(error), "error")


async def _offer(view: SessionView) -> None:
    host = view.session.model.host
    about = f"A key is stored for you alone, and is sent only to {host}. It is not shown as you paste it."
    choices = [
        Choice("Enter an API key"),
        Choice("Use a server on this machine", "Ollama, LM Studio or llama.cpp"),
        Choice("Run a model file", "starts llama-server, as --local does"),
    ]
    menu = Menu(f"Paste your API key for {host}, or pick another way", choices, Block("report", about), typing="secret")
    picked = await view.choose(menu)
    if picked and picked.indexes == (0,):
        picked = await view.choose(Menu(f"Paste your API key for {host}", (), menu.document, typing="secret"))
    if picked is None:
        return
    if picked.words:
        if len(picked.words) < SHORTEST_KEY:
            raise InputError("That is too short for a key. Esc leaves this for later.")
        view.session.store_key(picked.words)
        view.tell(f"The key for {host} is stored.")
    elif picked.indexes == (1,):
        await _use_local_server(view)
    elif named := await view.choose(Menu("Which GGUF file, or Hugging Face repository?", typing="answer")):
        view.spawn(lambda: _start_local_model(view, named.words))


async def _start_local_model(view: SessionView, model: str) -> None:
    if await view.session.use_local_model(model):
        _tell_model(view)
        _save(view, local=model)


async def _use_local_server(view: SessionView) -> None:
    if not (found := list((await view.session.find_local_servers()).items())):
        addresses = ", ".join(view.session.settings.local_servers.values())
        raise InputError(f"No server with a model answers at {addresses}. Start one, and try again.")
    if (index := await view.pick(Menu("Which server?", [Choice(*each) for each in found]))) is not None:
        profile, name = found[index]
        view.session.use_server(profile=profile, model=name)
        _tell_model(view)
        _save(view, profile=profile, model=name)


def _tell_model(view: SessionView) -> None:
    model = view.session.model
    miss = " The next request misses the cache." if view.session.step else ""
    view.tell(f"Now using {model.name or 'the first model'} at {model.host}, with effort {model.effort}.{miss}")


def _save(view: SessionView, **server: str) -> None:
    home = view.session.workspace.home
    save_user_settings(home, dict.fromkeys(SERVER) | server)
    view.tell(f"It is saved in {home.config / 'config.toml'}.")
