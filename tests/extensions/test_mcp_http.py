import asyncio
import json
import socket
import threading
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


async def test_a_server_made_with_the_official_sdk(turn, standin):
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    official = MCPServer("sums", log_level="ERROR")
    official.add_tool(add)
    web = uvicorn.Server(uvicorn.Config(official.streamable_http_app(), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        serving = asyncio.create_task(web.serve([listener]))
        standin.script(call("mcp__sums__add", a=40, b=2), call("mcp__sums__add", a="x"), "done")
        try:
            seen = await turn(mcp_servers={"sums": {"url": url}}, mode="yolo")
        finally:
            web.should_exit = True
            await serving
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
