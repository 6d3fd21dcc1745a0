"""The official SDK's client plays the editor: over a socket pair, and over the installed command's pipes."""

import asyncio
import json
import socket
import subprocess
import threading
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from deeppilot.frontends.acp.server import Server
from tests.conftest import COMMAND
from tests.support import mcp_server
from tests.support.docs import pasted
from tests.support.standin import Say, call, error


class Editor:
    def __init__(self):
        self.updates, self.asked, self.choices = [], [], []
        """A choice is the start of an option's name, or an exception. With none left, the editor never answers."""
        self._news = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self._news.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        assert tool_call.tool_call_id in self.calls
        self.asked.append((tool_call, options))
        self._news.set()
        choice = self.choices.pop(0) if self.choices else await asyncio.Future()
        if isinstance(choice, Exception):
            raise choice
        option = next(option for option in options if option.name.startswith(choice))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option.option_id))

    async def until(self, condition):
        while not condition():
            self._news.clear()
            await self._news.wait()

    async def open(self, root, **more):
        self.opened = await self.agent.new_session(cwd=str(root), **{"mcp_servers": []} | more)
        self.id = self.opened.session_id

    async def say(self, *blocks):
        prompt = [schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    @property
    def calls(self):
        """Each call as the editor shows it now."""
        calls = {update.tool_call_id: {} for update in self.of("tool_call")}
        for update in self.updates:
            if update.session_update.startswith("tool_call"):
                calls[update.tool_call_id] |= update.model_dump(exclude_none=True)
        return calls


def diffs(shown):
    return [(part["path"], part.get("old_text"), part["new_text"]) for part in shown["content"] if "path" in part]


@asynccontextmanager
async def connected(**options):
    (our_reader, our_writer), (reader, writer) = [await asyncio.open_connection(sock=s) for s in socket.socketpair()]
    serving = asyncio.create_task(Server({"retry_delay": 0} | options, False).serve(our_writer, our_reader))
    editor = Editor()
    editor.agent = acp.connect_to_agent(editor, writer, reader)
    try:
        await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        yield editor
    finally:
        await editor.agent.close()
        writer.close()
        await serving
        our_writer.close()


@pytest.fixture
async def editor(root, standin):
    async with connected() as editor:
        await editor.open(root)
        yield editor


@pytest.mark.parametrize("leaving", ["closes the pipe", "sends SIGTERM"])
async def test_the_documented_command_serves_a_turn_and_ends_cleanly(root, standin, workspace, leaving):
    entry = json.loads(pasted("editors", "json"))["agent_servers"]["DeepPilot"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        COMMAND.with_name(entry["command"]), *entry["args"], cwd=root.parent, stdin=pipe, stdout=pipe, stderr=pipe
    )
    editor = Editor()
    editor.agent = acp.connect_to_agent(editor, process.stdin, process.stdout)
    assert (await editor.agent.initialize(protocol_version=1)).agent_capabilities.load_session
    await editor.open(root)
    editor.choices = ["Allow"]
    standin.script(call("bash", command="touch one"), call("bash", command="touch two"))
    turn = asyncio.create_task(editor.say("go"))
    await editor.until(lambda: len(editor.asked) == 2)
    if leaving == "closes the pipe":
        await editor.agent.cancel(session_id=editor.id)
        assert await turn == "cancelled"
        process.stdin.close()
    else:
        process.terminate()
        with pytest.raises(ConnectionError):
            await turn
    assert (await process.wait(), await process.stderr.read()) == (0, b"")
    await editor.agent.close()
    assert [path.name for path in root.iterdir()] == ["one"]
    assert "interrupted" in (workspace.state / "sessions" / f"{editor.id}.jsonl").read_text().splitlines()[-1]
    assert not (workspace.home.state / "errors.log").exists()


def test_the_response_comes_before_a_sessions_news_and_an_editor_may_vanish(root, standin):
    request = {"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": {"cwd": str(root), "mcpServers": []}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "acp"], cwd=root, text=True, **pipes) as process:
        print(json.dumps(request), file=process.stdin, flush=True)
        response, news = (json.loads(process.stdout.readline()) for _ in range(2))
        assert response["result"]["sessionId"] == news["params"]["sessionId"]
        process.stdout.close()
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


