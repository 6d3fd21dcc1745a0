"""How OpenAI-compatible servers differ, as data. Each dialect is also a preset profile of the same name."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core.values import Effort, Json


@dataclass(frozen=True)
class Dialect:
    name: str
    base_url: str = ""
    hosts: tuple[str, ...] = ()
    key_variable: str = ""
    efforts: dict[Effort, Json] = field(default_factory=dict)
    """The request fields for each effort. A server gets none that it is not known to take."""
    thoughts_back: Literal["always", "given", "never"] = "given"
    """Whether earlier thoughts are sent back: even when empty, where this model gave them, or not at all."""
    thought_field: str = "reasoning_content"
    output_field: str = "max_tokens"
    output_limit: int = 16_384
    owner: str = ""
    """The `owned_by` of its model list, by which it is known at any address."""
    probe: Literal["", "props", "ps", "instances"] = ""
    """Where to learn the context window when the model list does not give it."""
    window: int | None = None
    """The window to assume until the server tells."""

    # These are learned from refusals.
    needed: Json = field(default_factory=dict)
    refused: frozenset[str] = frozenset()
    alternates: bool = False
    """Its chat template takes no two user messages in a row."""


def _switch(on: Json, off: Json) -> dict[Effort, Json]:
    return {"off": off, "low": on, "high": on, "max": on}


_THINKING = {"thinking": {"type": "enabled"}}
_TEMPLATE = _switch({}, {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}})
_ENABLE_THINKING = _switch({}, {"enable_thinking": False})

GENERIC = Dialect("generic")
DEEPSEEK = Dialect(
    "deepseek",
    "https://api.deepseek.com",
    ("api.deepseek.com",),
    "DEEPSEEK_API_KEY",
    {
        "off": {"thinking": {"type": "disabled"}},
        "low": _THINKING | {"reasoning_effort": "low"},
        "high": _THINKING | {"reasoning_effort": "high"},
        "max": _THINKING | {"reasoning_effort": "max"},
    },
    thoughts_back="always",
    output_limit=131_072,
)
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        DEEPSEEK,
        Dialect(
            "openrouter",
            "https://openrouter.ai/api/v1",
            ("openrouter.ai",),
            "OPENROUTER_API_KEY",
            {
                "off": {"reasoning": {"effort": "none"}},
                "low": {"reasoning": {"effort": "low"}},
                "high": {"reasoning": {"effort": "high"}},
                "max": {"reasoning": {"effort": "high"}},
            },
            thought_field="reasoning",
            output_limit=32_768,
        ),
        Dialect(
            "ollama", "http://127.0.0.1:11434/v1", thought_field="reasoning", owner="library", probe="ps", window=4096
        ),
        Dialect(
            "llamacpp",
            "http://127.0.0.1:8080/v1",
            efforts=_TEMPLATE,
            output_limit=32_768,
            owner="llamacpp",
            probe="props",
        ),
        Dialect(
            "lmstudio", "http://127.0.0.1:1234/v1", thoughts_back="never", owner="organization_owner", probe="instances"
        ),
        Dialect(
            "vllm",
            "http://127.0.0.1:8000/v1",
            efforts=_TEMPLATE,
            thought_field="reasoning",
            output_limit=65_536,
            owner="vllm",
        ),
        Dialect("sglang", "http://127.0.0.1:30000/v1", efforts=_TEMPLATE, output_limit=65_536, owner="sglang"),
        Dialect(
            "siliconflow",
            "https://api.siliconflow.cn/v1",
            ("api.siliconflow.cn", "api.siliconflow.com"),
            "SILICONFLOW_API_KEY",
            _ENABLE_THINKING,
        ),
        Dialect(
            "dashscope",
            "https://dashscope.aliyuncs.com/compatible-mode/v1",
            ("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
            "DASHSCOPE_API_KEY",
            _ENABLE_THINKING,
        ),
        Dialect(
            "openai",
            "https://api.openai.com/v1",
            ("api.openai.com",),
            "OPENAI_API_KEY",
            thoughts_back="never",
            output_field="max_completion_tokens",
        ),
        Dialect(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            ("generativelanguage.googleapis.com",),
            "GEMINI_API_KEY",
            thoughts_back="never",
        ),
        GENERIC,
    )
}
