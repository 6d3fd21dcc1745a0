import asyncio
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from deeppilot.core.values import Intent
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints import Store, prune
from deeppilot.workspace.checkpoints.coverage import Limits
from deeppilot.workspace.git.branch import current_branch
from tests.support.acting import Actor, sh
from tests.support.tools import git

COMMAND = Intent("bash", "command", "")


async def changed(store, command):
    before = await store.take(COMMAND)
    sh(store.workspace.root, command)
    return await store.changes(before, await store.take(COMMAND))


async def settle(root):
    """Waits until the files are old enough for their stamps to be trusted."""
    newest = max(path.lstat().st_ctime for path in root.rglob("*"))
    await asyncio.sleep(max(newest + 0.06 - time.time(), 0))


async def test_what_is_left_out_is_named_with_its_reason(workspace, root):
    sh(root, "echo out > .gitignore; mkdir out node_modules; touch .env .env.example; mkfifo pipe")
    with open(root / "huge", "wb") as file:
        file.truncate(5 << 30)
    snapshot = await Store(workspace, "s").take(COMMAND)
    assert snapshot.left_out == ("huge (too large)", "pipe (no regular file)", "node_modules (can be rebuilt)")


async def test_ignore_rules_are_gits(workspace, root, tmp_path):
    (tmp_path / "global").write_text("*.swp\n")
    sh(root, f"git init -q; git config --global core.excludesFile {tmp_path}/global; echo x >> .git/info/exclude")
    (root / ".gitignore").write_bytes(
        b"\xef\xbb\xbf*.log\r\n!keep.log\n/top\nbuild/\n!\n[z-a]\nd/**/deep\n\\#x\nonly/*\n!only/a"
    )
    sh(root, r"mkdir -p d/e/build d/f only; printf '!a.log\n*.tmp' > d/.gitignore")
    names = "a.log keep.log top d/top d/a.log d/b.log d/e/build/f d/f/build d/e/deep d/a.tmp a.tmp a.swp x '#x'"
    changes = await changed(Store(workspace, "s"), f"touch {names} only/a only/b")
    expected = [path for path in git(root, "ls-files", "-o", "--exclude-standard").split() if ".gitignore" not in path]
    assert [change.path for change in changes] == expected


@pytest.mark.parametrize("limits", [Limits(names=5), Limits(total_bytes=10)])
async def test_limits_cut_off_the_deepest_and_say_so(workspace, root, limits):
    sh(root, "echo a > top; mkdir d; for n in 1 2 3 4 5 6; do echo long enough > d/$n; done")
    store = Store(workspace, "s", limits)
    assert "past the limit" in (await store.take(COMMAND)).left_out[0]
    assert "and not these: d" in await store.promise(COMMAND)
    assert [change.path for change in await changed(store, "echo b > top")] == ["top"]


