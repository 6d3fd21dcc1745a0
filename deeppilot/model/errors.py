"""Turns what a server refuses with into one plain message, and says what can help."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import FailureKind, ModelError
from deeppilot.model.chosen_server import Server
from deeppilot.model.retry_after import asked_wait

Part = Literal["key", "server", "model", "tool calling"]

_OVERFLOW = (
    r"maximum (context|prompt) length|exceeds? (the )?(available )?context|exceed_context_size|context.length.exceeded"
    r"|prompt (is )?too long|(longer|greater) than the (model's )?context length|input token count.*exceeds"
    r"|range of input length|input token exceed|exceeded model token limit|prompt exceeds max length"
    r"|context.window.exceed"
)
_SPEAKS_OF_LENGTH = r"(?<!unexpected )(?<!invalid )\btokens?\b|(?<!minimum )\blength\b|too long|长度|过长|超长"
_WINDOW = (
    r"context (?:length|size)(?: is| of)? \(?(\d{3,})|\[1, (\d{3,})\]|allowed \((\d{3,})"
    r"|> (\d{3,})|token limit: (\d{3,})"
)
_SIZE = (
    r"(\d+) (?:in the messages|input tokens|tokens from the input|tokens >|\+ \d+ >)|(?:request|input|count) \((\d+)"
)
_BAD_KEY = r"API key not valid|pass a valid API key"
_NO_BALANCE = r"insufficient.(balance|quota)|credit balance is too low|exceeded_current_quota|余额不足"
_RATE_LIMIT = r"rate.?limit|too many requests|#token-limit|tokens per min"
_QUOTA_FOR_HOURS = r'"code": "?1308\b'
_NO_TOOLS = (
    r"not support.{0,20}(tool|function)|(tool|function).{0,30}(not |un)supported"
    r"|tool.choice requires|requires --jinja"
)
_NO_MODEL = r"supported API model names|model.{0,80}not (found|exist)|(unknown|invalid|not a valid) model|^model: \S+$"
_CONTENT_STATUSES = (400, 413, 422)
_LONGEST_WAIT = 600
_MODELS_NAMED = 8


@dataclass(frozen=True)
class Refusal:
    status: int
    """200 for an error that came inside a stream."""
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)


class RefusalError(ModelError):
    """A failure that the server put into words."""

    def __init__(
        self,
        advice: Phrase,
        said: str = "",
        kind: FailureKind = "fatal",
        *,
        wait: float = 0,
        about: Part = "server",
        about_content: bool = False,
    ) -> None:
        message = Phrase("model.with_servers_words", advice=advice, said=said[:400]) if said else advice
        super().__init__(message, kind, wait, about_content=about_content)
        self.about = about
        self.said = said


class WindowError(RefusalError):
    """The server says in so many words that its context window is too small."""

    def __init__(self, said: str, about_content: bool) -> None:
        super().__init__(Phrase("model.overflow"), said, "overflow", about_content=about_content)
        self.window, self.size = _figure(_WINDOW, said), _figure(_SIZE, said)
        """The window and the size of the request that it names, or 0."""
        self.counts_reply = _says(r"requested|completion|output|max_tokens", said)


def explained(refusal: Refusal, server: Server, models: Sequence[str] = (), has_images: bool = False) -> RefusalError:
    """`models` are those that the server lists, and `has_images` is about the request."""
    status, host, said = refusal.status, server.host, _message(refusal.body)
    whole = json.dumps(refusal.body, default=str, ensure_ascii=False)[:8000]
    match refusal.body:
        case {"error": {"code": int(code)}} | {"code": int(code)} if status == 200 and 400 <= code < 600:
            status = code
    if status == 200 and _says(_RATE_LIMIT, whole):
        status = 429
    about_content = status in _CONTENT_STATUSES

    if status != 429 and _says(_OVERFLOW, whole):
        return WindowError(said, about_content)
    if status == 401 or _says(_BAD_KEY, said):
        return RefusalError(_key_fault(server), about="key")
    # DashScope uses the words for an empty balance for its limit per minute too.
    if status == 402 or (_says(_NO_BALANCE, whole) and "#token-limit" not in whole):
        return RefusalError(Phrase("model.no_balance", host=host), about="key")
    if status == 429 and _says(_QUOTA_FOR_HOURS, whole):
        return RefusalError(Phrase("model.quota_spent", host=host), said, about="key")
    if _says(_NO_TOOLS, said) and not _says("image", said):
        return RefusalError(Phrase("model.no_tools", host=host, model=server.model), said, about="tool calling")
    if _says(_NO_MODEL, said):
        return RefusalError(_unknown_model(server, models), said, about="model")
    if status == 403 and server.key:  # Some say so for a key that is blocked, or that lacks a right.
        return RefusalError(Phrase("model.key_forbidden", host=host, origin=server.key_origin), said)
    if 300 <= status < 400:
        return RefusalError(Phrase("model.redirects", host=host, address=refusal.headers.get("location", "?")))
    if status in (404, 405):
        return RefusalError(Phrase("model.no_endpoint", address=server.api_root + server.endpoint), said)
    if status in (200, 408, 409, 429) or status >= 500:
        return _passing(status, host, said, asked_wait(refusal.headers, whole))
    if about_content and _is_about_length(status, said, has_images):
        return RefusalError(Phrase("model.overflow"), said, "overflow", about_content=True)
    if "Content Exists Risk" in said:
        return RefusalError(Phrase("model.request_filtered", host=host), about_content=about_content)
    return RefusalError(Phrase("model.refused", host=host, status=status), said, about_content=about_content)


def _is_about_length(status: int, said: str, has_images: bool) -> bool:
    """A 413 is about bytes, and where there are images, they have most of those."""
    if has_images and _says("image", said):
        return False
    return _says(_SPEAKS_OF_LENGTH, said) or (status == 413 and not has_images)


def _key_fault(server: Server) -> Phrase:
    if not server.key:
        return Phrase("model.needs_key", host=server.host, advice=server.key_advice)
    return Phrase("model.key_refused", host=server.host, advice=server.key_advice, origin=server.key_origin)


def _unknown_model(server: Server, models: Sequence[str]) -> Phrase:
    if not models:
        return Phrase("model.unknown_model", host=server.host, model=server.model)
    listed = [*models[:_MODELS_NAMED], "…"] if len(models) > _MODELS_NAMED else list(models)
    return Phrase("model.unknown_model_among", host=server.host, model=server.model, models=listed)


def _passing(status: int, host: str, said: str, wait: float) -> RefusalError:
    if wait > _LONGEST_WAIT:
        return RefusalError(Phrase("model.long_wait", host=host, status=status, minutes=round(wait / 60)), said)
    if status == 429:
        return RefusalError(Phrase("model.rate_limited", host=host), said, "rate_limit", wait=wait)
    fault = Phrase("model.failed_in_reply", host=host) if status == 200 else None
    return RefusalError(fault or Phrase("model.failed", host=host, status=status), said, "passing", wait=wait)


def _says(pattern: str, text: str) -> bool:
    """The patterns are compiled on first use, since most runs meet no refusal."""
    return re.search(pattern, text, re.IGNORECASE) is not None


def _figure(pattern: str, said: str) -> int:
    found = re.search(pattern, said, re.IGNORECASE)
    return int(found[found.lastindex or 0]) if found else 0


def _message(body: Any) -> str:
    while isinstance(body, list | dict) and body:
        if isinstance(body, list):
            body = body[0]
        elif isinstance(body.get("metadata"), dict) and body["metadata"].get("raw"):
            body = f"{body.get('message')}: {body['metadata']['raw']}"  # OpenRouter passes a provider's words on so.
        else:
            named = body.get("error") or body.get("message") or body.get("detail")
            body = named or json.dumps(body, default=str, ensure_ascii=False)
    return " ".join(re.sub(r"</?(?:html|head|body|title|center|h1|hr|p)\b[^>]*>", " ", str(body or "")[:4000]).split())
