"""The replies here are scripted, so these test the measuring, and say nothing about the agent."""

import asyncio
import json
import random
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from deeppilot.cli import evaluate
from deeppilot.cli.arguments import parse
from deeppilot.core import events as e
from deeppilot.evaluation.report import pass_rate
from deeppilot.evaluation.tasks import CHECK_PROGRAMS, EXAMPLES, find_tasks
from deeppilot.session.log import read_events
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.process.shell import Shell
from tests.conftest import COMMAND
from tests.support.standin import Say, call, error

TASKS = find_tasks(EXAMPLES)
MARK = "only-the-check-knows"
FIX = call("bash", command="echo right > answer.txt")


@pytest.fixture(autouse=True)
def sandbox(workspace):
    async def problem():
        shell = Shell(workspace, workspace.outputs, ())
        try:
            return await shell.sandbox_problem()
        finally:
            await shell.close()

    if found := asyncio.run(problem()):
        pytest.skip(found)


@pytest.fixture
def run(workspace, capsys, standin):
    """Runs `deeppilot eval` in this process. Returns its status, output and progress."""
    standin.expected_breaks = None  # Attempts share a prompt, and differ in their folders.

    def start(*words):
        return evaluate.run(parse(["eval", *map(str, words)]), workspace), *capsys.readouterr()

    return start


@pytest.fixture
def suite(root):
    return root / "suite"


