"""An action that waits for its turn to ask is judged again when that turn comes."""

import asyncio

from deeppilot import Answer, events
from tests.support.events import of
from tests.support.standin import Say


async def test_always_covers_the_calls_that_wait_behind_it(turn, standin, root):
    (root / "src").mkdir()
    for name in "abc":
        (root / "src" / name).write_text(name)
    standin.script(Say(calls=[("read", {"file_path": f"src/{name}"}) for name in "abc"]), "Done.")
    asked = []

    async def approve(approval):
        asked.append(approval.intent.title)
        await asyncio.sleep(0.2)  # Lets the others queue. If they are slower still, the test only proves less.
        return Answer("session")

    started = of(await turn(mode="strict", approve=approve), events.CallStarted)
    assert (len(asked), len(started)) == (1, 3)
