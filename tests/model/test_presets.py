"""Which address, protocol, key and fields each choice of server comes to."""

import json

import jsonschema
import pytest

from deeppilot import Session
from deeppilot.model.chosen_server import choose_server
from deeppilot.model.presets import PRESETS
from deeppilot.model.schemas import schema_for
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.schema import Profile, Settings, SettingsError
from tests.support.events import end, notices
from tests.support.images import picture
from tests.support.standin import call, error


def own(name, base_url, **fields):
    return {"profile": name, "profiles": {name: Profile(base_url, **fields)}}


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"profile": "openai"}, "https://api.openai.com/v1/responses"),
        ({"profile": "openai", "base_url": "https://relay.test/v1"}, "https://relay.test/v1/chat/completions"),
        (
            {"profile": "openai", "profiles": {"openai": Profile(extra_body={"reasoning_effort": "none"})}},
            "https://api.openai.com/v1/chat/completions",
        ),
        ({"profile": "anthropic"}, "https://api.anthropic.com/v1/messages"),
        ({"profile": "anthropic", "base_url": "https://relay.test/v1/"}, "https://relay.test/v1/messages"),
        (
            {"profile": "azure", "base_url": "https://r.openai.azure.com"},
            "https://r.openai.azure.com/openai/v1/responses",
        ),
        ({"profile": "minimax"}, "https://api.minimax.io/anthropic/v1/messages"),
        ({"profile": "minimax-cn", "api": "chat"}, "https://api.minimaxi.com/v1/chat/completions"),
        ({"profile": "glm-plan-cn"}, "https://open.bigmodel.cn/api/coding/paas/v4/chat/completions"),
        ({"profile": "kimi-plan"}, "https://api.kimi.com/coding/v1/chat/completions"),
        ({"profile": "volcengine"}, "https://ark.cn-beijing.volces.com/api/v3/chat/completions"),
        ({}, "https://api.deepseek.com/chat/completions"),
        ({"api": "messages"}, "https://api.deepseek.com/anthropic/v1/messages"),
        ({"base_url": "https://api.deepseek.com/anthropic"}, "https://api.deepseek.com/anthropic/v1/messages"),
        ({"base_url": "https://relay.test/v1/responses"}, "https://relay.test/v1/responses"),
        ({"profile": "t", "profiles": {"t": Profile("http://h.test", api="messages")}}, "http://h.test/v1/messages"),
        (own("anthropic", "https://relay.test/v1"), "https://relay.test/v1/chat/completions"),
        (own("azure", "https://relay.test/v1"), "https://relay.test/v1/chat/completions"),
        (own("anthropic", "https://relay.test/v1", dialect="anthropic"), "https://relay.test/v1/messages"),
        (own("azure", "https://r.openai.azure.com"), "https://r.openai.azure.com/openai/v1/responses"),
        (own("t", "https://api.minimax.io/v1", extra_body={"n": 1}), "https://api.minimax.io/v1/chat/completions"),
    ],
)
def test_where_requests_go(workspace, settings, address):
    server = choose_server(Settings(model="m", **settings), Keys(workspace.home, {}))
    assert server.api_root + server.endpoint == address


