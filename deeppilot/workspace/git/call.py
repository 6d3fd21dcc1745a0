"""Git through GitPython, aimed by our arguments alone and never by the caller's environment."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from deeppilot.workspace.git.environment import harmless_git

_USER_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def call_git(folder: str | Path, arguments: Sequence[str], variables: Mapping[str, str], **options: Any) -> Any:
    """`options` are those of GitPython's `execute`. OSError when git is missing or fails."""
    try:
        import git
    except ImportError as error:
        raise OSError("git is not installed, or is not on PATH") from error

    # GitPython can only add to the environment, and a GIT_DIR or GIT_INDEX_FILE left in it would redirect us.
    unset = [word for name in os.environ if name.startswith("GIT_") for word in ("-u", name)]
    given = {name: os.environ[name] for name in _USER_SETTINGS if name in os.environ} | dict(variables)
    assigned = [f"{name}={value}" for name, value in harmless_git(given).items()]
    command = ["env", *unset, *assigned, "git", "-C", str(folder), "-c", "protocol.allow=never", *arguments]
    try:
        # In its own session, so that Ctrl+C in the terminal cannot end it halfway.
        return git.Git(os.sep).execute(command, start_new_session=True, **options)
    except git.CommandError as error:
        raise OSError(f"git {arguments[0]} failed: {' '.join(error.stderr.split())}") from error


def ask_git(folder: str | Path, *arguments: str) -> str:
    """What a reading command prints in the user's repository; "" when it fails."""
    try:
        return os.fsdecode(call_git(folder, arguments, {}, stdout_as_string=False))
    except OSError:
        return ""
