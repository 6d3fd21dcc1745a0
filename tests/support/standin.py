"""A strict stand-in for a model server, on loopback. It streams scripted replies over all three protocols.

It refuses what each provider refuses, and notes each request that does not extend an earlier one, byte for byte.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import chat_api, messages_api, responses_api
from tests.support.chat_api import chunk

__all__ = ["APIS", "HANG_UP", "Raw", "Say", "StandIn", "call", "chunk", "error"]

APIS = {"chat": chat_api, "responses": responses_api, "messages": messages_api}


@dataclass
class Say:
    text: str = ""
    thought: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and its arguments, as a dict or as raw text."""
    finish: str | None = ""
    """None leaves the finish reason out."""
    piece: int = 24
    pause: float = 0
    hold: threading.Event | None = None
    """The stream stops before its end until this is set."""
    usage: dict | None = None

    @property
    def written_calls(self):
        return [(n, a if isinstance(a, str) else json.dumps(a, ensure_ascii=False)) for n, a in self.calls]

    @property
    def tokens(self):
        return len(self.thought + self.text + "".join(arguments for _, arguments in self.written_calls)) // 4 + 1

    def pieces(self, text):
        return [text[start : start + self.piece] for start in range(0, len(text), self.piece)]

    def wait(self):
        if self.hold:
            self.hold.wait(120)


@dataclass
class Raw:
    """A reply given as bytes, or as the chunks of a stream."""

    body: bytes | list
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def call(tool, /, thought="", **arguments):
    return Say(thought=thought, calls=[(tool, arguments)])


def error(status, message, **headers):
    return _failure(status, chat_api.refusal(message), {name.replace("_", "-"): each for name, each in headers.items()})


def _failure(status, body, headers=None):
    return Raw(json.dumps(body).encode(), status, headers or {})


class StandIn:
    def __init__(self):
        self.replies = []
        self.responder = None
        """Answers a request's body once the script is used up."""
        self.requests, self.headers, self.refused = [], [], []
        """Whatever the protocol, `requests` and what a responder gets have the shape of Chat Completions."""
        self.bodies, self.paths = [], []
        """The requests as they were sent, and where to."""
        self.breaks = []
        """The numbers of the requests that extend no earlier one."""
        self.expected_breaks = 0
        self.window = 1_048_576
        self.key = None
        self.pages = {}
        """What GET gives, by path."""
        self._heads = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies):
        """Each is a Say, a Raw, HANG_UP, plain text, or a function of the request's body that gives one."""
        self.replies += replies

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def verify(self):
        assert not self.refused
        if self.expected_breaks is not None:
            assert len(self.breaks) == self.expected_breaks, f"requests {self.breaks} missed the cache"

    @property
    def last(self):
        """The messages of the latest request."""
        return self.requests[-1]["messages"]

    @property
    def observations(self):
        return [message["content"] for message in self.last if message["role"] == "tool"]

    def answer(self, api, path, body, headers):
        """A Raw, HANG_UP, or a Say with the events that stream it."""
        with self._lock:
            if self.key and api.key_in(headers) != self.key:
                return _failure(401, api.refusal("Authentication Fails")), None
            if fault := api.violation(body, headers):
                self.refused.append(fault)
                return _failure(400, api.refusal(fault)), None
            request = api.as_chat(body)
            tokens, cached = self._count(api, body, opening=request["messages"][1:2])
            if too_long := api.overflow(tokens, body.get("max_tokens", 0), self.window):
                self.refused.append("overflow")
                return _failure(400, too_long), None
            self.requests.append(request)
            self.bodies.append(body)
            self.paths.append(path)
            self.headers.append(headers)
            reply = self.replies.pop(0) if self.replies else self.responder
        if reply is None:
            self.refused.append(f"the script has no reply for {request['messages'][-1]}")
            return error(400, "script ended"), None
        reply = reply(request) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str) else reply
        return reply, api.events(reply, body, tokens, cached) if isinstance(reply, Say) else None

    def _count(self, api, body, opening):
        """A request continues the conversation that has its first message, and must extend that one's last request."""
        parts = api.cached_parts(body)
        text = json.dumps(parts, ensure_ascii=False).encode()[:-1]
        earlier = [head for head in self._heads if head[0] == opening]
        extended = [head for head in earlier if text.startswith(head[1]) and api.finds_entry(body, head[2])]
        if earlier and not extended:
            self.breaks.append(len(self.requests))
        self._heads = [head for head in self._heads if head not in extended] + [(opening, text, len(parts))]
        return len(text) // 4, max((len(head[1]) // 4 for head in extended), default=0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        standin = self.server.standin
        page = standin.pages.get(self.path)
        if page is None:
            self._send(error(404, "Not Found"))
        elif standin.key and messages_api.key_in(self.headers) != standin.key:
            self._send(error(401, "Authentication Fails"))
        else:
            self._send(Raw(json.dumps(page).encode()))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for api in APIS.values() if self.path.endswith(api.PATH)), None)
        if api is None:
            return self.do_GET()
        reply, events = self.server.standin.answer(api, self.path, body, self.headers)
        with suppress(OSError):
            if reply is HANG_UP:
                self.connection.shutdown(socket.SHUT_RDWR)
            elif isinstance(reply, Say):
                self._stream(api, events, reply.pause)
            elif isinstance(reply.body, list):
                self._stream(api, reply.body, 0)
            else:
                self._send(reply)
        return None

    def _send(self, raw):
        self.send_response(raw.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(raw.body)} | raw.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw.body)

    def _stream(self, api, chunks, pause):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._write(b": keep-alive\n\n")
        for item in chunks:
            name = f"event: {item['type']}\n" if api is not chat_api and "type" in item else ""
            self._write(f"{name}data: {json.dumps(item, ensure_ascii=False)}\n\n".encode(errors="backslashreplace"))
            if pause:
                time.sleep(pause)
        if api is chat_api:
            self._write(b"data: [DONE]\n\n")
        self._write(b"")

    def _write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
