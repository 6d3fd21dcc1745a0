import os
import threading
from pathlib import Path

import pytest

from deeppilot.frontends.tui.key_bindings import Keymap
from deeppilot.settings.schema import SettingsError
from tests.support.images import picture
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
        await screen.wait_for("✓ Your command echo")
        assert "│ 42" in screen.text and not standin.requests
        await screen.ask("so?")
    assert "42" in str(standin.last[1:])


async def test_the_palette_and_completion_run_commands(app):
    async with app() as screen:
        await screen.type("/jo")
        await screen.wait_for("show and end background commands")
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


async def test_pasted_code_is_a_message_and_a_typed_command_says_that_it_is_one(app, root, standin):
    standin.script("ok", "ok")
    async with app() as screen:
        for pasted in ("!touch made\nimport x", "/new\nline"):
            await screen.paste(pasted)
            assert "Enter runs" not in screen.text
            await screen.ask(" why?")
            assert standin.last[-1]["content"].strip() == f"{pasted} why?"
        await screen.type("!")
        await screen.paste("touch typed")
        await screen.wait_for("Enter runs this in your shell")
        await screen.press("enter")
        await screen.wait_for("✓ Your command touch typed")
    assert [path.name for path in root.iterdir()] == ["typed"]


async def test_the_clipboards_image_is_attached(app, standin, tmp_path, monkeypatch):
    (tmp_path / "copied").write_bytes(picture())
    (program := tmp_path / "wl-paste").write_text(f'#!/bin/sh\n[ "$2" = image/png ] && cat {tmp_path}/copied\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    standin.script("ok")
    async with app() as screen:
        await screen.press("ctrl+v")
        await screen.wait_for(lambda: "image-1.png" in screen.draft)
        saved = Path(screen.draft.split('"')[1])
        await screen.ask("what is this?")
    assert "data:image/png" in str(standin.last[-1]) and not saved.exists()


async def test_arguments_complete_and_enter_runs_what_was_typed(app):
    async with app() as screen:
        await screen.type("/mode ed")
        await screen.wait_for("file edits in the workspace")
        await screen.press("tab", "enter")
        await screen.wait_for("· edits")
        await screen.type("/model deepseek-v4")
        await screen.wait_for("deepseek-v4-pro")
        await screen.press("enter")
        await screen.wait_for("Now using deepseek-v4 at")
        await screen.type("/mode ")
        await screen.wait_for("every action asks")
        await screen.press("down", "enter", "enter")
        await screen.wait_for("· plan")
