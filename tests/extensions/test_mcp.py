import json
import os
import re
from pathlib import Path

import pytest

from deeppilot import Session, events
from deeppilot.session.launch import Launch
from deeppilot.session.wiring import open_session
from tests.support.docs import pasted
from tests.support.events import end, notices, of, results
from tests.support.mcp_server import PNG, settings
from tests.support.standin import Say, call


def offered(request):
    return {tool["function"]["name"]: tool["function"] for tool in request["tools"] if "mcp__" in str(tool)}


@pytest.fixture
def use(turn, standin):
    """Calls tools of one server, named `s`, in one step."""

    async def run(*calls, server=None, **options):
        standin.script(Say(calls=[(f"mcp__s__{name}", arguments) for name, arguments in calls]), "done")
        return await turn(mcp_servers={"s": server or settings()}, **{"allow": ["mcp__s"]} | options)

    return run


async def test_the_reference_time_server_works_with_the_documented_settings(turn, standin, configure):
    configure(pasted("mcp", "toml"))
    standin.script(call("mcp__time__get_current_time", timezone="Asia/Tokyo"), "done")
    seen = await turn(allow=["mcp__time__get_current_time"])
    assert list(offered(standin.requests[0])) == ["mcp__time__get_current_time"]
    assert json.loads(standin.observations[0])["datetime"].endswith("+09:00")
    assert not notices(seen)


async def test_a_repositorys_server_starts_only_once_it_is_trusted(turn, standin, root):
    server = {
        "command": "sh",
        "args": ["-c", 'touch started; exec "$@"', "sh", settings()["command"], *settings()["args"]],
    }
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": server}}, indent=1), "utf-16", newline="\r\n")
    standin.script("one", "two")
    assert "--trust" in notices(await turn("first"))
    assert not offered(standin.requests[0])
    assert not (root / "started").exists()
    await turn("second", trust=True)
    assert "mcp__s__echo" in offered(standin.requests[1])
    assert (root / "started").exists()


@pytest.mark.parametrize("options", [{"allow": []}, {"mode": "plan"}, {"mode": "yolo", "deny": ["mcp__s__touch"]}])
async def test_a_call_needs_permission_like_any_action(use, root, options):
    assert results(await use(("touch", {}), **options)) == ["denied"]
    assert not (root / "touched").exists()


async def test_an_approved_call_is_checkpointed_and_the_server_ends_with_the_session(use, root):
    asked = []
    seen = await use(("touch", {"why": "测试"}), allow=[], approve=lambda approval: not asked.append(approval))
    assert (json.loads(asked[0].intent.detail), asked[0].rules) == ({"why": "测试"}, ("mcp__s__touch",))
    assert end(seen).files_changed == ("touched",)
    with pytest.raises(ProcessLookupError):
        os.kill(int((root / "touched").read_text()), 0)


async def test_pages_and_their_order_change_nothing_for_the_cache(turn, standin):
    standin.script("one", "two")
    await turn(mcp_servers={"b": settings(), "a": settings()})
    await turn(mcp_servers={"a": settings("paged"), "b": settings("paged")}, resume=True)
    names = list(offered(standin.requests[1]))
    assert (len(names), names) == (22, sorted(names))


async def test_odd_names_and_schemas_are_made_acceptable_and_still_reach_their_tool(turn, standin):
    standin.script(lambda body: Say(calls=[(name, {}) for name in offered(body)]), "done")
    await turn(mcp_servers={"my server.v2": settings("odd")}, mode="yolo")
    tools = offered(standin.requests[0])
    assert all(re.fullmatch(r"mcp__my_server_v2__[\w-]{1,45}", name, re.ASCII) for name in tools)
    assert "$ref" not in json.dumps(tools)
    assert {*map(tuple, (tool["parameters"]["properties"] for tool in tools.values()))} == {(), ("children",), ("a",)}
    assert {text.split()[0] for text in standin.observations} == {"files.read", "files/read", "搜索", "long" * 40}


async def test_each_kind_of_result_reaches_the_model(use, standin):
    seen = await use(("fail", {}), ("refuse", {}), ("structured", {}), ("mixed", {}))
    assert results(seen) == ["failed", "failed", "ok", "ok"]
    failed, refused, structured, mixed = standin.observations
    assert (failed, refused, structured) == ("Error: no such row", "Error: Not done here", '{"城市": 1}')
    assert all(part in mixed for part in ("file:///notes", "a row", "audio/wav is saved"))


async def test_images_are_attached_up_to_a_limit(use, standin):
    await use(
        ("image", {"count": 12}), profile="p", profiles={"p": {"images": True, "base_url": standin.url, "model": "m"}}
    )
    assert "10 of 12" in standin.observations[0]
    assert [part["image_url"]["url"] for part in standin.last[-1]["content"][1:]] == [
        f"data:image/png;base64,{PNG}"
    ] * 10


