"""Tells the user when the server reports a cache miss, and what probably caused it."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import Compacted, Notice, Prefix, Reply, Rewound
from deeppilot.core.supervisor import AgentView, Supervisor

_SMALLEST_CACHED = 1024
_LONG_PAUSE = 1800
_CAUSES: dict[type, str] = {
    Compacted: "the conversation was compacted",
    Prefix: "the model, the effort or the tools changed",
    Rewound: "the conversation was rewound",
}


class CacheWatch(Supervisor):
    def __init__(self, reports_hits: Callable[[], bool]) -> None:
        self._reports_hits = reports_hits
        self._unexplained_in_turn = 0

    async def after_step(self, agent: AgentView, reply: Reply) -> None:
        journal, cause, previous = agent.journal, "", None
        for event in reversed(journal.events):
            if isinstance(event, Reply) and event is not reply and event.usage.input:
                previous = event
                break
            cause = _CAUSES.get(type(event), cause)
        # A server that never reports hits looks the same as one that always misses.
        if not previous or reply.written or not (previous.usage.cached or self._reports_hits()):
            return
        expected = min(previous.usage.input, reply.usage.input)
        if expected < _SMALLEST_CACHED or reply.usage.cached >= expected / 2:
            return
        if not cause and (pause := reply.at - previous.at) > _LONG_PAUSE:
            cause = f"the cache expired in the {pause / 3600:.1f} hours since the last request"
        if not cause:
            if self._unexplained_in_turn == journal.turn:
                return
            self._unexplained_in_turn = journal.turn
            cause = "the server dropped its cache, or a relay chose another one; the request did extend the last"
        missed = reply.usage.input - reply.usage.cached
        journal.record(Notice(f"Cache miss on {missed:,} tokens. Likely cause: {cause}."))
