"""The main states, whole. `pytest --update-snapshots` writes them again; read the difference before you commit it."""

import re
import threading
from pathlib import Path

import pytest

from tests.support import calculator
from tests.support.standin import Say, call, error

FOLDER = Path(__file__).with_name("snapshots")
STEADY = {"prices": {"deepseek-flash": {"USD": {"hit": 0, "miss": 0, "output": 0}}}}
USAGE = {"prompt_tokens": 2000, "prompt_cache_hit_tokens": 1900, "completion_tokens": 0}


@pytest.fixture
def matches(root, pytestconfig):
    def steady(screen):
        """Without what depends on the clock or the machine."""
        text = re.sub(r" · [\d.]+ s\b", "", screen.text)
        text = re.sub(r"(?m)(DeepPilot) \S+ in .*", r"\1", text)
        text = re.sub(r"DeepPilot \S+ +F2", "DeepPilot F2", text)
        text = re.sub(r"(?m)\S+/project$", "FOLDER", text)
        text = re.sub(r"(context|ctx) [\d.]+k?", r"\1 N", re.sub(r"127\.0\.0\.1:\d+", "HOST", text))
        return re.sub(r" +F1 help", " F1 help", re.sub("─{4,}", "────", text)) + "\n"

    async def check(screen, name):
        path = FOLDER / f"{name}.txt"
        if pytestconfig.getoption("update_snapshots"):
            await screen.pilot.pause(1)
            path.write_text(steady(screen), "utf-8")
        try:
            await screen.wait_for(lambda: steady(screen) == path.read_text("utf-8"))
        except AssertionError:
            assert steady(screen) == path.read_text("utf-8")

    return check


def script(standin, *replies):
    for reply in replies:
        if isinstance(reply, Say):
            reply.usage = USAGE
    standin.script(*replies)


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
async def test_the_story(app, root, standin, matches, size):
    calculator.make_repository(root)
    script(standin, *calculator.replies("touch calc.py; echo 2 passed"))
    async with app(size, **STEADY) as screen:
        await matches(screen, f"welcome-{size[0]}")
        await screen.send("fix the failing test")
        await screen.answer("Allow edit")
        await matches(screen, f"approve-edit-{size[0]}")
        await screen.press("y")
        await screen.answer("Allow bash")
        await matches(screen, f"approve-command-{size[0]}")
        await screen.press("y")
        await screen.wait_for("done ·")
        await matches(screen, f"done-{size[0]}")
    async with app(size, resume=True, **STEADY) as screen:
        await matches(screen, f"resumed-{size[0]}")
        await screen.send("/undo")
        await screen.answer("Undo turn 1")
        await matches(screen, f"undo-{size[0]}")
    assert len(standin.requests) == 4


async def test_streaming_with_a_list_and_a_waiting_message(app, standin, matches):
    todos = [{"content": "Look", "status": "completed"}, {"content": "修改", "status": "in_progress"}]
    thinking = Say(thought="".join(f"Line {n} of a thought.\n" for n in range(9)), hold=threading.Event())
    script(standin, call("todo_write", todos=todos), thinking)
    async with app(**STEADY) as screen:
        await screen.send("go")
        await screen.wait_for("Line 8")
        await screen.send("and mind the docs")
        await matches(screen, "streaming")
    thinking.hold.set()


async def test_every_way_to_go_wrong_shows_without_colour(app, standin, matches):
    calls = [("bash", {"command": "ls missing"}), ("nope", {}), ("write", {"file_path": "a", "content": "b"})]
    script(standin, Say(calls=[*calls, ("bash", {"command": "rm a"})]), error(402, "Insufficient Balance"))
    async with app(deny=["bash(rm *)"], **STEADY) as screen:
        await screen.send("go")
        await screen.answer("Allow write", "n")
        await screen.wait_for("error ·")
        for block in screen.app.controller.view.transcript.blocks:
            if block.kind == "observation":  # Their words are tested with the tools.
                block.text, block.version = "…", block.version + 1
        await screen.press("ctrl+end")
        await matches(screen, "faults")


async def test_help(app, matches):
    async with app() as screen:
        await screen.press("f1")
        await matches(screen, "help")