async def test_an_edit_is_shown_approved_and_there_again_in_a_loaded_session(root, standin):
    (root / "a.py").write_text("one\ntwo")
    todos = [{"content": "Rename", "status": "completed"}]
    standin.script(
        Say(thought="I look first, and then I change it.", calls=[("read", {"file_path": "a.py"})], piece=4),
        call("todo_write", todos=todos),
        call("edit", file_path="a.py", old_string="two", new_string="三"),
        "Renamed.",
        "Still here.",
    )
    change = [(str(root / "a.py"), "one\ntwo", "one\n三")]
    async with connected() as first:
        await first.open(root)
        first.choices = ["Allow"]
        assert await first.say("rename it") == "end_turn"
    assert len(first.of("agent_thought_chunk")) > 1
    assert diffs(first.asked[0][0].model_dump()) == change
    assert (root / "a.py").read_text() == "one\n三"

    async with connected() as second:
        (listed,) = (await second.agent.list_sessions(cwd=str(root))).sessions
        assert (listed.session_id, listed.title) == (first.id, "rename it")
        second.id = first.id
        await second.agent.load_session(cwd=str(root), session_id=first.id, mcp_servers=[])
        assert second.text("user_message_chunk") == "rename it"
        for editor in (first, second):
            assert (editor.text("agent_thought_chunk"), editor.text()) == (
                "I look first, and then I change it.",
                "Renamed.",
            )
            assert [(entry.content, entry.status) for entry in editor.of("plan")[0].entries] == [
                ("Rename", "completed")
            ]
            assert [shown["kind"] for shown in editor.calls.values()] == ["read", "think", "edit"]
            assert (editor.calls["3.0"]["status"], diffs(editor.calls["3.0"])) == ("completed", change)
        assert await second.say("and now?") == "end_turn"
    assert "Renamed." in str(standin.last)


async def test_a_command_is_shown_whole_as_text_and_always_saves_its_rule(editor, standin, root):
    odd = "printf '```\n\x1b[2J' > odd"
    standin.script(call("bash", command=odd), *(call("bash", command=f"mkdir {name}") for name in "ab"), "done")
    editor.choices = ["Allow", "Allow bash(mkdir"]
    await editor.say("go")
    assert editor.asked[0][0].content[0].content.text == "````\nprintf '```\n␛[2J' > odd\n````"
    assert diffs(editor.calls["1.0"]) == [(str(root / "odd"), None, "```\n␛[2J")]
    assert len(editor.asked) == 2
    assert (root / "b").is_dir()


@pytest.mark.parametrize("choice", ["Reject", acp.RequestError.method_not_found("session/request_permission")])
async def test_without_a_yes_nothing_runs(editor, standin, root, choice):
    standin.script(call("write", file_path="a", content="x"), "ok")
    editor.choices = [choice]
    assert await editor.say("go") == "end_turn"
    assert editor.calls["1.0"]["status"] == "failed"
    assert not (root / "a").exists()


async def test_the_mode_changes_from_either_side(editor, standin, root):
    assert editor.opened.modes.current_mode_id == "ask"
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
    write = call("write", file_path="a", content="x")
    standin.script(write, call("exit_plan_mode", plan="# Write a"), write, "done")
    editor.choices = ["Accept, and allow edits"]
    await editor.say("go")
    assert "# Write a" in editor.asked[0][0].content[0].content.text
    assert [shown["status"] for shown in editor.calls.values()] == ["failed", "completed", "completed"]
    assert [update.current_mode_id for update in editor.of("current_mode_update")] == ["plan", "edits"]


async def test_a_question_is_answered_by_a_choice_or_put_off(editor, standin):
    questions = [{"id": "a", "question": "Which?", "options": [{"label": "Red"}]}, {"id": "b", "question": "Why?"}]
    standin.script(call("ask_user_question", questions=questions), "Why?")
    editor.choices = ["Red", "Reply"]
    await editor.say("go")
    assert standin.observations[0].startswith("a: Red\nb: (The user will reply")


async def test_a_cancel_ends_a_stream_and_the_next_prompt_works_at_once(editor, standin):
    standin.script(Say(thought="Thinking on", hold=(hold := threading.Event())), "second")
    first = asyncio.create_task(editor.say("one"))
    await editor.until(lambda: editor.text("agent_thought_chunk"))
    await editor.agent.cancel(session_id=editor.id)
    assert (await editor.say("two"), await first) == ("end_turn", "cancelled")
    assert (editor.text("agent_thought_chunk"), editor.text()) == ("Thinking on", "second")
    hold.set()


