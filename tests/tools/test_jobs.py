"""Jobs in a whole session: who approves typing, what is told when one ends, and what outlives the exit."""

import asyncio
import json
import os
import re
import signal
import subprocess

import pytest

from deeppilot import Answer, Session, events
from tests.conftest import COMMAND
from tests.support.events import of, results
from tests.support.shell import Pulse, Terminal, until
from tests.support.standin import call

SHELL = call("bash", command="bash --norc", terminal=True, run_in_background=True)


def typed(text):
    return lambda body: call("job_input", job_id=re.search(r"job-\d+-\w+", json.dumps(body))[0], text=text)


@pytest.mark.parametrize("rule", ["bash(bash --norc)", "bash"])
@pytest.mark.parametrize("text", ["touch made\n", "ls\n"])
async def test_a_rule_for_the_program_does_not_cover_what_is_typed(turn, standin, root, rule, text):
    standin.script(SHELL, typed(text), "Done.")
    seen = await turn(allow=[rule])
    assert results(seen) == ["ok", "denied"]
    assert not (root / "made").exists()


async def test_typing_is_approved_for_one_job_checkpointed_and_undone(turn, standin, root, cli):
    (root / "a").write_text("mine")
    asked = []
    standin.script(SHELL, typed("echo new >a\n"), typed("touch b\n"), "Done.")
    seen = await turn(allow=["bash(bash *)"], approve=lambda approval: asked.append(approval) or Answer("session"))
    job = of(seen, events.JobChanged)[0].id
    assert [(each.intent.command, each.rules) for each in asked] == [("echo new >a\n", (f"job_input({job})",))]
    assert [[change.path for change in done.changes] for done in of(seen, events.CallFinished)] == [[], ["a"], ["b"]]
    assert cli("undo").returncode == 0
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a": "mine"}


async def test_a_deny_rule_holds_for_typed_text_also_in_pieces(turn, standin, root):
    (root / "a").touch()
    standin.script(SHELL, typed("rm a\n"), typed("r"), typed("m a\r"), "Done.")
    seen = await turn(mode="yolo", deny=["bash(rm *)"])
    assert results(seen) == ["ok", "denied", "ok", "denied"]
    assert (root / "a").exists()


async def test_in_auto_typing_is_unasked_only_where_it_is_confined(turn, standin, root):
    standin.script(SHELL, typed("touch inside ../outside\n"), "Done.")
    seen = await turn(mode="auto")
    assert of(seen, events.CallStarted)[1].sandboxed
    assert (root / "inside").exists() and not (root.parent / "outside").exists()

    unconfined = call("bash", command="bash --norc", terminal=True, run_in_background=True, leave_sandbox=True)
    standin.script(unconfined, typed("touch ../outside\n"), "Done.")
    seen = await turn("again", mode="auto", approve=lambda approval: approval.intent.tool == "bash")
    assert results(seen) == ["ok", "rejected"]


@pytest.mark.parametrize(
    ("rules", "text", "status"),
    [
        ({"allow": ["bash", "job_input"]}, "ls\n", "ok"),
        ({"allow": ["bash", "job_input"]}, "cat .env\n", "denied"),
        ({"allow": ["bash", "job_input(job-1-other)"]}, "ls\n", "denied"),
        ({"mode": "yolo", "deny": ["job_input"]}, "ls\n", "denied"),
    ],
)
async def test_a_rule_for_typing_covers_its_jobs_but_no_secret(turn, standin, rules, text, status):
    standin.script(SHELL, typed(text), "Done.")
    assert results(await turn(**rules)) == ["ok", status]


async def test_plan_mode_types_nothing(turn, standin):
    standin.script(call("bash", command="cat", terminal=True, run_in_background=True), typed("a\n"), "Done.")
    seen = await turn(mode="plan", allow=["job_input"])
    assert results(seen) == ["ok", "denied"]


