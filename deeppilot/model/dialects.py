"""The ways in which servers differ. `presets.py` has the values for each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core.values import Api, Json, Level


@dataclass(frozen=True)
class Thinking:
    """The Chat Completions fields that set an effort. A server gets none that it is not known to take."""

    levels: tuple[Level, ...] | None = None
    """Those to assume for a model of which nothing is known. None where the effort cannot be set at all."""
    off: Json = field(default_factory=dict)
    on: Json = field(default_factory=dict)
    """For a model that has only a switch."""
    level_field: str = ""
    """Takes the name of a level. A dot leads into an object."""
    beside_level: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Dialect:
    name: str
    base_url: str = ""
    hosts: tuple[str, ...] = ()
    """One that starts with a dot stands for all below it."""
    key_variable: str = ""
    title: str = ""
    key_page: str = ""
    """Where a user gets a key."""
    key_path: str = ""
    """Where a key can be tested, if its list of models is open to all."""

    api: Api = "chat"
    relay_api: Api | None = None
    """The protocol at an address that is not its own, where that is another."""
    paths: dict[Api, str] = field(default_factory=dict)
    """Where its own host serves the protocols that `base_url` does not."""
    key_header: str = ""
    """Carries the key too."""

    thinking: Thinking = field(default_factory=Thinking)
    thoughts_back: Literal["always", "given", "never"] = "given"
    """Whether earlier thoughts are sent back: even when empty, where this model gave them, or not at all."""
    thought_field: str = "reasoning_content"
    chat_fields: Json = field(default_factory=dict)
    """Sent with every Chat Completions request."""
    unsigned_call: Json = field(default_factory=dict)
    """Stands in for the signature of a call that has none."""
    cache_marks: dict[str, Literal["request", "blocks"]] = field(default_factory=dict)
    """Where Chat Completions needs a cache mark, by how the model's name starts."""
    typed_schemas: bool = False
    """It refuses a tool's schema that leaves a type open."""
    image_side: int = 2000
    """In pixels, and low enough for a request with many images, so that one more never changes those before it."""

    output_field: str = "max_tokens"
    usual_output: int = 16_384
    """The output limit to send for a model whose own is unknown."""
    longest_output: int = 65_536
    """The most to ask for unless the user says otherwise, as servers count it against windows and quotas."""
    owner: str = ""
    """The `owned_by` of its model list, by which it is known at any address."""
    probe: Literal["", "props", "ps", "instances"] = ""
    """Where to learn the context window when the model list does not give it."""
    window: int | None = None
    """The window to assume until the server tells."""

    def serves_at(self, hostname: str) -> bool:
        return any(hostname.endswith(host) if host.startswith(".") else hostname == host for host in self.hosts)


@dataclass(frozen=True)
class Lessons:
    """What refusals have shown about one model at one address. They hold for the rest of the run."""

    refused_fields: frozenset[str] = frozenset()
    refused_levels: frozenset[Level] = frozenset()
    output_field: str = ""
    output_limit: int | None = None
    thinking_type: Literal["", "adaptive", "enabled"] = ""
    no_thinking_with_tools: bool = False
    no_thoughts_back: bool = False
    alternates: bool = False
    """Its chat template takes no two user messages in a row."""
    needs_all_reasoning: bool = False
    """It wants its signed reasoning back even where what precedes that has changed."""
    signatures_refused: int = 0
    """Each time that it rises, all reasoning that was signed until then is left out."""
