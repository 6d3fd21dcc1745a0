"""`--local`, with a script in place of llama-server and a Hugging Face of our own."""

import hashlib
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from deeppilot import Session, events
from deeppilot.model.local.download import choose_files
from tests.support import web
from tests.support.events import end, of

FAKE = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

options = dict(zip(sys.argv, sys.argv[1:]))
weights, loading = open(options["-m"]).read(), [503]
if weights == "junk":
    sys.exit("error: invalid magic")

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(loading.pop() if loading else 200, {"data": [{"id": "m", "meta": {"n_ctx": int(options["-c"])}}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        said = json.dumps({"pid": os.getpid(), "weights": weights, "host": options["--host"]})
        known = self.headers["Authorization"] == "Bearer " + os.environ["LLAMA_API_KEY"]
        self.answer(200 if known else 401, {"choices": [{"message": {"content": said}, "finish_reason": "stop"}]})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

HTTPServer((options["--host"], int(options["--port"])), Handler).serve_forever()
"""


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (program := tmp_path / "bin/llama-server").write_text(f"#!{sys.executable} -IS\n{FAKE}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_ENDPOINT", "use-a-site-of-your-own")
    (tmp_path / "my model.gguf").write_text("weights")
    return str(tmp_path / "my model.gguf")


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


async def test_the_server_is_started_on_loopback_used_and_ended_and_resume_starts_it_again(turn, model):
    said = json.loads(end(await turn(local=model)).answer)
    assert (said["weights"], said["host"], is_gone(said["pid"])) == ("weights", "127.0.0.1", True)
    assert json.loads(end(await turn(resume=True)).answer)["pid"] != said["pid"]


async def test_a_server_that_dies_is_started_again_and_a_switch_ends_it(standin, root, model):
    standin.script("hosted")
    async with Session(root, local=model, context_window=9000, retry_delay=0.05) as session:
        os.kill(first := json.loads((await session.run("one")).answer)["pid"], signal.SIGKILL)
        second = json.loads((await session.run("two")).answer)["pid"]
        assert second != first
        session._live.configure(local="")
        assert ((await session.run("three")).answer, is_gone(second)) == ("hosted", True)


async def test_each_failure_to_start_says_why(turn, model, monkeypatch, tmp_path):
    assert "There is no file models/typo.gguf" in end(await turn(local="models/typo.gguf")).detail
    Path(model).write_text("junk")
    assert "invalid magic" in end(await turn(local=model)).detail
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "brew install llama.cpp" in end(await turn(local=model)).detail


class _Hub(web._Pages):
    do_HEAD = web._Pages.do_GET


async def test_a_repository_is_downloaded_once_with_progress_through_a_proxy(turn, monkeypatch):
    weights, commit = b"w" * 5000, "a" * 40
    listing = [{"type": "file", "path": name, "size": 5000, "oid": commit} for name in ("m-Q8_0.gguf", "m-Q4_K_M.gguf")]
    headers = {"Content-Length": 5000, "ETag": hashlib.sha256(weights).hexdigest(), "X-Repo-Commit": commit}
    with web.site() as hub, web.proxy(hub) as proxy:
        hub.RequestHandlerClass = _Hub
        hub.pages["/api/models/me/m/tree/main"] = (200, {}, json.dumps(listing).encode())
        hub.pages["/me/m/resolve/main/m-Q4_K_M.gguf"] = (200, headers, lambda ask: [weights] * (ask.command == "GET"))
        monkeypatch.setenv("HF_ENDPOINT", "http://hub.test")
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.port}")
        seen = await turn(local="me/m")
        assert json.loads(end(seen).answer)["weights"] == weights.decode()
        assert any("█" in event.text and "100%" in event.text for event in of(seen, events.Activity))
        hub.seen.clear()
        assert (end(await turn(local="me/m")).reason, hub.seen) == ("completed", [])
        assert "no GGUF file for Q2_K. m-Q4_K_M.gguf, m-Q8_0.gguf" in end(await turn(local="me/m:Q2_K")).detail


def test_all_parts_of_one_quantization_are_chosen():
    parts = ["q4/m-Q4_K_M-00001-of-00002.gguf", "q4/m-Q4_K_M-00002-of-00002.gguf"]
    names = ["README.md", "mmproj-Q4_K_M.gguf", "m-BF16.gguf", "m-F16.gguf", *parts]
    assert (choose_files(names, ""), choose_files(names, "f16")) == (parts, ["m-F16.gguf"])


async def test_servers_on_this_machine_are_found(standin, root):
    standin.pages["/v1/models"] = {"data": [{"id": "qwen"}]}
    with web.closed_port() as port:
        servers = {"ollama": f"http://127.0.0.1:{port}/v1", "lmstudio": f"{standin.url}/v1"}
        async with Session(root, local_servers=servers) as session:
            assert await session._live.find_local_servers() == {"lmstudio": "qwen"}
