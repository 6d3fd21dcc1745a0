"""Every name here leads to a server of the test's own, on loopback."""

import asyncio
import base64
import os
import signal
import sys
import time
from contextlib import suppress

import pytest

from deeppilot import events
from deeppilot.core.ports import Answer
from deeppilot.workspace.sandbox.network import host_approval
from tests.support.events import notices, of
from tests.support.hosts import UsersProxy
from tests.support.sandbox import PYTHON, write
from tests.support.shell import until
from tests.support.standin import call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


@pytest.fixture
def users_proxy(site, monkeypatch):
    with UsersProxy(site) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.port}")
        yield proxy


def answering(*answers):
    def approve(approval):
        approve.asked.append(approval)
        return answers[len(approve.asked) - 1]

    approve.asked = []
    return approve


async def test_headless_a_host_is_refused_unresolved_and_named_whatever_became_of_the_output(auto, site, looked_up):
    seen, [told] = await auto(f"curl -s http://mirror.test:{site.port}/ >/dev/null 2>&1; true")
    assert f"--allow 'net(mirror.test:{site.port})'" in told
    assert f"net(mirror.test:{site.port})" in notices(seen)
    assert (site.requests, looked_up, of(seen, events.HostReached)) == ([], [], [])


async def test_a_yes_holds_for_one_command_and_always_saves_the_rule(auto, users_proxy):
    approve = answering(Answer("once"), Answer("session"))
    twice = "curl -s http://pkg.test/ & curl -sp http://PKG.test./; wait"
    seen, told = await auto(twice, twice + " ", "curl -s http://pkg.test:8000/", approve=approve)
    assert told == ["hellohello", "hellohello", "hello"]
    assert [(one.intent.hosts, one.rules) for one in approve.asked] == [(("pkg.test:80",), ("net(pkg.test)",))] * 2
    assert [(one.key, one.host, one.approved_by) for one in of(seen, events.HostReached)] == [
        (of(seen, events.CallStarted)[number].key, host, by)
        for number, (host, by) in enumerate(
            [("pkg.test:80", "the user"), ("pkg.test:80", "the user"), ("pkg.test:8000", "rule net(pkg.test)")]
        )
    ]


async def test_a_no_is_not_asked_again_and_its_reason_reaches_the_model(auto, users_proxy):
    approve = answering(Answer("reject", "use the vendored copy"))
    _, [told] = await auto("curl -sf http://pkg.test/ || curl -sf http://pkg.test/", approve=approve)
    assert "pkg.test:80" in told
    assert "use the vendored copy" in told
    assert (len(approve.asked), users_proxy.asked) == (1, [])


async def test_while_the_user_thinks_the_clock_stops_and_so_does_the_command(auto, users_proxy, root, monkeypatch):
    monkeypatch.setattr(host_approval, "SECONDS_BEFORE_PAUSE", 0)

    async def approve(approval):
        await asyncio.sleep(0.5)
        (root / "go").touch()
        await asyncio.sleep(5.7)  # Longer than the command may take.
        approve.ticked = (root / "tick").exists()
        return True

    command = "curl -s http://pkg.test/ & until [ -e go ]; do sleep 0.1; done; touch tick; wait"
    _, [told] = await auto(call("bash", command=command, timeoutMs=6000), approve=approve)
    assert (told, approve.ticked) == ("hello", False)


async def test_a_paused_command_goes_on_in_whatever_order_its_processes_get_the_signals(auto, users_proxy, monkeypatch):
    def children_stop_first(pids, number):  # As when the parent is slow to be scheduled, or the numbers have wrapped.
        for pid in sorted(pids, reverse=number == signal.SIGSTOP):
            if number == signal.SIGCONT:
                time.sleep(0.05)
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    async def approve(approval):
        await asyncio.sleep(0.3)
        return True

    monkeypatch.setattr(host_approval, "SECONDS_BEFORE_PAUSE", 0)
    monkeypatch.setattr(host_approval, "_signal", children_stop_first)
    _, told = await auto(call("bash", command="curl -s http://pkg.test/; true", timeoutMs=15_000), approve=approve)
    assert told == ["hello"]


