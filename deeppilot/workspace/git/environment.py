"""The three environments in which git runs: the user's, the user's aimed by us, and one that is ours alone."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

# `git -c` passes settings on in this variable. Unlike GIT_CONFIG_COUNT, every version of git reads it.
_SETTINGS_VARIABLE = "GIT_CONFIG_PARAMETERS"
_HARMLESS_SETTINGS = "'core.fsmonitor=' 'diff.autoRefreshIndex=false'"
_USER_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def harmless_git(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment`, changed so that looking at a repository neither starts its monitor nor rewrites its index."""
    settings = f"{environment.get(_SETTINGS_VARIABLE, '')} {_HARMLESS_SETTINGS}".strip()
    return {**environment, "GIT_OPTIONAL_LOCKS": "0", _SETTINGS_VARIABLE: settings}


def aimed_git(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """With the user's settings, but no GIT_DIR or the like to redirect it, and no way to reach the network."""
    kept = {name: value for name, value in os.environ.items() if name in _USER_SETTINGS or not name.startswith("GIT_")}
    return harmless_git({**kept, "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", **(variables or {})})


def isolated_git(git_folder: str | Path, variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """For a repository of our own, where none of the user's settings applies."""
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    # Before 2.32 git knows no GIT_CONFIG_GLOBAL, and looks in these two folders.
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(git_folder))
    return aimed_git({**alone, **homes, "GIT_DIR": str(git_folder), **(variables or {})})
