"""The one place that starts git."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from deeppilot.workspace.git.environment import aimed_git

OLDEST_GIT = (2, 31)
OLDEST_GIT_NAME = ".".join(map(str, OLDEST_GIT))


class GitError(OSError):
    """Git could not be started, took too long, or failed."""

    def __init__(self, command: str, complaint: str, status: int | None = None, output: str = "") -> None:
        super().__init__(f"git {command} failed: {complaint}")
        self.complaint = complaint
        self.status = status
        """None when git did not run to its end."""
        self.output = output
        """All that it and its hooks wrote to standard error."""


def run_git(
    folder: str | Path,
    *arguments: str,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
    program: str = "git",
    good: Sequence[int] = (0,),
) -> bytes:
    """What git prints. GitError unless its exit status is among `good`. The usual environment is `aimed_git()`."""
    try:
        done = subprocess.run(
            [program, "-C", str(folder), *arguments],
            env=aimed_git() if environment is None else environment,
            input=stdin,
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # So that Ctrl+C in the terminal cannot end it halfway.
        )
    except subprocess.TimeoutExpired:
        raise GitError(arguments[0], f"no answer within {timeout:g} seconds") from None
    except FileNotFoundError:
        raise GitError(arguments[0], "git is not installed, or is not on PATH") from None
    except (OSError, ValueError) as error:
        raise GitError(arguments[0], str(error)) from error
    if done.returncode not in good:
        output = done.stderr.decode(errors="replace")
        complaint = " ".join(output[:500].split())
        raise GitError(arguments[0], complaint or f"exit status {done.returncode}", done.returncode, output)
    return done.stdout


def ask_git(folder: str | Path, *arguments: str) -> str:
    """What a reading command prints in the user's repository; "" when it fails. A guard must use `run_git`."""
    try:
        return os.fsdecode(run_git(folder, *arguments)).removesuffix("\n")
    except GitError:
        return ""


def start_git(folder: str | Path, arguments: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """A git that stays open on pipes until the caller ends it. Every scan needs one, so this spares it GitPython."""
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *arguments],
            env=aimed_git(variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise GitError(arguments[0], "git is not installed, or is not on PATH") from None


def call_git(folder: str | Path, arguments: Sequence[str], variables: Mapping[str, str], **options: Any) -> Any:
    """Through GitPython, which ends the process once nothing refers to it. `options` are those of its `execute`."""
    try:
        import git
    except ImportError as error:
        raise GitError(arguments[0], "git is not installed, or is not on PATH") from error

    # GitPython can only add to the environment, so `env` takes out what must not be in it.
    environment = aimed_git(variables)
    unset = [word for name in os.environ if name not in environment for word in ("-u", name)]
    command = ["env", *unset, "git", "-C", str(folder), *arguments]
    try:
        return git.Git(os.sep).execute(command, env=environment, start_new_session=True, **options)
    except git.CommandError as error:
        raise GitError(arguments[0], " ".join(error.stderr.split())) from error


def is_too_old(version: str) -> bool:
    """`version` is what `git --version` prints."""
    numbers = re.search(r"(\d+)\.(\d+)", version)
    return numbers is not None and (int(numbers[1]), int(numbers[2])) < OLDEST_GIT


def global_ignore_file(top: str | Path) -> Path:
    """The user's own list of files to ignore, as the repository at `top` sees it."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    return Path(top, ask_git(top, "config", "--path", "core.excludesFile") or usual)
