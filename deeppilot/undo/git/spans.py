"""The one rule for refs, index entries, settings and files: a value goes back only if it is as the agent left it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

State = TypeVar("State")
Other = TypeVar("Other")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Span(Generic[State]):
    """Git's state before and after some of the agent's work."""

    before: State
    after: State
    undone: bool = False
    """An undo has put back what was destroyed in it, so only its commits and switches of branch still stand."""

    def seen(self, view: Callable[[State], Other]) -> Span[Other]:
        return Span(view(self.before), view(self.after), self.undone)


@dataclass(frozen=True)
class Move(Generic[State, Value]):
    """One value's way, through spans between which nobody else changed it. None is its absence."""

    old: Value | None
    new: Value | None
    span: Span[State]


def joined(spans: Iterable[Span[State]], part: Callable[[State], object]) -> list[Span[State]]:
    """The spans in which `part` changed, with neighbours made one where it did not change between them."""
    found: list[Span[State]] = []
    for span in spans:
        if part(span.before) == part(span.after):
            continue
        if found and found[-1].undone == span.undone and part(found[-1].after) == part(span.before):
            found[-1] = replace(found[-1], after=span.after)
        else:
            found.append(span)
    return found


def moves(
    spans: Sequence[Span[State]], values: Callable[[State], Mapping[str, Value]]
) -> dict[str, list[Move[State, Value]]]:
    """For each name whose value changed, its moves, newest first."""
    found: dict[str, list[Move[State, Value]]] = {}
    for span in spans:
        before, after = values(span.before), values(span.after)
        for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
            earlier = found.setdefault(name, [])
            if earlier and earlier[-1].new == before.get(name) and earlier[-1].span.undone == span.undone:
                last = earlier.pop()
                earlier.append(Move(last.old, after.get(name), replace(last.span, after=span.after)))
            else:
                earlier.append(Move(before.get(name), after.get(name), span))
    real = {name: [move for move in reversed(way) if move.old != move.new] for name, way in found.items()}
    return {name: way for name, way in real.items() if way}


def go_back(value: Value | None, way: Sequence[Move[State, Value]]) -> tuple[Value | None, bool]:
    """The value with its moves taken back, and whether one of them had to be left."""
    left = False
    for move in way:
        if value == move.new:
            value = move.old
        elif value != move.old:
            left = True
    return value, left
