"""What a checkpoint may leave out: what can be rebuilt, and what is past a limit. All else is covered."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

_MADE_BY_TOOLS = frozenset(
    """
    node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .angular .turbo .parcel-cache .vite .nyc_output
    __pycache__ __pypackages__ .venv venv .tox .nox .eggs .mypy_cache .pytest_cache .ruff_cache .pytype .hypothesis
    htmlcov .gradle .dart_tool .stack-work dist-newstyle .zig-cache zig-cache DerivedData .sass-cache
    """.split()  # noqa: SIM905
)
_OFTEN_MADE_BY_TOOLS = frozenset(("build", "_build", ".build", "dist", "target", "obj", "coverage", ".cache", "Pods"))
"""People give these names to their own folders too, so they count only where a rule ignores them."""
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")


@dataclass(frozen=True)
class Limits:
    """Tracked files are past no limit. Ignored files have totals of their own, so they never crowd out the rest."""

    file_bytes: int = 256 << 20
    total_bytes: int = 2 << 30
    names: int = 200_000
    hidden: bool = True
    """Whether folders at the top whose names start with a dot are covered."""


_HOME_LIMITS = Limits(total_bytes=200 << 20, names=20_000, hidden=False)


def limits_for(root: Path) -> Limits:
    """A home folder is no project: it is huge, and its hidden folders hold credentials."""
    return _HOME_LIMITS if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(root) else Limits()


def can_be_rebuilt(path: str, names: Collection[str], ignored: bool, patterns: Collection[str]) -> bool:
    """For a folder that is ignored or lies in no repository. It holds `names`. The settings give `patterns`."""
    name = os.path.basename(path)
    if ".git" in names:
        return False
    if name in _MADE_BY_TOOLS or name.endswith(".egg-info") or (ignored and name in _OFTEN_MADE_BY_TOOLS):
        return True
    if any(marker in names for marker in MARKERS):
        return True
    wanted = (pattern.rstrip("/") for pattern in patterns)
    return any(fnmatchcase(path if "/" in pattern else name, pattern.removeprefix("/")) for pattern in wanted)
