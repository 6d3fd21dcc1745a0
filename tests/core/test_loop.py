import asyncio
import threading

import pytest

from deeppilot import Answer, Session, events
from tests.support.events import end, of, results
from tests.support.standin import Say, call


async def test_a_turn_thinks_acts_observes_and_answers(turn, standin, root):
    (root / "a.txt").write_text("hello\n")
    standin.script(call("read", thought="Look first.", file_path="a.txt"), Say("It says hello.", "Now answer."))
    seen = await turn("what is in a.txt?")
    assert (end(seen).reason, end(seen).answer, end(seen).steps) == ("completed", "It says hello.", 2)
    assert [message["role"] for message in standin.last] == ["system", "user", "assistant", "tool"]
    assert standin.last[2]["reasoning_content"] == "Look first."
    assert "hello" in standin.observations[0]
    assert "".join(delta.text for delta in of(seen, events.ThoughtDelta)) == "Look first.Now answer."


async def test_reads_run_side_by_side_and_changes_in_order(turn, standin, root):
    for name in "ab":
        (root / name).write_text(f"{name}1\n")
    edits = [("edit", {"file_path": "a", "old_string": f"a{n}", "new_string": f"a{n + 1}"}) for n in (1, 2)]
    standin.script(Say(calls=[("grep", {"pattern": "a1"}), ("read", {"file_path": "a"}), *edits]), "done")
    seen = await turn(mode="edits")
    order = [(type(event), event.key) for event in of(seen, events.CallStarted | events.CallFinished)]
    assert order.index((events.CallStarted, "1.1")) < order.index((events.CallFinished, "1.0"))
    assert order.index((events.CallFinished, "1.2")) < order.index((events.CallStarted, "1.3"))
    assert (root / "a").read_text() == "a3\n"
    assert [m["tool_call_id"] for m in standin.last[3:]] == [c["id"] for c in standin.last[2]["tool_calls"]]


@pytest.mark.parametrize(
    ("name", "arguments", "help"),
    [
        ("rm", {"path": "x"}, "The tools are: read, edit, bash"),
        ("bash", '{"command": "touch ran', "one JSON object"),
        ("bash", '["touch ran"]', "found list"),
        ("bash", {"run": "touch ran"}, "Call it as bash(command"),
        ("bash", {"command": 7}, "command: Input should be a valid string"),
        ("bad name!", "", "no tool named"),
    ],
)
async def test_a_broken_call_never_runs_and_says_how_to_do_better(turn, standin, root, name, arguments, help):
    standin.script(Say(calls=[(name, arguments)]), "sorry")
    seen = await turn(mode="yolo")
    assert help in standin.observations[0]
    assert not of(seen, events.CallStarted)
    assert not (root / "ran").exists()


async def test_a_tool_outside_the_chosen_set_is_unknown(turn, standin, root):
    standin.script(call("write", file_path="x", content="x"), "ok")
    await turn(tools="minimal", mode="yolo")
    assert [tool["function"]["name"] for tool in standin.requests[0]["tools"]] == ["read", "edit", "bash"]
    assert not (root / "x").exists()


async def test_with_no_tools_there_is_one_question_and_one_answer(turn, standin):
    standin.script("42")
    assert end(await turn(tools="none")).answer == "42"
    assert "tools" not in standin.requests[0]


async def test_a_rejection_carries_its_reason_to_the_model(turn, standin, root):
    standin.script(call("write", file_path="x", content="new\n"), "ok")
    asked = []
    await turn(approve=lambda approval: asked.append(approval) or Answer("reject", "use y instead"))
    assert "+new" in asked[0].intent.diff
    assert "use y instead" in standin.observations[0]
    assert not (root / "x").exists()


async def test_always_holds_for_the_session_and_after_resume(turn, standin, root):
    asked = []
    standin.script(call("bash", command="touch a"), call("bash", command="touch a"), "ok")
    await turn(approve=lambda approval: asked.append(approval) or Answer("session"))
    standin.script(call("bash", command="touch a"), "ok")
    assert results(await turn(resume=True)) == ["ok"]
    assert len(asked) == 1


