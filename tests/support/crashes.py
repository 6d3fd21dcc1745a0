"""A real `kill -9`, with all that must hold after it. The suite runs a few, and tests/bench/crashes.py 200."""

import json
import random
import subprocess
import threading
import time

from deeppilot import Session, events
from deeppilot.core.trajectory import actions
from deeppilot.session.saved import list_sessions
from deeppilot.undo.operations import apply, plan_undo
from tests.conftest import COMMAND
from tests.support.acting import tree
from tests.support.events import of
from tests.support.shell import Pulse, until
from tests.support.standin import Say, call

ROUNDS = 3
EVENTS_IN_THE_TURN = 6 + 15 * ROUNDS


async def kill_and_resume(seed, workspace, standin):
    """Kills the installed command at a moment that `seed` picks. Returns what became of the calls."""
    root, chance = workspace.root, random.Random(seed)
    ledger, pulse = root.with_name("ledger"), Pulse(root.with_name("pulse"))
    ledger.touch()
    (root / "first").write_text("first\n")
    first, hold = tree(root), threading.Event()

    def command(name):
        return "bash", {"command": f"exec 3>../pulse; echo {name} >> ../ledger; echo {name} >> first; sleep 0.01"}

    script = []
    for number in range(ROUNDS):
        script += [Say(thought="Two at once.", calls=[command(f"a{number}"), command(f"b{number}")], pause=0.001)]
        script += [call("write", file_path=f"d{number}/f", content="new\n"), call("read", file_path="first")]
    script += [Say("The last reply never ends.", hold=hold)]
    # By what a request holds, since one that was on its way at the kill may be answered late.
    standin.responder = lambda body: (
        "Resumed."
        if any(message["content"] == "go on" for message in body["messages"])
        else script[sum(message["role"] == "assistant" for message in body["messages"])]
    )
    shown = _kill_after(root, chance.randint(1, EVENTS_IN_THE_TURN), chance.random() ** 2 * 0.04)
    hold.set()
    await until(pulse.stopped)  # No command outlives it.
    if not list_sessions(workspace):
        assert not standin.requests and tree(root) == first
        return "killed before the first request"

    ran, sent = ledger.read_text().split(), standin.last if standin.requests else []
    async with Session(root, resume=True) as session:
        assert (await session.run("go on")).answer == "Resumed.", standin.refused
        logged = list(session.events)
        if tree(root) != first:
            # Forced, since a plain undo leaves what changed after the last checkpoint: it may be the user's.
            await apply(await plan_undo(session._live._journal, session._live._store, force=True), force=True)
    check_closed(logged)
    assert [(event.seq, event.at) for event in logged[: len(shown)]] == [(e["seq"], e["at"]) for e in shown]
    assert any(body["messages"][: len(sent)] == sent and "go on" in str(body) for body in standin.requests)
    assert ledger.read_text().split() == ran and len(set(ran)) == len(ran)
    for action in actions(logged):
        if action.call.name == "bash" and (status := action.finished.observation.status) != "may_have_run":
            assert any(f" {name} " in action.call.arguments for name in ran) == (status == "ok"), action
    assert tree(root) == first, sorted(tree(root))
    statuses = {action.finished.observation.status for action in actions(logged)} - {"ok"}
    return " and ".join(sorted(statuses)) or "killed between calls"


def _kill_after(root, count, delay):
    """Returns the events that it had printed."""
    arguments = [COMMAND, "-p", "work", "--mode", "yolo", "--output", "jsonl"]
    with subprocess.Popen(arguments, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            lines = [process.stdout.readline() for _ in range(count)]
            time.sleep(delay)
        finally:
            process.kill()
        assert process.wait() == -9
        return [json.loads(line) for line in (*lines, *process.stdout) if line.endswith(b"\n")]


def check_closed(logged):
    """Every call has exactly one result, and every turn its end."""
    inner = [event.event if isinstance(event, events.Nested) else event for event in logged]
    assert sorted(event.key for event in of(inner, events.CallFinished)) == sorted(a.key for a in actions(logged))
    assert [e.turn for e in of(logged, events.TurnStarted)] == [e.turn for e in of(logged, events.TurnEnded)]
