"""A strict stand-in for a model server, on loopback. It streams scripted replies as DeepSeek does.

It refuses what DeepSeek refuses, and notes each request that does not extend an earlier one, byte for byte.
"""

import itertools
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.rules import violation

_ids = itertools.count(1)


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
    body = {"error": {"message": message, "type": "error", "param": None, "code": "invalid_request_error"}}
    return Raw(json.dumps(body).encode(), status, {name.replace("_", "-"): value for name, value in headers.items()})


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


class StandIn:
    def __init__(self):
        self.replies = []
        self.responder = None
        """Answers a request's body once the script is used up."""
        self.requests, self.headers, self.refused = [], [], []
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

    def answer(self, body, headers):
        with self._lock:
            if self.key and headers.get("Authorization") != f"Bearer {self.key}":
                return error(401, "Authentication Fails"), None
            if fault := violation(body):
                self.refused.append(fault)
                return error(400, fault), None
            tokens, cached = self._count(body)
            if tokens + (allowed := body.get("max_tokens", 0)) > self.window:
                self.refused.append("overflow")
                said = f"This model's maximum context length is {self.window} tokens. However, you requested"
                return error(400, f"{said} {tokens + allowed} tokens"), None
            self.requests.append(body)
            self.headers.append(headers)
            reply = self.replies.pop(0) if self.replies else self.responder
        if reply is None:
            self.refused.append(f"the script has no reply for {body['messages'][-1]}")
            return error(400, "script ended"), None
        reply = reply(body) if callable(reply) else reply
        usage = {
            "prompt_tokens": tokens,
            "prompt_cache_hit_tokens": cached,
            "prompt_cache_miss_tokens": tokens - cached,
        }
        return Say(reply) if isinstance(reply, str) else reply, usage

    def _count(self, body):
        """A request continues the conversation that has its first message, and must extend that one's last request."""
        fixed = [body.get(name) for name in ("model", "thinking", "reasoning_effort", "tools")]
        text = json.dumps([fixed, *body["messages"]], ensure_ascii=False).encode()[:-1]
        opening = body["messages"][1:2]
        earlier = [head for head in self._heads if head[0] == opening]
        extended = [head for head in earlier if text.startswith(head[1])]
        if earlier and not extended:
            self.breaks.append(len(self.requests))
        self._heads = [head for head in self._heads if head not in extended] + [(opening, text)]
        return len(text) // 4, max((len(head[1]) // 4 for head in extended), default=0)


def _chunks(say, usage):
    def pieces(text):
        return [text[start : start + say.piece] for start in range(0, len(text), say.piece)]

    yield chunk(role="assistant", content=None, reasoning_content="")
    yield from (chunk(content=None, reasoning_content=piece) for piece in pieces(say.thought))
    yield from (chunk(content=piece, reasoning_content=None) for piece in pieces(say.text))
    size = len(say.thought + say.text)
    for index, (name, arguments) in enumerate(say.calls):
        start = {"id": f"call_{next(_ids):04}", "type": "function", "function": {"name": name, "arguments": ""}}
        yield chunk(tool_calls=[{"index": index} | start])
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        yield from (chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in pieces(written))
        size += len(written)
    if say.hold:
        say.hold.wait(120)
    if say.finish is not None:
        reasoning = {"reasoning_tokens": len(say.thought) // 4}
        usage = usage | {"completion_tokens": size // 4 + 1, "completion_tokens_details": reasoning} | (say.usage or {})
        yield chunk(say.finish or ("tool_calls" if say.calls else "stop"), content="") | {"usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.standin.pages.get(self.path)
        self._send(error(404, "Not Found") if page is None else Raw(json.dumps(page).encode()))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self.do_GET()
        reply, usage = self.server.standin.answer(body, self.headers)
        with suppress(OSError):
            if reply is HANG_UP:
                self.connection.shutdown(socket.SHUT_RDWR)
            elif isinstance(reply, Say):
                self._stream(_chunks(reply, usage), reply.pause)
            elif isinstance(reply.body, list):
                self._stream(reply.body, 0)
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

    def _stream(self, chunks, pause):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._write(b": keep-alive\n\n")
        for item in chunks:
            self._write(b"data: %s\n\n" % json.dumps(item, ensure_ascii=False).encode(errors="backslashreplace"))
            if pause:
                time.sleep(pause)
        self._write(b"data: [DONE]\n\n")
        self._write(b"")

    def _write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
