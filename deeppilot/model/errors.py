"""Turns what a server refuses with into one plain message, and says whether trying again can help."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from deeppilot.core.ports import ModelError
from deeppilot.model.server import Server

_OVERFLOW = re.compile(
    r"maximum context length|exceeds? the (available )?context|exceed_context_size|context_length_exceeded"
    r"|prompt (is )?too long|(longer|greater) than the (model's )?context length|input token count.*exceeds"
    r"|range of input length|input token exceed",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"context (?:length|size)(?: is| of)? \(?(\d{3,})|\[1, (\d{3,})\]|allowed \((\d{3,})", re.I)
_NO_TOOLS = re.compile(
    r"not support.{0,20}(tool|function)|(tool|function).{0,30}(not |un)supported|tool.choice requires|requires --jinja",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(r"supported API model names|model.{0,80}not (found|exist)|(unknown|invalid) model", re.I)
_LONGEST_WAIT = 600


def refusal(server: Server, status: int, body: Any, retry_after: str = "") -> ModelError:
    """`status` is 200 for an error that came inside a stream."""
    said = _message(body)
    quoted = f' It said: "{said[:400]}"' if said else ""
    if status == 200:
        code = (
            body.get("error", {}).get("code") if isinstance(body, dict) and isinstance(body.get("error"), dict) else 0
        )
        status = code if isinstance(code, int) and 400 <= code < 600 else 200
    host = server.host
    if status != 429 and (status == 413 or _OVERFLOW.search(json.dumps(body, default=str))):
        advice = "Use /compact, /rewind or /new, or a model with a larger window."
        return ModelError(f"The request does not fit the model's context window. {advice}{quoted}", "overflow")
    if status == 401:
        fault = "did not accept the API key" if server.key else "needs an API key"
        return ModelError(f"{host} {fault}. {server.key_advice}")
    if status == 402 or "insufficient balance" in said.lower() or "insufficient_quota" in str(body):
        return ModelError(f"The account's balance at {host} is empty. Top it up, then send a message to go on.")
    if _NO_TOOLS.search(said):
        return ModelError(f"{host} refuses tool calls for {server.model}. Try --protocol text.{quoted}")
    if _NO_MODEL.search(said):
        return ModelError(f"{host} does not know the model {server.model}. Choose one with /model or --model.{quoted}")
    if status == 404:
        return ModelError(
            f"There is no chat endpoint at {server.base_url}. Check the base URL: it may need /v1.{quoted}"
        )
    if status in (200, 408, 409, 429) or status >= 500:
        fault = {200: "failed during the reply", 429: "is limiting the rate (429)"}.get(status, f"failed ({status})")
        if (wait := _seconds(retry_after)) > _LONGEST_WAIT:
            return ModelError(f"{host} {fault}, and asks to wait {wait / 60:.0f} minutes. Try again then.{quoted}")
        return ModelError(f"{host} {fault}.{quoted}", "passing", wait)
    return ModelError(f"{host} refused the request ({status}).{quoted}")


def stated_window(error: ModelError) -> int | None:
    """The window that an overflow error names."""
    found = _WINDOW.search(str(error))
    return int(found[found.lastindex or 0]) if found else None


def _message(body: Any) -> str:
    while isinstance(body, list | dict) and body:
        body = body[0] if isinstance(body, list) else body.get("error") or body.get("message") or body.get("detail")
    return " ".join(re.sub(r"</?(?:html|head|body|title|center|h1|hr|p)\b[^>]*>", " ", str(body or "")[:4000]).split())


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0.0, round(parsedate_to_datetime(retry_after).timestamp() - time.time(), 1))
    return 0.0
