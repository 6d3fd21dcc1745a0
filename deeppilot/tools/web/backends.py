"""The services that can answer a web search."""

from __future__ import annotations

import asyncio
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urlsplit

from deeppilot.core.ports import ToolError
from deeppilot.settings.network import explain, http_client, proxy_for
from deeppilot.tools.web.download import read_capped

RESULTS = 8
_NO_SUCH_SERVICE = (404, 405, 501)
_SECONDS = 30.0
_SNIPPET_LENGTH, _SUMMARY_LENGTH = 500, 1500


class NoSearchHereError(ToolError):
    """The server has no search service at all."""


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str
    date: str = ""


class SearchBackend(Protocol):
    @property
    def host(self) -> str:
        """Where queries go; "" where that is several services."""

    async def search(self, query: str) -> list[Hit]:
        """ToolError if it fails."""


@dataclass(frozen=True)
class DeepSeekSearch:
    base_url: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    async def search(self, query: str) -> list[Hit]:
        if len(query) > 128:
            raise ToolError("The query has more than 128 characters; shorten it.")
        url = re.sub(r"(/anthropic)?(/(v1|beta))?/*$", "", self.base_url) + "/v1/tools/search"
        advice = {
            401: "The key was not accepted.",
            402: "The account has no balance left.",
            **dict.fromkeys(_NO_SUCH_SERVICE, "It does not pass on DeepSeek's search. The user can set searxng_url."),
        }
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        results = await _results("POST", url, advice, headers=headers, json={"query": query, "count": RESULTS})
        return _hits(results, "url", "snippet", "date")


@dataclass(frozen=True)
class SearxngSearch:
    url: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    async def search(self, query: str) -> list[Hit]:
        url = self.url.rstrip("/").removesuffix("/search") + "/search"
        advice = {403: "SearXNG must have `json` under `search.formats` in its settings.yml."}
        results = await _results("GET", url, advice, params={"q": query, "format": "json"})
        return _hits(results, "url", "content", "publishedDate")


@dataclass(frozen=True)
class DdgsSearch:
    """Public search engines, without a key."""

    host: str = field(default="", init=False)

    async def search(self, query: str) -> list[Hit]:
        try:
            return _hits(await asyncio.wait_for(asyncio.to_thread(self._text, query), _SECONDS), "href", "body", "date")
        except TimeoutError:
            raise ToolError("The search timed out.") from None

    def _text(self, query: str) -> list[Any]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            proxy = proxy_for("https://duckduckgo.com")
            engines = DDGS(proxy=proxy.url if proxy else None, verify=os.environ.get("SSL_CERT_FILE") or True)
            return engines.text(query, max_results=RESULTS)
        except (DDGSException, ValueError) as error:
            if "No results" in str(error):
                return []
            advice = "Where public search engines are out of reach, the user can set searxng_url."
            raise ToolError(f"The search failed: {str(error)[:300]}. {advice}") from None


async def _results(method: str, url: str, advice: dict[int, str], **request: Any) -> list[Any]:
    try:
        async with (
            asyncio.timeout(_SECONDS),
            http_client(url, _SECONDS) as client,
            client.stream(method, url, **request) as response,
        ):
            body, _ = await read_capped(response)
    except Exception as error:  # A SOCKS proxy's faults have no common base with those of HTTP.
        raise ToolError(explain(error, url)) from None
    if not response.is_success:
        detail = advice.get(response.status_code) or " ".join(body[:300].decode(errors="replace").split())
        failure = NoSearchHereError if response.status_code in _NO_SUCH_SERVICE else ToolError
        raise failure(f"The search service answered {response.status_code}. {detail}")
    try:
        results = json.loads(body)["results"] or []
    except (ValueError, LookupError, TypeError, RecursionError):
        results = None
    if not isinstance(results, list):
        raise ToolError(f"The search service sent no list of results, but: {body[:200].decode(errors='replace')}")
    return results


def _hits(results: list[Any], url: str, snippet: str, date: str) -> list[Hit]:
    """The other arguments are this service's names for the fields."""

    def text(result: dict[str, Any], name: str, most: int) -> str:
        whole = " ".join(str(result.get(name) or "").split())
        return whole if len(whole) <= most else f"{whole[:most]}…"

    def extract(result: dict[str, Any]) -> str:
        """DeepSeek's summary has more of the page than the snippet, and often spares a fetch."""
        short, summary = text(result, snippet, _SNIPPET_LENGTH), text(result, "summary", _SUMMARY_LENGTH)
        return summary if short.removesuffix("…") in summary else f"{short} {summary}".strip()

    return [
        Hit(text(one, "title", 200), text(one, url, 2000), extract(one), text(one, date, 40))
        for one in results
        if isinstance(one, dict) and one.get(url)
    ][:RESULTS]
