"""The actions of all of a workspace's sessions, newest first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from deeppilot.core.events import Event
from deeppilot.core.phrases import Phrase
from deeppilot.core.trajectory import ActionRecord
from deeppilot.core.values import FileChange
from deeppilot.session.log import SessionError, read_events
from deeppilot.session.saved import SessionInfo, own_sessions
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.history import Effect, History
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.objects import Objects

Logs = Iterable[tuple[SessionInfo, Sequence[Event]]]


@dataclass
class Step:
    session: SessionInfo
    action: ActionRecord
    at: float
    job_may_run: bool
    histories: list[History] = field(default_factory=list)
    """That of its own session first, then those of the forks that hold a copy of it."""

    @property
    def changes(self) -> Sequence[FileChange]:
        return self.action.finished.changes if self.action.finished else ()

    @property
    def was_cut_short(self) -> bool:
        finished = self.action.finished
        return not (finished and finished.after and finished.after.id) or finished.observation.status == "may_have_run"


class Record:
    def __init__(self, store: Store, objects: Objects, logs: Logs | None = None, until: float = math.inf) -> None:
        """With `logs`, it is the record of those alone. Steps after the Unix time `until` are left out."""
        self._logs, self._until = logs, until
        self.store = store
        self.objects = objects
        self.warnings: list[str] = []
        self._effects: dict[History, Effects] = {}

    def steps(self) -> list[Step]:
        found: dict[tuple[float, str], Step] = {}
        for session, events in self._logs or self._read_logs():
            history, job_may_run = History(events), False
            for action in history.calls:
                at = action.started.at if action.started else 0
                job_may_run = job_may_run or _left_a_job(action)
                step = found.setdefault((at, action.key), Step(session, action, at, job_may_run))
                # A fork holds copies of its parent's calls. The session that made one is the one to name.
                if events[0].at <= at:
                    step.session, step.action = session, action
                    step.histories.insert(0, history)
                else:
                    step.histories.append(history)
        return sorted((step for step in found.values() if step.at <= self._until), key=lambda step: step.at)[::-1]

    def _read_logs(self) -> Logs:
        for session in own_sessions(self.store.workspace):
            try:
                yield session, read_events(session.path)
            except SessionError as error:
                self.warnings.append(str(error))

    def effects(self, step: Step) -> list[Effect]:
        """What stands of its changes to files, and of those of the jobs after it, newest first."""
        history, key = step.histories[0], step.action.key
        if history not in self._effects:
            self._effects[history] = Effects(history, self.store, self.objects)
        found = []
        for effect in reversed(self._effects[history].standing([step.action])):
            files = (delta for delta in effect.deltas if delta.undoable and delta.is_file)
            standing = (delta for delta in files if not any(each.took_back(key, delta.path) for each in step.histories))
            found.append(replace(effect, deltas=tuple(standing)))
        return found

    def warn_of_pruned(self, step: Step) -> None:
        self.warnings.append(Phrase("why.pruned", session=step.session.id))


def _left_a_job(action: ActionRecord) -> bool:
    """Whether it asked for one, or became one: the model is then told the job's id."""
    if not (action.call and action.intent and action.intent.kind == "command"):
        return False
    told = action.finished.observation.text if action.finished else ""
    return "run_in_background" in action.call.arguments or "job-" in told
