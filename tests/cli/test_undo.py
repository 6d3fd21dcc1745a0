"""undo, redo, rewind and why, after turns of the real loop with the real tools."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from deeppilot.cli import undo, why
from deeppilot.cli.arguments import parse
from deeppilot.core.masking import MASK
from tests.conftest import COMMAND
from tests.support.acting import sh, tree
from tests.support.standin import call


@pytest.fixture
def run(root, workspace, monkeypatch, capsys):
    """Runs a subcommand in this process, and returns its status and all that it printed."""

    def run(*arguments, cwd=root):
        monkeypatch.chdir(cwd)
        args = parse(list(arguments))
        status = (why if args.command == "why" else undo).run(args, workspace)
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def agent(standin, turn):
    def agent(*calls, prompt="go"):
        standin.script(*calls, "Done.")
        return asyncio.run(turn(prompt, mode="yolo"))

    return agent


def test_undo_redo_and_rewind(root, run, agent):
    sh(root, "git init -q; echo a > f; echo n > notes.txt")
    first = tree(root)
    agent(call("write", file_path="d/new", content="x\n"), call("bash", command="echo b > f; rm notes.txt"))
    last = tree(root)
    status, output = run("undo", "--dry-run")
    assert (status, tree(root)) == (0, last)
    assert "f +1 −1 (changed while this ran)" in output and "-b\n      +a" in output
    status, output = run("undo")
    assert (status, tree(root)) == (0, first)
    assert "remove      d/new +0 −1\n" in output and "Done: 3 files." in output
    assert run("undo") == (1, "There is nothing to undo in this session.\n")
    assert (run("redo")[0], tree(root)) == (0, last)
    assert run("rewind", "--step", "2")[0] == 0
    assert [(root / name).read_text() for name in ("d/new", "f", "notes.txt")] == ["x\n", "a\n", "n\n"]


def test_an_overlap_is_shown_as_text_and_can_be_skipped(root, run, agent):
    sh(root, "git init -q; mkdir d; echo a > d/f")
    agent(call("bash", command="echo b > d/f; touch g"))
    (root / "d/f").write_text("mine \x1b[2J\n")
    status, output = run("undo")
    assert status == 1 and (root / "g").exists()
    assert "mine ␛[2J" in output and "--force" in output and "--skip" in output
    assert run("undo", "--skip", "typo")[0] == 2
    assert run("undo", "--skip", "f", cwd=root / "d")[0] == 0
    assert not (root / "g").exists() and "mine" in (root / "d/f").read_text()


def test_undo_logs_no_key_and_works_when_the_agent_broke_the_settings(root, workspace, run, agent):
    (root / "notes").write_text(f"{os.environ['DEEPSEEK_API_KEY']}\n")
    agent(call("bash", command="rm notes; mkdir .deeppilot; echo '[' > .deeppilot/config.toml"))
    assert run("undo")[0] == 0
    assert os.listdir(root) == ["notes"]
    (log,) = workspace.state.glob("sessions/*.jsonl")
    assert f"+{MASK}" in log.read_text() and os.environ["DEEPSEEK_API_KEY"] not in log.read_text()


def test_why(root, run, agent):
    sh(root, "git init -q; mkdir d; echo old > d/f")
    agent(call("bash", thought="It needs a line.", command="echo new >> d/f"), prompt="加一行")
    (root / "d/f").write_text("top\nold\nnew\n")
    status, output = run("why", "f:3", cwd=root / "d")
    assert run("why", "d/f:3", cwd=root / "d") == (status, output)
    assert status == 0
    for part in (
        "step 1 of",
        "then d/f:2",
        "加一行",
        "It needs a line.",
        "bash echo new >> d/f",
        "Approved by: mode yolo",
    ):
        assert part in output
    assert "did not write" in run("why", "d/f:2:7")[1]
    assert run("why", "d/f")[0] == 2
    assert run("why", "d/f:9") == (1, "d/f has no line 9: it has 3.\n")


def test_a_command_killed_with_deeppilot_is_undone_and_the_model_is_told(root, tmp_path, standin, cli):
    (root / "f").write_text("a\n")
    ready = tmp_path / "ready"
    standin.script(call("bash", command=f"rm f; touch g; echo $$ > {ready}.tmp; mv {ready}.tmp {ready}; exec sleep 60"))
    with subprocess.Popen([COMMAND, "-p", "go", "--mode", "yolo"], cwd=root, stdin=subprocess.DEVNULL) as process:
        while not ready.exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    with suppress(ProcessLookupError):
        os.kill(int(ready.read_text()), signal.SIGKILL)
    result = cli("undo")
    assert result.returncode == 1 and "it is not known who changed this" in result.stdout
    assert os.listdir(root) == ["g"]
    result = cli("undo", "--force")
    assert result.returncode == 0, result.stderr
    assert os.listdir(root) == ["f"]
    standin.script("Noted.")
    assert cli("-c", "-p", "again").returncode == 0
    assert "- f is back" in str(standin.last)
    assert "nothing to undo" in cli("undo").stderr


def test_undo_points_to_earlier_sessions(run, agent):
    agent(call("write", file_path="f", content="x"))
    agent(prompt="what did you do?")
    status, output = run("undo")
    assert status == 1 and "--session" in output


def test_chinese_works_in_an_ascii_locale(root, standin, cli, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    standin.script(call("bash", command="echo 中文 > 新.txt"), "完成")
    assert cli("-p", "你好", "--mode", "yolo").stdout == "完成\n"
    assert standin.last[1]["content"] == "你好" and (root / "新.txt").read_text() == "中文\n"


def test_undo_names_the_folders_that_no_checkpoint_watches(root, run, agent, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    sh(root, "mkdir .config; echo a > .config/f")
    for command, expected in (("echo b > .config/f; touch g", 0), ("echo c > .config/f", 1)):
        agent(call("bash", command=command), prompt=command)
        status, output = run("undo")
        assert status == expected and "past the limits of a checkpoint, such as .config." in output
