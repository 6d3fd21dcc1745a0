"""Turns what a server refuses with into one plain message, and says whether trying again can help."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from deeppilot.core.ports import ModelError
from deeppilot.model.server import Server

_OVERFLOW = re.compile(
    r"maximum context length|exceeds? the (available )?context|exceed_context_size|context_length_exceeded"
    r"|prompt (is )?too long|(longer|greater) than the (model's )?context length|input token count.*exceeds"
    r"|range of input length|input token exceed",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"context (?:length|size)(?: is| of)? \(?(\d{3,})|\[1, (\d{3,})\]|allowed \((\d{3,})", re.I)
_SIZE = re.compile(r"(\d+) (?:in the messages|input tokens|tokens from the input)|(?:request|input|count) \((\d+)")
_BAD_KEY = re.compile(r"API key not valid|pass a valid API key", re.IGNORECASE)
_NO_TOOLS = re.compile(
    r"not support.{0,20}(tool|function)|(tool|function).{0,30}(not |un)supported|tool.choice requires|requires --jinja",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"supported API model names|model.{0,80}not (found|exist)|(unknown|invalid|not a valid) model", re.IGNORECASE
)
_LONGEST_WAIT = 600


class RefusalError(ModelError):
    """A failure that the server put into words."""

    def __init__(
        self,
        advice: str,
        said: str = "",
        kind: Literal["fatal", "passing", "overflow"] = "fatal",
        wait: float = 0,
        about: Literal["key", "server", "model", "tool calling"] = "server",
    ) -> None:
        super().__init__(f'{advice} It said: "{said[:400]}"' if said else advice, kind, wait)
        self.about = about
        self.said = said
        self.window, self.size = _figure(_WINDOW, said), _figure(_SIZE, said)
        """The window and the size of the request that an overflow names, or 0."""


def refusal(server: Server, status: int, body: Any, headers: Mapping[str, str], models: Sequence[str]) -> ModelError:
    """`status` is 200 for an error that came inside a stream. `models` are those that the server lists."""
    said, host = _message(body), server.host
    match body:
        case {"error": {"code": int(code)}} | {"code": int(code)} if status == 200 and 400 <= code < 600:
            status = code
    if status != 429 and (status == 413 or _OVERFLOW.search(json.dumps(body, default=str))):
        advice = "Use /compact, /rewind or /new, or a model with a larger window."
        return RefusalError(f"The request does not fit the model's context window. {advice}", said, "overflow")
    if status == 401 or _BAD_KEY.search(said):
        fault = "did not accept the API key" if server.key else "needs an API key"
        return RefusalError(f"{host} {fault}. {server.key_advice}", about="key")
    if status == 402 or "insufficient balance" in said.lower() or "insufficient_quota" in str(body):
        return RefusalError(f"The account's balance at {host} is empty. Top it up, then try again.", about="key")
    if "Content Exists Risk" in said:
        return ModelError(f"The content filter at {host} refused the conversation. Go back with /rewind, or use /new.")
    if _NO_TOOLS.search(said):
        advice = f"{host} refuses tool calls for {server.model}. Try --protocol text."
        return RefusalError(advice, said, about="tool calling")
    if _NO_MODEL.search(said):
        listed = f" It lists {', '.join(models[:8])}{' and more' * (len(models) > 8)}." if models else ""
        advice = f"{host} does not know the model {server.model}. Choose one with /model or --model.{listed}"
        return RefusalError(advice, said, about="model")
    if 300 <= status < 400:
        return ModelError(f"{host} redirects to {headers.get('location', 'another address')}. Change the base URL.")
    if status in (404, 405):
        return RefusalError(
            f"There is no chat endpoint at {server.base_url}. Check the base URL: it may need /v1.", said
        )
    if status in (200, 408, 409, 429) or status >= 500:
        fault = {200: "failed during the reply", 429: "is limiting the rate (429)"}.get(status, f"failed ({status})")
        if (wait := _seconds(headers.get("retry-after", ""))) > _LONGEST_WAIT:
            return RefusalError(f"{host} {fault}, and asks to wait {wait / 60:.0f} minutes. Try again then.", said)
        return RefusalError(f"{host} {fault}.", said, "passing", wait)
    return RefusalError(f"{host} refused the request ({status}).", said)


def _figure(pattern: re.Pattern[str], said: str) -> int:
    found = pattern.search(said)
    return int(found[found.lastindex or 0]) if found else 0


def _message(body: Any) -> str:
    while isinstance(body, list | dict) and body:
        if isinstance(body, list):
            body = body[0]
        else:
            body = body.get("error") or body.get("message") or body.get("detail") or json.dumps(body, default=str)
    return " ".join(re.sub(r"</?(?:html|head|body|title|center|h1|hr|p)\b[^>]*>", " ", str(body or "")[:4000]).split())


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0.0, round(parsedate_to_datetime(retry_after).timestamp() - time.time(), 1))
    return 0.0
