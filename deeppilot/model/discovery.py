"""Asks a server which models it has, and how large their context windows are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from deeppilot.model.dialects import DIALECTS, GENERIC, Dialect

_TIMEOUT = 4.0
_WINDOW_FIELDS = ("context_window", "max_model_len", "context_length", "meta.n_ctx")
_LIMIT_FIELDS = ("max_output_tokens", "top_provider.max_completion_tokens")


@dataclass(frozen=True)
class Discovery:
    dialect: Dialect
    models: tuple[str, ...] = ()
    window: int | None = None
    output_limit: int | None = None
    images: bool | None = None


async def discover(http: httpx2.AsyncClient, base_url: str, key: str, dialect: Dialect, model: str) -> Discovery:
    """Never raises: what a server does not tell stays unknown, and the real request reports what is wrong."""

    async def get(url: str) -> Any:
        with suppress(httpx2.HTTPError, ValueError, OSError):
            response = await http.get(url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=_TIMEOUT)
            return response.json() if response.is_success else None
        return None

    listed = {entry["id"]: entry for entry in _entries(await get(f"{base_url}/models"), "data") if "id" in entry}
    # A server with one model, such as llama.cpp, answers to any name.
    entry = listed.get(model) or (next(iter(listed.values()), {}) if not model or len(listed) == 1 else {})
    model = model or entry.get("id", "")
    if dialect is GENERIC and entry.get("owned_by") in ("llamacpp", "vllm", "sglang"):
        dialect = DIALECTS[entry["owned_by"]]

    window, root = _number(entry, *_WINDOW_FIELDS), base_url.removesuffix("/v1")
    match "" if window else dialect.probe or ("props" if dialect is GENERIC else ""):
        case "props":
            window = _number(await get(f"{root}/props"), "default_generation_settings.n_ctx")
        case "ps":
            running = _entries(await get(f"{root}/api/ps"), "models")
            ours = [item for item in running if {item.get("name"), item.get("model")} & {model, f"{model}:latest"}]
            window = _number(ours, "0.context_length")
        case "instances":
            loaded = _entries(await get(f"{root}/api/v1/models"), "models")
            ours = [item for item in loaded if model in (item.get("key"), _dig(item, "loaded_instances.0.id"))]
            window = _number(ours, "0.loaded_instances.0.config.context_length")
    modalities = entry.get("input_modalities") or _dig(entry, "architecture.input_modalities")
    images = "image" in modalities if isinstance(modalities, list) else None
    return Discovery(dialect, tuple(map(str, listed)), window, _number(entry, *_LIMIT_FIELDS), images)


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
