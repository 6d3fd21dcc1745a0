"""The tools by which the model talks to the user: the to-do list, questions and plans."""

import pytest

from deeppilot import events
from tests.support.events import end, of, results
from tests.support.standin import Say, call

WRITE, PLAN = call("write", file_path="x", content="x"), call("exit_plan_mode", plan="# Add x\n1. Write it.")
QUESTIONS = [
    {"id": 1, "question": "Which?", "options": [{"label": "A", "description": "first"}], "multi_select": True},
    {"id": "why", "question": "Why?"},
]


async def test_the_list_is_replaced_unasked_and_a_bad_one_changes_nothing(turn, standin):
    lists = [[("a", "in_progress"), ("b", "pending")], [("a", "finished")], [("a", "completed")]]
    standin.script(*(call("todo_write", todos=[{"content": c, "status": s} for c, s in each]) for each in lists), "ok")
    seen = await turn(mode="plan")
    shown = [[(todo.content, todo.status) for todo in event.todos] for event in of(seen, events.TodosChanged)]
    assert shown == [lists[0], lists[2]]
    assert "'pending', 'in_progress' or 'completed'" in standin.observations[1]


async def test_each_question_is_asked_and_its_answer_returned(turn, standin):
    asked, answers = [], ["A", ""]
    standin.script(call("ask_user_question", questions=QUESTIONS), "ok")
    await turn(mode="strict", approve=pytest.fail, answer=lambda question: asked.append(question) or answers.pop(0))
    assert [(each.text, each.options, each.multiple) for each in asked] == [
        ("Which?", (("A", "first"),), True),
        ("Why?", (), False),
    ]
    assert standin.observations == ["1: A\nwhy: (the user declined to answer)"]


async def test_with_nobody_there_a_question_says_so_and_a_plan_is_not_accepted(turn, standin, root):
    standin.script(call("ask_user_question", questions=QUESTIONS), PLAN, WRITE, "The plan.")
    assert end(await turn(mode="plan")).reason == "completed"
    assert ["Nobody is there" in text for text in standin.observations] == [True, True, False]
    assert not (root / "x").exists()


async def test_changes_are_refused_until_a_plan_is_accepted(turn, standin, root):
    shown, answers = [], ["Add a test too", "Accept, and allow edits"]
    standin.script(WRITE, PLAN, WRITE, PLAN, WRITE, PLAN, "ok")
    seen = await turn(mode="plan", approve=pytest.fail, answer=lambda q: shown.append(q.document) or answers.pop(0))
    assert results(seen) == ["denied", "rejected", "denied", "ok", "ok", "failed"]
    assert shown == ["# Add x\n1. Write it."] * 2
    assert "Add a test too" in standin.observations[1]
    assert "Mode edits" in standin.requests[4]["messages"][-1]["content"]


@pytest.mark.parametrize("mode", ["yolo", "plan"])
async def test_with_minimal_tools_nothing_points_to_a_tool_that_is_not_offered(turn, standin, mode):
    commands = [
        {"command": "sleep 60", "run_in_background": True},
        {"command": "sleep 60 &"},
        {"command": "sleep 60", "timeoutMs": 1},
        {"command": "seq 30000"},
    ]
    edit = ("edit", {"file_path": "new", "old_string": "a", "new_string": "b"})
    standin.script(Say(calls=[edit, *(("bash", each) for each in commands)]), "ok")
    await turn(tools="minimal", mode=mode)
    told = str([message["content"] for message in standin.last])
    assert [word for word in ("job_", "run_in_background", "exit_plan_mode", "grep", "write") if word in told] == []
