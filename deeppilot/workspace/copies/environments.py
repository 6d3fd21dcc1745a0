"""Points a worktree's environment at its own code. An editable install would else test the first tree's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_LARGEST_SCRIPT = 1 << 20
_SITES = ("lib/python*/site-packages", "lib/pypy*/site-packages")
_IN_SITE = ("*.pth", "*.egg-link", "__editable__*.py", "_*editable*.py", "*.dist-info/direct_url.json")
_PATH_VARIABLES = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "UV_PROJECT_ENVIRONMENT")


def move_virtual_environment(folder: Path, old_root: Path, new_root: Path) -> None:
    """`folder` is a copy, whose scripts and editable installs still name `old_root`."""
    named = [folder / "pyvenv.cfg", *folder.glob("bin/*")]
    named += [path for site in _SITES for pattern in _IN_SITE for path in folder.glob(f"{site}/{pattern}")]
    _rewrite(named, old_root, new_root)


def move_node_scripts(folder: Path, old_root: Path, new_root: Path) -> None:
    """In `node_modules`, npm links its programs, but pnpm writes scripts with absolute paths."""
    _rewrite(folder.glob(".bin/*"), old_root, new_root)


def variables_for(old_root: Path, new_root: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that commands in the worktree need changed."""

    def moved(entry: str) -> str:
        if not os.path.isabs(entry):
            return entry
        path = Path(os.path.realpath(entry))
        there = new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else None
        return str(there) if there and there.exists() else entry

    lists = {name: environment[name].split(os.pathsep) for name in _PATH_VARIABLES if environment.get(name)}
    # An environment outside the worktree cannot be changed, but PYTHONPATH comes before its editable installs.
    installed = [moved(folder) for site in _sites(old_root, environment) for folder in _editable(site, old_root)]
    if installed:
        lists["PYTHONPATH"] = list(dict.fromkeys((*lists.get("PYTHONPATH", ()), *installed)))
    changed = {name: os.pathsep.join(map(moved, entries)) for name, entries in lists.items()}
    return {name: value for name, value in changed.items() if value != environment.get(name)}


def _sites(root: Path, environment: Mapping[str, str]) -> list[Path]:
    """Where the Pythons that a command may start have their packages."""
    prefixes = [Path(entry).parent for entry in environment.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    prefixes += [Path(environment[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if environment.get(name)]
    prefixes += [Path.home() / ".local", *(marker.parent for marker in root.glob("*/pyvenv.cfg"))]
    patterns = (*_SITES, "lib/python*/dist-packages")
    return [site for prefix in dict.fromkeys(prefixes) for pattern in patterns for site in prefix.glob(pattern)]


def _editable(site: Path, root: Path) -> Iterator[str]:
    """The folders under `root` from which this site imports."""
    lines = [line.strip() for file in site.glob("*.pth") for line in _text(file).splitlines()]
    # Setuptools maps each package to its folder, in a module of its own.
    for file in site.glob("__editable__*.py"):
        mapping = next((line for line in _text(file).splitlines() if line.startswith("MAPPING")), "")
        lines += [os.path.dirname(folder) for folder in re.findall(r""": ['"](/.*?)['"][,}]""", mapping)]
    return (line for line in lines if os.path.isabs(line) and Path(os.path.realpath(line)).is_relative_to(root))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
            return os.fsdecode(path.read_bytes())
    return ""


def _rewrite(files: Iterable[Path], old_root: Path, new_root: Path) -> None:
    old = re.compile(rf"{re.escape(str(old_root))}(?![\w.-])")
    for path in files:
        if path.is_symlink() or not path.resolve().is_relative_to(new_root):  # It is not the copy's own.
            continue
        text = _text(path)
        if "\0" in text or not old.search(text):
            continue
        text = old.sub(lambda _: str(new_root), text)
        first, _, rest = text.partition("\n")
        if first.startswith(f"#!{new_root}") and (" " in str(new_root) or len(first) > 127):
            # The kernel takes no such first line. This is how pip writes one, for both sh and Python to read.
            text = f"#!/bin/sh\n'''exec' \"{first[2:]}\" \"$0\" \"$@\"\n' '''\n{rest}"
        mode = path.stat().st_mode
        path.chmod(mode | 0o200)
        path.write_bytes(os.fsencode(text))
        path.chmod(mode)
