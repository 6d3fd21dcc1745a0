"""Two sessions at once in one workspace."""

import asyncio

from deeppilot import Session
from deeppilot.core.events import Notice
from tests.support.shell import until
from tests.support.standin import call


async def test_a_fork_opens_while_the_original_runs_a_command_and_says_when_it_waits(root, standin):
    standin.expected_breaks = None
    standin.script(call("bash", command="touch started; sleep 100"), call("write", file_path="f", content="x"), "Done.")
    async with Session(root, mode="yolo") as original:
        running = asyncio.ensure_future(original.run("go"))
        await until((root / "started").exists)
        async with Session(root, fork=True, mode="yolo") as fork:
            async for event in fork.turn("write f"):
                if isinstance(event, Notice) and "Waiting for" in event.text:
                    assert not (root / "f").exists()
                    original.interrupt()
        assert (await running).reason == "interrupted"
    assert (root / "f").exists()
