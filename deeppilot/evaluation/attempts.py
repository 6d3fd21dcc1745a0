"""One attempt at one task with one variant, and the folder that keeps what came of it."""

from __future__ import annotations

import json
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from deeppilot.core.events import TurnEnded
from deeppilot.core.values import Attachment, Money, Reason, Usage
from deeppilot.evaluation import single_answer
from deeppilot.evaluation.scratch import Scratch
from deeppilot.evaluation.tasks import Task
from deeppilot.evaluation.variants import Variant
from deeppilot.frontends.export import export
from deeppilot.session.launch import Launch
from deeppilot.session.live import LiveSession
from deeppilot.session.wiring import open_session
from deeppilot.settings.places import write_private


@dataclass(frozen=True)
class Result:
    passed: bool
    reason: Reason
    detail: str
    steps: int
    seconds: float
    usage: Usage
    cost: Money


@dataclass(frozen=True, eq=False)
class Attempt:
    task: Task
    variant: Variant
    number: int
    records: Path
    """The folder of all attempts."""

    @property
    def folder(self) -> Path:
        """Its name changes with the task and with the settings, so a stale result is never taken for this one's."""
        settings = self.variant.configuration.settings
        variant = re.sub(r"[^\w.-]", "_", f"{self.variant.model[-60:] or 'default'}-{settings.tools}")
        names = (f"{variant}-{self.variant.digest}", f"{self.task.name}-{self.task.digest}", str(self.number))
        return self.records.joinpath(*names)

    def saved(self) -> Result | None:
        """None where it has still to be made: it never ended, or it ended in an error."""
        try:
            record = json.loads((self.folder / "result.json").read_bytes())
            result = Result(**record | {"usage": Usage(**record["usage"])})
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return None if result.reason == "error" else result

    async def make(self, scratch: Scratch) -> Result:
        task, configuration = self.task, self.variant.configuration
        single = configuration.settings.tools == "none"
        self._set_aside_earlier()
        async with scratch.copy_of(task) as workspace:
            session = open_session(Launch(workspace.root, workspace, configuration), hidden=scratch.hidden)
            if single:
                prompt = f"{task.prompt}\n\n{single_answer.INSTRUCTIONS}"
                end = await self._turn(session, prompt, single_answer.attachments(workspace.root))
                single_answer.write_files(end.answer, workspace.root)
            else:
                end = await self._turn(session, task.prompt)
            passed = False
            if end.reason != "error":
                judgement = await scratch.judge(task, workspace)
                write_private(self.folder / "check.log", judgement.output)
                passed = judgement.passed
        result = Result(passed, end.reason, end.detail, end.steps, end.seconds, end.usage, end.cost)
        write_private(self.folder / "result.json", json.dumps(asdict(result), indent=2), durable=True)
        return result

    async def _turn(self, session: LiveSession, prompt: str, attachments: tuple[Attachment, ...] = ()) -> TurnEnded:
        try:
            await session.start(warm_up=False)
            await session.load_client()  # Before the clock starts, or the first attempts would look slower.
            session.send(prompt, attachments)
            await session.idle()
        finally:
            await session.close()
            self._keep_trajectory(session)
        return next(event for event in reversed(session.events) if isinstance(event, TurnEnded))

    def _keep_trajectory(self, session: LiveSession) -> None:
        if session.path.exists():
            write_private(self.folder / "session.jsonl", session.path.read_bytes())
            for name, format in (("trajectory.html", "html"), ("trajectory.json", "atif")):
                write_private(self.folder / name, export(session.events, format, session.settings.currency))

    def _set_aside_earlier(self) -> None:
        """An attempt that was interrupted, or met an error, keeps its trajectory too."""
        if self.folder.exists():
            earlier = self.folder.with_name(f"{self.number}-unfinished-{self.folder.stat().st_mtime_ns}")
            shutil.move(self.folder, earlier)