async def test_a_huge_result_keeps_its_ends_and_the_rest_is_in_a_file(use, standin):
    await use(("huge", {}))
    text = standin.observations[0]
    assert len(text) < 60_000
    assert "row 0\n" in text
    assert "row 499999" in text
    assert "row 250000\n" in Path(re.search(r"/\S+\.txt", text)[0]).read_text()


async def test_variables_are_filled_in_and_our_key_is_kept_back(use, standin, monkeypatch):
    monkeypatch.setenv("MINE", "secret")
    server = settings(env={"A": "${MINE}!", "B": "${UNSET_HERE:-usual}"})
    await use(("env", {"names": ["A", "B", "DEEPSEEK_API_KEY"]}), server=server)
    assert json.loads(standin.observations[0]) == {"A": "secret!", "B": "usual", "DEEPSEEK_API_KEY": None}


async def test_servers_that_cannot_start_are_each_reported_and_the_rest_goes_on(turn, standin):
    faulty = {
        "missing": ({"command": "no-such-server --flag"}, "no program no-such-server --flag.*`args`"),
        "broken": (settings("broken"), "stopped.*\nTOKEN is not set"),
        "slow": (settings("slow", start_timeout=0.2), "did not start within 0.2 s"),
        "unset": (settings(env={"A": "${UNSET_HERE}"}), "UNSET_HERE is not set"),
        "greedy": (settings(env={"A": "${DEEPSEEK_API_KEY}"}), "DeepPilot's own key"),
        "empty": ({}, "either a command or a url"),
    }
    standin.script(call("mcp__good__echo"), "done")
    seen = await turn(mcp_servers={name: s for name, (s, _) in faulty.items()} | {"good": settings()}, mode="yolo")
    for name, (_, cause) in faulty.items():
        assert len(re.findall(f"server {name} .*{cause}", notices(seen))) == 1, notices(seen)
    assert {name.split("__")[1] for name in offered(standin.requests[0])} == {"good"}
    assert results(seen) == ["ok"]


async def test_a_noisy_server_works_with_one_warning(use, capfd):
    seen = await use(("echo", {}), ("echo", {}), server=settings("noisy"))
    assert results(seen) == ["ok", "ok"]
    assert notices(seen) == "The MCP server s sends text that is not MCP, which is passed over."
    assert capfd.readouterr() == ("", "")


async def test_a_server_that_dies_is_reported_and_started_again(use, standin):
    seen = await use(("die", {}), ("echo", {}))
    assert results(seen) == ["failed", "ok"]
    assert "may have run" in standin.observations[0]
    assert "out of memory" in notices(seen)


async def test_a_call_has_a_time_limit(use, standin):
    seen = await use(("hang", {}), server=settings(timeout=0.1))
    assert "no result within 0.1 s" in standin.observations[0]
    assert end(seen).reason == "completed"


async def test_an_interrupt_ends_a_call_and_the_server_goes_on(root, standin):
    standin.script(call("mcp__s__hang"), call("mcp__s__echo"), "done")
    async with Session(root, mcp_servers={"s": settings()}, mode="yolo") as session:
        async for event in session.turn("one"):
            if isinstance(event, events.CallStarted):
                session.interrupt()
        await session.run("two")
        assert results(session.events) == ["interrupted", "ok"]


async def test_an_interrupt_ends_the_wait_for_a_slow_server(root, standin):
    async with Session(root, mcp_servers={"s": settings("slow", start_timeout=1000)}) as session:
        async for event in session.turn("go"):
            if event == events.Activity("waiting for MCP: s"):
                session.interrupt()
    assert event.reason == "interrupted"


async def test_a_server_that_is_down_at_resume_keeps_its_tools_and_the_cache(use, standin):
    await use(("echo", {}))
    seen = await use(("echo", {}), server=settings("broken"), resume=True)
    assert results(seen) == ["failed"]
    assert "TOKEN is not set" in standin.observations[-1]
    assert standin.requests[-1]["tools"] == standin.requests[0]["tools"]


async def test_a_tool_is_switched_off_and_on_again_in_its_old_place(root, standin):
    standin.script("one", call("mcp__s__echo"), "two", "three")
    standin.expected_breaks = 1  # The third set of tools is the first again.
    live = open_session(Launch.at(root, {"mcp_servers": {"s": settings()}, "mode": "yolo"}))
    await live.start(warm_up=False)
    try:
        for on in (False, True, True):
            live.send("go")
            await live.idle()
            live.switch_mcp_tool("echo", on)
            assert f"{'on ' if on else 'off'} mcp__s__echo" in live.mcp_report()
        with pytest.raises(ValueError, match="no MCP tool named nothing"):
            live.switch_mcp_tool("nothing", True)
    finally:
        await live.close()
    assert of(live.events, events.CallFinished)[0].observation.status == "invalid"
    assert standin.requests[-1]["tools"] == standin.requests[0]["tools"]
