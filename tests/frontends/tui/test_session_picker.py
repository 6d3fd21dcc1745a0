import json
import subprocess

from deeppilot import Session
from tests.support.standin import call


async def three_sessions(root, standin):
    """Two here and one elsewhere. What is searched for is in no title."""
    subprocess.run(["git", "init", "-qb", "fix-orders", root], check=True)
    (elsewhere := root.with_name("other")).mkdir()
    standin.script(call("write", file_path="订单.py", content="x"), "已修复订单重复提交的问题。", "Pears.", "订单 too.")
    ids = []
    for folder, prompt in ((root, "first"), (root, "second"), (elsewhere, "third")):
        async with Session(folder, mode="edits") as session:
            await session.run(prompt)
            ids.append(session.id)
    return ids


async def test_the_picker_searches_what_was_said_and_shows_where_it_ended(app, root, standin):
    here, _, elsewhere = await three_sessions(root, standin)
    async with app() as screen:
        await screen.send("/resume")
        await screen.answer("Resume", *"订单")
        await screen.wait_for(lambda: "second" not in screen.text and "fix-orders" in screen.text)
        await screen.wait_for(" Changed  订单.py\n You      first\n Answer   已修复")
        assert "third" not in screen.text
        await screen.press("tab")
        await screen.wait_for("third")
        await screen.press(*" TOO", "enter")
        await screen.wait_for(f"no session {elsewhere} here")
        await screen.send("/resume")
        await screen.answer("Resume", *"重复")
        await screen.wait_for("Found")
        await screen.press("enter")
        await screen.wait_for(lambda: screen.app.controller.view.session.id == here)


async def test_the_command_searches_here_or_everywhere(cli, root, standin):
    here, _, elsewhere = await three_sessions(root, standin)
    assert [each["id"] for each in json.loads(cli("sessions", "--search", "订单", "--all", "--json").stdout)] == [
        elsewhere,
        here,
    ]
    listed = cli("sessions", "--search", "订单").stdout
    assert listed.startswith(here) and listed.endswith("first\n    已修复订单重复提交的问题。\n")
    assert "No session" in cli("sessions", "--search", "user_message").stdout