def test_azure_asks_for_its_address_and_never_gets_deepseeks_key(workspace, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-deepseek-0123")
    monkeypatch.delenv("AZURE_OPENAI_API_KEY", raising=False)
    keys = Keys(workspace.home, {})
    with pytest.raises(SettingsError, match=r"RESOURCE\.openai\.azure\.com"):
        choose_server(Settings(profile="azure", model="m"), keys)
    assert choose_server(Settings(profile="azure", model="m", base_url="https://r.openai.azure.com"), keys).lacks_key


@pytest.mark.parametrize(
    ("settings", "is_relay"),
    [
        ({"base_url": "https://ark.cn-beijing.volces.com/api/v3"}, True),
        (own("volcengine", "https://ark.cn-beijing.volces.com/api/v3"), True),
        (own("azure", "https://r.services.ai.azure.com/openai/v1"), True),
        (own("kimi", "https://relay.test/v1"), True),
        ({"profile": "volcengine"}, False),
        ({"base_url": "https://api.siliconflow.cn/v1"}, False),
        ({"base_url": "https://api.moonshot.cn/v1", "model": "kimi-k2"}, False),
    ],
)
def test_a_relay_of_the_first_release_keeps_its_key_and_protocol(workspace, monkeypatch, settings, is_relay):
    for preset in PRESETS.values():
        monkeypatch.delenv(preset.key_variable, raising=False)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-relay-0123")
    server = choose_server(Settings(**{"model": "deepseek-v4"} | settings), Keys(workspace.home, {}))
    assert (server.key, server.api) == ("sk-relay-0123" if is_relay else "", "chat")


ADAPTIVE = {"type": "adaptive", "display": "summarized"}
PRESERVED = {"type": "enabled", "clear_thinking": False}
EFFORT_FIELDS = (
    "thinking",
    "reasoning",
    "reasoning_effort",
    "enable_thinking",
    "output_config",
    "chat_template_kwargs",
)


@pytest.mark.parametrize(
    ("profile", "model", "effort", "fields", "told"),
    [
        ("anthropic", "claude-opus-4-7", "max", {"thinking": ADAPTIVE, "output_config": {"effort": "max"}}, ""),
        ("anthropic", "claude-fable-5", "off", {"thinking": ADAPTIVE, "output_config": {"effort": "low"}}, "so low"),
        ("anthropic", "claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}, ""),
        ("azure", "gpt-6-astra", "off", {"reasoning": {"effort": "low", "summary": "auto"}}, "so low"),
        ("azure", "gpt-5.5", "max", {"reasoning": {"effort": "xhigh", "summary": "auto"}}, "so xhigh"),
        ("azure", "gpt-4.1", "high", {}, "cannot be set"),
        ("kimi", "kimi-k3", "off", {"reasoning_effort": "low"}, "so low"),
        ("kimi", "kimi-k2.6", "off", {"thinking": {"type": "disabled"}}, ""),
        ("glm", "glm-5.3", "max", {"thinking": PRESERVED, "reasoning_effort": "max"}, ""),
        ("glm", "glm-4.7", "low", {"thinking": PRESERVED}, "simply on"),
        ("volcengine", "doubao", "high", {"thinking": {"type": "enabled"}}, ""),
        ("dashscope", "qwen-plus", "high", {"enable_thinking": True}, ""),
        ("dashscope", "qwen3.8-max", "low", {"enable_thinking": True, "reasoning_effort": "low"}, ""),
        ("openrouter", "anthropic/claude-haiku-4.5", "max", {"reasoning": {"effort": "max"}}, ""),
        ("gemini", "gemini-3.5-flash", "low", {"reasoning_effort": "low"}, ""),
        ("ollama", "qwen3", "high", {"reasoning_effort": "high"}, ""),
        ("vllm", "m", "high", {"chat_template_kwargs": {"enable_thinking": True, "thinking": True}}, ""),
        ("generic", "m", "max", {}, "cannot be set"),
        ("generic", "m", None, {}, ""),
    ],
)
async def test_each_effort_is_sent_or_said_once(turn, standin, monkeypatch, profile, model, effort, fields, told):
    if variable := PRESETS[profile].key_variable:
        monkeypatch.setenv(variable, "its-own-key-0123")
        standin.key = "its-own-key-0123"
    standin.script(call("read", file_path="."), "ok", "ok")
    said = notices(await turn(profile=profile, model=model, effort=effort, tools="minimal", context_window=99_000))
    assert {name: value for name, value in standin.bodies[1].items() if name in EFFORT_FIELDS} == fields
    assert said.count(told) == 1
    assert not notices(await turn(resume=True, profile=profile, context_window=99_000))


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"profile": "azure", "model": "my-astra", "effort": "off"}, "so low is used"),
        ({"api": "messages", "model": "my-fable", "effort": "off"}, "so low is used"),
        ({"profile": "anthropic", "model": "my-4-5"}, ""),
    ],
)
async def test_a_way_of_thinking_that_is_refused_gives_way_to_the_nearest(turn, standin, options, told):
    standin.script(call("read", file_path="."), "ok")
    seen = await turn(**options)
    assert (end(seen).answer, len(standin.refused), notices(seen).count(told)) == ("ok", 1, 1)
    standin.refused.clear()


async def test_thinking_that_chat_completions_cannot_have_is_not_lost_in_silence(turn, standin):
    refusal = error(400, "Function tools with reasoning_effort are not supported")
    standin.responder = lambda body: "ok" if body["reasoning_effort"] == "none" else refusal
    standin.expected_breaks = 1
    assert "--api responses" in notices(await turn(profile="openai", model="gpt-5.6-sol"))


YES = {"supported": True}
CLAUDE = {
    "image_input": YES,
    "effort": {"low": YES, "max": {"supported": False}},
    "thinking": {"types": {"adaptive": YES}},
}
ARK = {"token_limits": {"context_window": 50_000, "max_output_token_length": 3000}}
MINE = "[models.m]\ncontext_window = 50000\nmax_output_tokens = 3000\nimages = true\nefforts = ['low']"


