"""Searches the web."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Annotated

from pydantic import BeforeValidator

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.web.backends import Hit, SearchBackend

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

    async def plan(self, arguments: WebSearchArguments, context: CallContext) -> Action:
        queries = list(dict.fromkeys(" ".join(query.split()) for query in arguments.queries if query.strip()))
        if not 1 <= len(queries) <= MOST_QUERIES:
            raise ToolError(f"Give 1 to {MOST_QUERIES} queries, not {len(queries)}.")
        backend = self._backend()

        async def search(query: str) -> list[Hit] | ToolError:
            try:
                return await backend.search(query)
            except ToolError as error:
                return error

        async def run() -> Observation:
            return _report(dict(zip(queries, await asyncio.gather(*map(search, queries)), strict=True)))

        hosts = (backend.host,) if backend.host else ()
        detail = f"Sends to {backend.host or 'public search engines'}:\n" + "\n".join(queries)
        return Action(Intent(self.name, "network", " · ".join(queries), hosts=hosts, detail=detail), run)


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
    return Observation("\n\n".join(sections), summary=f"{len(listed)} result{'' if len(listed) == 1 else 's'}")