async def test_a_question_is_withdrawn_when_the_command_ends(auto, users_proxy, root):
    async def approve(approval):
        (root / "asked").touch()
        await asyncio.Future()

    command = "curl -s http://pkg.test/ & until [ -e asked ]; do sleep 0.02; done; kill $!; wait"
    _, [told] = await auto(command, approve=approve)
    assert "while the user was being asked about pkg.test:80" in told


async def test_a_name_with_a_private_address_needs_its_own_rule(auto, site):
    command = " ".join(f"curl -s http://{name}:{site.port}/;" for name in ("named.corp.test", "other.corp.test"))
    _, [told] = await auto(command, allow=["net(*)", "net", "net(*.corp.test)", "net(named.corp.test)"])
    assert f"net(other.corp.test:{site.port})" in told and "no wildcard allows" in told
    assert [headers["Host"] for _, headers in site.requests] == [f"named.corp.test:{site.port}"]


async def test_the_users_proxy_resolves_names_and_its_password_stays_outside(auto, users_proxy, monkeypatch, looked_up):
    monkeypatch.setenv("ALL_PROXY", f"http://me:p%40ss@127.0.0.1:{users_proxy.port}")
    command = "curl -s http://a.test/; curl -sp http://b.test:443/; curl -sf http://c.test/; env | grep -c p%40ss"
    _, [told] = await auto(command, allow=["net(*)"], deny=["net(c.test)"])
    assert told.startswith("hellohello0\n")
    assert "net(c.test) forbids" in told
    assert [asked.split(b" HTTP")[0] for asked in users_proxy.asked] == [b"GET http://a.test/", b"CONNECT b.test:443"]
    assert all(base64.b64encode(b"me:p@ss") in asked for asked in users_proxy.asked)
    assert looked_up == []


async def test_a_socks_proxy_is_given_the_name(auto, users_proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{users_proxy.port}")
    _, told = await auto("curl -s http://a.test/", allow=["net(a.test)"])
    assert (told, users_proxy.asked) == (["hello"], [b"\5\1\0\3\6a.test\0\x50"])


async def test_bodies_pass_whole_and_one_connection_carries_one_request(auto, users_proxy, site, root):
    write(root / "body", "0123456789" * 300_000)
    write(
        root / "two.py",
        "import os, socket\nproxy = socket.create_connection(('127.0.0.1', os.environ['http_proxy'].split(':')[2]))\n"
        "proxy.sendall(b'GET http://a.test/ HTTP/1.1\\r\\nHost: b.test\\r\\n\\r\\n"
        "GET http://b.test/ HTTP/1.1\\r\\n\\r\\n')\n"
        "print(proxy.makefile().read().count('hello'))\n",
    )
    post = "curl -s --data-binary @body http://a.test/"
    commands = f"{post} | cmp - body && {post} -H 'Transfer-Encoding: chunked' | cmp - body && {PYTHON} two.py"
    _, told = await auto(commands, allow=["net(a.test)"])
    assert told == ["1"]
    assert [headers["Host"] for _, headers in site.requests] == ["a.test"] * 3
    assert not any(b"b.test" in asked for asked in users_proxy.asked)


async def test_an_allowed_host_that_is_down_is_not_called_a_refusal(auto, monkeypatch):
    monkeypatch.setenv("http_proxy", "ftp://not a proxy")
    seen, [told] = await auto("curl -sf http://a.test/", allow=["net(a.test)"])
    assert "is allowed, but could not be reached" in told
    assert "http_proxy is no usable proxy" in told
    assert not of(seen, events.SandboxBlocked)


async def test_a_job_that_is_refused_later_says_so_in_its_output(terminal, root):
    job = await terminal.background("until [ -e go ]; do sleep 0.02; done; curl -s http://late.test/ >/dev/null")
    (root / "go").touch()
    await until(lambda: not terminal.shell.running())
    assert "net(late.test)" in (await terminal.output(job)).text
