"""What the tour tells the user to do next. It goes by what has really happened."""

from __future__ import annotations

from deeppilot.core.events import Restored
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr
from deeppilot.frontends.tour import project
from deeppilot.frontends.tour.replies import Recording

_STOPS = 5


class TourGuide:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._commands: set[str] = set()

    def begin(self, view: SessionView) -> None:
        view.session.subscribe(self._recording.follow)
        view.frontend.restore_draft(tr("A test fails. Find out why, and fix it."))

    def note_command(self, name: str) -> None:
        self._commands.add(name)

    def banner(self, view: SessionView) -> tuple[str, str]:
        stop, advice = self._next(view)
        title = tr("Tour {stop} of {stops} · the replies are recorded, the tools really run", stop=stop, stops=_STOPS)
        return title, advice

    def _next(self, view: SessionView) -> tuple[int, str]:
        session = view.session
        if not self._recording.is_over or session.busy:
            if view.frontend.dialogs.holds_up_agent:
                return 2, tr("Nothing runs or changes until you say so. Read it, then press y.")
            if session.busy:
                return 2, tr("It thinks, acts and observes the result, one step at a time.")
            return 1, tr("This is a scratch repository. Press Enter to send the message.")
        restored = next((event for event in reversed(session.events) if isinstance(event, Restored)), None)
        if restored and restored.action == "redo":
            return 5, tr("The fix is back. That is the tour: /quit leaves.")
        if restored:
            return 5, tr("The file is as it was, and /redo would bring the fix back. That is the tour: /quit leaves.")
        if "diff" not in self._commands:
            return 3, tr("The tests pass. Type /diff to review the change, and Esc to come back.")
        if "why" not in self._commands:
            place = f"{project.PROGRAM}:{project.MENDED_LINE}"
            return 4, tr("Each line can be explained later. Type /why {place}", place=place)
        return 5, tr("The change can be taken back. Type /undo, and confirm with Enter.")
