"""What an editor can do besides prompting: commands, options, signing in and listing sessions."""

import asyncio
import threading

import acp
import pytest
from acp import schema

from deeppilot.model.presets import DEEPSEEK
from tests.frontends.test_acp import connected, diffs
from tests.support import mcp_server
from tests.support.standin import Say, call

SIGN_IN_NEEDED = -32000


@pytest.fixture
async def editor(root, standin):
    """After a turn that wrote a.py and b.py."""
    writes = [("write", {"file_path": name, "content": "one\n"}) for name in ("a.py", "b.py")]
    standin.script(Say(thought="Both are needed.", calls=writes), "done")
    async with connected(mode="edits") as editor:
        await editor.open(root)
        await editor.say("write two files")
        editor.updates.clear()
        yield editor


def current(options):
    return {option.id: option.current_value for option in options}


async def test_undo_shows_what_it_takes_back_and_redo_brings_it_back(editor, root, standin):
    assert await editor.say("/undo") == "end_turn"
    (shown,) = editor.calls.values()
    assert (shown["status"], diffs(shown)[0]) == ("completed", (str(root / "a.py"), "one\n", ""))
    assert not list(root.iterdir()) and not editor.asked and "Undo: 2 files" in editor.text()
    await editor.say("/redo")
    assert (root / "a.py").read_text() == "one\n"
    assert len(standin.requests) == 2


@pytest.mark.parametrize(
    ("choices", "left"), [(["Cancel"], ["a.py", "b.py"]), (["Go on"], ["a.py"]), (["[ ] ", "Go on with 2"], [])]
)
async def test_undo_overwrites_the_users_edit_only_where_that_is_ticked(editor, root, choices, left):
    (root / "a.py").write_text("mine\n")
    editor.choices = list(choices)
    await editor.say("/undo")
    assert "conflict" in editor.asked[0][1][1].name
    assert sorted(path.name for path in root.iterdir()) == left


async def test_a_cancel_ends_a_commands_question(editor, root):
    (root / "a.py").write_text("mine\n")
    undoing = asyncio.create_task(editor.say("/undo"))
    await editor.until(lambda: editor.asked)
    await editor.agent.cancel(session_id=editor.id)
    assert await undoing == "cancelled"
    assert [shown["status"] for shown in editor.calls.values()] == ["failed"] and (root / "b.py").exists()


async def test_why_takes_a_place_or_the_editors_selection(editor, root):
    await editor.say("/why a.py:1")
    await editor.say("/why", schema.ResourceContentBlock(name="b", uri=(root / "b.py").as_uri() + "#L1:1"))
    assert editor.text().count("Both are needed.") == 2 and "b.py:1" in editor.text()


async def test_rewind_picks_a_point_and_hands_the_message_back(editor, root):
    editor.choices = ["prompt: write two", "Files and conversation"]
    await editor.say("/rewind")
    assert not list(root.iterdir()) and "write two files" in editor.text() and "rewound to its start" in editor.text()


async def test_every_offered_command_runs(root, standin):
    arguments = {"why": "a.py:1", "btw": "what for?", "rename": "A title"}
    standin.script(call("write", file_path="a.py", content="one\n"))
    standin.responder, standin.expected_breaks = lambda _: "An answer.", None
    async with connected(mode="edits") as editor:
        await editor.open(root)
        await editor.say("go")
        offered = [command.name for command in editor.of("available_commands_update")[0].available_commands]
        assert offered[:2] == ["undo", "why"]
        for name in ["why", *offered[:1], *offered[2:]]:
            editor.choices, before = ["Cancel"], len(editor.updates)
            assert await editor.say(f"/{name} {arguments.get(name, '')}") == "end_turn"
            assert len(editor.updates) > before, name


async def test_a_long_menu_comes_in_pages(root, standin):
    async with connected() as editor:
        await editor.open(root)
        editor.choices = ["Show others", "Cancel"]
        await editor.say("/model")
    first, second = ({option.name for option in options} for _, options in editor.asked)
    assert len(first) == 10 and first & second == {"Show others", "Cancel"}


async def test_during_a_turn_a_report_comes_at_once_and_undo_has_to_wait(editor, standin):
    standin.script(Say("done", thought="Thinking", hold=(hold := threading.Event())))
    turn = asyncio.create_task(editor.say("more"))
    await editor.until(lambda: editor.text("agent_thought_chunk"))
    assert await editor.say("/cost") == "end_turn" and "input tokens" in editor.text()
    with pytest.raises(acp.RequestError, match="until the agent is idle"):
        await editor.say("/undo")
    hold.set()
    await turn


async def test_the_users_own_command_wins_and_a_terminal_command_is_not_sent(root, standin):
    (root / ".claude/commands").mkdir(parents=True)
    (root / ".claude/commands/diff.md").write_text("Explain the diff.")
    standin.script("done")
    async with connected() as editor:
        await editor.open(root)
        await editor.say("/diff")
        with pytest.raises(acp.RequestError, match="only in the terminal"):
            await editor.say("/theme dark")
    assert standin.last[-1]["content"] == "Explain the diff."


