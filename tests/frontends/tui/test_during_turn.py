"""What the user can do while the agent works."""

import threading

from deeppilot.core.events import Aside, Note
from tests.support.standin import Say, call, error


def held(*arguments, **options):
    return Say(*arguments, hold=threading.Event(), **options)


async def test_a_command_runs_at_once_and_the_model_hears_at_its_next_step(app, standin):
    first = held("Looking.", calls=[("glob", {"pattern": "*"})])
    standin.script(first, "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Looking.")
        await screen.send("!echo $((6*7))")
        await screen.wait_for("✓ Your command echo")
        first.hold.set()
        await screen.wait_for("done ·")
    assert [message["role"] for message in standin.last[-3:]] == ["assistant", "tool", "user"]
    assert "42" in standin.last[-1]["content"]


async def test_a_command_during_the_last_reply_is_told_after_it_and_escape_ends_one(app, root, standin):
    last = held("Done soon.")
    standin.script(last)
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Done soon.")
        await screen.send("!echo $((6*7))")
        await screen.send("!touch started; sleep 600")
        await screen.wait_for(lambda: "│ 42" in screen.text and (root / "started").exists())
        last.hold.set()
        events = screen.app.controller.view.session.events
        await screen.wait_for(lambda: any(isinstance(event, Note) and "42" in event.text for event in events))
        await screen.press("escape")
        await screen.wait_for("sleep 600 · interrupted")
    assert len(standin.requests) == 1


async def test_the_model_and_the_effort_change_at_the_next_step(app, standin):
    first = held("Looking.", calls=[("glob", {"pattern": "*"})])
    standin.script(first, "ok")
    standin.expected_breaks = 1
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Looking.")
        await screen.send("/model deepseek-v4-pro")
        await screen.send("/effort max")
        await screen.wait_for("with effort max")
        first.hold.set()
        await screen.wait_for("done ·")
    assert [request["model"] for request in standin.requests] == ["deepseek-flash", "deepseek-v4-pro"]
    assert standin.requests[1]["reasoning_effort"] == "max"


async def test_queued_messages_each_start_a_turn_of_their_own(app, standin):
    first = held("Looking.", calls=[("glob", {"pattern": "*"})])
    standin.script(first, "One.", "Two.", "Three.")
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Looking.")
        for text in ("second", "third", "fourth"):
            await screen.send(f"/queue {text}")
        await screen.wait_for(lambda: screen.text.count("after this turn") == 3)
        await screen.press("up")
        assert screen.draft == "/queue fourth"
        first.hold.set()
        await screen.wait_for("Three.")
        assert "turn 3" in screen.text
    assert "second" not in str(standin.requests[1]["messages"][1:])
    assert [request["messages"][-1]["content"] for request in standin.requests[2:]] == ["second", "third"]


async def test_what_is_queued_returns_to_the_draft_if_the_turn_is_interrupted(app, standin):
    first = held("Looking.")
    standin.script(first)
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Looking.")
        await screen.send("/queue now push it")
        await screen.wait_for("after this turn")
        await screen.press("escape")
        await screen.wait_for(lambda: screen.draft == "now push it")
    first.hold.set()
    assert len(standin.requests) == 1


async def test_a_side_question_extends_the_last_request_and_leaves_no_trace(app, standin):
    standin.script(call("bash", command="touch made"), "It is a timestamp.", error(400, "No."), "ok")
    standin.expected_breaks = None  # The stand-in follows one line of requests. This test compares them itself.
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow bash")
        await screen.send("/btw what is an mtime?")
        await screen.wait_for("It is a timestamp.")
        await screen.send("/btw and a ctime?")
        await screen.wait_for("No.")
        await screen.answer("Allow bash", "y")
        await screen.wait_for("done · 2 steps")
        session = screen.app.controller.view.session
        assert [event.usage.cached > 0 for event in session.events if isinstance(event, Aside)] == [True]
    first, aside, _, last = standin.requests
    assert aside["messages"][:-1] == first["messages"] == last["messages"][:-2] and aside["tools"] == first["tools"]
    assert "mtime" in aside["messages"][-1]["content"]
    assert "mtime" not in str(last) + session.path.read_text()


async def test_jobs_show_with_their_output_and_quitting_asks_about_them(app, standin):
    standin.script(call("bash", command="echo listening on $((8000+80)); sleep 600", run_in_background=True), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        await screen.wait_for("· 1 job ·")
        await screen.wait_for(lambda: screen.app.controller.view.session.jobs()[0].output)
        await screen.send("/jobs")
        await screen.wait_for("listening on 8080")
        await screen.press("ctrl+q")
        await screen.answer("1 job is still running", "2", "enter")
        await screen.send(f"/jobs kill {screen.app.controller.view.session.jobs()[0].id}")
        await screen.gone("· 1 job ·")


async def test_the_terminals_title_shows_the_state(app, standin):
    standin.script(call("bash", command="touch made"), "ok")
    async with app() as screen:
        await screen.paste("tidy\x07up")
        await screen.press("enter")
        await screen.answer("Allow bash", "y")
        await screen.wait_for("done ·")
        await screen.wait_for(lambda: "\x1b]2;tidy␇up · DeepPilot\x1b\\" in "".join(screen.codes[-3:]))
    for state in ("● working", "? waiting for you"):
        assert f"\x1b]2;{state} · tidy␇up · DeepPilot\x1b\\" in "".join(screen.codes)
