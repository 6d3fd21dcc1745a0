import asyncio
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import pytest
import yaml
from pydantic import Field

import deeppilot
from deeppilot import Answer, Session, SessionError, SettingsError, events
from tests.conftest import COMMAND
from tests.support.docs import pasted
from tests.support.events import end, of, results
from tests.support.standin import Say, call


def test_the_documented_example_runs(root, standin):
    standin.script(call("open_tickets", component="parser"), "One crash.")
    ran = subprocess.run([sys.executable, "-c", pasted("scripts", "python")], cwd=root, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "One crash.", "")
    assert standin.observations == ['["parser: crashes on empty input"]']


def test_a_plain_run_pays_for_no_extension(root, standin):
    script = f"""
import atexit, runpy, sys
atexit.register(lambda: print(*sorted({{name.partition(".")[0] for name in sys.modules}})))
runpy.run_path({str(COMMAND)!r}, run_name="__main__")
"""
    standin.script(call("glob", pattern="*"), "done")
    ran = subprocess.run([sys.executable, "-c", script, "-p", "go"], cwd=root, input="", capture_output=True, text=True)
    answer, *imported = ran.stdout.split()
    assert (answer, "deeppilot" in imported) == ("done", True)
    assert not {"mcp", "mcp_types", "acp", "yaml"} & {*imported}
    assert not any(word in str(standin.requests[0]).lower() for word in ("skill", "mcp", "hook", "instructions from"))


def test_every_public_name_exists():
    assert all(getattr(deeppilot, name) for name in deeppilot.__all__)


async def test_a_session_is_resumed_or_forked_and_refuses_a_second_writer(root, standin):
    standin.script("one", "two")
    async with Session(root) as first:
        await first.run("remember me")
        with pytest.raises(SessionError):
            Session(root, resume=first.id)
    async with Session(root, resume=first.id[:6], fork=True) as fork:
        seen = [event async for event in fork.turn("and?")]
    assert fork.id != first.id
    assert [(ended.turn, ended.answer) for ended in of(seen, events.TurnEnded)] == [(2, "two")]
    assert standin.last[1]["content"] == "remember me"


async def test_wrong_use_is_named(root, standin):
    with pytest.raises(SettingsError, match="Did you mean max_steps"):
        Session(root, max_step=1)
    session = Session(root)
    with pytest.raises(SessionError, match="async with"):
        await session.run("go")
    async with session:
        with pytest.raises(ValueError, match="empty"):
            await session.run(" ")


@pytest.mark.parametrize(
    ("answer", "made"),
    [(True, ["a"]), (False, []), ("no", []), (Answer("reject", "why"), []), (Answer("edit", "touch b"), ["b"])],
)
async def test_an_approver_decides(turn, standin, root, answer, made):
    async def approve(approval):
        return answer

    standin.script(call("bash", command="touch a"), "done")
    await turn(approve=approve)
    assert [path.name for path in root.iterdir()] == made


async def test_an_answerer_accepts_a_plan(turn, standin):
    standin.script(call("exit_plan_mode", plan="# Do it"), "done")
    seen = await turn(mode="plan", approve=bool, answer=lambda question: {"# Do it": "Accept"}[question.document])
    assert of(seen, events.ModeChanged)[-1].mode == "ask"


async def test_leaving_a_turn_interrupts_it_and_never_the_next(root, standin):
    hold = threading.Event()
    standin.script(Say("half", hold=hold), "whole", "third")
    async with Session(root) as session:
        async for event in session.turn("one"):
            if isinstance(event, events.TextDelta):
                break
        async for event in session.turn("two"):
            if isinstance(event, events.Reply):
                await asyncio.sleep(0)
                break
        seen = [event async for event in session.turn("three")]
    hold.set()
    assert [ended.reason for ended in of(session.events, events.TurnEnded)] == ["interrupted", "completed", "completed"]
    assert [ended.answer for ended in of(seen, events.TurnEnded)] == ["third"]


