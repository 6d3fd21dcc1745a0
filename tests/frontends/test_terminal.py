"""The installed command in a pseudo-terminal. `--command PATH` runs these on another installation."""

import os
import re
import signal
import sys
import termios
import threading
from pathlib import Path

import pytest

from deeppilot.session.launch import Launch
from tests.support import calculator
from tests.support.standin import Say, call
from tests.support.terminal import CTRL_UP, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl

FRONT_ENDS = {"screen": ((), {}), "plain": (("--plain",), {}), "dumb": ((), {"TERM": "dumb"})}
READY = "deepseek-flash"


@pytest.fixture(params=FRONT_ENDS)
def front_end(request, terminal):
    flags, environment = FRONT_ENDS[request.param]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return lambda *arguments: terminal(*flags, *arguments, rows=60, PATH=path, **environment)


def approve(app, title, keys="y"):
    """Waits until the approval takes keys by itself."""
    app.wait_for(lambda: re.search(rf"(?s){title}.*\n *y yes", app.text))
    app.send(keys)


def is_given_back(app):
    modes = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", app.raw))
    return modes.pop(b"25", b"h") == modes.pop(b"7", b"h") == b"h" and b"h" not in modes.values()


def test_the_story(front_end, root, standin):
    calculator.make_repository(root)
    assert not calculator.passes(root)
    standin.script(*calculator.replies(), "You are welcome.")
    app = front_end()
    app.wait_for(READY)
    app.type("fix the failing test")
    approve(app, "Allow edit")
    assert "3 +     return a + b" in app.text
    approve(app, "Allow bash")
    app.wait_for("done · 4 steps")
    assert "2 passed" in app.text and calculator.passes(root)
    app.send(ctrl("c") * 2)
    assert app.wait_for_exit() == 0
    assert b"deeppilot -r " in app.raw and is_given_back(app)

    app = front_end("-c")
    app.wait_for("Both tests pass now.")
    assert len(standin.requests) == 4
    app.type("thanks")
    app.wait_for("You are welcome.")
    assert len(standin.observations) == 3


def test_a_letter_that_anything_follows_answers_nothing(front_end, root, standin):
    standin.script(call("bash", command="touch made"), "ok")
    app = front_end("go")
    approve(app, "Allow bash", "y好")
    app.wait_for("Tab then")
    app.send("\x7f\x7f")
    approve(app, "Allow bash", "y\x7fok")
    app.wait_for(lambda: re.search("[>❯] ok", app.text))
    app.send(TAB + "n")
    app.wait_for("done ·")
    assert not (root / "made").exists()


def test_a_message_typed_while_it_starts_is_sent(front_end, standin):
    standin.script("Heard you.")
    app = front_end()
    app.send(f"early{ENTER}")
    app.wait_for("Heard you.")
    assert standin.last[-1]["content"] == "early"


def test_a_hang_up_while_a_menu_is_open_is_no_error(front_end, standin, workspace):
    app = front_end("/theme")
    app.wait_for("Choose the theme")
    app.child.kill(signal.SIGHUP)
    app.wait_for_exit()
    assert not (workspace.home.state / "errors.log").exists()


def test_control_codes_never_reach_the_terminal(front_end, standin):
    evil = "a\x1b[2J\x1b]0;title\ab [/x] z [b +"
    standin.script(call("bash", evil, command=f"touch made; printf '{evil}'"), Say(evil))
    app = front_end(evil)
    approve(app, "Allow bash")
    app.wait_for("done ·")
    assert "a␛[2J␛]0;title␇b [/x] z [b +" in app.text
    assert b"\x1b]0;title" not in app.raw and b"a\x1b[2J" not in app.raw


