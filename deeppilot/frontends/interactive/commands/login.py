"""`/login`, which is also the offer of a first run: a provider and its key, or a model on this machine."""

from __future__ import annotations

import subprocess
import sys

from deeppilot.core.masking import SHORTEST_KEY
from deeppilot.core.ports import ModelError
from deeppilot.frontends.interactive.commands.models import tell_model
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.transcript import Block
from deeppilot.session.login import KeyTest, Login, Provider
from deeppilot.settings.live import SERVER
from deeppilot.settings.load import save_user_settings
from deeppilot.settings.schema import SettingsError

_MODELS_NAMED = 6


async def login(view: SessionView, _: str, with_tour: bool = False) -> None:
    """It asks until something works, or the user leaves it."""
    while True:
        try:
            return await _offer(view, with_tour)
        except (InputError, SettingsError, ModelError) as error:
            view.tell(str(error), "error")


async def _offer(view: SessionView, with_tour: bool) -> None:
    present, providers = view.session.login(), view.session.providers()
    ways = [
        Choice(tr("Enter an API key"), present.host),
        Choice(tr("Use a server on this machine"), tr("Ollama, LM Studio or llama.cpp")),
        Choice(tr("Run a model file"), tr("starts llama-server, as --local does")),
    ]
    if with_tour:
        ways.append(Choice(tr("Take the tour first"), tr("two minutes in a scratch repository, with no key")))
    others = [Choice(each.profile, f"{each.title} · {_place(each)}") for each in providers]
    title = tr("Paste your API key for {host}, or pick another way", host=present.host)
    picked = await view.choose(Menu(title, [*ways, *others], _about_keys(present), typing="secret"))
    if picked is None:
        return
    if picked.words:
        await _use_key(view, present, picked.words)
    elif picked.indexes == (0,):
        if key := await _ask_for_key(view, present, may_keep=False):
            await _use_key(view, present, key)
    elif picked.indexes == (1,):
        await _use_local_server(view)
    elif picked.indexes == (2,):
        await _use_model_file(view)
    elif with_tour and picked.indexes == (3,):
        await _take_tour(view)
        await _offer(view, with_tour)
    else:
        await _use_provider(view, providers[picked.indexes[0] - len(ways)])


async def _take_tour(view: SessionView) -> None:
    """As a program of its own, so that it shares nothing with this session."""
    # -P keeps a folder named deeppilot in the workspace from being imported.
    command = [sys.executable, "-P", "-m", "deeppilot", "tour", *(["--plain"] if view.session.settings.plain else [])]
    if status := await view.frontend.lend_terminal(lambda: subprocess.run(command).returncode):
        raise InputError(tr("The tour ended with status {status}. Run `deeppilot tour` to see why.", status=status))
    view.tell(tr("The tour is over. To work on your own files, choose a model."))


def _place(provider: Provider) -> str:
    return provider.base_url.partition("://")[2] or tr("an address of your own")


def _about_keys(server: Login) -> Block:
    lines = [tr("Get a key at {page}", page=server.key_page)] if server.key_page else []
    lines.append(tr("A key is stored for you alone, and is sent only to {host}. It is not shown.", host=server.host))
    return Block("report", "\n".join(lines))


async def _ask_for_key(view: SessionView, server: Login, may_keep: bool) -> str | None:
    """Empty to keep the key that there is, and None if the user leaves."""
    keep = [Choice(tr("Keep the present key"), worded(server.key_origin))] if may_keep and server.key_origin else []
    title = tr("Paste your API key for {host}", host=server.host)
    picked = await view.choose(Menu(title, keep, _about_keys(server), typing="secret"))
    return picked.words if picked else None


async def _submit(view: SessionView, server: Login, key: str) -> KeyTest:
    if 0 < len(key) < SHORTEST_KEY:
        raise InputError(tr("That is too short for a key. Esc leaves this for later."))
    view.tell(tr("Testing the key at {host}…", host=server.host))
    test = await view.session.submit_key(server, key)
    if key:
        view.tell(tr("The key for {host} is stored.", host=server.host))
    if test.doubt:
        view.tell(test.doubt, "warning")
    return test


async def _use_key(view: SessionView, server: Login, key: str) -> None:
    """For the session's own server, where a model is usually chosen already."""
    models = (await _submit(view, server, key)).models
    if view.session.model.name in models:
        named = ", ".join([*models[:_MODELS_NAMED], "…"] if len(models) > _MODELS_NAMED else models)
        view.tell(tr("The key works. /model picks among the models there: {models}.", models=named))
    elif models and (model := await _pick_model(view, models)):
        view.session.configure(model=model)
        tell_model(view)


async def _use_provider(view: SessionView, provider: Provider) -> None:
    chosen = {"profile": provider.profile}
    if not provider.base_url:
        title = tr("What is your address there? It looks like https://RESOURCE.openai.azure.com/openai/v1")
        if not (address := await view.choose(Menu(title, typing="answer"))):
            return
        chosen["base_url"] = address.words
    server = view.session.login(**chosen)
    if (key := await _ask_for_key(view, server, may_keep=True)) is None:
        return
    models = (await _submit(view, server, key)).models
    # Azure lists the models that could be deployed, and takes only the name of a deployment.
    if model := await _pick_model(view, models if provider.base_url else ()):
        view.session.use_server(model=model, **chosen)
        tell_model(view)
        _save(view, model=model, **chosen)


async def _pick_model(view: SessionView, models: tuple[str, ...]) -> str:
    if not models:
        named = await view.choose(Menu(tr("Which model? Type its name"), typing="answer"))
        return named.words if named else ""
    index = await view.pick(Menu(tr("Which model?"), [Choice(each) for each in models], typing="search"))
    return "" if index is None else models[index]


def _local_needs() -> str:
    return tr(
        "Real work needs a model that was trained to call tools, of about 30 billion parameters (20 GB of memory), "
        "with a window of 32,000 tokens. One of 8 billion (6 GB) manages small edits at best."
    )


async def _use_local_server(view: SessionView) -> None:
    found = list((await view.session.find_local_servers()).items())
    if not found:
        addresses = ", ".join(view.session.settings.local_servers.values())
        raise InputError(
            tr(
                "No server with a model answers at {addresses}. Install Ollama (ollama.com), LM Studio (lmstudio.ai) "
                "or llama.cpp, load a model in it, and try again. {needs}",
                addresses=addresses,
                needs=_local_needs(),
            )
        )
    index = await view.pick(
        Menu(tr("Which server?"), [Choice(*each) for each in found], Block("report", _local_needs()))
    )
    if index is not None:
        profile, name = found[index]
        view.session.use_server(profile=profile, model=name)
        tell_model(view)
        _save(view, profile=profile, model=name)


async def _use_model_file(view: SessionView) -> None:
    install = tr("This needs llama.cpp: `brew install llama.cpp`, or `conda install -c conda-forge llama.cpp`.")
    about = Block("report", f"{install}\n{_local_needs()}")
    if named := await view.choose(Menu(tr("Which GGUF file, or Hugging Face repository?"), (), about, typing="answer")):
        view.spawn(lambda: _start_local_model(view, named.words))


async def _start_local_model(view: SessionView, model: str) -> None:
    if await view.session.use_local_model(model):
        tell_model(view)
        _save(view, local=model)


def _save(view: SessionView, **server: str) -> None:
    home = view.session.workspace.home
    save_user_settings(home, dict.fromkeys(SERVER) | server)
    view.tell(tr("It is saved in {path}.", path=home.config / "config.toml"))
