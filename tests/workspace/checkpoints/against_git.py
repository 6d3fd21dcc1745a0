"""Compares what a checkpoint covers with what git says. Give it folders, such as unpacked source packages:

    python -m tests.workspace.checkpoints.against_git FOLDER...

It makes each a repository if it is none, and adds a file for each of its ignore rules. So give it copies.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from deeppilot.core.values import Intent
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.snapshots import read_snapshot
from deeppilot.workspace.paths import Workspace


def git(root, *arguments, stdin=()):
    given = os.fsencode("".join(f"./{path}\0" for path in stdin))
    printed = subprocess.run(["git", *arguments], cwd=root, input=given, capture_output=True).stdout
    return {path.removeprefix("./") for path in os.fsdecode(printed).split("\0") if path}


async def entries_in(store):
    snapshot = await store.take(Intent("bash", "command", ""))

    def walk(objects):
        pending = [("", read_snapshot(objects, snapshot.id).entries["."])]
        for path, entry in pending:
            if entry.kind == "folder":
                pending += [(f"{path}/{name}".lstrip("/"), each) for name, each in objects.get_tree(entry.oid).items()]
        return dict(pending)

    return await store.use(walk)


async def check(store):
    """Returns how many files there are, how many of the covered ones are ignored, and how many are left out."""
    root, entries = store.workspace.root, await entries_in(store)
    tracked = {path for path in git(root, "ls-files", "-z") if os.path.lexists(root / path)}
    plain = tracked | git(root, "ls-files", "-z", "--others", "--exclude-standard")
    everything = tracked | git(root, "ls-files", "-z", "--others")
    covered = {path: entry for path, entry in entries.items() if entry.has_content}
    assert {path for path, entry in covered.items() if not entry.ignored} == plain
    ignored = {path for path, entry in covered.items() if entry.ignored}
    assert ignored == git(root, "check-ignore", "-z", "--stdin", stdin=covered)
    rebuildable = {path for path, entry in entries.items() if entry.kind == "rebuildable"}
    assert rebuildable == git(root, "check-ignore", "-z", "--stdin", "--no-index", stdin=rebuildable)
    for path in everything - covered.keys():
        assert rebuildable & {path, *map(str, Path(path).parents)}, f"{path} is not covered"
    return len(everything), len(ignored), len(everything) - len(covered)


def add_files_for_rules(root):
    for rules in list(root.rglob(".gitignore")):
        for rule in rules.read_text(errors="replace").splitlines():
            name = re.sub(r"\[!?(.).*?\]", r"\1", rule.strip().lstrip("!/")).replace("*", "x").replace("?", "q")
            if not name or name.startswith("#") or ".." in name:
                continue
            for path in (f"{name}/inside", f"deeper/{name.rstrip('/')}", f"deeper/still/{name}/inside"):
                with suppress(OSError):
                    (rules.parent / path).parent.mkdir(parents=True, exist_ok=True)
                    (rules.parent / path).touch()


def main():
    for root in (Path(folder).resolve() for folder in sys.argv[1:]):
        if not (root / ".git").exists():
            git(root, "init", "-q")
            git(root, "add", "--force", ".")
        add_files_for_rules(root)
        with tempfile.TemporaryDirectory() as home:
            store = Store(Workspace(root, Home(Path(home), Path(home))), "check")
            counts = asyncio.run(check(store))
            if store.git.copying:
                store.git.copying.join()
        print("{}: agrees on {} files; {} covered though ignored, {} left out".format(root.name, *counts))


if __name__ == "__main__":
    main()