def test_keys_shared_by_the_front_ends(front_end, root, standin, monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i.bak s/two/edited/")
    held = Say("Working on it", hold=threading.Event())
    standin.script(held, "Second.")
    app = front_end()
    app.wait_for(READY)
    app.send(f"{SHIFT_TAB}one{ESC}{ENTER}two{ctrl('j')}{ESC}[200~你好\r\nb{ESC}[201~{ctrl('g')}")
    app.wait_for("edited")
    app.send(ENTER)
    app.wait_for(lambda: standin.requests)
    assert standin.last[-1]["content"] == "one\nedited\n你好\nb"
    app.send(ESC)
    app.wait_for("■ interrupted")
    held.hold.set()
    assert "edits" in app.text
    app.send(UP + ENTER)
    app.wait_for("Second.")
    assert standin.last[-1]["content"] == "one\nedited\n你好\nb"


@pytest.mark.parametrize("flags", [(), ("--plain",)])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_the_terminal_back_and_saves_the_session(terminal, root, standin, flags, number):
    standin.script(call("bash", command="touch started; sleep 100"))
    app = terminal(*flags, "--mode", "yolo", "go")
    app.wait_for((root / "started").exists)
    app.child.kill(number)
    app.wait_for(lambda: b"deeppilot -r" in app.raw)
    assert termios.tcgetattr(app.child.child_fd)[3] & termios.ICANON
    assert app.wait_for_exit() == 0 and is_given_back(app)
    journal = Launch.at(root, {}).resuming(None).open()
    journal.log.close()
    assert journal.events[-1].reason == "interrupted"


def test_a_closed_terminal_ends_the_app(terminal, standin):
    app = terminal()
    app.wait_for(READY)
    app.child.ptyproc.fileobj.close()
    assert app.child.ptyproc.wait() is not None


def test_a_crash_leaves_a_short_message_and_a_log(terminal, workspace, standin):
    faulty = (
        "from deeppilot.frontends.tui.controls import Controls; Controls.press = None\n"
        "from deeppilot.cli.main import main; main()"
    )
    app = terminal("-c", faulty, command=sys.executable)
    app.wait_for(READY)
    app.send("x")
    assert app.wait_for_exit() == 1 and is_given_back(app)
    assert b"The session is saved" in app.raw and b"Traceback" not in app.raw
    assert "Traceback" in (workspace.home.state / "errors.log").read_text()


def test_the_real_cursor_is_at_the_caret_and_stray_bytes_do_no_harm(terminal, standin):
    app = terminal(columns=80, rows=24, NO_COLOR="1")
    app.wait_for(READY)
    app.send("你好")
    app.wait_for(lambda: app.cursor == (7, 22) and "❯ 你好\n" in app.text)
    app.send(f"{ESC}[13;2ua")
    app.wait_for(lambda: app.cursor == (4, 22) and "❯ 你好\n   a\n" in app.text)
    app.child.send(b"\xff!")
    app.wait_for("a\ufffd!")
    assert not re.search(rb"\x1b\[[\d;]*(?<=[\[;])(3[0-8]|4[0-8]|9[0-7])[;m]", app.raw)


def test_suspending_to_the_shell_and_back(terminal, standin, pytestconfig):
    shell = terminal("--norc", "-i", command="bash", PS1="ready$ ")
    shell.send(f"{pytestconfig.getoption('command')}\n")
    shell.wait_for(READY)
    shell.send(f"kept{ctrl('z')}")
    shell.wait_for(lambda: b"Stopped" in shell.raw)
    assert b"\x1b[?1049l" in shell.raw
    shell.raw = b""
    shell.send("fg\n")
    shell.wait_for(lambda: b"kept" in shell.raw and b"Things to try" in shell.raw)
    shell.send(" still")
    shell.wait_for("kept still")


def test_trust_is_asked_once_and_a_busy_session_is_forked(terminal, root, standin):
    (root / ".deeppilot").mkdir()
    (root / ".deeppilot/config.toml").write_text('mode = "edits"')
    standin.script("First.")
    first = terminal("go")
    first.wait_for("Trust them?")
    assert "edits" in first.text
    first.send("y")
    first.wait_for("done ·")
    second = terminal("-c")
    second.wait_for("Open a fork")
    second.send("y")
    second.wait_for("First.")
    assert "· edits" in second.text


async def test_show_and_replay_change_nothing(turn, terminal, cli, root, workspace, standin):
    calculator.make_repository(root)
    standin.script(*calculator.replies("seq 100"))
    await turn("fix it", mode="yolo")
    (root / "calc.py").write_text("mine")
    log = next((workspace.state / "sessions").glob("*.jsonl"))
    before = log.read_bytes()

    shown = cli("show").stdout
    assert all(part in shown for part in ("fix it", "It subtracts.", "3 +     return a + b", "approved by mode yolo"))
    assert "\x1b" not in shown and "│ 100" not in shown and "│ 100" in cli("show", "--full").stdout
    assert cli("replay").returncode == 2

    app = terminal("replay")
    app.wait_for("step 1 of 4")
    assert "It subtracts" not in app.text
    app.send(f"{ESC}[C")
    app.wait_for("return a + b")
    app.send(f"{ESC}[F")
    app.wait_for("Both tests pass")
    app.send(f"{ESC}[D{CTRL_UP}")
    app.wait_for(lambda: "step 3 of 4" in app.text and "Both tests pass" not in app.text)
    app.send("q")
    assert app.wait_for_exit() == 0
    assert log.read_bytes() == before and (root / "calc.py").read_text() == "mine" and len(standin.requests) == 4


def test_lines_in_one_write_are_one_draft(front_end, root, standin):
    standin.script("ok")
    app = front_end()
    app.wait_for(READY)
    app.send("!touch made\rtwo\rthree\r")
    app.wait_for("three")
    app.type("why?")
    app.wait_for("done ·")
    assert standin.last[-1]["content"].strip() == "!touch made\ntwo\nthree\nwhy?" and not (root / "made").exists()


def test_the_colours_follow_a_light_terminal(terminal, standin):
    app = terminal(COLORTERM="truecolor")
    app.wait_for(lambda: b"\x1b]11;?" in app.raw)
    app.send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\hello")
    app.wait_for(lambda: b"48;2;255;255;255" in app.raw and "❯ hello\n" in app.text)
