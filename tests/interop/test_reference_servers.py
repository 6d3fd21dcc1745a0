"""The protocol's own "everything" and "filesystem" servers."""

import os
import socket
import subprocess

import pytest

from deeppilot import Session
from tests.support.events import notices, results
from tests.support.standin import Say, call


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(programs, request):
    program, transport = str(programs / "mcp-server-everything"), request.param
    if transport == "stdio":
        yield {"command": program}
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with subprocess.Popen(
        [program, transport], env=os.environ | {"PORT": port}, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as server:
        next(line for line in server.stderr if port.encode() in line)
        yield {"url": f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"}
        server.terminate()


def fill_in(question):
    labels = [label for label, _ in question.options]
    return "Leave it out" if "Leave it out" in labels else "Ada"


async def test_everything(root, standin, everything):
    calls = {
        "get-sum": {"a": 40, "b": 2},
        "get-structured-content": {"location": "Chicago"},
        "get-roots-list": {},
        "trigger-elicitation-request": {},
        "read_mcp_resource": {},
    }
    standin.script(Say(calls=[(f"mcp__e__{name}", arguments) for name, arguments in calls.items()]), "done", "done")
    async with Session(root, mcp_servers={"e": everything}, approve=lambda _: True, answer=fill_in) as session:
        seen = [event async for event in session.turn("go")]
        assert (set(results(seen)), notices(seen)) == ({"ok"}, "")
        total, weather, roots, form, resources = standin.observations
        assert "42" in total and weather.count("temperature") == 1 and root.as_uri() in roots and "Ada" in form
        assert "demo://resource/" in resources and "The MCP server e says" in standin.last[0]["content"]
        await session.run("/mcp__e__args-prompt Paris")
        assert "Paris" in standin.last[-1]["content"]


async def test_filesystem_takes_its_folder_from_our_roots(programs, turn, standin, root):
    def write(_):
        return call("mcp__f__write_file", path=str(root / "a.txt"), content="written")

    standin.script(call("mcp__f__list_allowed_directories"), write, "done")
    seen = await turn(mcp_servers={"f": {"command": str(programs / "mcp-server-filesystem")}}, mode="yolo")
    assert results(seen) == ["ok", "ok"] and standin.observations[0].count(str(root)) == 1
    assert (root / "a.txt").read_text() == "written"
