"""The settings that an evaluation sets side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from deeppilot.core.conversation import digest
from deeppilot.frontends.language import tr
from deeppilot.model.chosen_server import choose_server
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.load import Configuration, load
from deeppilot.settings.schema import SettingsError
from deeppilot.version import __version__
from deeppilot.workspace.paths import Workspace

MAX_TIME = 600.0
_MOST_VARIANTS = 64
# Whatever would reach past the sandbox, or is meant for the user's own project. With nobody to ask, the rest is denied.
_CONFINED: dict[str, Any] = {"mode": "auto", "check": "", "mcp_servers": {}}
_CONFINED |= dict.fromkeys(("allow", "attempt_hosts", "add_dir", "sandbox_write", "hooks"), ())
_DECISIVE = (
    *("tools", "approach", "context_window", "max_output_tokens", "compact_at", "ask", "deny"),
    *("max_steps", "max_tokens", "max_cost", "max_time"),
)


@dataclass(frozen=True)
class Variant:
    label: str
    model: str
    digest: str
    """Of all that can change a result."""
    configuration: Configuration


def make_variants(
    workspace: Workspace, keys: Keys, options: Mapping[str, Any], choices: Mapping[str, Sequence[Any]], trusted: bool
) -> list[Variant]:
    """One for each combination of `choices`, over the settings that DeepPilot would use in `workspace`.

    They share `keys`, so that each one's key is kept from the commands of all.
    """
    variants: dict[str, Variant] = {}
    for number, values in enumerate(product(*choices.values())):
        if number == _MOST_VARIANTS:
            raise SettingsError(
                tr("These options make more than {most} variants, which is the limit.", most=_MOST_VARIANTS)
            )
        chosen = dict(zip(choices, values, strict=True))
        configuration = load(workspace.root, workspace.home, {**options, **chosen}, trusted)
        if configuration.blocked:
            raise SettingsError(configuration.warning)
        settings = replace(configuration.settings, max_time=configuration.settings.max_time or MAX_TIME, **_CONFINED)
        server = choose_server(settings, keys)
        facts = [__version__, server.base_url, server.api, server.model, server.effort, server.protocol, server.profile]
        facts += [f"{settings.attempts} attempts"] if settings.attempts > 1 else []
        key = digest(repr([*facts, *(getattr(settings, name) for name in _DECISIVE)]))[:8]
        label = " ".join(f"{name}={value}" for name, value in chosen.items() if len(choices[name]) > 1)
        confined = replace(configuration, settings=settings, keys=keys, withheld=())
        variants.setdefault(key, Variant(label or server.model or "default", server.model, key, confined))
    return list(variants.values())
