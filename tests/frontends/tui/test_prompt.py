import threading

import pytest

from deeppilot.frontends.tui.keys import Keymap
from deeppilot.settings.schema import SettingsError
from tests.support.standin import Say


async def test_keys_act_in_the_order_typed(app, standin):
    standin.script("ok")
    async with app() as screen:
        await screen.press(*"abx", "backspace", "c", "ctrl+j", *"你好", "left", "!", "shift+enter", "enter")
        await screen.wait_for("done ·")
    assert standin.last[-1]["content"] == "abc\n你!\n好"


async def test_history_lasts_is_searched_and_holds_no_key(app, workspace, standin):
    standin.script("ok", "ok")
    async with app() as screen:
        await screen.ask("first, sk-stand-in-0123456789")
        await screen.ask("second")
    assert "0123456789" not in (workspace.state / "history.jsonl").read_text()
    async with app() as screen:
        await screen.press(*"draft", "up")
        assert screen.draft == "second"
        await screen.press("down")
        assert screen.draft == "draft"
        await screen.press("ctrl+r", *"fir", "enter")
        await screen.wait_for(lambda: screen.draft.startswith("first"))


async def test_a_path_is_completed_and_its_lines_attached(app, root, standin):
    (root / "src").mkdir()
    (root / "src/my_parser.py").write_text("one\ntwo\nthree\n")
    (root / ".env").write_text("")
    standin.script("ok")
    async with app() as screen:
        await screen.type("看@")
        await screen.wait_for("@src/my_parser.py")
        assert ".env" not in screen.text
        await screen.press(*"mpars", "tab")
        assert screen.draft == "看@src/my_parser.py "
        await screen.press("backspace")
        await screen.ask(":2")
    sent = str(standin.last[-1]["content"])
    assert "two" in sent and "three" not in sent


async def test_a_message_that_cannot_be_sent_returns_to_the_draft(app, root):
    (root / ".env").write_text("")
    async with app() as screen:
        await screen.send("see @.env now")
        await screen.wait_for(".env is secret")
        assert screen.draft == "see @.env now"


async def test_a_large_paste_is_a_chip_that_opens_and_is_sent_whole(app, standin):
    text = "\n".join(f"row {n}" for n in range(40))
    standin.script("ok")
    async with app() as screen:
        await screen.paste(text.replace("\n", "\r"))
        assert screen.draft == "[paste 1: 40 lines]"
        await screen.press("tab")
        assert screen.draft == text
        await screen.press("ctrl+c", *"see ")
        await screen.paste("a\x1b[2J")
        await screen.press("backspace")
        await screen.paste(text)
        await screen.ask("")
        await screen.paste("x" * 4_000_001)
        await screen.wait_for("A paste takes up to")
    assert standin.last[-1]["content"] == f"see {text}"


async def test_a_waiting_message_is_taken_back_and_another_steers(app, standin):
    first = Say(calls=[("glob", {"pattern": "*"})], hold=threading.Event())
    standin.script(first, "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for(lambda: standin.requests)
        await screen.send("wrong")
        await screen.wait_for("Up takes back")
        await screen.press("up")
        assert screen.draft == "wrong"
        await screen.press("ctrl+u", *"right", "enter")
        await screen.wait_for("❯ right")
        first.hold.set()
        await screen.wait_for("done ·")
    assert [message["content"] for message in standin.last if message["role"] == "user"] == ["go", "right"]


async def test_a_command_of_the_users_is_shown_and_shared(app, standin):
    standin.script("ok")
    async with app() as screen:
        await screen.send("!echo $((6*7))")
        await screen.wait_for("✓ Run echo")
        assert "│ 42" in screen.text and not standin.requests
        await screen.ask("so?")
    assert "42" in str(standin.last[1:])


async def test_the_palette_and_completion_run_commands(app):
    async with app() as screen:
        await screen.type("/jo")
        await screen.wait_for("list and end background commands")
        await screen.press("enter")
        await screen.wait_for("No command runs")
        await screen.press("ctrl+p")
        await screen.wait_for("/undo")
        await screen.pilot.press(*"mcp")
        await screen.gone("/undo")
        await screen.wait_for("/mcp")
        await screen.pilot.press("enter")
        await screen.wait_for("No MCP servers")


async def test_keys_are_remapped(app):
    async with app(keys={"mode": "F2, alt+m"}) as screen:
        await screen.press("shift+tab", "f2")
        await screen.wait_for("· edits")
        assert "F2 changes the mode" in screen.text


@pytest.mark.parametrize(
    ("keys", "cause"), [({"mod": "f2"}, "mode"), ({"mode": "ctl+x"}, "ctl"), ({"mode": "x"}, "'x'")]
)
def test_a_bad_key_is_named(keys, cause):
    with pytest.raises(SettingsError, match=cause):
        Keymap(keys)


async def test_closing_completions_and_clearing_a_draft_leave_a_turn_running(app, standin):
    held = Say("Working", hold=threading.Event())
    standin.script(held)
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Working")
        await screen.type("/ren")
        await screen.wait_for("Tab completes")
        await screen.press("escape", "ctrl+c")
        assert screen.draft == "" and not screen.app.controller.view.session.stopping
        await screen.press("ctrl+c")
        await screen.wait_for("■ interrupted")
        await screen.send("／cost")
        await screen.wait_for("Cost of")
    held.hold.set()
