import asyncio
import json
import re
import time
from pathlib import Path

import pytest

from deeppilot.core.masking import MASK
from deeppilot.core.ports import ToolError
from deeppilot.tools.job_input import JobInputTool
from deeppilot.tools.job_kill import JobKillTool
from deeppilot.tools.job_output import JobOutputTool
from deeppilot.workspace.process import shell
from tests.support.shell import Pulse, Terminal, job_id, until
from tests.support.tools import git


@pytest.fixture
async def terminal(workspace):
    async with Terminal(workspace) as terminal:
        yield terminal


@pytest.fixture(params=["unconfined", "sandboxed"])
async def either(request, workspace):
    async with Terminal(workspace, sandboxed=request.param == "sandboxed") as terminal:
        yield terminal


def test_the_specs_are_small(workspace):
    tool = Terminal(workspace).tool
    specs = [each.spec for each in (tool, JobOutputTool(None), JobKillTool(None), JobInputTool(None))]
    wire = [{"name": spec.name, "description": spec.description, "parameters": spec.parameters} for spec in specs]
    assert len(json.dumps(wire)) <= 1500
    assert list(specs[0].parameters["properties"]) == [
        *("command", "description", "timeoutMs", "workdir", "run_in_background", "terminal", "leave_sandbox")
    ]


