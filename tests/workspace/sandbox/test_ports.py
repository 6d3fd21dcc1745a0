import asyncio
import os
import socket
import sys

import pytest

from deeppilot import Session, events
from deeppilot.workspace.sandbox.network.sockets import listening_sockets
from tests.support.events import notices, of
from tests.support.sandbox import PYTHON, write
from tests.support.shell import until
from tests.support.standin import call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
SERVER = """
import socket, sys
servers = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
open("up", "w").close()
while True:
    client = servers[0].accept()[0]
    client.sendall(b"got " + client.makefile("rb").read())
    client.close()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_open(port):
    return port in {server.port for server in listening_sockets()}


async def exchange(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"this")
    writer.write_eof()
    try:
        return await reader.read()
    finally:
        writer.close()


@pytest.fixture
def serve(root, standin):
    """Has the model start a server on these ports as a job."""
    write(root / "server.py", SERVER)

    async def start(session, *ports):
        command = f"{PYTHON} server.py {' '.join(map(str, ports))}"
        standin.script(call("bash", command=command, run_in_background=True), "Started.")
        async for _ in session.turn("serve"):
            pass
        await until((root / "up").exists)
        return session._live

    return start


async def test_a_rule_leads_one_port_to_the_users_machine(auto, site):
    command = f"curl -s http://localhost:{site.port}/"
    seen, told = await auto(command, f"curl -s http://127.0.0.1:{site.port}/", allow=[f"net(localhost:{site.port})"])
    assert told == ["hello", "hello"]
    assert {event.host for event in of(seen, events.HostReached)} == {f"localhost:{site.port}"}


async def test_without_one_the_port_stays_shut_and_the_rule_is_named(auto, site):
    address = f"http://localhost:{site.port}/"
    _, told = await auto(f"curl -sS {address}", f"curl -s --noproxy '' {address}", allow=["net(*)"])
    assert all(f"net(localhost:{site.port})" in text for text in told)
    assert site.requests == []


async def test_the_rule_is_named_for_an_index_that_only_a_variable_names(auto, site, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://localhost:{site.port}/simple")
    pip = f"{sys.executable} -m pip download --disable-pip-version-check --retries 1 absent 2>&1 | grep refused"
    _, told = await auto(pip, "echo quiet >/dev/null")
    assert f"net(localhost:{site.port})" in told[0]
    assert told[1] == "(no output)"


async def test_a_jobs_port_opens_for_the_user_until_the_job_ends(root, serve):
    port = free_port()
    async with Session(root, mode="auto") as session:
        live = await serve(session, port)
        await until(lambda: f"http://localhost:{port}" in notices(live.events))
        assert await exchange(port) == b"got this"
        assert live.jobs()[0].addresses == (f"http://localhost:{port}",)
        await live.kill_job(live.jobs()[0].id)
        assert not is_open(port)


async def test_the_port_of_a_model_server_or_of_a_rule_is_never_taken(root, serve, site):
    of_model, of_rule = free_port(), free_port()
    options = {"local_servers": {"ollama": f"http://localhost:{of_model}/v1"}, "deny": [f"net(localhost:{of_rule})"]}
    async with Session(root, mode="auto", **options) as session:
        live = await serve(session, of_model, of_rule, site.port)
        await until(lambda: len(live.jobs()[0].addresses) == 3)
        opened = {one.text.values["port"]: one.text.values["address"] for one in of(live.events, events.Notice)}
        assert not is_open(of_model)
        assert not is_open(of_rule)
        assert not opened[site.port].endswith(f":{site.port}")
        assert await exchange(int(opened[of_model].rpartition(":")[2])) == b"got this"


async def test_the_model_is_told_a_jobs_address_without_asking_for_its_output(root, serve, standin, site):
    async with Session(root, mode="auto") as session:
        live = await serve(session, site.port)
        await until(lambda: live.jobs()[0].addresses)
        standin.script("Open it.")
        async for _ in session.turn("where?"):
            pass
        assert sum(live.jobs()[0].addresses[0] in note.text for note in of(live.events, events.Note)) == 1


async def test_the_setting_keeps_ports_shut(root, serve, standin):
    port = free_port()
    async with Session(root, mode="auto", open_job_ports=False) as session:
        await serve(session, port)
        standin.script(call("bash", command="true"), "Done.")  # The end of a command brings the ports up to date.
        async for _ in session.turn("again"):
            pass
        assert not is_open(port)