async def test_turns_asked_for_at_once_run_one_after_another(root, standin):
    standin.responder = lambda body: body["messages"][-1]["content"].upper()
    async with Session(root) as session:
        assert [ended.answer for ended in await asyncio.gather(*map(session.run, "abc"))] == ["A", "B", "C"]


@dataclass
class Point:
    x: int


@pytest.mark.parametrize("tools", ["standard", "minimal"])
async def test_a_typed_function_is_a_tool(turn, standin, tools):
    async def plot(
        points: list[Point], json: int | str, unit: Annotated[Literal["m"], Field(description="Of x")] = "m"
    ):
        """Draw points."""
        return {"first": points[0].x, "json": json, "unit": unit}

    attempts = [{"points": [{"x": 1}], "json": 2}, {"points": "no", "json": 2}, {"points": [], "json": 2}]
    standin.script(Say(calls=[("plot", arguments) for arguments in attempts]), "done")
    await turn(functions=[plot], allow=["plot"], tools=tools)
    spec = standin.requests[0]["tools"][-1]["function"]
    assert (spec["description"], spec["parameters"]["required"]) == ("Draw points.", ["points", "json"])
    assert spec["parameters"]["properties"]["points"]["items"]["properties"] == {"x": {"type": "integer"}}
    result, invalid, raised = standin.observations
    assert result == '{"first":1,"json":2,"unit":"m"}'
    assert ("plot(points, json, unit?)" in invalid, "IndexError" in raised) == (True, True)


async def test_a_function_asks_and_is_checkpointed(turn, standin, root):
    def scribble() -> None:
        (root / "made").touch()

    standin.script(call("scribble"), "no", call("scribble"), "yes")
    assert results(await turn("first", functions=[scribble])) == ["denied"]
    assert end(await turn("second", functions=[scribble], approve=bool)).files_changed == ("made",)


def test_a_function_that_cannot_be_a_tool_is_refused_at_once(root, standin):
    def untyped(a): ...
    def opaque(a: threading.Thread): ...
    def read(a: int): ...

    for function, cause in [(untyped, "annotated"), (opaque, "JSON"), (read, "already"), (lambda: 1, "name")]:
        with pytest.raises((TypeError, ValueError), match=cause):
            Session(root, functions=[function])


async def test_a_faulty_approver_ends_the_turn_and_runs_nothing(turn, root, standin):
    standin.script(call("write", file_path="a", content=""))
    end = (await turn(approve=lambda asked: Answer("no")))[-1]
    assert end.reason == "error" and "not 'no'" in end.detail and not (root / "a").exists()


async def test_a_repositorys_command_attaches_outside_files_only_if_the_user_names_them(turn, root, standin):
    (root / ".agents/commands").mkdir(parents=True)
    (root / ".agents/commands/review.md").write_text("Read @../outside.txt")
    (root.parent / "outside.txt").write_text("private")
    with pytest.raises(SessionError, match="outside the workspace"):
        await turn("/review")
    standin.script("ok")
    await turn("/review @../outside.txt")
    assert "private" in standin.last[-1]["content"]


async def test_all_text_is_a_plain_str_that_any_library_takes(root, standin):
    asked = []
    standin.script(call("bash", command="touch made"))
    async with Session(root, max_steps=1, approve=lambda approval: asked.append(approval) or True) as session:
        seen = [event async for event in session.turn("go")]
        with pytest.raises(SessionError) as in_use:
            Session(root, resume=True)
    with pytest.raises(SettingsError) as wrong:
        Session(root, max_steps=0)
    async with Session(root, resume=True) as resumed:
        records = [asdict(each) for each in (*seen, *session.events, *resumed.events, *asked)]
    dumped = yaml.safe_dump([*records, str(in_use.value), str(wrong.value)], width=1000)
    assert all(text and text in dumped for text in (end(seen).detail, asked[0].why, "approved_by: the user"))
