"""Every setting, with its type and default. docs/settings.md describes them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, get_args

from deeppilot.core.values import Api, Effort, Json, Level, Mode

Language = Literal["auto", "en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
HookEvent = Literal["session_start", "prompt", "before_tool", "after_tool", "turn_end"]
ClaudeEvent = Literal[
    "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SubagentStop"
]
MOST_ATTEMPTS = 8


class SettingsError(Exception):
    """Wrong usage or a bad setting. The message names where, and why."""


@dataclass(frozen=True)
class Profile:
    """A server. Whatever is left out comes from the preset of the same name, if there is one."""

    base_url: str = ""
    model: str = ""
    dialect: str = ""
    api_key_env: str = ""
    context_window: int | None = None
    protocol: Literal["native", "text"] | None = None
    images: bool | None = None
    extra_body: Json = field(default_factory=dict)
    api: Api | None = None


@dataclass(frozen=True)
class ModelFacts:
    """What a model can do. Whatever is left out comes from the server, else from the catalog."""

    context_window: int | None = None
    max_output_tokens: int | None = None
    images: bool | None = None
    efforts: tuple[Level, ...] | None = None
    """Empty for a model that does not think."""


@dataclass(frozen=True)
class Price:
    """For a million tokens."""

    hit: float
    miss: float
    output: float
    off_peak: float = 1.0
    """The share of the price that is charged outside DeepSeek's peak hours."""
    write: float | None = None
    """For input that the server puts in its cache and counts apart. Unset, it is a quarter more than `miss`."""


@dataclass(frozen=True)
class ClaudeHook:
    """When a hook that was written for Claude Code runs."""

    event: ClaudeEvent
    matcher: str = ""
    conditions: tuple[str, ...] = ()
    """Rules, one of which the call has to match."""


@dataclass(frozen=True)
class Hook:
    event: HookEvent
    command: str
    tools: tuple[str, ...] = ()
    timeout: float = 30.0
    claude: ClaudeHook | None = None
    """With this, the hook's input, exit statuses and answers are Claude Code's."""


@dataclass(frozen=True)
class OAuth:
    """For an MCP server whose authorization server does not let a client register itself."""

    client_id: str = ""
    client_secret: str = ""
    client_metadata_url: str = ""
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    port: int | None = None
    """Of the address on this machine to which the browser returns."""
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class McpServer:
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    transport: Literal["http", "sse"] = "http"
    headers: dict[str, str] = field(default_factory=dict)
    oauth: OAuth = OAuth()
    disabled_tools: tuple[str, ...] = ()
    start_timeout: float = 30.0
    timeout: float = 300.0


@dataclass(frozen=True)
class Settings:
    model: str = ""
    base_url: str = ""
    profile: str = ""
    profiles: dict[str, Profile] = field(default_factory=dict)
    local: str = ""
    api: Api | None = None
    models: dict[str, ModelFacts] = field(default_factory=dict)
    context_window: int | None = None
    max_output_tokens: int | None = None
    effort: Effort | None = None
    approach: Literal["think", "balanced", "act"] = "balanced"
    protocol: Literal["native", "text"] | None = None
    tools: Literal["standard", "minimal", "none"] = "standard"
    retries: int = 5
    retry_delay: float = 0.5
    silence_timeout: float = 300.0
    compact_at: int = 300_000

    mode: Mode = "ask"
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    add_dir: tuple[str, ...] = ()
    sandbox_write: tuple[str, ...] = ()
    open_job_ports: bool = True
    keep_jobs: bool = False
    rebuildable: tuple[str, ...] = ()
    checkpoint_cap_mb: int = 4096
    watch_files: bool = True
    worktree_setup: str = ""

    max_steps: int = 200
    max_tokens: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    check: str = ""
    check_attempts: int = 3
    attempts: int = 1
    attempt_hosts: tuple[str, ...] = ()
    check_outside_sandbox: bool = False
    currency: Literal["USD", "CNY"] = "USD"
    prices: dict[str, dict[str, Price]] = field(default_factory=dict)
    """By model, then by currency."""

    searxng_url: str = ""
    hooks: tuple[Hook, ...] = ()
    mcp_servers: dict[str, McpServer] = field(default_factory=dict)
    other_agents: bool = True

    output: Literal["text", "json", "jsonl"] = "text"
    plain: bool = False
    language: Language = "auto"
    theme: Literal["auto", "dark", "light"] = "auto"
    notify: bool = True
    keys: dict[str, str] = field(default_factory=dict)
    local_servers: dict[str, str] = field(
        default_factory=lambda: {
            "ollama": "http://127.0.0.1:11434/v1",
            "lmstudio": "http://127.0.0.1:1234/v1",
            "llamacpp": "http://127.0.0.1:8080/v1",
        }
    )
    """Where the first run looks for a server, by profile."""
