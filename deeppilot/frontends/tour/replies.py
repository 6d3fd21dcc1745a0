"""The recorded replies. Each is given only once the real result is what it speaks of, so none says anything false."""

from __future__ import annotations

from dataclasses import dataclass, field

from deeppilot.context import commit_message
from deeppilot.core.events import CallFinished, Event
from deeppilot.core.values import Json, Status
from deeppilot.frontends.language import tr
from deeppilot.frontends.tour import project
from deeppilot.session.beside_turn import SIDE_REQUEST


@dataclass(frozen=True)
class RecordedReply:
    thought: str = ""
    text: str = ""
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    expected: Status = "ok"
    """What the call must come to, for the next reply to be true."""


class Recording:
    def __init__(self) -> None:
        self._replies = _replies()
        self._position = 0
        self._call_is_out = self._went_otherwise = False

    @property
    def is_over(self) -> bool:
        return self._position >= len(self._replies)

    def follow(self, event: Event) -> None:
        """Told of the session's events, to learn what the last call really did."""
        if isinstance(event, CallFinished) and self._call_is_out:
            self._call_is_out = False
            if event.observation.status == self._replies[self._position].expected:
                self._position += 1
            else:
                self._went_otherwise = event.observation.status not in ("interrupted", "never_ran")

    def reply_to(self, last_message: str) -> RecordedReply:
        if SIDE_REQUEST in last_message:  # /btw and /commit must not use up a step of the recording.
            if commit_message.REQUEST in last_message:
                return RecordedReply(text=tr("Count each item's quantity in the total"))
            return RecordedReply(text=tr("The recording has no answer to that. With a key, a real model would."))
        if self._went_otherwise:
            self._went_otherwise = False
            return RecordedReply(
                text=tr(
                    "That did not go as it did in the recording. A real model would now look for another way. "
                    "Send any message, and I will try the same step again."
                )
            )
        if self.is_over:
            return RecordedReply(text=tr("The recording ends here. With a key, a real model would answer this."))
        reply = self._replies[self._position]
        if reply.tool:
            self._call_is_out = True
        else:
            self._position += 1
        return reply


def _replies() -> list[RecordedReply]:
    run_tests = {"command": project.test_command()}
    return [
        RecordedReply(
            thought=tr("I should see the failure for myself before I change anything."),
            tool="bash",
            arguments=run_tests,
            expected="failed",
        ),
        RecordedReply(
            thought=tr("Three teas came to 300, not 900. I will read how the total is worked out."),
            tool="read",
            arguments={"file_path": project.PROGRAM},
        ),
        RecordedReply(
            thought=tr("The total adds each price once, and ignores the quantity. It has to multiply the two."),
            tool="edit",
            arguments={"file_path": project.PROGRAM, "old_string": project.FAULTY, "new_string": project.MENDED},
        ),
        RecordedReply(thought=tr("Now the same tests again, to be sure."), tool="bash", arguments=run_tests),
        RecordedReply(
            text=tr("`total()` ignored each item's quantity. It now multiplies price by quantity, and both tests pass.")
        ),
    ]