@pytest.mark.parametrize(
    ("profile", "entry", "config", "effort"),
    [
        ("anthropic", {"max_input_tokens": 50_000, "max_tokens": 3000, "capabilities": CLAUDE}, "", '"effort": "low"'),
        ("volcengine", ARK | {"modalities": {"input_modalities": ["text", "image"]}}, "", "enabled"),
        ("kimi", {"context_length": 999_999, "supports_image_in": False}, MINE, '"reasoning_effort": "low"'),
    ],
)
async def test_the_user_and_then_the_server_say_what_a_model_can_do(
    standin, root, configure, profile, entry, config, effort
):
    configure(config)
    (root / "a.png").write_bytes(picture())
    standin.pages["/v1/models"] = {"data": [{"id": "m"} | entry]}
    standin.script("ok")
    async with Session(root, profile=profile, model="m", base_url=f"{standin.url}/v1", effort="max") as session:
        await session.run("@a.png")
        assert (session._live.model.window, standin.bodies[0]["max_tokens"]) == (50_000, 3000)
    assert (effort in json.dumps(standin.bodies[0]), standin.last[1]["content"][1]["type"]) == (True, "image_url")


@pytest.mark.parametrize(("model", "window"), [("gpt-6.2-sol", 272_000), ("gemini-3.5-flash", 1_048_576)])
async def test_the_catalog_knows_a_model_of_which_the_server_says_nothing(standin, root, model, window):
    async with Session(root, model=model) as session:
        assert (session._live.model.window, await session._live.takes_images()) == (window, True)


async def test_ollama_says_what_a_cloud_model_can_do(standin, root):
    shown = {"capabilities": ["vision"], "model_info": {"qwen.context_length": 262_144}}
    standin.pages = {"/models": {"data": [{"id": "q:cloud"}]}, "/api/show": shown}
    standin.script("ok")
    async with Session(root, profile="ollama") as session:
        await session.run("go")
        assert (session._live.model.window, await session._live.takes_images()) == (262_144, True)
    assert "reasoning_effort" not in standin.bodies[0]


async def test_an_output_limit_is_sent_where_the_window_is_unknown(turn, standin):
    standin.script("ok")
    await turn(profile="volcengine", model="doubao")
    assert standin.bodies[0]["max_tokens"] > 4096


async def test_a_key_error_names_where_the_key_came_from(turn, standin, root, workspace, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    standin.key = "sk-stored-0123456789"
    Keys(workspace.home, {}).store(standin.url, standin.key)
    (root / ".env").write_text("# Fill this in.\nDEEPSEEK_API_KEY=put_your_key_here\n")
    assert f"DEEPSEEK_API_KEY in {root / '.env'}, line 2. Remove it there" in end(await turn()).detail
    (root / ".env").unlink()
    standin.key = "another"
    assert "keys.json" in end(await turn()).detail


LOOSE = {
    "type": "object",
    "required": ["any", "undefined"],
    "properties": {
        "any": {"description": "Anything."},
        "mode": {"enum": ["a", "b"]},
        "size": {"type": "integer", "enum": [1, 2]},
        "list": {"type": ["array", "null"]},
        "either": {"type": "string", "anyOf": [{"enum": ["x"]}, {"type": "integer"}]},
        "nested": {"properties": {"deep": {"default": 1}}, "required": ["gone"]},
    },
}


def parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for part in inner:
        yield from parts(part) if part is not None else ()


@pytest.mark.parametrize(("profile", "model"), [("kimi", "k3"), ("gemini", "m"), ("openrouter", "moonshotai/kimi-k3")])
def test_a_loose_schema_is_made_valid_for_the_strict_servers(profile, model):
    schema = schema_for(LOOSE, PRESETS[profile], model)
    for part in parts(schema):
        assert isinstance(part.get("type"), str) != ("anyOf" in part)
        assert set(part.get("required", ())) <= set(part.get("properties", ()))
        assert ("items" in part) == (part.get("type") == "array")
        assert all(isinstance(value, str) for value in part.get("enum", ()))
    jsonschema.validate({"any": "x", "mode": "a", "size": 2, "list": None, "either": 3, "nested": {"deep": 4}}, schema)
    assert schema_for(LOOSE, PRESETS["deepseek"], "deepseek-flash") is LOOSE


async def test_a_key_that_is_forbidden_is_named_too(turn, standin):
    standin.script(error(403, "Your API key was reported as leaked."))
    detail = (await turn())[-1].detail
    assert "DEEPSEEK_API_KEY in the environment" in detail and "reported as leaked" in detail
