"""Makes the README's picture from the real app and scripted replies: python -m tests.screenshot"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.support import calculator
from tests.support.screen import open_screen
from tests.support.standin import StandIn, call

PICTURE = Path(__file__).parents[1] / "docs/screenshot.svg"


async def photograph(root, server):
    command = "python -m pytest -q"
    failing = call("bash", "First see which test fails, and how.", command=command)
    server.script(failing, *calculator.replies(command))
    for reply in server.replies:
        reply.pause = 0.15
    async with open_screen(root, (100, 34), base_url=server.url) as screen:
        await screen.send("fix the failing test")
        await screen.answer("Allow bash", "y")
        await screen.answer("Allow edit", "y")
        await screen.answer("Allow bash")
        await screen.pilot.pause(0.5)
        # Without its web font, the picture asks nothing of the network.
        return re.sub(r"(?s)@font-face \{.*?\}", "", screen.app.export_screenshot(title="deeppilot", simplify=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        author = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        os.environ |= author | {"DEEPPILOT_HOME": f"{scratch}/home", "DEEPPILOT_API_KEY": "placeholder"}
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        (project := Path(scratch, "calculator")).mkdir()
        calculator.make_repository(project)
        PICTURE.write_text(asyncio.run(photograph(project, StandIn())), "utf-8")
