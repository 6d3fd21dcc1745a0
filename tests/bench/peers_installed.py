"""How to start each peer that is installed below one folder. docs/performance.md says how to install them.

Each is started directly, with no launcher between, and is told to reach nothing but the benchmark's server.
"""

import json
import shlex

from tests.bench.peers_work import Agent

_MANY_TOKENS = 1_000_000


def installed_peers(folder):
    """`folder` holds `node22`, and a folder for each peer."""
    peers = (_pi(folder / "pi"), _vibe(folder / "vibe"), _opencode(folder / "opencode"), _dsh(folder / "dsh"))
    found = [peer for peer in peers if (folder / peer.name).is_dir()]
    for peer in found:
        peer.variables |= {"PATH": f"{folder}/node22/bin:/usr/bin:/bin", "DO_NOT_TRACK": "1"}
    return found


def _pi(folder):
    compatibility = {
        "supportsDeveloperRole": False,
        "thinkingFormat": "deepseek",
        "requiresReasoningContentOnAssistantMessages": True,
    }
    model = {"id": "{model}", "reasoning": True, "contextWindow": _MANY_TOKENS}
    server = {
        "baseUrl": "{url}",
        "api": "openai-completions",
        "apiKey": "x",
        "compat": compatibility,
        "models": [model],
    }
    command = f"{_quoted(folder / 'node_modules/.bin/pi')} --provider local --model {{model}}"
    variables = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    files = {".pi/agent/models.json": json.dumps({"providers": {"local": server}})}
    return Agent("pi", command, f"{command} -p {{prompt}}", variables, files)


_VIBE_SETTINGS = """\
active_model = "{model}"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
enable_connectors = false
enable_notifications = false
experiments = { enable = false }
providers = [{ name = "local", api_base = "{url}", api_key_env_var = "DEEPSEEK_API_KEY" }]
models = [{ name = "{model}", alias = "{model}", provider = "local", thinking = "high" }]
"""


def _vibe(folder):
    command = f"{_quoted(folder / 'bin/vibe')} --trust --auto-approve"
    files = {".vibe/config.toml": _VIBE_SETTINGS}
    return Agent("vibe", command, f"{command} -p {{prompt}}", {"VIBE_TEST_DISABLE_KEYRING": "1"}, files)


def _opencode(folder):
    model = {
        "reasoning": True,
        "tool_call": True,
        "interleaved": {"field": "reasoning_content"},
        "limit": {"context": _MANY_TOKENS, "output": 32_000},
    }
    options = {"baseURL": "{url}", "apiKey": "x"}
    server = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"{model}": model}}
    settings = {"model": "local/{model}", "enabled_providers": ["local"], "share": "disabled"}
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted} | {"npm_config_offline": "true"}
    variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings | {"provider": {"local": server}})
    command = _quoted(folder / "node_modules/opencode-linux-x64/bin/opencode")
    return Agent("opencode", command, f"{command} run --auto {{prompt}}", variables)


def _dsh(folder):
    server = {
        "apiKeyEnv": "DEEPSEEK_API_KEY",
        "api": "openai-completions",
        "baseURL": "{url}",
        "compat": {"supportsDeveloperRole": False, "thinkingFormat": "deepseek", "maxTokensField": "max_tokens"},
        "models": [{"id": "{model}", "contextWindow": _MANY_TOKENS, "maxTokens": 32_000}],
    }
    patch = [
        {"id": "llm-pi-ai", "config": {"providers": {"local": server}}},
        {"id": "agent-default-model", "config": {"provider": "local", "model": "{model}"}},
        *({"id": name, "disabled": True} for name in ("session-log-deepseek", "plugin-package-inventory-deepseek")),
    ]
    variables = {
        "DSH_HOME": "{home}/.dsh",
        "DSH_TELEMETRY_DISABLED": "1",
        "DSH_TELEMETRY_MODE": "DISABLED",
        "DSH_PERMISSION_MODE": "danger-full-access",
        "DEEPSEEK_BASE_URL": "{url}",
    }
    command = f"{_quoted(folder / 'bin/dsh')} --profile headless --patch {{home}}/patch.yml {{prompt}}"
    return Agent("dsh", "", command, variables, {"patch.yml": json.dumps(patch)})


def _quoted(path):
    return shlex.quote(str(path))