async def test_an_edited_command_runs_in_place_of_the_models_unless_it_is_denied(turn, standin, root):
    answers = [Answer("edit", "touch mine"), Answer("edit", "touch forbidden")]
    standin.script(call("bash", command="touch theirs"), call("bash", command="touch again"), "ok")
    seen = await turn(approve=lambda _: answers.pop(0), deny=["bash(touch forbidden)"])
    assert [path.name for path in root.iterdir()] == ["mine"]
    assert results(seen) == ["ok", "denied"]
    assert "touch mine" in standin.last[4]["content"]


async def test_with_nobody_to_ask_the_answer_is_no_and_the_turn_goes_on(turn, standin, root):
    standin.script(call("bash", command="touch x"), "could not")
    seen = await turn()
    assert (results(seen), end(seen).reason) == (["denied"], "completed")
    assert not (root / "x").exists()


async def test_input_during_a_turn_steers_the_next_step(standin, root):
    hold = threading.Event()
    standin.script(Say("First answer, long enough to stream.", hold=hold), "Second.")
    async with Session(root) as session:
        async for event in session.turn("one"):
            if isinstance(event, events.TextDelta) and not hold.is_set():
                session._live.send("and two")
                hold.set()
    assert (event.turn, event.answer) == (1, "Second.")
    assert standin.last[-1] == {"role": "user", "content": "and two"}


@pytest.mark.parametrize("streamed", [{"thought": "Only thinking"}, {"text": "Half an ans"}])
async def test_an_interrupt_keeps_what_streamed_and_the_next_request_is_valid(standin, root, streamed):
    hold = threading.Event()
    standin.script(Say(**streamed, hold=hold), "again")
    async with Session(root) as session:
        async for event in session.turn("one"):
            if isinstance(event, events.ThoughtDelta | events.TextDelta):
                session.interrupt()
        hold.set()
        (partial,) = of(session.events, events.Reply)
        assert (event.reason, partial.thought + partial.text) == ("interrupted", *streamed.values())
        assert (await session.run("two")).answer == "again"


async def test_an_interrupted_command_keeps_its_output_and_its_changes_and_the_rest_never_run(standin, root):
    first = ("bash", {"command": "echo made > made; echo started; sleep 60"})
    standin.script(Say(calls=[first, ("bash", {"command": "touch second"})]), "ok")
    async with Session(root, mode="yolo") as session:
        async for event in session.turn("go"):
            if isinstance(event, events.OutputDelta):
                session.interrupt()
        assert results(session.events) == ["interrupted", "never_ran"]
        assert event.files_changed == ("made",)
        await session.run("and?")
    assert "started" in standin.observations[0]
    assert not (root / "second").exists()


async def test_an_interrupt_during_an_approval_runs_nothing(standin, root):
    async def never_answers(approval):
        session.interrupt()
        await asyncio.Future()

    standin.script(call("bash", command="touch x"))
    async with Session(root, approve=never_answers) as session:
        assert (await session.run("go")).reason == "interrupted"
        assert results(session.events) == ["never_ran"]


async def test_our_key_reaches_neither_the_model_nor_the_log(turn, standin, root, workspace):
    (root / "notes").write_text("key: sk-stand-in-0123456789\n")
    standin.script(call("read", file_path="notes"), call("bash", command="cat notes; echo [$DEEPSEEK_API_KEY]"), "ok")
    await turn("my key is sk-stand-in-0123456789", mode="yolo")
    assert "sk-stand-in" not in str(standin.last)
    assert "[]" in standin.observations[1]
    assert all(b"sk-stand-in" not in path.read_bytes() for path in (workspace.state / "sessions").iterdir())


async def test_a_lone_surrogate_or_a_line_separator_stops_nothing(turn, standin, root):
    (root / "odd").write_text("a\u2028b")
    calls = [("read", {"file_path": "odd"}), ("grep", '{"pattern": "\\ud83d"}')]
    standin.script(Say("x\ud83d y\u2028z", "\ud83d", calls), Say("\ud83d\ude00", piece=1), "again")
    assert end(await turn("\udcff")).answer == "😀"
    assert end(await turn(resume=True)).answer == "again"
    assert standin.last[2]["content"] == "x\ufffd y\u2028z"
