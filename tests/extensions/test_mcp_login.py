import asyncio
import threading
import urllib.request
import webbrowser
from http.server import ThreadingHTTPServer

import pytest

from deeppilot import Session
from deeppilot.cli import mcp
from deeppilot.cli.arguments import parse
from tests.support.events import notices, results
from tests.support.oauth_server import Handler
from tests.support.standin import call


@pytest.fixture
def server(configure):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.access, server.guarded = f"http://127.0.0.1:{server.server_port}", "none", {"*": "read"}
        configure(f'[mcp_servers.s]\nurl = "{server.url}/mcp"')
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(workspace, monkeypatch):
    """`deeppilot mcp …`, with a browser whose user agrees at once."""
    monkeypatch.setattr(webbrowser, "open", lambda url: urllib.request.urlopen(url).close())
    return lambda *words: asyncio.to_thread(mcp.run, parse(["mcp", *words]), workspace)


async def test_a_sign_in_is_kept_like_a_key_renewed_and_forgotten(turn, standin, server, command, workspace):
    standin.expected_breaks = 1  # The first session has no tools of the server.

    def after_expiry(_):
        server.access = "expired"
        return call("mcp__s__echo")

    standin.script("done", lambda _: call("mcp__s__echo", leak=server.access), after_expiry, "done", "done")
    assert "deeppilot mcp login s" in notices(await turn())
    assert await command("login", "s") == 0
    [stored] = (workspace.home.config / "mcp-logins").iterdir()
    first = server.access
    assert stored.stat().st_mode & 0o777 == 0o600 and first in stored.read_text()
    assert results(await turn(mode="yolo")) == ["ok", "ok"] and server.access in stored.read_text()
    assert not any(first in log.read_text() for log in workspace.state.rglob("*.jsonl"))
    assert await command("logout", "s") == 0
    assert "deeppilot mcp login s" in notices(await turn())


@pytest.mark.parametrize("guarded", [{}, {"*": "read"}])
async def test_a_scope_that_only_a_call_needs_is_got_while_the_session_is_open(root, standin, server, command, guarded):
    server.guarded = guarded | {"tools/call": "write"}
    assert await command("login", "s") == 0
    standin.script(call("mcp__s__echo"), "done", call("mcp__s__echo"), "done")
    async with Session(root, mode="yolo") as session:
        await session.run("go")
        assert await command("login", "s") == 0
        await session.run("again")
    assert "deeppilot mcp login s" in standin.observations[0] and standin.observations[1] == "echo got {}"
    assert server.granted.split() == [*guarded.values(), "write"]
