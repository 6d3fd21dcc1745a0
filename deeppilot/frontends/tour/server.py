"""Serves the recording on loopback as a model server would, so that the tour takes the same path as real work."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from deeppilot.core.values import Json
from deeppilot.frontends.tour.replies import RecordedReply, Recording

_PIECE_LENGTH = 4
_PIECE_SECONDS = 0.02


@contextmanager
def serving(recording: Recording) -> Iterator[str]:
    """Yields the base URL."""
    with HTTPServer(("127.0.0.1", 0), partial(_Handler, recording)) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, recording: Recording, *arguments: Any) -> None:
        self._recording = recording
        super().__init__(*arguments)

    def log_message(self, format: str, *arguments: Any) -> None:
        """The app has the terminal."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        reply = self._recording.reply_to(str(json.loads(body)["messages"][-1].get("content")))
        with suppress(OSError):  # The user may interrupt.
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for choice in _choices(reply):
                self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
                time.sleep(_PIECE_SECONDS)
            self.wfile.write(b"data: [DONE]\n\n")

    def do_GET(self) -> None:
        self.send_error(404)


def _choices(reply: RecordedReply) -> Iterator[Json]:
    for field, text in (("reasoning_content", reply.thought), ("content", reply.text)):
        for start in range(0, len(text), _PIECE_LENGTH):
            yield {"index": 0, "delta": {field: text[start : start + _PIECE_LENGTH]}}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{time.monotonic_ns()}", "type": "function", "function": function}
        yield {"index": 0, "delta": {"tool_calls": [call]}}
    yield {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
