import asyncio
import json

import pytest

from deeppilot import Session
from deeppilot.core.ports import ToolError
from deeppilot.extensions.mcp import on_demand
from tests.support.events import notices, results
from tests.support.files import save
from tests.support.mcp_server import MANY, settings
from tests.support.standin import call

FULL = {"s": settings("full")}


async def test_cwd_instructions_structured_content_roots_and_resources_are_used(turn, standin, root):
    (root / "sub").mkdir()
    save(root / ".mcp.json", {"mcpServers": {"s": settings("full", cwd="${CLAUDE_PROJECT_DIR}/sub")}})
    standin.script(
        call("mcp__s__cwd"),
        call("mcp__s__summary"),
        call("mcp__s__ask_client", method="roots/list"),
        call("mcp__s__read_mcp_resource"),
        call("mcp__s__read_mcp_resource", uri="db://schema"),
        "done",
    )
    assert not notices(await turn(trust=True, allow=["mcp__s"]))
    cwd, summary, roots, listed, read = standin.observations
    assert (cwd, summary) == (str(root / "sub"), 'Found 1 row.\n{"rows": [{"id": 71}]}')
    assert json.loads(roots) == {"roots": [{"uri": root.as_uri(), "name": "project"}]}
    assert "db://schema" in listed and "CREATE TABLE" in read
    assert "Call echo before all else." in standin.last[0]["content"]


async def test_a_prompt_is_a_slash_command_and_a_resource_can_be_attached(root, standin):
    save(root / "notes.txt", "the user's notes")
    standin.script("one", "two", "three")
    async with Session(root, mcp_servers=FULL) as session:
        await session.run("/mcp__s__review a.py bugs and style")
        assert standin.last[-1]["content"] == 'Review {"file": "a.py", "focus": "bugs and style"} like @notes.txt'
        await session.run('/s:review focus="a b" c.py')
        assert '{"file": "c.py", "focus": "a b"}' in standin.last[-1]["content"]
        await session.run("Explain @s:db://schema.")
        assert "CREATE TABLE" in standin.last[-1]["content"]
        with pytest.raises(ToolError, match=r"needs file.*FILE \[FOCUS\]"):
            await session._live.compose("/mcp__s__review")


async def test_a_form_is_asked_field_by_field_and_the_users_time_does_not_count(root, standin, turn):
    standin.expected_breaks = 1  # A second session.
    fields = {
        "age": {"type": "integer", "minimum": 0},
        "size": {"type": "string", "oneOf": [{"const": "l", "title": "Large"}]},
        "agree": {"type": "boolean"},
        "note": {"type": "string"},
    }
    schema = {"type": "object", "properties": fields, "required": ["age"]}
    form = call(
        "mcp__s__ask_client", method="elicitation/create", params={"message": "Who?", "requestedSchema": schema}
    )
    answers, asked = ["-1", "30", "Large", "No", "Leave it out", ""], []

    async def answer(question):
        asked.append(question.text)
        await asyncio.sleep(1.1 if len(asked) == 1 else 0)
        return answers.pop(0)

    standin.script(form, form, "done", form, "done")
    servers = {"s": settings("full", timeout=1)}
    async with Session(root, mcp_servers=servers, approve=lambda _: True, answer=answer) as session:
        await session.run("go")
    filled = {"action": "accept", "content": {"age": 30, "size": "l", "agree": False}}
    assert [*map(json.loads, standin.observations)] == [filled, {"action": "decline"}]
    assert asked[0] == "The MCP server s asks: Who?\nage" and "not a number" in asked[1]
    await turn(mcp_servers=FULL, mode="yolo")
    assert json.loads(standin.observations[0]) == {"action": "cancel"}


async def test_a_changed_list_reaches_the_model(turn, standin):
    standin.expected_breaks = 1  # The change itself.
    standin.script(call("mcp__s__grow"), call("mcp__s__grown"), "done")
    assert results(await turn(mcp_servers=FULL, mode="yolo")) == ["ok", "ok"]
    assert ["mcp__s__grown" in str(request["tools"]) for request in standin.requests] == [False, True, True]


async def test_200_tools_add_under_4_kb_and_the_cache_holds(turn, standin):
    standin.expected_breaks = 1  # The first session has no server.
    standin.script(
        "done",
        call("mcp_schema", query="list_issue_7"),
        call("mcp_schema", query="grow"),
        call("mcp_call", name="mcp__s__list_issue_7", arguments={"id": 1}),
        call("mcp_call", name="delete_issue_7", arguments={"id": 1}),
        call("mcp_call", name="update_issue_7", arguments="{}"),
        call("mcp__s__grow"),
        call("mcp_call", name="grown"),
        "done",
        "resumed",
    )
    guard = {"event": "before_tool", "tools": ["mcp__s__update*"], "command": "exit 1"}
    options = {"mcp_servers": {"s": settings("many", "full")}, "deny": ["mcp__s__delete_*"], "hooks": [guard]}
    await turn(mode="yolo")
    seen = await turn(mode="yolo", **options)
    assert results(seen) == ["ok", "ok", "ok", "denied", "denied", "ok", "ok"] and not notices(seen)
    assert '"id": {' in standin.observations[0] and standin.observations[2] == 'list_issue_7 got {"id": 1}'
    assert len(json.dumps(standin.requests[1])) - len(json.dumps(standin.requests[0])) < 4000
    assert "cache" not in notices(await turn("again", resume=True, **options))


@pytest.mark.parametrize("servers", [1, 10, 40])
def test_the_names_keep_to_their_room_however_long_they_are(servers):
    names = {f"mcp__server{n}__": [f"{m}{'x' * 40}" for m in range(200 // servers)] for n in range(servers)}
    text = on_demand.listing(names)
    assert len(json.dumps(text)) < 3500 and all(prefix in text for prefix in names)
    assert all(name in on_demand.listing({"mcp__s__": MANY[:100]}).split() for name in MANY[:100])