async def test_preparing_names_the_real_folder_and_runs_nothing(terminal, root):
    (root / "sub").mkdir()
    (root / "link").symlink_to("sub")
    arguments = {"command": "touch f", "workdir": "link", "description": "Make f", "leave_sandbox": True}
    intent = (await terminal.tool.prepare(arguments, terminal.context())).intent
    assert (intent.kind, intent.title, intent.command, intent.detail) == ("command", "touch f", "touch f", "Make f")
    assert (intent.workdir, intent.leaves_sandbox) == (str(root / "sub"), True)
    assert not list((root / "sub").iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"command": " "}, "empty"),
        ({"command": "a\0b"}, "NUL"),
        ({"command": "x" * 1_000_001}, "limit"),
        ({"command": "ls", "timeoutMs": 0}, "timeoutMs"),
        ({"command": "ls", "workdir": "../gitconfig"}, "not a folder"),
        ({"command": "ls", "workdir": "../elsewhere"}, "does not exist"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(terminal, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await terminal.bash(**arguments)


async def test_output_and_status(either):
    done = await either.bash("echo one; echo two >&2; [[ -z $1$REPLY ]] && echo '三'")
    assert (done.text, done.status, done.summary) == ("one\ntwo\n三", "ok", "3 lines")
    assert (await either.bash("true")).text == "(no output)"
    failed = await either.bash("printf oh; exit 3")
    assert (failed.status, failed.summary) == ("failed", "exit 3")
    assert failed.text.startswith("oh\n")
    assert failed.text.endswith("[exit status 3]")
    assert (await either.bash("kill -9 $$")).summary == "exit 137"
    assert "syntax error" in (await either.bash("if (")).text
    assert either.shell.jobs() == []


async def test_a_command_may_be_longer_than_an_argument(terminal, root):
    text = "a \\n $HOME 好\n" * 10_000
    await terminal.bash(f"cat >f <<'END'\n{text}END")
    assert (root / "f").read_text() == text


@pytest.mark.parametrize("start", ["sleep 300 &", "(setsid sleep 300 >/dev/null 2>&1 &);"])
async def test_a_survivor_is_reported_and_ends_with_the_shell(either, root, start):
    pulse = Pulse(root / "pulse")
    seen = await either.bash(f"exec 3>pulse; {start} echo hi")
    assert (seen.status, seen.text.split("\n")[0]) == ("ok", "hi")
    assert [(job.id, job.status) for job in either.shell.jobs()] == [(job_id(seen), "running")]
    assert pulse.beats()
    await either.shell.close()
    assert pulse.stopped()


async def test_a_survivor_that_never_stops_writing_does_not_hold_the_call(terminal):
    seen = await terminal.bash("yes & echo hi")
    assert "still running" in seen.summary


async def test_the_time_limit_ends_everything_and_keeps_the_output(either, root):
    pulse = Pulse(root / "pulse")
    for limit in (300, 3_000, 30_000):  # A busy machine may not get as far as the echo in time.
        seen = await either.bash("exec 3>pulse; echo so far; setsid sleep 300 & sleep 300 | cat", timeoutMs=limit)
        if seen.text.startswith("so far\n"):
            break
    assert (seen.status, seen.summary) == ("failed", f"timed out after {limit / 1000:g} s")
    assert seen.text.startswith("so far\n")
    assert pulse.stopped()


async def test_cancelling_ends_everything_and_keeps_the_output(either, root):
    pulse, context = Pulse(root / "pulse"), either.context()
    action = await either.tool.prepare({"command": "exec 3>pulse; echo so far; sleep 300 | cat"}, context)
    task = asyncio.ensure_future(action.run())
    await until(lambda: either.events)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (either.events[0].key, either.events[0].tail) == (context.key, "so far")
    assert context.partial.startswith("so far\n")
    assert pulse.stopped()
    assert [path.name for path in root.iterdir()] == ["pulse"]


async def test_live_output_is_throttled(terminal):
    began = time.monotonic()
    task = asyncio.ensure_future(terminal.bash("yes"))
    await until(lambda: len(terminal.events) >= 3)
    assert len(terminal.events) <= (time.monotonic() - began) * 10 + 1
    assert terminal.events[-1].tail == "\n".join("y" * 20)
    task.cancel()
    await asyncio.wait([task])


async def test_nothing_waits_for_a_person(either, root, monkeypatch):
    for name in ("PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"):
        monkeypatch.setenv(name, "sleep 300; :")
    assert (await either.bash("read -p Password: word")).summary == "exit 1"
    assert (await either.bash("read word </dev/tty")).summary == "exit 1"
    git(root, "init")
    await either.bash(
        "echo 1 >f; git add f; git commit -m one; git branch side; echo 2 >f; git commit -am two;"
        "git checkout side; echo 3 >f; git commit -am three; git rebase -i main; echo 4 >f; git add f"
    )
    assert (await either.bash("git rebase --continue")).status == "ok"
    assert (await either.bash("git --paginate log --format=%s")).text == "three\ntwo\none"


async def test_long_output_keeps_head_tail_and_status(terminal, workspace):
    seen = await terminal.bash("seq 1 1000000; exit 3")
    assert seen.text.startswith("1\n2\n")
    assert seen.text.endswith("\n1000000\n[exit status 3]")
    assert len(seen.text) < 30_000
    whole = Path(re.search(r"/\S+\.log", seen.text)[0])
    assert whole.is_relative_to(workspace.outputs)
    assert whole.read_bytes().count(b"\n") == 1_000_000


async def test_a_character_split_over_two_writes(terminal):
    assert (await terminal.bash(r"printf '\xe4\xbd'; sleep 0.15; printf '\xa0'")).text == "你"
    assert not any("\ufffd" in event.tail for event in terminal.events)


async def test_our_keys_are_not_in_the_environment(either, monkeypatch):
    key = "sk-0123456789abcdef"
    for name, value in {"DEEPSEEK_API_KEY": key, "COPY": f"Bearer {key}", "OTHER": "kept"}.items():
        monkeypatch.setenv(name, value)
    assert (await either.bash('echo "<$DEEPSEEK_API_KEY|$COPY|$OTHER>"')).text == "<||kept>"
    assert (await either.bash(f"echo {key}")).text == MASK


async def test_a_deleted_folder_means_the_root_and_says_so(terminal, root):
    (root / "sub").mkdir()
    late = await terminal.tool.prepare({"command": "touch f", "workdir": "sub"}, terminal.context())
    assert (await terminal.bash("pwd; rmdir ../sub", workdir="sub")).text == str(root / "sub")
    first, note = (await terminal.bash("pwd", workdir="sub")).text.split("\n")
    assert first == str(root)
    assert "sub does not exist" in note
    with pytest.raises(ToolError, match="did not run"):  # It was approved for the other folder.
        await late.run()


async def test_git_that_runs_unasked_starts_no_monitor(terminal, root):
    git(root, "init")
    git(root, "config", "core.fsmonitor", "touch .git/ran; false")
    for read_only in (True, False):
        await (await terminal.tool.prepare({"command": "git status"}, terminal.context(read_only=read_only))).run()
        assert (root / ".git/ran").exists() is not read_only


async def test_a_job_gives_each_piece_of_output_once(either, root):
    job = await either.background("echo first; touch said; until [ -e go ]; do sleep 0.02; done; echo second; exit 2")
    await until((root / "said").exists)
    assert (await either.output(job, wait=True, timeout_ms=20)).text == f"first\n[{job}: running]"
    assert (await either.output(job)).text == f"(no new output)\n[{job}: running]"
    (root / "go").touch()
    last = await either.output(job, wait=True)
    assert (last.status, last.summary) == ("failed", "exit 2")
    assert last.text.startswith("second\n")
    assert last.text.endswith(f"[{job}: exit status 2]")
    assert (await either.kill(job)).summary == "exit 2"


async def test_killing_a_job_spares_the_others(either, root):
    pulse = Pulse(root / "pulse")
    job, other = await either.background("echo up; sleep 300 >pulse | cat"), await either.background("sleep 300")
    await until(pulse.beats)
    killed = await either.kill(job)
    assert (killed.status, killed.summary, killed.text.split("\n")[0]) == ("ok", "killed", "up")
    assert pulse.stopped()
    assert [(each.id, each.status) for each in either.shell.jobs()] == [(job, "killed"), (other, "running")]


async def test_a_job_of_an_earlier_run_is_not_mistaken_for_a_new_one(terminal, workspace):
    async with Terminal(workspace) as earlier:
        old = await earlier.background("sleep 300")
    new = await terminal.background("sleep 300")
    with pytest.raises(ToolError, match=f"no job '{old}'.*{new} .running"):
        await terminal.kill(old)


async def test_running_jobs_are_limited(terminal, monkeypatch):
    monkeypatch.setattr(shell, "MAX_JOBS", 1)
    job = await terminal.background("sleep 300")
    with pytest.raises(ToolError, match="End one first"):
        await terminal.background("sleep 300")
    await terminal.shell.kill(job)
    assert (await terminal.bash("echo room")).text == "room"
