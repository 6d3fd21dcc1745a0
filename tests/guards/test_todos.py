import pytest

from tests.support.events import end
from tests.support.standin import call


def todos(status):
    return call("todo_write", todos=[{"content": "Edit the file", "status": status}])


async def test_open_todos_get_one_nudge(turn, standin):
    standin.script(todos("pending"), "Now I will edit the file:", "I cannot.")
    ending = end(await turn())
    assert (ending.reason, ending.answer, len(standin.requests)) == ("completed", "I cannot.", 3)
    assert "- Edit the file" in standin.last[-1]["content"]


@pytest.mark.parametrize(
    ("status", "options"), [("completed", {}), ("pending", {"mode": "plan"}), ("pending", {"max_steps": 2})]
)
async def test_no_nudge_where_the_turn_rightly_ends(turn, standin, status, options):
    standin.script(todos(status), "Done.")
    assert end(await turn(**options)).reason == "completed"
    assert len(standin.requests) == 2


async def test_an_older_list_counts_only_with_an_announcement(root, standin):
    from deeppilot import Session

    standin.script(todos("pending"), "Later.", "Yes, later.", "It is 4.", "Now the edit:", "Done.")
    counts = []
    async with Session(root) as session:
        for prompt in ("plan", "2+2?", "go on"):
            [event async for event in session.turn(prompt)]
            counts.append(len(standin.requests))
    assert counts == [3, 4, 6]
