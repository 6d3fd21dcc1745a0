"""Any sequence of file operations, then undo, gives the first tree back byte for byte; and redo the last."""

import asyncio
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deeppilot.core.values import Intent
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints.merge import merge
from deeppilot.workspace.paths import Workspace
from tests.support.acting import Actor, tree

NAMES = ["a", "b", "中 文", "x\n,%", ".gitattributes", *(["\udcff"] if sys.platform == "linux" else [])]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.sampled_from([b"", b"a\n", b"b\n", b"a\r\nb\n", b"* text=auto\n"]) | st.binary(max_size=20)
operations = st.tuples(
    st.sampled_from(["write", "write", "append", "remove", "mkdir", "chmod", "link", "hard link", "rename"]),
    paths,
    paths,
    contents,
    st.sampled_from([0o600, 0o644, 0o755, 0o444, 0o711]),
    st.integers(0, 50),
)


def perform(root, operation):
    """What is in the way is removed, so that files, folders and links often swap places."""
    verb, name, target, data, mode, pick = operation
    path = root / name
    present = sorted(tree(root))
    existing = root / present[pick % len(present)] if present else path
    if verb in ("write", "mkdir", "link", "hard link", "rename"):
        for folder in reversed(Path(name).parents[:-1]):
            if (root / folder).is_symlink() or not (root / folder).is_dir():
                remove(root / folder)
                (root / folder).mkdir()
        remove(path)
    with suppress(OSError):
        match verb:
            case "write":
                path.write_bytes(data)
            case "mkdir":
                path.mkdir()
            case "link":
                path.symlink_to(target)
            case "hard link":
                os.link(existing, path, follow_symlinks=False)
            case "rename":
                existing.rename(path)
            case "remove":
                remove(existing)
            case "append" if not existing.is_symlink():
                existing.write_bytes(existing.read_bytes() + data)
            case "chmod" if not existing.is_symlink():
                existing.chmod(mode | 0o700 if existing.is_dir() else mode)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


@settings(max_examples=int(os.environ.get("EXAMPLES", 60)), suppress_health_check=list(HealthCheck))
@given(
    st.lists(operations, min_size=3, max_size=10),
    st.lists(st.lists(st.lists(operations, min_size=1, max_size=4), min_size=1, max_size=3), min_size=1, max_size=3),
)
def test_undo_gives_back_every_earlier_tree(setup, turns):
    async def check(root, actor):
        for operation in setup:
            perform(root, operation)
        trees = [tree(root)]
        for steps in turns:
            actor.begin()
            for step in steps:
                await actor.act(Intent("bash", "command", ""), lambda step=step: [perform(root, each) for each in step])
            if tree(root) != trees[-1]:
                trees.append(tree(root))
        for earlier in reversed(trees[:-1]):
            await actor.undo()
            assert tree(root) == earlier
        for later in trees[1:]:
            await actor.redo()
            assert tree(root) == later

    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch).resolve() / "project", Path(scratch).resolve() / "home"
        root.mkdir()
        actor = Actor(Workspace(root, Home(home, home)))
        try:
            asyncio.run(check(root, actor))
        finally:
            actor.journal.log.close()


@given(st.lists(st.tuples(st.sampled_from(["", "", "agent", "user"]), st.integers(0, 2)), max_size=12))
def test_changes_to_different_lines_always_merge(lines):
    def version(*changed_by):
        return "".join(
            f"{who} {number}\n" * copies if who in changed_by else f"{number}\n"
            for number, (who, copies) in enumerate(lines)
        ).encode()

    merged, overlaps = merge(version(), version("user"), version("agent"))
    assert (merged, overlaps) == (version("user", "agent"), [])


def test_a_line_added_after_an_unended_one_is_an_overlap_not_a_splice():
    merged, overlaps = merge(b"a\nb\n", b"a\nb\nmine\n", b"a\nb")
    assert (merged, [overlap.users for overlap in overlaps]) == (b"a\nb", [("b", "mine")])
