import asyncio
import json
import socket
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.events import end, notices, results
from tests.support.mcp_server import respond
from tests.support.standin import call


class Handler(BaseHTTPRequestHandler):
    """It wants a token, and knows only the session that began last."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer open-sesame":
            return self.answer(401)
        if message.get("method") == "initialize":
            self.server.session += 1
        elif self.headers["Mcp-Session-Id"] not in (None, str(self.server.session)):
            return self.answer(404)
        response = respond(message)
        return self.answer(200, json.dumps(response).encode()) if response else self.answer(202)

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        if self.server.session and status == 200:
            self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.session = 0
        server.entry = {
            "url": f"http://127.0.0.1:{server.server_port}",
            "headers": {"Authorization": "Bearer ${TOKEN}"},
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@asynccontextmanager
async def serving(app):
    import uvicorn

    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            web.should_exit = True
            await task


async def test_a_server_made_with_the_official_sdk(turn, standin):
    from mcp.server.mcpserver import MCPServer

    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    official = MCPServer("sums", log_level="ERROR")
    official.add_tool(add)
    standin.script(call("mcp__sums__add", a=40, b=2), call("mcp__sums__add", a="x"), "done")
    async with serving(official.streamable_http_app()) as url:
        seen = await turn(mcp_servers={"sums": {"url": f"{url}/mcp"}}, mode="yolo")
    assert (results(seen), standin.observations[0], notices(seen)) == (["ok", "failed"], "42", "")


async def test_headers_are_sent_and_a_forgotten_session_is_begun_again(turn, standin, server):
    def restart(_):
        server.session += 1
        return call("mcp__s__echo", n=2)

    standin.script(call("mcp__s__echo", n=1), restart, "done")
    await turn(mcp_servers={"s": server.entry}, mode="yolo")
    assert standin.observations == ['echo got {"n": 1}', 'echo got {"n": 2}']


async def test_a_refused_token_is_named_by_its_status_and_never_quoted(turn, standin, server, monkeypatch):
    monkeypatch.setenv("TOKEN", "wrong-token")
    standin.script("done")
    said = notices(await turn(mcp_servers={"s": server.entry}))
    assert "401 Unauthorized" in said
    assert "wrong-token" not in said


async def test_a_server_that_does_not_listen_is_reported(turn, standin):
    standin.script("done")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        seen = await turn(mcp_servers={"s": {"url": f"http://127.0.0.1:{ours.getsockname()[1]}/mcp"}})
    assert "server s is out of reach" in notices(seen)
    assert end(seen).reason == "completed"


@pytest.mark.parametrize("declared", [{"transport": "sse"}, {}])
async def test_the_older_sse_transport_whether_it_is_declared_or_not(turn, standin, declared):
    from mcp.server.mcpserver import MCPServer

    official = MCPServer("sums", log_level="ERROR")
    official.add_tool(lambda a, b: int(a) + int(b), name="add")
    standin.script(call("mcp__sums__add", a="40", b="2"), "done")
    async with serving(official.sse_app()) as url:
        seen = await turn(mcp_servers={"sums": {"url": f"{url}/sse"} | declared}, mode="yolo")
    assert (standin.observations, notices(seen)) == (["42"], "")