async def test_in_the_home_folder_hidden_folders_and_our_own_are_left_out(workspace, root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    sh(root, "mkdir .aws; touch .aws/credentials .bashrc")
    store = Store(replace(workspace, home=Home(root / "state", root / "state")), "s")
    assert (await store.take(COMMAND)).left_out == (".aws (past the limits of a checkpoint)",)
    assert [change.path for change in await changed(store, "echo a >> .bashrc")] == [".bashrc"]


async def test_what_is_logged_is_bounded(workspace, root):
    store = Store(workspace, "s")
    changes = await changed(store, "seq 50000 > a; touch f{1..2100}; mkfifo p{1..50}")
    assert len(changes) == 2000
    assert changes[0].added == 50000 and "[Cut: " in changes[0].diff
    assert "101 more files" in changes[-1].diff
    assert sum(len(change.diff) for change in changes) < 300_000
    assert (await store.take(COMMAND)).left_out[20:] == ("and 30 more",)


async def test_a_warm_scan_still_sees_every_kind_of_change(workspace, root):
    sh(root, "mkdir -p d/e; for n in $(seq 520); do echo $n > d/e/$n; done; touch -t 202001010000 d/e/1")
    await settle(root)
    await Store(workspace, "earlier").warm_up()
    assert (workspace.state / "checkpoints/scan.json").exists()
    store = Store(workspace, "s")
    for command, path in {
        "echo 9 > d/e/1; touch -t 202001010000 d/e/1": "d/e/1",
        "chmod 600 d/e/2": "d/e/2",
        "rm d/e/3": "d/e/3",
        "touch d/e/new": "d/e/new",
    }.items():
        await settle(root)
        assert [change.path for change in await changed(store, command)] == [path]
    git(workspace.state / "checkpoints", "fsck", "--strict")


async def test_the_store_is_private_and_made_only_when_needed(workspace, root):
    store = Store(workspace, "s")
    store.forget()
    assert prune(workspace, 0) == (0, 0)
    assert not workspace.state.exists()
    await changed(store, "for n in $(seq 320); do echo $n > $n; done")
    assert list(workspace.state.glob("checkpoints/objects/pack/*.pack"))
    assert not [path for path in (workspace.state, *workspace.state.rglob("*")) if path.stat().st_mode & 0o077]


async def test_forgetting_and_pruning_free_space_and_spare_the_rest(workspace, root):
    def size():
        return sum(path.stat().st_size for path in workspace.state.glob("checkpoints/objects/*/*"))

    old, forgotten, kept = (Actor(workspace) for _ in range(3))
    for actor in (old, forgotten):
        await actor.turn("head -c 200000 /dev/urandom > noise")
        (root / "noise").unlink()
    await kept.turn("echo a > f")
    forgotten.store.forget()
    assert 200_000 < size() < 300_000
    for ref in workspace.state.glob(f"checkpoints/refs/sessions/{old.id}/*"):
        os.utime(ref, (0, time.time() - 3 * 86_400))
    assert prune(workspace, 4)[0] == 0
    snapshots, freed = prune(workspace, 2)
    assert snapshots == 2 and freed > 190_000 and size() < 10_000
    await kept.undo()
    assert not (root / "f").exists()


async def test_a_running_session_survives_a_prune(workspace, root):
    sh(root, "mkdir d; echo a > d/f")
    await settle(root)
    actor = Actor(workspace)
    await actor.store.warm_up()
    prune(workspace, 0)
    await actor.turn("rm -r d")
    await actor.undo()
    assert (root / "d/f").read_text() == "a\n"


async def test_a_newer_store_is_refused_untouched(workspace):
    store = Store(workspace, "s")
    await store.take(COMMAND)
    (workspace.state / "checkpoints/format").write_text("3\n")
    snapshot = await store.take(COMMAND)
    assert not snapshot.id and "checkpoint format 3" in snapshot.error


HOLDER = """
import asyncio, sys
from pathlib import Path
from deeppilot.settings.places import Home
from deeppilot.workspace import checkpoints
from deeppilot.workspace import paths
async def main():
    async with checkpoints.Store(paths.Workspace(Path.cwd(), Home.find()), "other").exclusive():
        print(flush=True)
        sys.stdin.read()
asyncio.run(main())
"""


async def test_actions_take_turns_and_the_lock_dies_with_its_holder(workspace, root):
    order = []

    async def act(name):
        async with Store(workspace, name).exclusive():
            order.append(name)
            await asyncio.sleep(0.03)
            order.append(name)

    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=root, stdin=-1, stdout=-1) as holder:
        assert holder.stdout.readline()
        tasks = [asyncio.create_task(act(name)) for name in "abc"]
        await asyncio.sleep(0.1)
        assert not order
        tasks.pop().cancel()
        holder.kill()
    await asyncio.gather(*tasks)
    assert "".join(order) in ("aabb", "bbaa")


def test_current_branch(root, monkeypatch):
    assert current_branch(root) == ""
    git(root, "init", "-qb", "功能/x")
    assert current_branch(root) == "功能/x"
    sh(root, "git commit -q --allow-empty -m a; git checkout -q --detach; git init -q ../other")
    short = git(root, "rev-parse", "--short", "HEAD").strip()
    monkeypatch.setenv("GIT_DIR", str(root.parent / "other/.git"))
    assert current_branch(root) == short
