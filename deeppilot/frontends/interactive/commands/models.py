"""Choosing the model, its effort and its key. `/login` is also the offer of a first run."""

from __future__ import annotations

from deeppilot.core.masking import SHORTEST_KEY
from deeppilot.core.ports import ModelError
from deeppilot.core.values import Effort
from deeppilot.frontends.interactive.commands.controls import one_of
from deeppilot.frontends.interactive.controller import Desk, InputError
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.render.transcript import Block
from deeppilot.settings.load import save_user_settings
from deeppilot.settings.schema import SettingsError

_EFFORTS: dict[Effort, str] = {
    "off": "no thinking",
    "low": "quick",
    "high": "the usual",
    "max": "slow, for hard problems",
}
_NO_SERVER = {"base_url": "", "model": "", "local": "", "profile": ""}


async def model(desk: Desk, name: str) -> None:
    models, profiles = desk.handle.link.alternatives()
    if not name:
        choices = [*(Choice(each, "model") for each in models), *(Choice(each, "profile") for each in profiles)]
        title = f"The model is {desk.handle.link.server.model or 'not known yet'}. Pick another, or type its name"
        if not (picked := await desk.choose(Menu(title, choices, typing="answer"))):
            return
        name = picked.words or choices[picked.indexes[0]].label
    match name.split():
        case [profile, *named] if profile in profiles and len(named) < 2:
            _switch(desk, **_NO_SERVER | {"profile": profile, "model": "".join(named)})
        case [named_model]:
            _switch(desk, model=named_model)
        case _:
            raise InputError(f"Use /model NAME, or /model PROFILE [NAME]. The profiles are: {', '.join(profiles)}.")


async def effort(desk: Desk, given: str) -> None:
    if chosen := await one_of(desk, "effort", _EFFORTS, given, desk.handle.link.server.effort):
        _switch(desk, effort=chosen)


async def login(desk: Desk, _: str) -> None:
    """It asks until something works, or the user leaves it."""
    while True:
        try:
            return await _offer(desk)
        except (InputError, SettingsError, ModelError) as error:
            desk.tell(str(error), "error")


async def _offer(desk: Desk) -> None:
    host = desk.handle.link.server.host
    about = f"A key is stored for you alone, and is sent only to {host}. It is not shown as you paste it."
    choices = [
        Choice("Enter an API key"),
        Choice("Use a server on this machine", "Ollama, LM Studio or llama.cpp"),
        Choice("Run a model file", "starts llama-server, as --local does"),
    ]
    menu = Menu(f"Paste your API key for {host}, or pick another way", choices, Block("report", about), typing="secret")
    picked = await desk.choose(menu)
    if picked and picked.indexes == (0,):
        picked = await desk.choose(Menu(f"Paste your API key for {host}", (), menu.document, typing="secret"))
    if picked is None:
        return
    if picked.words:
        if len(picked.words) < SHORTEST_KEY:
            raise InputError("That is too short for a key. Esc leaves this for later.")
        desk.handle.store_key(picked.words)
        desk.tell(f"The key for {host} is stored.")
    elif picked.indexes == (1,):
        await _use_local_server(desk)
    elif named := await desk.choose(Menu("Which GGUF file, or Hugging Face repository?", typing="answer")):
        _start_local_model(desk, named.words)


def _start_local_model(desk: Desk, model: str) -> None:
    """As the agent's own task, so that a download shows its progress and Esc stops it."""
    handle, before = desk.handle, desk.handle.settings

    async def start() -> None:
        try:
            await handle.link.connect()
        except BaseException:
            handle.link.switch(before)
            raise
        _save(desk, local=model)

    _switch(desk, **_NO_SERVER | {"local": model})
    handle.agent.start("starting the model", start)


async def _use_local_server(desk: Desk) -> None:
    if not (found := list((await desk.handle.link.find_local_servers()).items())):
        addresses = ", ".join(desk.handle.settings.local_servers.values())
        raise InputError(f"No server with a model answers at {addresses}. Start one, and try again.")
    if (index := await desk.pick(Menu("Which server?", [Choice(*each) for each in found]))) is not None:
        profile, name = found[index]
        _switch(desk, **_NO_SERVER | {"profile": profile, "model": name})
        _save(desk, profile=profile, model=name)


def _switch(desk: Desk, **changes: str) -> None:
    desk.need_idle("A switch")
    desk.handle.switch(**changes)
    server = desk.handle.link.server
    miss = " The next request misses the cache." if desk.handle.journal.step else ""
    desk.tell(f"Now using {server.model or 'the first model'} at {server.host}, with effort {server.effort}.{miss}")


def _save(desk: Desk, **server: str) -> None:
    home = desk.launch.workspace.home
    save_user_settings(home, dict.fromkeys(_NO_SERVER) | server)
    desk.tell(f"It is saved in {home.config / 'config.toml'}.")