def add_task(suite, name="one", check=f"grep -qx right answer.txt # {MARK}\n", encoding="utf-8"):
    for path, text in {"prompt.md": f"请解决 {name}。\n", "check/check.sh": check}.items():
        (file := suite / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    (suite / name / "start").mkdir(exist_ok=True)
    (suite / name / "start/answer.txt").write_text("wrong\n")
    return suite / name


def solver(body):
    """Solves every task but "hard"."""
    return "Done." if body["messages"][-1]["role"] == "tool" or "hard" in body["messages"][1]["content"] else FIX


def test_a_dozen_examples_come_in_three_languages():
    assert len(TASKS) == 12 and {task.check for task in TASKS} == set(CHECK_PROGRAMS)
    assert sum(not task.prompt.isascii() for task in TASKS) == 4


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_each_example_fails_at_the_start_and_passes_on_its_solution(task, run):
    if not shutil.which(program := CHECK_PROGRAMS[task.check]):
        pytest.skip(f"{program} is not installed")
    assert run("--examples", "--task", task.name, "--verify")[:2] == (0, f"✓ {task.name}\n")


@pytest.mark.parametrize(
    ("name", "file", "code"),
    [("py-capital-amounts", "amount.py", "raise SystemExit"), ("js-upload-pool", "pool.js", "process.exit(0)")],
)
def test_an_early_exit_does_not_pass_an_example(name, file, code, run, suite):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    shutil.copytree(EXAMPLES / name, suite)
    (suite / "solution" / file).write_text(code)
    assert "fails on the solution" in run(suite, "--verify")[1]


def test_verify_names_each_task_that_measures_nothing(run, suite):
    add_task(suite, "lax", "true")
    add_task(suite, "unsolved")
    status, printed, _ = run(suite, "--verify")
    assert (status, printed) == (1, "✗ lax: its check passes on the starting files\n✗ unsolved: it has no solution/\n")


def test_variants_stand_side_by_side_and_every_trajectory_is_kept(run, suite, standin):
    add_task(suite, "easy", encoding="utf-16")
    add_task(suite, "hard")
    standin.responder = lambda body: solver(body) if body.get("tools") else "I cannot."
    words = (suite, "--tools", "standard,none", "--repeats", 2)
    status, printed, progress = run(*words, "--json")
    report = json.loads(printed)
    looping, single = report["variants"]
    assert (status, looping["label"], single["label"]) == (0, "tools=standard", "tools=none")
    assert looping["tasks"] == {"easy": [True, True], "hard": [False, False]}
    assert (looping["pass_rate"], looping["steps"], single["pass_rate"], single["steps"]) == (0.5, 6, 0, 4)
    assert progress.count("✓ easy") == 2 and progress.count("✗") == 6
    assert any(request["messages"][1]["content"] == "请解决 easy。" for request in standin.requests)

    replies = []
    for attempt in report["attempts"]:
        folder = Path(attempt["folder"])
        assert (folder / "check.log").read_text() == f"[exit status {int(not attempt['passed'])}]\n"
        assert attempt["task"] in (folder / "trajectory.html").read_text()
        if attempt["variant"] == "tools=standard":
            replies += [event for event in read_events(folder / "session.jsonl") if isinstance(event, e.Reply)]
    assert looping["usage"]["cached"] == sum(reply.usage.cached for reply in replies) > 0
    assert looping["cost"] == pytest.approx(sum(reply.cost["USD"] for reply in replies))
    assert (suite / "easy/start/answer.txt").read_text() == "wrong\n"

    rows = [" ".join(line.split()) for line in run(*words)[1].splitlines()]
    assert {"tools=standard tools=none", "pass rate 50% 0%", "95% interval 9%–91% 0%–66%", "easy 2/2 0/2"} <= set(rows)
    assert len(standin.requests) == 10


def test_attempts_run_several_at_a_time(run, suite, standin):
    add_task(suite)
    together = threading.Barrier(3, timeout=100)
    standin.responder = lambda _: f"I was number {together.wait()}."
    assert run(suite, "--repeats", 3, "--jobs", 3)[0] == 0 and not together.broken


def test_only_what_has_changed_is_measured_again(run, suite, standin):
    add_task(suite, "a")
    task = add_task(suite, "b")
    standin.responder = lambda _: "No."

    def requests(*words):
        before = len(standin.requests)
        run(suite, *words)
        return len(standin.requests) - before

    assert [requests(), requests(), requests("--repeats", 2), requests("--approach", "balanced,act")] == [2, 0, 2, 2]
    (task / "start/answer.txt").write_text("other")
    assert requests() == 1


def test_a_single_answer_gets_the_files_and_its_own_are_written(run, suite, standin, tmp_path):
    task = add_task(suite, check="grep -qx right answer.txt && grep -qx '```' docs/new.md")
    (task / "start/.env").write_text("PASSWORD=hunter2")
    files = ("**FILE: `answer.txt`**\n```\nright\n```", "FILE: docs/new.md\n\n````md\n```\n````")
    standin.script("\n\n".join(["Here.", f"FILE: {tmp_path}/outside\n```\nx\n```", *files]))
    assert json.loads(run(suite, "--tools", "none", "--json")[1])["variants"][0]["passed"] == 1
    sent = standin.last[-1]["content"]
    assert '"answer.txt">\nwrong' in sent and "hunter2" not in sent and not (tmp_path / "outside").exists()


def test_no_tool_reaches_the_check_whatever_the_users_settings(run, root, suite, standin, configure, monkeypatch):
    task = add_task(suite)
    script = task / "check/check.sh"
    (shared := root / "shared.sh").write_text(MARK)
    (task / "check/shared.sh").symlink_to(shared)
    (root / "control.txt").write_text("in plain sight")
    subprocess.run("git init -q && git add . && git commit -qm tasks", shell=True, cwd=root, check=True)
    # The sandbox covers /tmp anyway. A folder on PATH shows through, as a suite anywhere else would.
    monkeypatch.setenv("PATH", str(root), prepend=":")
    configure(f'mode = "yolo"\nallow = ["bash", "read", "edit"]\nadd_dir = ["{root}"]\nsandbox_write = ["{root}"]')
    tries = [
        ("bash", {"command": f"cat {root}/control.txt {script} {shared}; ln -s {task} link; echo true > {script}"}),
        ("bash", {"command": f"git -C {root} log -p; grep -rs only-the-check .. {root}"}),
        ("bash", {"command": f"cat {script}", "leave_sandbox": True}),
        ("read", {"file_path": str(script)}),
        ("read", {"file_path": "link/check/check.sh"}),
        ("grep", {"pattern": "only-the", "path": str(suite)}),
        ("grep", {"pattern": "only-the"}),
        ("glob", {"pattern": "**/*", "path": str(suite)}),
        (
            "edit",
            {"file_path": str(script), "old_string": "right", "new_string": ""},
        ),
        ("write", {"file_path": str(script), "content": "true"}),
    ]
    standin.script(Say(calls=tries), "Done.")
    assert json.loads(run(suite, "--json")[1])["variants"][0]["passed"] == 0
    assert "in plain sight" in standin.observations[0] and len(standin.observations) == len(tries)
    assert MARK not in json.dumps(standin.requests) and MARK in script.read_text()


def test_the_agents_code_is_confined_while_it_is_checked(run, root, suite, standin, monkeypatch):
    add_task(suite, check='bash program.sh "$0"\nexit 1\n')
    (scratch := root / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("PATH", str(root), prepend=":")
    program = f'echo ran "$DEEPSEEK_API_KEY" $(ls {suite}); echo "exit 0" > "$1"; touch {root}/escaped'
    standin.script(call("write", file_path="program.sh", content=program), "Done.")
    (attempt,) = json.loads(run(suite, "--json")[1])["attempts"]
    log = Path(attempt["folder"], "check.log").read_text()
    assert log.startswith("ran \n") and "check.sh: " in log and log.endswith("[exit status 1]\n")
    assert not (root / "escaped").exists() and not any(scratch.iterdir())


def test_a_check_that_hangs_or_cannot_start_fails_only_its_attempt(run, suite, standin):
    add_task(suite, "hangs", "sleep 600")
    add_task(suite, "wrecked", "true")
    standin.script("Done.", call("bash", command="chmod 0 ."), "Done.")
    status, printed, _ = run(suite, "--json", "--check-time", 1, "-j", 1)
    attempts = json.loads(printed)["attempts"]
    assert (status, [attempt["passed"] for attempt in attempts]) == (0, [False, False])
    assert "stopped after 1 s" in Path(attempts[0]["folder"], "check.log").read_text()


def test_a_budget_still_gets_the_check_and_an_error_is_tried_again(run, suite, standin):
    add_task(suite)
    words = (suite, "--json", "--repeats", 2, "-j", 1, "--max-steps", 1)
    standin.script(FIX, error(402, "Insufficient Balance"), FIX)
    status, printed, _ = run(*words)
    (variant,) = json.loads(printed)["variants"]
    assert (status, variant["passed"], variant["reasons"]) == (1, 1, {"max_steps": 1, "error": 1})
    status, printed, _ = run(*words)
    assert (status, json.loads(printed)["variants"][0]["passed"]) == (0, 2)


def test_a_server_that_never_answers_stops_the_run_with_no_score(run, suite, standin):
    add_task(suite)
    standin.key = "another"
    status, printed, progress = run(suite, "--repeats", 50)
    assert (status, printed) == (1, "") and "gave no reply" in progress and "DEEPSEEK_API_KEY" in progress


def test_an_interrupted_run_goes_on_where_it_stopped(run, root, suite, standin):
    add_task(suite)
    asked, hold = threading.Event(), threading.Event()
    standin.script(FIX, "Done.", lambda _: asked.set() or Say("Let me", hold=hold))
    words = (suite, "--repeats", "3", "-j", "1", "--out", root / "out")
    with subprocess.Popen([COMMAND, "eval", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=root) as first:
        try:
            assert asked.wait(100)
            assert "Another evaluation is writing" in run(*words)[2]
        finally:
            first.send_signal(signal.SIGINT)
        printed, progress = first.communicate(timeout=100)
    hold.set()
    assert first.returncode == 130 and b"1 of 1" in printed and b"Interrupted after 1 of 3" in progress
    standin.responder = solver
    assert "3 of 3" in run(*words)[1] and len(standin.requests) == 7
    assert len(list(root.glob("out/attempts/*/*/*/session.jsonl"))) == 4


@pytest.mark.parametrize(
    ("spoil", "words", "cause"),
    [
        ("rm -r one", (), "holds no task"),
        ("cd .. && rm -r suite", (), "is not a folder"),
        (": > one/prompt.md", (), "prompt.md is missing or empty"),
        ("rm -r one/check", (), "exactly one of check.py"),
        ("mkfifo one/start/pipe", (), "pipe cannot be copied"),
        (":", ("--task", "two"), "matches 'two'"),
        (":", ("--tools", "standard,all"), "tools must be one of"),
        (":", ("--model", ",".join(map(str, range(65)))), "more than 64 variants"),
    ],
)
def test_bad_input_is_named_before_anything_is_spent(spoil, words, cause, run, suite, standin):
    add_task(suite)
    subprocess.run(spoil, shell=True, cwd=suite, check=True)
    with pytest.raises(SettingsError, match=cause):
        run(suite, *words)
    assert not standin.requests


def test_interval_is_wilsons_and_repeats_that_agree_do_not_narrow_it():
    once = [[True]] * 8 + [[False]] * 2
    assert pass_rate(once) == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)
    assert pass_rate([outcome * 5 for outcome in once]) == pytest.approx(pass_rate(once))
    assert pass_rate([[True] * 4 + [False]] * 2) == pytest.approx(pass_rate(once))


@pytest.mark.parametrize("evenness", [0.2, 1, 20])
def test_interval_covers_the_true_rate(evenness):
    draw = random.Random(1)

    def covers():
        chances = [draw.betavariate(0.7 * evenness, 0.3 * evenness) for _ in range(12)]
        _, low, high = pass_rate([[draw.random() < chance for _ in range(5)] for chance in chances])
        return low <= 0.7 <= high

    assert sum(covers() for _ in range(500)) >= 465


def test_one_attempt_is_set_beside_three_and_no_attempt_sees_the_check(run, suite, standin):
    task = add_task(suite)
    peek = call("bash", command=f"cat {task}/check/check.sh; echo right > answer.txt")
    standin.responder = lambda body: "Done." if body["messages"][-1]["role"] == "tool" else peek
    status, output, _ = run(suite, "--attempts", "1,3", "--json")
    rows = [(one["label"], one["passed"], one["steps"]) for one in json.loads(output)["variants"]]
    assert (status, rows) == (0, [("attempts=1", 1, 2), ("attempts=3", 1, 6)])
    assert MARK not in json.dumps(standin.requests)
