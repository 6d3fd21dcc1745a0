"""A call that waits on a command: the screen shows its output meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from deeppilot.core.events import OutputDelta
from deeppilot.core.ports import CallContext
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.shell import Shell

MAX_TIMEOUT_MS = 86_400_000
_LIVE_SECONDS = 0.1
_SECONDS_AT_A_PROMPT = 1.0


@contextmanager
def watching(job: Job, context: CallContext) -> Iterator[None]:
    async def show(shown: int) -> None:
        while True:
            await asyncio.sleep(_LIVE_SECONDS)
            if job.output.total > shown:
                shown = job.output.total
                context.record(OutputDelta(context.key, job.output.glimpse()))

    showing = asyncio.ensure_future(show(0))
    job.context = context
    try:
        yield
    finally:
        job.context = None
        showing.cancel()


async def wait_for(shell: Shell, job: Job, seconds: float, *, whole_family: bool = False) -> bool:
    """Until it ends, or waits for keys. False if the time ran out first, by the shell's clock."""
    deadline = shell.clock() + seconds
    ended = asyncio.ensure_future(job.process.wait_for_family() if whole_family else job.process.wait())
    try:
        while not ended.done():
            if job.keyboard and job.keyboard.quiet_seconds > _SECONDS_AT_A_PROMPT and job.keyboard.is_awaited:
                return True
            if (left := deadline - shell.clock()) <= 0:
                return False
            await asyncio.wait([ended], timeout=max(min(left, _LIVE_SECONDS), 0.01))
        return True
    finally:
        ended.cancel()