async def test_a_failed_build_is_told_once_with_its_last_lines(root, standin):
    build = "until [ -e go ]; do sleep 0.02; done; seq 100; echo 'main.c:3: error'; exit 2"
    standin.script(call("bash", command=build, run_in_background=True), "Started.", call("bash", command="ls"), "Oh.")
    async with Session(root, mode="yolo") as session:
        await session.run("build")
        (root / "go").touch()
        await until(lambda: not session._live.jobs()[0].running)
        job = session._live.jobs()[0]
        await session.run("and?")
    assert (job.exit_status, job.output.split("\n")[-1]) == (2, "main.c:3: error")
    assert json.dumps(standin.last).count("has ended") == 1
    told = standin.requests[2]["messages"][-1]["content"]
    assert job.id in told and "exit status 2" in told and "\n100\nmain.c:3: error" in told and "\n50\n" not in told


@pytest.mark.parametrize(("status", "steps"), [(0, 2), (1, 3)])
async def test_only_a_failure_during_the_answer_gets_another_step(root, standin, status, steps):
    loop = asyncio.get_running_loop()

    def answer_after_its_end(body):
        (root / "go").touch()
        asyncio.run_coroutine_threadsafe(until(lambda: not session._live.jobs()[0].running), loop).result()
        return "All is well."

    command = f"until [ -e go ]; do sleep 0.02; done; exit {status}"
    standin.script(call("bash", command=command, run_in_background=True), answer_after_its_end, "It failed.")
    async with Session(root, mode="yolo") as session:
        seen = [event async for event in session.turn("build")]
    assert len(standin.requests) == steps
    assert [(each.running, each.exit_status) for each in of(seen, events.JobChanged)] == [(True, None), (False, status)]


async def test_a_stopped_clock_holds_the_time_limit_off(workspace):
    async with Terminal(workspace) as terminal:
        with terminal.shell.clocks_stopped():
            assert (await terminal.bash("sleep 0.3; echo done", timeoutMs=1)).text == "done"
        assert (await terminal.bash("sleep 300", timeoutMs=1)).summary.startswith("timed out")


# It ends in `exec`, because a signal to the group misses a child that bash is just then starting.
CHATTY = (
    "exec 3>pulse; touch up; until [ -e go ]; do sleep 0.02; done; seq 20000; echo later; touch wrote; exec sleep 300"
)
WAIT_FOR_IT = call("bash", command="until [ -e up ]; do sleep 0.02; done")


@pytest.mark.parametrize("terminal", [False, True])
async def test_a_kept_job_lives_on_can_write_and_ends_as_we_say(cli, standin, root, terminal):
    pulse = Pulse(root / "pulse")
    command = CHATTY.replace("touch up;", "touch up; read -t 0.6;")  # A terminal's start returns at a prompt.
    standin.script(call("bash", command=command, run_in_background=True, terminal=terminal), WAIT_FOR_IT, "Done.")
    done = cli("-p", "serve", "--mode", "yolo", "--keep-jobs")
    try:
        assert done.returncode == 0 and "goes on after DeepPilot exits" in standin.observations[0]
        (root / "go").touch()
        await until((root / "wrote").exists)
        with open(re.search(r"goes to (\S+)", done.stderr)[1]) as log:
            await until(lambda: log.seek(0) or "later" in log.read())
        assert pulse.beats()
    finally:
        subprocess.run(["bash", "-c", re.search(r"To end it: (kill .*)", done.stderr)[1]])
    await until(pulse.stopped)


async def test_a_job_in_the_sandbox_is_not_kept_and_the_model_is_told(turn, standin, root):
    pulse = Pulse(root / "pulse")
    standin.script(call("bash", command=CHATTY, run_in_background=True), WAIT_FOR_IT, "Done.")
    await turn(mode="auto", keep_jobs=True)
    assert "sandbox, so it ends when DeepPilot exits" in standin.observations[0]
    assert pulse.stopped()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
async def test_a_crash_or_a_signal_still_ends_kept_jobs(standin, root, number):
    pulse = Pulse(root / "pulse")
    standin.script(call("bash", command=CHATTY, run_in_background=True), call("bash", command="touch next; sleep 300"))
    words = [COMMAND, "-p", "serve", "--mode", "yolo", "--keep-jobs"]
    with subprocess.Popen(words, cwd=root, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        await until(lambda: (root / "up").exists() and (root / "next").exists())
        os.kill(child.pid, number)
    await until(pulse.stopped)
