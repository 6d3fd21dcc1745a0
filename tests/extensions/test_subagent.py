import asyncio
import threading

import pytest

from deeppilot import Answer, Session, events
from deeppilot.frontends.render.transcript import Transcript
from tests.support.docs import pasted
from tests.support.events import end, of, results
from tests.support.standin import Say, call, error


def delegate(*prompts):
    return Say(calls=[("subagent", {"description": f"task {prompt}", "prompt": prompt}) for prompt in prompts])


def children(standin, *steps):
    """Every subagent takes these steps, each a reply or a function of its prompt. The parent then says "done"."""

    def respond(body):
        prompt, taken = body["messages"][1]["content"], sum(m["role"] == "assistant" for m in body["messages"])
        step = "done" if prompt == "go" else steps[taken]
        return step(prompt) if callable(step) else step

    standin.responder = respond


def nested(seen):
    return [event.event for event in of(seen, events.Nested)]


async def test_they_explore_side_by_side_in_fresh_contexts_and_only_reports_return(turn, standin, root):
    both = threading.Barrier(2, timeout=60)
    (root / "AGENTS.md").write_text("House rule.")
    for name in "ab":
        (root / name).write_text(f"inside {name}")

    def read_together(name):
        both.wait()
        return call("read", file_path=name)

    standin.script(delegate("a", "b"))
    children(standin, read_together, lambda name: f"report {name}")
    seen = await turn()
    assert standin.observations == ["report a", "report b"]
    assert "inside a" not in str(standin.last)
    system, _ = standin.requests[1]["messages"]
    assert all(words in system["content"] for words in ("House rule.", "You are a subagent"))
    assert end(seen).steps == 6
    assert end(seen).usage.total == sum(reply.usage.total for reply in of([*seen, *nested(seen)], events.Reply))


async def test_their_panels_are_nested_and_the_same_after_resume(turn, standin, root):
    def panels(seen):
        return [(b.depth, b.kind, b.text, b.state) for b in Transcript(events=seen).blocks if not b.hidden]

    standin.script(delegate("a", "b"))
    children(standin, call("glob", thought="Look.", pattern="*"), lambda name: f"report {name}")
    live = panels(await turn())
    async with Session(root, resume=True) as session:
        assert panels(session.events) == live
    one = [(0, "action"), (1, "thought"), (1, "action"), (1, "observation"), (1, "answer"), (0, "observation")]
    assert [panel[:2] for panel in live] == [(0, "user"), *one, *one, (0, "answer"), (0, "end")]
    assert [text for _, _, text, _ in live if text.startswith("report")] == ["report a"] * 2 + ["report b"] * 2


@pytest.mark.parametrize("rights", [{}, {"mode": "plan"}, {"mode": "yolo", "deny": ["edit(a)"]}])
async def test_it_has_no_more_rights_than_its_parent(turn, standin, root, rights):
    standin.script(delegate("a"))
    children(standin, call("write", file_path="a", content="x"), "report")
    assert results(nested(await turn(**rights))) == ["denied"]
    assert not (root / "a").exists()


async def test_approvals_are_shared_and_changes_belong_to_the_turn(turn, standin):
    asked = []

    async def always(approval):
        asked.append(approval)
        await asyncio.sleep(0)
        return Answer("session")

    standin.script(delegate("a", "b"))
    children(standin, lambda name: call("write", file_path=f"src/{name}", content="x"), "report")
    assert sorted(end(await turn(approve=always)).files_changed) == ["src/a", "src/b"]
    assert [approval.rules for approval in asked] == [("edit(src/**)",)]


async def test_it_cannot_nest_or_take_the_parents_part(turn, standin):
    standin.script(delegate("a"))
    children(standin, delegate("deeper"), "report")
    assert results(nested(await turn(mode="yolo"))) == ["invalid"]
    parents, childs = ({tool["function"]["name"] for tool in request["tools"]} for request in standin.requests[:2])
    assert parents - childs == {"subagent", "todo_write", "ask_user_question", "exit_plan_mode"}


@pytest.mark.parametrize("steps", [3, 9])
async def test_together_they_keep_to_the_turns_budget_of_steps(turn, standin, steps):
    standin.script(delegate(*"abcde"))
    children(standin, *(call("glob", pattern=f"{n}*") for n in range(9)))
    assert end(await turn(max_steps=steps)).reason == "max_steps"
    assert len(standin.requests) == steps


async def test_their_tokens_count_against_the_turns_budget(turn, standin):
    standin.script(delegate("a"), Say(calls=[("glob", {"pattern": "*"})], usage={"completion_tokens": 50_000}))
    assert end(await turn(max_tokens=40_000)).reason == "max_tokens"


async def test_an_interrupt_ends_all_of_them_and_the_session_goes_on(root, standin):
    hold, waiting = threading.Event(), set()
    standin.script(delegate("streams", "runs"))
    children(standin, {"streams": Say(thought="Hm", hold=hold), "runs": call("bash", command="sleep 300")}.get)
    async with Session(root, mode="yolo") as session:
        async for event in session.turn("go"):
            waiting |= {type(inner) for inner in nested([event])}
            if waiting >= {events.ThoughtDelta, events.CallStarted}:
                session.interrupt()
        assert event.reason == "interrupted"
        assert results([*session.events, *nested(session.events)]) == ["interrupted"] * 3
        assert (await session.run("and?")).answer == "done"
    hold.set()


async def test_one_that_fails_leaves_the_others_and_the_parent_going(turn, standin):
    standin.script(delegate("bad", "good", " "))
    children(standin, {"bad": error(422, "no such thing"), "good": "report"}.get)
    assert end(await turn()).answer == "done"
    failed, report, empty = standin.observations
    assert ("no such thing" in failed, report, "prompt is empty" in empty) == (True, "report", True)


async def test_the_documented_rule_makes_them_ask(turn, standin, configure):
    configure(pasted("subagents", "toml"))
    standin.script(delegate("a"), "done")
    assert results(await turn()) == ["denied"]
