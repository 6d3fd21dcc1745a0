"""Git that only reads."""

from __future__ import annotations

from collections.abc import Mapping

_SETTINGS = {"core.fsmonitor": "false", "diff.autoRefreshIndex": "false"}


def harmless_git(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment`, changed so that looking at a repository neither starts its monitor nor rewrites its index."""
    changed = {**environment, "GIT_OPTIONAL_LOCKS": "0"}
    given = changed.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    for number, (key, value) in enumerate(_SETTINGS.items(), first):
        changed |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return changed | {"GIT_CONFIG_COUNT": str(first + len(_SETTINGS))}
