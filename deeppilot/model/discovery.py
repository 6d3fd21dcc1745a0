"""Asks a server which models it has, and how large their context windows are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from deeppilot.core.ports import ModelError
from deeppilot.model.dialects import DIALECTS, GENERIC, Dialect
from deeppilot.model.errors import refusal
from deeppilot.model.server import Server
from deeppilot.settings.network import explain

_TIMEOUT = 10.0
_WINDOW_FIELDS = ("context_window", "max_model_len", "context_length", "meta.n_ctx")
_LIMIT_FIELDS = ("max_output_tokens", "top_provider.max_completion_tokens")


@dataclass(frozen=True)
class Discovery:
    models: tuple[str, ...] = ()
    model: str = ""
    """The one that the rest is about."""
    dialect: Dialect | None = None
    """Where the server gives itself away."""
    window: int | None = None
    output_limit: int | None = None
    images: bool | None = None
    failure: ModelError | None = None
    incomplete: bool = False
    """The server is down, or has yet to load the model, so it may tell more later."""


async def discover(http: httpx2.AsyncClient, server: Server) -> Discovery:
    """Never raises: what a server does not tell stays unknown, and the real request reports what is wrong."""
    headers = {"Authorization": f"Bearer {server.key}"} if server.key else {}

    async def get(path: str) -> Any:
        with suppress(httpx2.HTTPError, OSError):
            return _json(await http.get(server.base_url.removesuffix("/v1") + path, headers=headers, timeout=_TIMEOUT))

    try:
        response = await http.get(f"{server.base_url}/models", headers=headers, timeout=_TIMEOUT)
    except (httpx2.HTTPError, OSError) as error:
        return Discovery(failure=ModelError(explain(error, server.base_url)), incomplete=True)
    if response.status_code == 401 or response.is_server_error:
        return Discovery(failure=refusal(server, response.status_code, _json(response), {}, ()), incomplete=True)

    listed = {str(entry["id"]): entry for entry in _entries(_json(response), "data") if "id" in entry}
    model = server.model or min(listed, key=lambda name: "embed" in name.lower(), default="")
    sample = listed.get(model) or next(iter(listed.values()), {})
    dialect = next((each for each in DIALECTS.values() if each.owner and each.owner == sample.get("owned_by")), None)
    # llama.cpp has one model, and answers to any name.
    entry = sample if model in listed or len(listed) == 1 else {}
    modalities = entry.get("input_modalities") or _dig(entry, "architecture.input_modalities")
    images = "image" in modalities if isinstance(modalities, list) else None

    window, probe = _number(entry, *_WINDOW_FIELDS), (dialect or server.dialect).probe
    if probe == "props" or (not window and (dialect or server.dialect) is GENERIC):
        props = await get("/props")
        window = _number(props, "default_generation_settings.n_ctx") or window
        images = _dig(props, "modalities.vision") is True or images
    elif probe == "ps":
        running = _entries(await get("/api/ps"), "models")
        ours = [item for item in running if (item.get("name") or item.get("model")) in (model, f"{model}:latest")]
        window = _number(ours, "0.context_length")
    elif probe == "instances":
        loaded = _entries(await get("/api/v1/models"), "models")
        ours = [item for item in loaded if model in (item.get("key"), _dig(item, "loaded_instances.0.id"))]
        window = _number(ours, "0.loaded_instances.0.config.context_length")
    limit = _number(entry, *_LIMIT_FIELDS)
    return Discovery(tuple(listed), model, dialect, window, limit, images, incomplete=bool(probe and not window))


def _json(response: httpx2.Response) -> Any:
    with suppress(ValueError, RecursionError):
        return response.json()


def _entries(body: Any, name: str) -> list[dict[str, Any]]:
    entries = _dig(body, name)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _dig(value: Any, path: str) -> Any:
    with suppress(LookupError, TypeError):
        for part in path.split("."):
            value = value[int(part) if part.isdigit() else part]
        return value
    return None


def _number(value: Any, *paths: str) -> int | None:
    found = (_dig(value, path) for path in paths)
    return next((number for number in found if isinstance(number, int) and number > 0), None)
