"""One call of the model's that stands for several of ours, as a patch to several files or a read of several does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from deeppilot.core.events import CallFinished, CallPrepared, Event
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Repair
from deeppilot.core.values import Intent, Observation, Status

_LEFT_OUT = Observation("This part never ran, since another did not succeed.", "never_ran")


class Part(Protocol):
    def is_parallel(self) -> bool: ...

    def share_room(self, among: int) -> None: ...

    async def obstacle(self) -> Observation | None: ...

    async def seek_permission(self) -> Observation | None: ...

    async def perform(self) -> Observation: ...

    def finish(self, observation: Observation) -> None: ...


def with_note(observation: Observation, note: str) -> Observation:
    return replace(observation, text=f"{observation.text}\n{note}") if note else observation


class SplitRun:
    """Each part is approved, checkpointed and logged as a call of its own. The model gets their results as one."""

    def __init__(self, key: str, parts: Sequence[Part], repair: Repair, record: Callable[[Event], None]) -> None:
        self._key, self._parts, self._note, self._record = key, parts, repair.note, record
        self._all_or_none = parts[:-1] if repair.has_follow_up else parts
        self._begun: list[Part] = []
        """Those that may be in the log, and so are owed a result. A part keeps its first one."""
        self._refusal: Observation | None = None
        self._results: list[Observation] = []
        self._is_running = False
        self._finished = False
        for part in parts:
            part.share_room(len(parts))

    def is_parallel(self) -> bool:
        return False

    def was_rejected_with_reason(self) -> bool:
        results = (*self._results, self._refusal)
        return any(result and result.status == "rejected" and result.summary for result in results)

    def skip(self, observation: Observation) -> None:
        self._finish(observation)

    async def perform(self) -> None:
        """Changes start only once every part fits and is allowed, and stop at the first that fails. Reads all run."""
        if self._finished:
            return
        only_reads = all(part.is_parallel() for part in self._parts)
        self._record(
            CallPrepared(
                self._key,
                Intent("read" if only_reads else "patch", "internal", Phrase("tools.parts", count=len(self._parts))),
            )
        )
        for number, part in enumerate(self._parts, 1):
            if obstacle := await part.obstacle():
                self._give_up(number, obstacle)
                return
        for number, part in enumerate(() if only_reads else self._all_or_none, 1):
            self._begun.append(part)
            if refusal := await part.seek_permission():
                self._give_up(number, refusal)
                return
        for part in self._parts:
            self._begun.append(part)
            self._is_running = True
            self._results.append(await part.perform())
            self._is_running = False
            if self._results[-1].status != "ok" and not only_reads:
                break
        self._finish(self._joined(next((each.status for each in self._results if each.status != "ok"), "ok")))

    def finish(self, observation: Observation) -> None:
        """For when the turn was stopped."""
        for part in self._begun:
            part.finish(observation)
        if self._is_running:
            self._results.append(Observation("The next part was interrupted, and may have run.", "interrupted"))
        self._finish(self._joined("interrupted") if self._results else observation)

    def _give_up(self, number: int, refusal: Observation) -> None:
        self._refusal = refusal
        text = f"None of the {len(self._parts)} parts was done, because of part {number}. {refusal.text}"
        self._finish(replace(refusal, text=text))

    def _joined(self, status: Status) -> Observation:
        lines = [f"[Part {number}]\n{result.text}" for number, result in enumerate(self._results, 1)]
        if left := len(self._parts) - len(self._results):
            lines.append(f"[It stopped there, and left {left} of the {len(self._parts)} parts undone.]")
        done = sum(result.status == "ok" for result in self._results)
        images = tuple(image for result in self._results for image in result.images)
        return Observation("\n".join(lines), status, Phrase("tools.parts_done", count=done), images)

    def _finish(self, observation: Observation) -> None:
        if not self._finished:
            self._finished = True
            for part in self._begun:
                part.finish(_LEFT_OUT)
            self._record(CallFinished(self._key, with_note(observation, self._note)))
