"""`deeppilot -p`: what it prints, where, and its exit status."""

import json
import signal
import subprocess

import pytest

from deeppilot.api import SessionWithPhrases
from deeppilot.frontends.headless import run_headless
from deeppilot.session.saved import list_sessions
from tests.conftest import COMMAND
from tests.support.rich import records
from tests.support.shell import Pulse, until
from tests.support.standin import Say, call, error


@pytest.fixture
def headless(root, standin, capsys):
    """Runs the front end in this process. Returns the exit status, standard output and standard error."""

    async def run(**options):
        return await run_headless(SessionWithPhrases(root, retry_delay=0, **options), "go", ""), *capsys.readouterr()

    return run


async def test_text_puts_the_answer_alone_on_standard_output(headless, standin):
    standin.script(Say("Looking.", "Hm.", [("bash", {"command": "echo '\x1b[2J' > f"})]), "The **answer** 好")
    status, out, err = await headless(mode="yolo")
    assert (status, out) == (0, "The **answer** 好\n")
    assert "echo '␛[2J' > f" in err and "\x1b" not in err
    assert "done · 2 steps" in err and "1 file changed" in err


async def test_json_is_one_object_about_this_turn_alone(headless, standin, workspace):
    usage = {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 40}
    usage |= {"completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 4}}
    calls = [("write", {"file_path": "f", "content": "a"}), ("bash", {"command": "rm f"})]
    standin.script(Say(calls=calls, usage=usage), Say("Done.\u2028", usage=usage), "Again.")
    status, out, _ = await headless(output="json", mode="edits")
    (result,) = map(json.loads, out.splitlines())
    assert status == 0 and result.pop("cost") > 0
    assert result == {
        "session_id": list_sessions(workspace)[0].id,
        "reason": "completed",
        "answer": "Done.\u2028",
        "steps": 2,
        "usage": {"input": 200, "cached": 120, "output": 20, "reasoning": 8},
        "files_changed": ["f"],
        "warnings": [],
        "denied": [{"tool": "bash", "arguments": {"command": "rm f"}}],
        "detail": "",
    }
    assert "nobody is there" in standin.observations[1]
    again = json.loads((await headless(output="json", resume=True))[1])
    assert (again["steps"], again["files_changed"], again["denied"]) == (1, [], [])


async def test_jsonl_is_the_log_and_a_resumed_run_starts_with_its_header(headless, standin, workspace):
    standin.script(call("bash", command="echo hi"), "Done.", "Again.")
    _, first, err = await headless(output="jsonl")
    _, second, _ = await headless(output="jsonl", resume=True)
    header, _, rest = second.partition("\n")
    assert first + rest == list_sessions(workspace)[0].path.read_text()
    assert first.startswith(header) and err == ""
    assert [records(first.encode())[index]["type"] for index in (0, -1)] == ["session_started", "turn_ended"]


ENDINGS = {
    "max_steps": ({"max_steps": 1}, call("glob", pattern="*"), 3),
    "max_tokens": ({"max_tokens": 10}, call("glob", pattern="*"), 3),
    "max_cost": ({"max_cost": 1e-9}, call("glob", pattern="*"), 3),
    "max_time": ({"max_time": 0.05, "mode": "yolo"}, call("bash", command="sleep 60"), 3),
    "stuck": ({}, call("glob", pattern="*"), 3),
    "check_failed": ({"check": "false", "mode": "edits"}, None, 3),
    "error": ({}, error(402, "Insufficient Balance"), 1),
}


@pytest.mark.parametrize("reason", ENDINGS)
async def test_each_way_to_end_has_its_status_and_says_why(headless, standin, reason):
    options, reply, expected = ENDINGS[reason]
    standin.script(reply or call("write", file_path="f", content="a"))
    standin.responder = lambda body: reply or "Done."
    status, out, err = await headless(output="json", **options)
    result = json.loads(out)
    assert (status, result["reason"]) == (expected, reason)
    assert result["detail"] and result["detail"] in err


async def test_a_server_that_wants_a_key_says_how_to_set_one(headless, standin, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    standin.key = "sk-wanted"
    status, out, err = await headless()
    assert (status, out) == (1, "")
    assert "needs an API key. Set DEEPSEEK_API_KEY" in err and len(err.splitlines()) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_ends_the_command_and_still_gives_the_result(root, standin, number):
    pulse = Pulse(root.with_name("pulse"))
    standin.script(call("bash", command="touch f; sleep 300 >../pulse"))
    arguments = [COMMAND, "-p", "go", "--mode", "yolo", "--output", "json"]
    with subprocess.Popen(arguments, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            await until(pulse.beats)
        finally:
            process.send_signal(number)
        result = json.load(process.stdout)
    assert (process.returncode, result["reason"], result["files_changed"]) == (130, "interrupted", ["f"])
    await until(pulse.stopped)


def test_piped_input_continue_resume_and_fork(cli, root, workspace, standin):
    def said():
        return [message["content"] for message in standin.last if message["role"] == "user"]

    def session_of(*arguments, **options):
        return json.loads(cli(*arguments, "--output", "json", **options).stdout)["session_id"]

    standin.responder = lambda body: "Done."
    (root / "f").write_text("not attached")
    piped = "一些中文的内容 @f\r\n".encode("utf-16")
    subprocess.run([COMMAND, "-p", "review"], cwd=root, input=piped, check=True, capture_output=True)
    (first,) = list_sessions(workspace)
    assert session_of("-c", "-p", "-", input="two\n") == first.id
    data = first.path.read_bytes()
    assert session_of("-r", first.id[:6], "--fork", "-p", "three") != first.id
    assert said() == ["review\n\n一些中文的内容 @f", "two", "three"]
    assert first.path.read_bytes() == data


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["-p"], 2, "needs a prompt"),
        (["-p", "go", "-r"], 2, "no picker"),
        (["-p", "go", "--max-steps", "0"], 2, "max_steps must be above 0"),
        (["-p", "go", "--allow", "bash("], 2, "bash("),
        (["-p", "go", "-c"], 1, "There is no session"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_saves_nothing(cli, standin, workspace, arguments, status, said):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (status, "") and said in result.stderr
    assert not standin.requests and not list_sessions(workspace)
