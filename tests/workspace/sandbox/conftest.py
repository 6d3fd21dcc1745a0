import os
import socket

import pytest

from tests.support.hosts import Site
from tests.support.shell import Terminal
from tests.support.standin import call


@pytest.fixture(autouse=True)
def user(isolated, tmp_path, monkeypatch):
    """The user's home folder. It holds all of a test's files, so the private /tmp covers none of them."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.upper().startswith(("XDG_CACHE_HOME", "PIP_", "NPM_CONFIG_", "UV_", "CARGO_")):
            monkeypatch.delenv(name)
    return tmp_path.resolve()


@pytest.fixture
async def terminal(workspace):
    async with Terminal(workspace, sandboxed=True) as terminal:
        yield terminal


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The names that DeepPilot resolved. Each leads to loopback, so that no test asks a name server."""
    names, real = [], socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        if host != "127.0.0.1":
            names.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.fixture
def auto(turn, standin):
    """Runs a turn in mode auto, of calls or the texts of commands. Returns the events and the observations."""

    async def run(*calls, **options):
        standin.script(*(call("bash", command=one) if isinstance(one, str) else one for one in calls), "Done.")
        standin.expected_breaks = None
        seen = await turn(**{"mode": "auto"} | options)
        return seen, standin.observations

    return run
