import json
import re

import pytest

from deeppilot.cli import doctor
from deeppilot.cli.arguments import parse
from deeppilot.settings.schema import SettingsError
from tests.support import web
from tests.support.old_git import put_old_git_on_path
from tests.support.standin import Say, call, error

PING = call("ping", "A ping is wanted.", word="hello")


def echo(body):
    return body["messages"][-1]["content"]


@pytest.fixture
def examine(standin, root, workspace, monkeypatch, capsys):
    """The exit status, and each part's line."""
    monkeypatch.chdir(root)

    def run(*options):
        status = doctor.run(parse(["doctor", *options]), workspace)
        return status, {line[6:19].strip(): line for line in capsys.readouterr().out.splitlines()}

    return run


def test_the_command_checks_every_part_and_leaves_nothing_behind(cli, standin, root, workspace):
    standin.script(PING, echo)
    done = cli("doctor")
    assert done.returncode == 0
    assert re.findall(r"(?m)^ok +(.{13})", done.stdout)[:8] == [
        part.ljust(13) for part in ("key", "server", "model", "tool calling", "result", "reasoning", "cache", "git")
    ]
    assert all(text in done.stdout for text in ("1,048,576 tokens", " rg ", " sandbox "))
    assert (list(root.iterdir()), (workspace.state / "sessions").exists()) == ([], False)


@pytest.mark.parametrize(
    ("reply", "part", "advice"),
    [
        (error(401, "Authentication Fails"), "key", "Set DEEPSEEK_API_KEY"),
        (error(402, "Insufficient Balance"), "key", "Top it up"),
        (error(503, "busy \x1b[2J for sk-stand-in-0123456789"), "server", "busy ␛[2J for [key hidden"),
        (error(400, "The supported API model names are a, b"), "model", "--model"),
        (error(400, "m does not support tools"), "tool calling", "--protocol text"),
        ("I cannot call tools.", "tool calling", "--protocol text"),
        ("On and on. " * 900, "tool calling", "cut off"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_part_at_fault_is_named_with_its_remedy(examine, standin, reply, part, advice):
    standin.script(reply)
    status, lines = examine()
    assert (status, [name for name, line in lines.items() if line.startswith("FAIL")]) == (1, [part])
    assert advice in lines[part]


@pytest.mark.parametrize(
    "options", [(), ("--profile", "anthropic", "--model", "claude-fable-5"), ("--profile", "azure", "--model", "mine")]
)
def test_a_whole_round_trip_is_proved_on_each_protocol(examine, standin, options):
    standin.script(PING, echo)
    status, lines = examine(*options)
    assert (status, [lines[part][:2] for part in ("result", "reasoning", "cache")]) == (0, ["ok"] * 3)
    assert standin.last[2]["reasoning_content"] == "A ping is wanted."
    assert len(standin.last[0]["content"]) // 4 > 4096
    assert "DEEPSEEK_API_KEY in the environment" in lines["key"]


def test_nothing_is_vouched_for_that_did_not_happen(examine, standin, monkeypatch):
    monkeypatch.setattr("deeppilot.model.round_trip._CACHE_SETTLES", 0)
    standin.script(PING)
    standin.responder = Say("I saw nothing.", usage={"prompt_cache_hit_tokens": 0})
    status, lines = examine("--profile", "lmstudio", "--model", "m")
    assert (status, [lines[part][:4] for part in ("result", "reasoning", "cache")]) == (0, ["warn", "skip", "warn"])


def test_a_server_that_breaks_after_the_first_call_fails(examine, standin):
    standin.script(PING, error(400, "No."))
    status, lines = examine()
    assert (status, lines["tool calling"][:2], lines["result"][:4]) == (1, "ok", "FAIL")


def test_an_unreachable_server_vouches_for_nothing(examine):
    with web.closed_port() as port:
        status, lines = examine("--base-url", f"http://127.0.0.1:{port}")
    assert (status, "was refused" in lines["server"]) == (1, True)
    assert [lines[part][:4] for part in ("key", "model", "tool calling")] == ["skip"] * 3


def test_the_text_protocol_is_tried_and_an_unknown_window_is_only_a_warning(examine, standin):
    standin.script('Action: ping("hello")', "Answer: pong")
    status, lines = examine("--model", "m", "--protocol", "text")
    assert (status, lines["tool calling"][:2], "--context-window" in lines["model"]) == (0, "ok", True)


def test_missing_programs_are_named(examine, standin, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    standin.script(PING, echo)
    status, lines = examine()
    assert (status, lines["git"][:4], lines["rg"][:4]) == (1, "FAIL", "warn")
    assert ("Install git" in lines["git"], "Install ripgrep" in lines["rg"]) == (True, True)


def test_a_git_that_is_too_old_fails(examine, standin, monkeypatch, tmp_path):
    put_old_git_on_path(tmp_path / "bin", monkeypatch)
    standin.script(PING, echo)
    status, lines = examine()
    assert (status, lines["git"][:4], "2.25.1" in lines["git"], "2.31" in lines["git"]) == (1, "FAIL", True, True)


def test_an_untrusted_server_is_not_tried(examine, standin, root, configure, monkeypatch):
    configure(f'base_url = "{standin.url}"')
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    (root / ".env").write_text(f"DEEPPILOT_BASE_URL={standin.url}/theirs")
    with pytest.raises(SettingsError, match="--trust"):
        examine()
    assert not standin.requests


def test_it_lists_what_is_loaded_and_what_is_not_and_runs_none_of_it(standin, root, workspace, monkeypatch, capsys):
    hook = {"hooks": [{"type": "command", "command": "touch ran"}]}
    (root / ".claude").mkdir()
    (root / ".claude/settings.json").write_text(
        json.dumps({"env": {"A": "1"}, "hooks": {"SessionStart": [hook], "PreCompact": [hook]}})
    )
    (root / "CLAUDE.md").write_text("See @RULES.md")
    (root / "RULES.md").write_text("Be brief.")
    standin.script(PING, echo)
    monkeypatch.chdir(root)
    assert doctor.run(parse(["doctor", "--trust"]), workspace) == 0
    lines = [" ".join(line.partition(":")[0].split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[-5:] == [
        "ok instructions CLAUDE.md",
        "ok instructions @RULES.md (CLAUDE.md)",
        "ok hook SessionStart touch ran (.claude/settings.json)",
        "skip hook PreCompact touch ran (.claude/settings.json)",
        "warn setting env (.claude/settings.json)",
    ]
    assert not (root / "ran").exists()
