"""Tells the user when the server reports a cache miss, and what probably caused it."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import Compacted, Notice, Prefix, Reply, Rewound, SetAside
from deeppilot.core.phrases import Phrase
from deeppilot.core.supervisor import AgentView, Supervisor

_SMALLEST_CACHED = 1024
_LONG_PAUSE = 1800
_MARKED_CACHE_LASTS = 300
_CAUSES: dict[type, Phrase] = {
    Compacted: Phrase("context.after_compaction"),
    Prefix: Phrase("context.after_prefix"),
    Rewound: Phrase("context.after_rewind"),
    SetAside: Phrase("context.after_set_aside"),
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
        pause = reply.at - previous.at
        if not cause and pause > _LONG_PAUSE:
            cause = Phrase("context.after_hours", hours=pause / 3600)
        elif not cause and pause > _MARKED_CACHE_LASTS and reply.cache_written:
            cause = Phrase("context.after_minutes", minutes=round(pause / 60))
        if not cause:
            if self._unexplained_in_turn == journal.turn:
                return
            self._unexplained_in_turn = journal.turn
            cause = Phrase("context.unexplained")
        missed = reply.usage.input - reply.usage.cached
        journal.record(Notice(Phrase("context.cache_miss", tokens=missed, cause=cause)))
