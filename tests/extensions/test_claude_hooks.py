"""The expected fields and meanings are those of Claude Code's reference for hooks."""

import json
import shlex

import pytest

from deeppilot import Session
from tests.support.events import end, notices, results
from tests.support.files import save
from tests.support.standin import Say, call

WRITE = call("write", file_path="a.txt", content="x\n")


@pytest.fixture
def hooks(root):
    def write(matcher="", **commands):
        groups = {
            event: [{"matcher": matcher, "hooks": [{"type": "command"} | _handler(command)]}]
            for event, command in commands.items()
        }
        save(root / ".claude/settings.json", {"hooks": groups})

    return write


def _handler(command):
    return command if isinstance(command, dict) else {"command": command}


def says(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def decides(decision):
    return says(hookSpecificOutput={"permissionDecision": decision, "permissionDecisionReason": "REASON"})


GUARD = """#!/bin/bash
input=$(cat)
if [[ $input == *'"tool_name": "Bash"'*'"tool_input": {"command": "rm '* ]]; then echo REASON >&2; exit 2; fi
"""


@pytest.mark.parametrize("place", ["claude", "ours"])
async def test_a_guard_that_reads_tool_name_and_tool_input_blocks(turn, standin, root, hooks, place):
    save(root / ".claude/hooks/guard.sh", GUARD).chmod(0o755)
    command, options = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', {}
    if place == "claude":
        hooks("Bash", PreToolUse=command)
    else:
        options["hooks"] = [{"event": "before_tool", "tools": ["Bash"], "command": command}]
    save(root / "keep", "x")
    standin.script(call("bash", command="rm keep"), call("bash", command="ls"), "done")
    assert results(await turn(mode="yolo", trust=True, **options)) == ["denied", "ok"]
    assert "REASON" in standin.observations[0] and (root / "keep").exists()


@pytest.mark.parametrize(
    ("command", "status", "warning"),
    [
        (decides("deny"), "denied", ""),
        ("echo noise; " + says(decision="block", reason="REASON"), "denied", ""),
        (decides("ask"), "denied", ""),
        ({"command": "sleep 9", "timeout": 0.05}, "denied", ""),
        (says(hookSpecificOutput={"updatedInput": {"content": "y"}}), "denied", ""),
        ("echo broken >&2; exit 1", "ok", "blocks nothing"),
        ("./missing.sh", "ok", "exit 127"),
        (says(systemMessage="Mind the gap"), "ok", "Mind the gap"),
        ({"command": "exit 2", "if": "Edit(*.py)"}, "ok", ""),
        ({"command": "exit 2", "if": "Edit(*.txt)"}, "denied", ""),
        ({"command": "exit 2", "if": "Edit(*.py)|Write(*.txt)"}, "denied", ""),
        ({"command": "exit 2", "if": "Edit(*.py) || Write(*.py)"}, "ok", ""),
        ('test "$CLAUDE_TOOL_INPUT_FILE_PATH" != a.txt || exit 2', "ok", "never set: CLAUDE_TOOL_INPUT_FILE_PATH"),
        ('TOOL_INPUT=$(cat); test -z "$TOOL_INPUT" || exit 2', "denied", ""),
        ({"command": "sh", "args": ["-c", 'test -d "$0" && exit 2', "${CLAUDE_PROJECT_DIR}/.claude"]}, "denied", ""),
    ],
)
async def test_exit_statuses_and_json_answers(turn, standin, hooks, command, status, warning):
    hooks("Edit|Write", PreToolUse=command)
    standin.script(WRITE, "done")
    seen = await turn(mode="yolo", trust=True)
    assert results(seen) == [status]
    assert warning in notices(seen) if warning else not notices(seen)


async def test_a_stray_error_does_not_hide_the_reason_that_a_guard_printed(turn, standin, hooks):
    hooks(PreToolUse="echo old option >&2; printf 'not %s' today; exit 2")
    standin.script(WRITE, "done")
    await turn(mode="yolo", trust=True)
    assert standin.observations[0].endswith("old option\nnot today")


async def test_if_judges_each_command_of_a_line(turn, standin, hooks):
    hooks("Bash", PreToolUse={"command": "exit 2", "if": "Bash(touch *)"})
    standin.script(call("bash", command="ls && touch a"), call("bash", command="ls"), "done")
    assert results(await turn(mode="yolo", trust=True)) == ["denied", "ok"]


async def test_allow_approves_nothing_and_ask_reaches_the_user(turn, standin, root, hooks):
    standin.expected_breaks = 1  # A second session.
    hooks(PreToolUse=decides("allow"))
    standin.script(WRITE, "done", WRITE, "done")
    seen = await turn(trust=True)
    assert results(seen) == ["denied"] and "passed over" in notices(seen)
    hooks(PreToolUse=decides("ask"))
    asked = []
    async with Session(root, mode="yolo", trust=True, approve=lambda one: not asked.append(one.why)) as session:
        await session.run("go")
    assert "REASON" in asked[0] and (root / "a.txt").exists()


async def test_an_untrusted_hook_does_not_run_and_is_named(turn, standin, root, hooks):
    hooks(SessionStart="touch ran")
    standin.script("done")
    assert "hooks in .claude/settings.json" in notices(await turn()) and not (root / "ran").exists()


async def test_each_event_gets_its_input_and_plain_output_reaches_the_model_only_from_two(
    turn, standin, root, hooks, tmp_path
):
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]
    hooks(**{event: f"cat >> {tmp_path}/got; echo said-{event}" for event in [*events, "PostToolUseFailure"]})
    standin.script(WRITE, "done")
    await turn("写", mode="edits", trust=True)
    got = [json.loads(line) for line in (tmp_path / "got").read_text().splitlines()]
    assert [each["hook_event_name"] for each in got] == events
    assert all(each["cwd"] == str(root) and each["permission_mode"] == "acceptEdits" for each in got)
    start, prompt, before, after, stop = got
    assert (start["source"], prompt["prompt"], stop["stop_hook_active"]) == ("startup", "写", False)
    assert (before["tool_name"], before["tool_input"]) == ("Write", {"file_path": f"{root}/a.txt", "content": "x\n"})
    assert after["tool_response"]["filePath"] == f"{root}/a.txt"
    assert [event for event in events if f"said-{event}" in str(standin.last)] == events[:2]


async def test_feedback_after_a_call_and_a_stop_hook_that_lets_go_the_second_time(turn, standin, hooks):
    once = """grep -q '"stop_hook_active": true' || """ + says(decision="block", reason="Run the tests")
    hooks(PostToolUse="echo Lint failed >&2; exit 2", Stop=once)
    standin.script(WRITE, "done", "tested")
    assert end(await turn(mode="edits", trust=True)).answer == "tested"
    assert "Lint failed" in str(standin.last) and "Run the tests" in standin.last[-1]["content"]


async def test_continue_false_ends_the_turn_and_a_blocked_prompt_is_never_sent(turn, standin, root, hooks):
    hooks("Write", PreToolUse=says(**{"continue": False, "stopReason": "Frozen"}))
    standin.script(Say(calls=[("write", {"file_path": "a", "content": ""}), ("bash", {"command": "touch b"})]))
    seen = await turn(mode="yolo", trust=True)
    assert results(seen) == ["denied", "denied"] and "Frozen" in end(seen).detail
    hooks(UserPromptSubmit="echo No secrets >&2; exit 2")
    assert "No secrets" in end(await turn(trust=True)).detail and len(standin.requests) == 1