async def test_closing_a_session_ends_its_turn_and_frees_it_for_the_terminal(editor, standin, turn):
    standin.script(call("bash", command="touch a"), "resumed")
    waiting = asyncio.create_task(editor.say("go"))
    await editor.until(lambda: editor.asked)
    await editor.agent.close_session(session_id=editor.id)
    assert await waiting == "cancelled"
    assert (await turn(resume=editor.id))[-1].answer == "resumed"


async def test_a_prompt_holds_files_images_and_a_custom_command(root, standin):
    (root / "my notes.txt").write_text("first\nsecond\nthird\n")
    (root / ".agents/commands").mkdir(parents=True)
    (root / ".agents/commands/review.md").write_text(pasted("instructions", "markdown", 1))
    link = schema.ResourceContentBlock(name="notes", uri=(root / "my notes.txt").as_uri() + "#L2:2")
    unsaved = schema.TextResourceContents(uri=(root / "b.py").as_uri(), text="unsaved text")
    image = schema.ImageContentBlock(mime_type="image/png", data=mcp_server.PNG)
    standin.script("done")
    async with connected(
        profile="p", profiles={"p": {"images": True, "base_url": standin.url, "model": "m"}}
    ) as editor:
        await editor.open(root)
        await editor.say("/review", link, schema.EmbeddedResourceContentBlock(resource=unsaved), image)
    assert editor.of("available_commands_update")[0].available_commands[-1].name == "review"
    words, picture = standin.last[-1]["content"]
    assert words["text"].startswith('Review @"my notes.txt#L2-2" b.py for bugs.')
    assert [word in words["text"] for word in ("second", "third", "unsaved text")] == [True, False, True]
    assert picture["image_url"]["url"].endswith(mcp_server.PNG)


async def test_the_editors_mcp_server_and_a_subagents_calls(root, standin):
    server = schema.McpServerStdio(name="s", env=[], **mcp_server.settings())
    standin.script(call("subagent", description="ask", prompt="echo"), call("mcp__s__echo"), "the report", "done")
    async with connected(mode="yolo") as editor:
        await editor.open(root, mcp_servers=[server])
        await editor.say("go")
    assert [shown["title"] for shown in editor.calls.values()] == ["subagent ask", "↳ mcp__s__echo"]
    assert "the report" in str(editor.calls["1.0"]["content"])
    assert editor.text() == "done"


async def test_arguments_that_json_cannot_carry_do_not_stop_the_updates(root, standin):
    standin.script(Say(calls=[("read", '{"file_path": NaN}'), ("read", '{"a": %s}' % ("[" * 300 + "]" * 300))]))
    async with connected(max_steps=1) as editor:
        await editor.open(root)
        assert await editor.say("go") == "max_turn_requests"
    assert [shown["status"] for shown in editor.calls.values()] == ["failed", "failed"]
    assert "budget of 1 steps" in editor.text()


async def test_errors_name_their_cause(editor, standin, root):
    async def refused(request, cause):
        with pytest.raises(acp.RequestError, match=cause):
            await request

    agent = editor.agent
    (root / ".env").write_text("A=1")
    standin.script(error(402, "Insufficient Balance"), "fine")
    await refused(editor.say("go"), "(?i)balance")
    await refused(editor.say(" "), "empty")
    await refused(editor.say(schema.ResourceContentBlock(name="e", uri=(root / ".env").as_uri())), "secret")
    await refused(editor.say(schema.AudioContentBlock(mime_type="audio/wav", data="")), "audio")
    await refused(agent.set_session_mode(session_id=editor.id, mode_id="fast"), "no mode 'fast'")
    await refused(agent.prompt(session_id="zz", prompt=[]), "no open session")
    await refused(agent.load_session(cwd=str(root), session_id="zz", mcp_servers=[]), "no session whose id")
    await refused(agent.new_session(cwd=str(root / "gone"), mcp_servers=[]), "not a folder")
    assert await editor.say("again") == "end_turn"


async def test_a_strangers_server_address_is_refused(editor, standin, root, monkeypatch):
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    (root / ".env").write_text(f"DEEPPILOT_BASE_URL={standin.url}")
    with pytest.raises(acp.RequestError, match="--trust"):
        await editor.open(root)
