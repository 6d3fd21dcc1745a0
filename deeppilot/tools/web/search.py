"""Searches the web."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.web.backends import DdgsSearch, DeepSeekSearch, Hit, NoSearchHereError, SearchBackend

MOST_QUERIES = 5


class WebSearchArguments(Arguments):
    queries: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class WebSearchTool(TypedTool[WebSearchArguments]):
    name = "web_search"
    description = f"Search the web with up to {MOST_QUERIES} short queries. Gives titles, URLs and snippets."
    arguments = WebSearchArguments
    parallel = True

    def __init__(self, backend: Callable[[], SearchBackend]) -> None:
        """`backend` is called for each search, as the model server can change during a session."""
        self._backend = backend
        self._without_search: set[SearchBackend] = set()

    async def plan(self, arguments: WebSearchArguments, context: CallContext) -> Action:
        queries = list(dict.fromkeys(" ".join(query.split()) for query in arguments.queries if query.strip()))
        if not 1 <= len(queries) <= MOST_QUERIES:
            raise ToolError(f"Give 1 to {MOST_QUERIES} queries, not {len(queries)}.")
        backend = self._backend()
        if backend in self._without_search:
            backend = DdgsSearch()
        return Action(self._intent(backend, queries), partial(self._run, backend, queries, context))

    def _intent(self, backend: SearchBackend, queries: list[str]) -> Intent:
        hosts = (backend.host,) if backend.host else ()
        detail = f"Sends to {backend.host or 'public search engines'}:\n" + "\n".join(queries)
        return Intent(self.name, "network", " · ".join(queries), hosts=hosts, detail=detail)

    async def _run(self, backend: SearchBackend, queries: list[str], context: CallContext) -> Observation:
        outcomes = await _outcomes(backend, queries)
        if isinstance(backend, DeepSeekSearch) and any(
            isinstance(each, NoSearchHereError) for each in outcomes.values()
        ):
            # It only hosts a model of DeepSeek's. The queries now go elsewhere, which needs a permission of its own.
            self._without_search.add(backend)
            public = DdgsSearch()
            if await context.permit(self._intent(public, queries)):
                outcomes = await _outcomes(public, queries)
        return _report(outcomes)


async def _outcomes(backend: SearchBackend, queries: list[str]) -> dict[str, list[Hit] | ToolError]:
    async def search(query: str) -> list[Hit] | ToolError:
        try:
            return await backend.search(query)
        except ToolError as error:
            return error

    return dict(zip(queries, await asyncio.gather(*map(search, queries)), strict=True))


def _report(outcomes: dict[str, list[Hit] | ToolError]) -> Observation:
    """One failed query does not cost the results of the others."""
    failures = [outcome for outcome in outcomes.values() if isinstance(outcome, ToolError)]
    if len(failures) == len(outcomes):
        raise failures[0]
    sections: list[str] = []
    listed: set[str] = set()
    for query, outcome in outcomes.items():
        lines = [f"## {query}"]
        if isinstance(outcome, ToolError):
            lines.append(f"Error: {outcome}")
        elif not outcome:
            lines.append("No results.")
        else:
            for hit in outcome:
                date = f" ({hit.date})" if hit.date else ""
                lines.append(f"- {hit.title}{date}\n  {hit.url}")
                if hit.snippet and hit.url not in listed:
                    lines.append(f"  {hit.snippet}")
                listed.add(hit.url)
        sections.append("\n".join(lines))
    return Observation("\n\n".join(sections), summary=Phrase("tools.results", count=len(listed)))
