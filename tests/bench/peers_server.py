"""The scripted server of the peer benchmark. Unlike the stand-in it parses next to nothing, so it costs little."""

import itertools
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.standin import chunk

MODEL = "deepseek-flash"
_OFFERS_TOOLS = re.compile(rb'"tools":\s*\[\s*\{')
_MOST_TOKENS = 100_000  # It never reports more, so that no agent compacts, and each carries its whole history.
_ids = itertools.count()


@dataclass
class Act:
    """A call. `tool` and `parameter` are patterns, looked up in the schemas that the agent itself sends."""

    tool: str
    parameter: str
    value: str
    proof: str
    """What the next request must hold, to show that the call really ran."""
    seconds: float = 0
    """How long the model thinks before it."""


@dataclass
class Write:
    """An answer, in pieces that are spread evenly over `seconds`."""

    pieces: list
    seconds: float = 0
    sent: list = field(default_factory=list)
    """When each piece went out."""


@dataclass
class Script:
    """The replies of one turn, and what the server saw of it."""

    replies: list
    first: dict | None = None
    asked: list = field(default_factory=list)
    """When each request had arrived."""
    answered: list = field(default_factory=list)
    fault: str = ""

    def gaps(self):
        return [asked - answered for answered, asked in zip(self.answered, self.asked[1:], strict=False)]

    def next(self, body, now):
        step = len(self.asked)
        self.asked.append(now)
        self.first = self.first or json.loads(body)
        if step >= len(self.replies):
            self.fault = "it asked for more replies than the script has"
        elif step and body.rfind(self.replies[step - 1].proof.encode()) < 0:
            self.fault = f"the call of step {step} did not run: {str(json.loads(body)['messages'][-1])[:300]}"
        return Write(["The benchmark stops here."]) if self.fault else self.replies[step]

    def spell(self, act):
        """The call in the agent's own words. Other text that the tool requires, such as a description, is filled."""
        for tool in (entry["function"] for entry in self.first["tools"]):
            schema = tool["parameters"]
            names = [name for name in schema.get("properties", ()) if re.search(act.parameter, name, re.IGNORECASE)]
            if names and re.fullmatch(act.tool, tool["name"], re.IGNORECASE):
                arguments = dict.fromkeys(schema.get("required", ()), "benchmark") | {names[0]: act.value}
                return {"name": tool["name"], "arguments": json.dumps(arguments)}
        self.fault = f"it offers no tool like {act.tool}"
        return {"name": "missing", "arguments": "{}"}


class Server(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = Script([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, *replies):
        self.script = Script(list(replies))
        return self.script

    def handle_error(self, *_):
        """An agent is ended with its connections open."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._whole({"object": "list", "data": [{"id": MODEL, "object": "model"}]})

    def do_POST(self):
        body, script = self._body(), self.server.script
        now = time.perf_counter()
        tokens = min(len(body) // 4, _MOST_TOKENS)
        usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
        if _OFFERS_TOOLS.search(body):
            self._stream(script, script.next(body, now), usage)
            script.answered.append(time.perf_counter())
        elif json.loads(body).get("stream"):  # A request on the side, as for the session's title.
            self._stream(script, Write(["A benchmark"]), usage)
        else:
            choice = {"index": 0, "message": {"role": "assistant", "content": "A benchmark"}, "finish_reason": "stop"}
            self._whole(_envelope("chat.completion") | {"choices": [choice], "usage": usage})

    def _body(self):
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def _whole(self, answer):
        data = json.dumps(answer).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(data)
        self.wfile.write(head + data)

    def _stream(self, script, reply, usage):
        envelope = _envelope("chat.completion.chunk")

        def event(item):
            return _framed(b"data: %s\n\n" % json.dumps(envelope | item, ensure_ascii=False).encode())

        data = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        data += event(chunk(role="assistant", reasoning_content="The next step is clear."))
        if isinstance(reply, Act):
            call = {"index": 0, "id": f"call{next(_ids):05}", "type": "function", "function": script.spell(reply)}
            if reply.seconds:
                self.wfile.write(data)
                data = b""
                time.sleep(reply.seconds)
            data += event(chunk(tool_calls=[call]))
        else:
            events = [event(chunk(content=piece)) for piece in reply.pieces]
            start = time.perf_counter()
            for number, piece in enumerate(events):
                with suppress(ValueError):  # It is late already.
                    time.sleep(start + reply.seconds * number / len(events) - time.perf_counter())
                reply.sent.append(time.perf_counter())
                self.wfile.write(data + piece)
                data = b""
        data += event(chunk("tool_calls" if isinstance(reply, Act) else "stop", content="") | {"usage": usage})
        self.wfile.write(data + _framed(b"data: [DONE]\n\n") + _framed(b""))


def _envelope(kind):
    return {"id": f"reply{next(_ids)}", "object": kind, "created": int(time.time()), "model": MODEL}


def _framed(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
