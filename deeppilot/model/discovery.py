"""Asks a server which models it has, and what each can do."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import httpx2

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError
from deeppilot.core.values import Json, Level
from deeppilot.model.chosen_server import Server
from deeppilot.model.dialects import Dialect
from deeppilot.model.errors import Refusal, explained
from deeppilot.model.presets import GENERIC, PRESETS
from deeppilot.settings.network import explain
from deeppilot.settings.schema import ModelFacts

_TIMEOUT = 10.0
_WINDOW_FIELDS = (
    *("context_window", "max_model_len", "context_length", "max_input_tokens"),
    *("token_limits.context_window", "meta.n_ctx"),
)
_LIMIT_FIELDS = (
    *("max_output_tokens", "max_tokens", "top_provider.max_completion_tokens"),
    "token_limits.max_output_token_length",
)
_MODALITY_FIELDS = ("input_modalities", "architecture.input_modalities", "modalities.input_modalities")
_IMAGE_FIELDS = ("capabilities.image_input.supported", "supports_image_in")


@dataclass(frozen=True)
class Discovery:
    models: tuple[str, ...] = ()
    model: str = ""
    """The one that the rest is about."""
    dialect: Dialect | None = None
    """Where the server gives itself away."""
    facts: ModelFacts = field(default_factory=ModelFacts)
    failure: ModelError | None = None
    incomplete: bool = False
    """The server is down, or has yet to load the model, so it may tell more later."""


async def discover(http: httpx2.AsyncClient, server: Server) -> Discovery:
    """Never raises: what a server does not tell stays unknown, and the real request reports what is wrong."""
    try:
        listed = await list_models(http, server)
    except ModelError as error:
        return Discovery(failure=error, incomplete=True)
    model = server.model or min(listed, key=lambda name: "embed" in name.lower(), default="")
    sample = listed.get(model) or next(iter(listed.values()), {})
    dialect = next((each for each in PRESETS.values() if each.owner and each.owner == sample.get("owned_by")), None)
    # llama.cpp has one model, and answers to any name.
    facts = _listed_facts(sample if model in listed or len(listed) == 1 else {})

    probe, prober = (dialect or server.dialect).probe, _Prober(http, server, model)
    if probe == "props" or (not facts.context_window and (dialect or server.dialect) is GENERIC):
        facts = await prober.llama_cpp(facts)
    elif probe == "ps":
        facts = await prober.ollama()
    elif probe == "instances":
        facts = await prober.lm_studio()
    return Discovery(tuple(listed), model, dialect, facts, incomplete=bool(probe and not facts.context_window))


async def list_models(http: httpx2.AsyncClient, server: Server, path: str = "/models") -> dict[str, Json]:
    """Empty where the server has no list. ModelError when it is down, or does not take the key."""
    url = server.api_root + path
    try:
        response = await http.get(url, headers=server.headers, timeout=_TIMEOUT)
        if server.api == "messages" and _dig(_json(response), "has_more") is True:
            response = await http.get(url, params={"limit": 1000}, headers=server.headers, timeout=_TIMEOUT)
    except (httpx2.HTTPError, OSError) as error:
        cause = explain(error, server.base_url)
        raise ModelError(Phrase("model.unreachable", cause=cause, address=server.base_url)) from None
    body = _json(response)
    if response.is_error and response.status_code != 404:
        refusal = explained(Refusal(response.status_code, body), server)
        if refusal.about == "key" or response.is_server_error:
            raise refusal
    # Gemini lists its models under a prefix that requests do without.
    return {str(entry["id"]).removeprefix("models/"): entry for entry in _entries(body, "data") if "id" in entry}


def _listed_facts(entry: Json) -> ModelFacts:
    modalities = _first(entry, list, *_MODALITY_FIELDS)
    return ModelFacts(
        context_window=_number(entry, *_WINDOW_FIELDS),
        max_output_tokens=_number(entry, *_LIMIT_FIELDS),
        images="image" in modalities if modalities is not None else _first(entry, bool, *_IMAGE_FIELDS),
        efforts=_listed_efforts(entry),
    )


def _listed_efforts(entry: Json) -> tuple[Level, ...] | None:
    # DeepSeek lists the levels of thinking, and has a switch besides.
    if named := _first(entry, list, "effort.supported_levels"):
        return ("off", *(level for level in get_args(Level) if level in named))
    # OpenRouter lists the fields that a model takes.
    if (parameters := _first(entry, list, "supported_parameters")) and "reasoning" not in parameters:
        return ()
    # Anthropic answers for each level and each way of thinking.
    if not (ways := _first(entry, dict, "capabilities.thinking.types")):
        return None
    levels: list[Level] = []
    if _dig(ways, "adaptive.supported"):
        levels = [level for level in get_args(Level) if _dig(entry, f"capabilities.effort.{level}.supported")]
    if not levels and _dig(ways, "enabled.supported"):
        levels = ["on"]
    return ("off", *levels) if levels and _dig(ways, "disabled.supported") is not False else tuple(levels)


@dataclass(frozen=True)
class _Prober:
    """Local servers tell more at addresses of their own."""

    http: httpx2.AsyncClient
    server: Server
    model: str

    async def llama_cpp(self, facts: ModelFacts) -> ModelFacts:
        props = await self._ask("/props")
        window = _number(props, "default_generation_settings.n_ctx") or facts.context_window
        sees = _first(props, bool, "modalities.vision")
        return replace(facts, context_window=window, images=facts.images if sees is None else sees)

    async def ollama(self) -> ModelFacts:
        running = _entries(await self._ask("/api/ps"), "models")
        names = (self.model, f"{self.model}:latest")
        window = _number(
            [item for item in running if (item.get("name") or item.get("model")) in names], "0.context_length"
        )
        shown = await self._ask("/api/show", {"model": self.model})
        # For a model that runs here, this figure is only what it could take.
        if self.model.endswith("cloud") and (info := _first(shown, dict, "model_info")):
            window = next((size for name, size in info.items() if name.endswith(".context_length")), None)
        facts = ModelFacts(context_window=window if isinstance(window, int) else None)
        if (abilities := _first(shown, list, "capabilities")) is None:
            return facts
        return replace(facts, images="vision" in abilities, efforts=None if "thinking" in abilities else ())

    async def lm_studio(self) -> ModelFacts:
        loaded = _entries(await self._ask("/api/v1/models"), "models")
        ours = [item for item in loaded if self.model in (item.get("key"), _dig(item, "loaded_instances.0.id"))]
        window = _number(ours, "0.loaded_instances.0.config.context_length")
        return ModelFacts(context_window=window, images=_first(ours, bool, "0.capabilities.vision"))

    async def _ask(self, path: str, body: Json | None = None) -> Any:
        url, headers = self.server.base_url.removesuffix("/v1") + path, self.server.headers
        with suppress(httpx2.HTTPError, OSError):
            method = "POST" if body else "GET"
            return _json(await self.http.request(method, url, json=body, headers=headers, timeout=_TIMEOUT))


def _json(response: httpx2.Response) -> Any:
    with suppress(ValueError, RecursionError):
        return response.json()


def _entries(body: Any, name: str) -> list[Json]:
    return [entry for entry in _first(body, list, name) or () if isinstance(entry, dict)]


def _dig(value: Any, path: str) -> Any:
    with suppress(LookupError, TypeError):
        for part in path.split("."):
            value = value[int(part) if part.isdigit() else part]
        return value
    return None


def _first(value: Any, kind: type, *paths: str) -> Any:
    found = (_dig(value, path) for path in paths)
    return next((each for each in found if isinstance(each, kind)), None)


def _number(value: Any, *paths: str) -> int | None:
    found = (_dig(value, path) for path in paths)
    return next((number for number in found if isinstance(number, int) and number > 0), None)