async def test_a_servers_prompts_become_commands_once_it_has_started(root, standin):
    server = schema.McpServerStdio(name="s", env=[], **mcp_server.settings("full"))
    async with connected() as editor:
        await editor.open(root, mcp_servers=[server])
        await editor.until(lambda: len(editor.of("available_commands_update")) == 2)
    assert editor.of("available_commands_update")[1].available_commands[-1].name.startswith("mcp__s__")


async def test_the_model_and_effort_are_chosen_from_either_side_and_come_back_on_load(root, standin):
    standin.pages["/models"] = {"data": [{"id": "deepseek-flash"}, {"id": "deepseek-next"}]}
    standin.script("done")
    async with connected() as editor:
        await editor.open(root)
        assert current(editor.opened.config_options) == {"mode": "ask", "model": "deepseek-flash", "effort": "high"}
        await editor.until(lambda: editor.of("config_option_update"))
        listed = editor.of("config_option_update")[0].config_options[1].options
        assert [choice.value for choice in listed] == ["deepseek-flash", "deepseek-next"]
        await editor.agent.set_config_option("model", editor.id, "deepseek-next")
        with pytest.raises(acp.RequestError, match="no effort 'fast'"):
            await editor.agent.set_config_option("effort", editor.id, "fast")
        await editor.say("/effort max")
        assert current(editor.of("config_option_update")[-1].config_options)["effort"] == "max"
        await editor.say("go")
        assert (standin.bodies[0]["model"], standin.bodies[0]["reasoning_effort"]) == ("deepseek-next", "max")
        assert 0 < editor.of("usage_update")[0].used < editor.of("usage_update")[0].size
        loaded = await editor.agent.load_session(cwd=str(root), session_id=editor.id, mcp_servers=[])
    assert current(loaded.config_options) == {"mode": "ask", "model": "deepseek-next", "effort": "max"}


async def test_a_profile_is_among_the_models(root, standin):
    standin.script("done")
    async with connected(profiles={"work": {"base_url": f"{standin.url}/work", "model": "m"}}) as editor:
        await editor.open(root)
        profile = editor.opened.config_options[1].options[-1]
        chosen = await editor.agent.set_config_option("model", editor.id, profile.value)
        await editor.say("go")
    assert (current(chosen.config_options)["model"], standin.paths) == ("m", ["/work/chat/completions"])


async def test_without_a_key_the_editor_is_told_to_sign_in(root, standin, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.setattr(type(DEEPSEEK), "serves_at", lambda dialect, _: dialect is DEEPSEEK)
    async with connected() as editor:
        (method,) = (await editor.agent.initialize(protocol_version=1)).auth_methods
        for request in (editor.open(root), editor.agent.authenticate(method_id=method.id)):
            with pytest.raises(acp.RequestError, match="deeppilot acp --login") as refusal:
                await request
            assert refusal.value.code == SIGN_IN_NEEDED
        monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-stand-in-0123456789")
        await editor.agent.authenticate(method_id=method.id)
        await editor.open(root)


async def test_after_a_refused_key_the_terminal_signs_in_and_the_session_goes_on(root, standin, terminal, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    standin.key, standin.pages["/models"] = "sk-right-0123456789", {"data": [{"id": "deepseek-flash"}]}
    standin.script("done")
    async with connected() as editor:
        can_run_it = schema.ClientCapabilities(auth=schema.AuthCapabilities(terminal=True))
        (method,) = (await editor.agent.initialize(protocol_version=1, client_capabilities=can_run_it)).auth_methods
        await editor.open(root)
        with pytest.raises(acp.RequestError) as refusal:
            await editor.say("go")
        assert refusal.value.code == SIGN_IN_NEEDED
        signing_in = terminal("acp", *method.args)
        signing_in.wait_for("Paste your API key")
        signing_in.send(standin.key)
        signing_in.wait_for("*" * len(standin.key))
        signing_in.send("\r")
        assert signing_in.wait_for_exit() == 0
        assert await editor.say("again") == "end_turn"


async def test_sessions_are_listed_for_one_folder_or_for_all(root, standin):
    (other := root.with_name("other")).mkdir()
    standin.script("done", "done")
    async with connected() as editor:
        for folder in (root, other):
            await editor.open(folder)
            await editor.say(f"in {folder.name}")
        everywhere, here = await editor.agent.list_sessions(), await editor.agent.list_sessions(cwd=str(root))
    assert {(each.title, each.cwd) for each in everywhere.sessions} == {
        ("in project", str(root)),
        ("in other", str(other)),
    }
    assert [each.title for each in here.sessions] == ["in project"]
