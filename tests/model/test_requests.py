"""What we send. The stand-in also fails any test in which it had to refuse a request."""

import base64
import json
from datetime import datetime

import pytest

from deeppilot import Session, events
from deeppilot.core.values import Usage
from deeppilot.model.catalog import DEEPSEEK_PRICES, cost_of
from deeppilot.settings.schema import SettingsError
from tests.support import web
from tests.support.events import end, of, results
from tests.support.images import picture
from tests.support.standin import Say, call

PNG = picture()


@pytest.mark.parametrize(("tools", "limit"), [("standard", 8500), ("minimal", 1600)])
async def test_the_first_request_is_small(turn, standin, tools, limit):
    standin.script("ok")
    await turn("fix the failing test", tools=tools)
    assert int(standin.headers[0]["Content-Length"]) < limit


@pytest.mark.parametrize(
    ("options", "thinking", "effort"),
    [
        ({}, "enabled", "high"),
        ({"effort": "off"}, "disabled", None),
        ({"effort": "low"}, "enabled", "low"),
        ({"approach": "think"}, "enabled", "max"),
        ({"approach": "act"}, "enabled", "low"),
        ({"approach": "act", "effort": "max"}, "enabled", "max"),
    ],
)
async def test_effort_is_the_same_in_every_step(turn, standin, options, thinking, effort):
    standin.script(call("read", file_path="."), "ok")
    await turn(**options)
    sent = [(request["thinking"]["type"], request.get("reasoning_effort")) for request in standin.requests]
    assert sent == [(thinking, effort)] * 2


@pytest.mark.parametrize(("approach", "told"), [("think", "one change a step"), ("act", "in batches")])
async def test_the_model_is_told_its_approach(turn, standin, approach, told):
    standin.script("ok")
    await turn(approach=approach)
    assert told in standin.last[0]["content"]


async def test_every_earlier_reply_goes_back_with_its_thought_and_with_text_for_content(turn, standin):
    standin.script(call("read", file_path="."), Say("One.", "Why one."), "Two.")
    await turn()
    await turn(resume=True)
    replies = [message for message in standin.last if message["role"] == "assistant"]
    assert [(reply["content"], reply["reasoning_content"]) for reply in replies] == [("", ""), ("One.", "Why one.")]
    assert "tool_calls" not in replies[1]


@pytest.mark.parametrize("arguments", ["", '{"file_path": "a', '{"offset": NaN}', '{"file_path": "a\nb"}', "[1]"])
async def test_the_history_holds_only_arguments_that_any_parser_takes(turn, standin, arguments):
    standin.script(Say(calls=[("read", arguments)]), "ok")
    await turn()
    sent = standin.last[2]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(sent, parse_constant=pytest.fail), dict)


async def test_nothing_of_the_users_openai_account_goes_to_another_server(turn, standin, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private\nauthorization: Bearer private")
    standin.script("ok")
    await turn()
    assert "private" not in str(standin.headers[0])
    assert "Authorization" not in standin.headers[0]


async def test_a_profile_has_its_own_address_model_key_and_fields(turn, standin, configure, monkeypatch):
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    monkeypatch.setenv("TEAM_KEY", "team-key-0123456789")
    configure(
        f'[profiles.team]\nbase_url = "{standin.url}/v1/"\nmodel = "big"\ndialect = "vllm"\n'
        'api_key_env = "TEAM_KEY"\nextra_body = { top_k = 20 }\n'
    )
    standin.key = "team-key-0123456789"
    standin.script("ok")
    assert end(await turn(profile="team")).answer == "ok"
    assert (standin.requests[0]["model"], standin.requests[0]["top_k"]) == ("big", 20)


def test_an_unknown_profile_is_named(root):
    with pytest.raises(SettingsError, match="Did you mean ollama"):
        Session(root, profile="olama")


@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "socks"), ("HTTPS_PROXY", "http")])
async def test_the_model_is_reached_through_a_proxy_and_a_private_authority(
    turn, monkeypatch, tmp_path, variable, scheme
):
    answer = {"choices": [{"message": {"content": "through"}, "finish_reason": "stop"}]}
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with web.site(web.make_certificates(tmp_path)) as site, web.proxy(site) as proxy:
        site.pages["/chat/completions"] = (200, {}, json.dumps(answer).encode())
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.port}")
        assert "SSL_CERT_FILE" in end(await turn(base_url="https://site.test")).detail
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert end(await turn(base_url="https://site.test")).answer == "through"


async def test_a_local_server_bypasses_the_proxy_and_a_dead_proxy_is_named(turn, standin, monkeypatch):
    standin.script("direct")
    with web.closed_port() as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        assert end(await turn()).answer == "direct"
        assert "(from ALL_PROXY) was refused" in end(await turn(base_url="http://site.test")).detail


async def test_an_image_that_a_call_reads_follows_all_results_as_a_user_message(turn, standin, root):
    (root / "a.png").write_bytes(PNG)
    standin.script(Say(calls=[("read", {"file_path": "a.png"}), ("read", {"file_path": "."})]), "ok")
    await turn()
    assert [message["role"] for message in standin.last[3:]] == ["tool", "tool", "user"]
    assert (
        standin.last[-1]["content"][1]["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    )


async def test_a_model_that_takes_no_images_gets_none_even_from_the_history(turn, standin, root):
    (root / "a.png").write_bytes(PNG)
    standin.script("a picture", call("read", file_path="a.png"), "cannot")
    await turn("what is @a.png")
    assert "image_url" in str(standin.last)
    standin.expected_breaks = None
    assert results(await turn(resume=True, model="deepseek-v4-pro")) == ["failed"]
    assert "image_url" not in str(standin.last)
    assert "cannot see" in standin.last[1]["content"]


@pytest.mark.parametrize(
    ("when", "share"),
    [
        ("2026-12-21T00:59Z", 0.5),
        ("2026-12-21T01:00Z", 1),
        ("2026-12-21T04:00Z", 0.5),
        ("2026-12-25T17:59+08:00", 1),
        ("2026-12-25T18:00+08:00", 0.5),
        ("2026-12-26T02:00Z", 0.5),
        ("2026-12-20T18:00-08:00", 1),
    ],
)
def test_prices_are_halved_outside_peak_hours(when, share):
    usage = Usage(input=3_000_000, cached=2_000_000, output=1_000_000)
    cost = cost_of(usage, DEEPSEEK_PRICES["deepseek-flash"], datetime.fromisoformat(when))
    assert cost == pytest.approx({"USD": 1.512 * share, "CNY": 10.08 * share})


async def test_settings_override_a_price_and_an_unknown_one_stays_unknown(turn, standin, configure):
    configure("[prices.deepseek-flash.usd]\nhit = 1\nmiss = 10\noutput = 100\n")
    usage = {"prompt_tokens": 3000, "prompt_cache_hit_tokens": 1000, "completion_tokens": 10}
    standin.script(Say("ok", "a thought", usage=usage), "ok")
    (reply,) = of(await turn(), events.Reply)
    assert (reply.usage, reply.cost["USD"]) == (Usage(3000, 1000, 10, 2), pytest.approx(0.022))
    assert end(await turn("other", model="mystery")).cost == {}
