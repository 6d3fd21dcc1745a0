"""What an answer, or a change of mode, does to the calls that wait."""

import asyncio

import pytest

from deeppilot import Session
from deeppilot.core import gate
from deeppilot.core.events import CallFinished, CallStarted
from deeppilot.core.ports import Answer
from tests.support.standin import Say, call


def statuses(events):
    return [event.observation.status for event in events if isinstance(event, CallFinished)]


@pytest.mark.parametrize(("reason", "last"), [("use pnpm", "never_ran"), ("", "ok")])
async def test_a_rejection_with_a_reason_skips_the_rest_of_the_batch(turn, root, standin, reason, last):
    standin.script(Say(calls=[("bash", {"command": f"touch {name}"}) for name in "abc"]), "ok")

    def approve(approval):
        return Answer("reject", reason) if approval.intent.command == "touch b" else Answer("once")

    assert statuses(await turn(approve=approve)) == ["ok", "rejected", last]
    assert (root / "c").exists() == (last == "ok") and reason in standin.observations[1]


async def test_reads_that_wait_side_by_side_are_skipped_too(turn, standin):
    standin.script(Say(calls=[*(("glob", {"pattern": name}) for name in "abc"), ("bash", {"command": "ls"})]), "ok")
    asked = []

    async def approve(approval):
        asked.append(approval)
        await asyncio.sleep(0.01)
        return Answer("reject", "look in src")

    assert statuses(await turn(approve=approve, mode="strict")) == ["rejected", *["never_ran"] * 3]
    assert len(asked) == 1 and len(standin.observations) == 4


@pytest.mark.parametrize(
    ("modes", "status"), [(["yolo"], "ok"), (["plan"], "denied"), (["edits", "yolo", "plan"], "denied")]
)
async def test_a_change_of_mode_judges_the_waiting_approval_again(root, standin, modes, status):
    standin.script(call("bash", command="touch made"), "ok")
    withdrawn = asyncio.Event()

    async def approve(approval):
        try:
            for mode in modes:
                session._live.configure(mode=mode)
                await asyncio.sleep(0.02)
            await asyncio.Future()
        finally:
            withdrawn.set()

    async with Session(root, approve=approve) as session:
        await session.run("go")
        assert statuses(session.events) == [status] and withdrawn.is_set()
        assert all(event.approved_by == "mode yolo" for event in session.events if isinstance(event, CallStarted))
    assert (root / "made").exists() == (status == "ok")


async def test_an_approval_stays_if_the_new_mode_asks_the_same(root, standin, monkeypatch):
    monkeypatch.setattr(gate, "_STEADY_MODE_SECONDS", 0)
    standin.script(call("bash", command="touch made"), "ok")
    asked = []

    async def approve(approval):
        asked.append(approval)
        session._live.configure(mode="edits")
        await asyncio.sleep(0.1)
        return Answer("reject")

    async with Session(root, approve=approve) as session:
        await session.run("go")
        assert len(asked) == 1 and statuses(session.events) == ["rejected"]


async def test_with_nobody_to_ask_the_answer_is_no(turn, root, standin):
    standin.script(call("bash", command="touch made"), "ok")
    assert statuses(await turn()) == ["denied"] and not (root / "made").exists()


async def test_a_hooks_wish_to_ask_does_not_soften_a_deny_rule(root, standin):
    standin.script(call("bash", command="touch made"), "ok")
    async with Session(root, deny=["bash(touch *)"], approve=lambda approval: True) as session:
        session._live._agent.gate.require_approval("1.0", "A hook wants to ask.")
        await session.run("go")
        assert statuses(session.events) == ["denied"] and not (root / "made").exists()


@pytest.mark.parametrize("answer", [True, False])
async def test_the_answer_decides_once_a_checkpoint_has_failed(turn, root, workspace, standin, answer):
    workspace.state.mkdir(parents=True)
    (workspace.state / "checkpoints").write_text("in the way")
    standin.script(call("bash", command="touch made"), "ok")
    events = await turn(allow=["bash(touch *)"], approve=lambda approval: answer)
    assert statuses(events) == ["ok" if answer else "rejected"] and (root / "made").exists() == answer
