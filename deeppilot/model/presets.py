"""Every server that has a built-in profile. A provider's plans and regions share its dialect."""

from __future__ import annotations

from dataclasses import replace
from urllib.parse import urlsplit

from deeppilot.core.values import Level
from deeppilot.model.dialects import Dialect, Thinking

_SWITCH: tuple[Level, ...] = ("off", "on")
_UP_TO_HIGH: tuple[Level, ...] = ("off", "low", "medium", "high")
_ENABLED, _DISABLED = {"thinking": {"type": "enabled"}}, {"thinking": {"type": "disabled"}}
_PRESERVED = {"thinking": {"type": "enabled", "clear_thinking": False}}
_REASONING_EFFORT = Thinking(_UP_TO_HIGH, off={"reasoning_effort": "none"}, level_field="reasoning_effort")
_TEMPLATE = Thinking(
    _SWITCH,
    off={"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
    on={"chat_template_kwargs": {"enable_thinking": True, "thinking": True}},
)
_ENABLE_THINKING = Thinking(_SWITCH, off={"enable_thinking": False}, on={"enable_thinking": True})

GENERIC = Dialect("generic")
DEEPSEEK = Dialect(
    "deepseek",
    "https://api.deepseek.com",
    ("api.deepseek.com",),
    "DEEPSEEK_API_KEY",
    title="DeepSeek",
    key_page="https://platform.deepseek.com/api_keys",
    paths={"messages": "/anthropic"},
    thinking=Thinking(
        ("off", "low", "high", "max"), off=_DISABLED, on=_ENABLED, level_field="reasoning_effort", beside_level=_ENABLED
    ),
    thoughts_back="always",
    image_side=4096,
    usual_output=131_072,
    longest_output=131_072,
)
_ANTHROPIC = Dialect(
    "anthropic",
    "https://api.anthropic.com",
    ("api.anthropic.com",),
    "ANTHROPIC_API_KEY",
    title="Anthropic",
    key_page="https://console.anthropic.com/settings/keys",
    api="messages",
    paths={"chat": "/v1"},
    thoughts_back="never",
)
_OPENAI = Dialect(
    "openai",
    "https://api.openai.com/v1",
    ("api.openai.com",),
    "OPENAI_API_KEY",
    title="OpenAI",
    key_page="https://platform.openai.com/api-keys",
    api="responses",
    relay_api="chat",
    thinking=_REASONING_EFFORT,
    thoughts_back="never",
    output_field="max_completion_tokens",
)
_AZURE = replace(
    _OPENAI,
    name="azure",
    base_url="",
    hosts=(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
    key_variable="AZURE_OPENAI_API_KEY",
    title="Azure OpenAI",
    key_page="https://portal.azure.com",
    relay_api=None,
    paths={"responses": "/openai/v1", "chat": "/openai/v1"},
    key_header="api-key",
)
_GEMINI = Dialect(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    ("generativelanguage.googleapis.com",),
    "GEMINI_API_KEY",
    title="Google Gemini",
    key_page="https://aistudio.google.com/apikey",
    thinking=_REASONING_EFFORT,
    thoughts_back="never",
    unsigned_call={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    typed_schemas=True,
)
_OPENROUTER = Dialect(
    "openrouter",
    "https://openrouter.ai/api/v1",
    ("openrouter.ai",),
    "OPENROUTER_API_KEY",
    title="OpenRouter",
    key_page="https://openrouter.ai/keys",
    key_path="/key",
    thinking=Thinking(
        ("off", "low", "high", "max"), off={"reasoning": {"effort": "none"}}, level_field="reasoning.effort"
    ),
    thought_field="reasoning",
    cache_marks={"anthropic/": "request", "~anthropic/": "request", "qwen/": "blocks"},
    usual_output=32_768,
    longest_output=32_768,
)
_KIMI = Dialect(
    "kimi",
    "https://api.moonshot.ai/v1",
    ("api.moonshot.ai",),
    "MOONSHOT_API_KEY",
    title="Kimi",
    key_page="https://platform.moonshot.ai",
    thinking=Thinking(_SWITCH, off=_DISABLED, on=_ENABLED, level_field="reasoning_effort"),
    thoughts_back="always",
    typed_schemas=True,
)
_GLM = Dialect(
    "glm",
    "https://api.z.ai/api/paas/v4",
    ("api.z.ai",),
    "ZAI_API_KEY",
    title="GLM",
    key_page="https://z.ai/manage-apikey/apikey-list",
    thinking=Thinking(_SWITCH, off=_DISABLED, on=_PRESERVED, level_field="reasoning_effort", beside_level=_PRESERVED),
    # Without it, a long call is one long silence.
    chat_fields={"tool_stream": True},
)
_MINIMAX = Dialect(
    "minimax",
    "https://api.minimax.io/anthropic",
    ("api.minimax.io",),
    "MINIMAX_API_KEY",
    title="MiniMax",
    key_page="https://platform.minimax.io",
    api="messages",
    paths={"chat": "/v1"},
    chat_fields={"reasoning_split": True},
    output_field="max_completion_tokens",
)
_VOLCENGINE = Dialect(
    "volcengine",
    "https://ark.cn-beijing.volces.com/api/v3",
    ("ark.cn-beijing.volces.com",),
    "ARK_API_KEY",
    title="Volcengine Ark",
    key_page="https://console.volcengine.com/ark",
    thinking=Thinking(_SWITCH, off=_DISABLED, on=_ENABLED),
)
_DASHSCOPE = Dialect(
    "dashscope",
    "https://dashscope.aliyuncs.com/compatible-mode/v1",
    ("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
    "DASHSCOPE_API_KEY",
    title="Alibaba DashScope",
    key_page="https://bailian.console.aliyun.com",
    thinking=replace(_ENABLE_THINKING, level_field="reasoning_effort", beside_level=_ENABLE_THINKING.on),
)
_SILICONFLOW = Dialect(
    "siliconflow",
    "https://api.siliconflow.cn/v1",
    ("api.siliconflow.cn", "api.siliconflow.com"),
    "SILICONFLOW_API_KEY",
    title="SiliconFlow",
    key_page="https://cloud.siliconflow.cn/account/ak",
    thinking=_ENABLE_THINKING,
)
_LOCAL = (
    Dialect(
        "ollama",
        "http://127.0.0.1:11434/v1",
        thinking=_REASONING_EFFORT,
        thought_field="reasoning",
        owner="library",
        probe="ps",
        window=4096,
    ),
    Dialect(
        "llamacpp", "http://127.0.0.1:8080/v1", thinking=_TEMPLATE, usual_output=32_768, owner="llamacpp", probe="props"
    ),
    Dialect(
        "lmstudio", "http://127.0.0.1:1234/v1", thoughts_back="never", owner="organization_owner", probe="instances"
    ),
    Dialect(
        "vllm",
        "http://127.0.0.1:8000/v1",
        thinking=_TEMPLATE,
        thought_field="reasoning",
        usual_output=65_536,
        owner="vllm",
    ),
    Dialect("sglang", "http://127.0.0.1:30000/v1", thinking=_TEMPLATE, usual_output=65_536, owner="sglang"),
)


def _variant(dialect: Dialect, suffix: str, base_url: str, key_page: str = "", key_variable: str = "") -> Dialect:
    return replace(
        dialect,
        name=f"{dialect.name}-{suffix}",
        base_url=base_url,
        hosts=(urlsplit(base_url).netloc,),
        key_page=key_page or dialect.key_page,
        key_variable=key_variable or dialect.key_variable,
    )


PRESETS = {
    dialect.name: dialect
    for dialect in (
        DEEPSEEK,
        _ANTHROPIC,
        _OPENAI,
        _AZURE,
        _GEMINI,
        _OPENROUTER,
        _KIMI,
        _variant(_KIMI, "cn", "https://api.moonshot.cn/v1", "https://platform.moonshot.cn"),
        _variant(_KIMI, "plan", "https://api.kimi.com/coding/v1", "https://www.kimi.com/code", "KIMI_API_KEY"),
        _GLM,
        _variant(_GLM, "cn", "https://open.bigmodel.cn/api/paas/v4", "https://open.bigmodel.cn"),
        _variant(_GLM, "plan", "https://api.z.ai/api/coding/paas/v4"),
        _variant(_GLM, "plan-cn", "https://open.bigmodel.cn/api/coding/paas/v4", "https://open.bigmodel.cn"),
        _MINIMAX,
        replace(
            _variant(_MINIMAX, "cn", "https://api.minimaxi.com/anthropic", "https://platform.minimaxi.com"),
            hosts=("api.minimaxi.com", "api.minimax.cn"),
        ),
        _VOLCENGINE,
        _variant(_VOLCENGINE, "plan", "https://ark.cn-beijing.volces.com/api/coding/v3"),
        _DASHSCOPE,
        _variant(_DASHSCOPE, "plan", "https://coding.dashscope.aliyuncs.com/v1"),
        _variant(_DASHSCOPE, "token-plan", "https://token-plan.maas.qianwenaiapi.com/compatible-mode/v1"),
        _SILICONFLOW,
        *_LOCAL,
        GENERIC,
    )
}

LATER_PRESETS = frozenset(PRESETS) - {
    dialect.name for dialect in (DEEPSEEK, _OPENAI, _GEMINI, _OPENROUTER, _DASHSCOPE, _SILICONFLOW, *_LOCAL, GENERIC)
}
"""Those that the first release lacked. Its settings may use their names and hosts, and must keep working."""
