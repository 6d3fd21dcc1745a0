"""A first checkpoint takes from git what git already holds, and must still bring back every byte."""

import asyncio
import os
import random
import subprocess

import pytest

from deeppilot.workspace.checkpoints import indexed, objects, prune, reading
from deeppilot.workspace.checkpoints.packs import PackWriter, open_indexes
from deeppilot.workspace.git.state import kept
from tests.support.acting import Actor, sh, tree
from tests.support.tools import git

FILES = "mkdir a b; for d in a b; do for n in {10..29}; do printf 'text %s\\n$Id$\\n' $d$n > $d/$n.txt; done; done"
ROT13 = "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'"


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(objects, "_FEW_OBJECTS", 0)
    monkeypatch.setattr(indexed, "WORTH_ASKING", 0)


async def commit(root, before="", after=""):
    sh(root, f"git init -q; {FILES}; {before}")
    await asyncio.sleep(0.02)  # The index says nothing of a file that is as new as it is.
    sh(root, f"git add -A; git commit -qm first; git repack -adq; {after}")


def files(root):
    return {path: found for path, found in tree(root).items() if not path.startswith(".git/") and path != ".git"}


def stored(workspace, oid):
    return subprocess.run(["git", "cat-file", "-e", oid], cwd=workspace.state / "checkpoints").returncode == 0


async def assert_undone(workspace, command):
    before, actor = files(workspace.root), Actor(workspace)
    await actor.turn(command)
    await actor.undo(force=True)
    assert files(workspace.root) == before


async def test_what_git_holds_is_neither_read_nor_stored_and_outlives_the_repository(workspace, root, monkeypatch):
    await commit(root, after="echo 'TEXT b20' | dd of=b/20.txt conv=notrunc")
    oid, read, put_file = git(root, "rev-parse", "HEAD:a/15.txt").strip(), [], reading._put_file
    monkeypatch.setattr(reading, "_put_file", lambda *given: read.append(given[1]) or put_file(*given))
    await Actor(workspace).store.warm_up()
    assert [os.path.relpath(path, root) for path in read] == ["a/10.txt", "b/10.txt", "b/20.txt"]
    assert not stored(workspace, oid)
    await assert_undone(workspace, "rm -rf .git a b")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{ROT13}; echo '2*.txt filter=rot' > .gitattributes", ""),
        (f"{ROT13}; echo '*.txt filter=rot' > .git/info/attributes", "rm .git/info/attributes"),
        ("git config core.autocrlf input; sed -i 's/$/\\r/' a/2*", "git config --unset core.autocrlf"),
        ("echo '* ident' > .gitattributes; sed -i 's/Id/Id: old /' a/2*", ""),
        (
            "",
            "git update-index --assume-unchanged a/20.txt; echo -n T 1<> a/20.txt; touch -r a/21.txt a/20.txt",
        ),
        ("", "echo -n T 1<> a/20.txt; touch -t 202001010000 a/20.txt; sleep 0.05; touch new; git add new"),
    ],
    ids=["a filter", "a filter that is gone", "line ends", "ident", "assumed unchanged", "edited before a later add"],
)
async def test_the_bytes_on_disk_come_back_whatever_git_made_of_them(workspace, root, before, after):
    await commit(root, before, after)
    await assert_undone(workspace, "rm -rf .git a b")


async def test_nothing_is_borrowed_from_a_damaged_pack(workspace, root):
    await commit(root, after="chmod u+w .git/objects/pack/*")
    pack = next(root.glob(".git/objects/pack/*.pack"))
    oid = git(root, "rev-parse", "HEAD:a/15.txt").strip()
    row = next(line for line in git(root, "verify-pack", "-v", str(pack)).splitlines() if line.startswith(oid))
    with open(pack, "r+b") as file:
        file.seek(int(row.split()[4]) + 8)
        file.write(b"rot")
    await assert_undone(workspace, "rm -rf a b")


async def test_nothing_is_borrowed_from_a_link_that_a_command_could_write_into(workspace, root, monkeypatch):
    monkeypatch.setattr(kept, "_COPIED_AT_ONCE", 0)
    monkeypatch.setattr(kept, "_SPARE_DISK", 1 << 60)
    await commit(root)
    before, actor = files(root), Actor(workspace)
    await actor.turn("chmod u+w .git/objects/pack/*; truncate -s 0 .git/objects/pack/*.pack a/* b/*")
    await actor.undo(force=True)
    assert files(root) == before


async def test_a_borrowed_blob_stays_when_git_and_older_checkpoints_let_go_of_it(workspace, root):
    await commit(root)
    before, actor = files(root), Actor(workspace)
    await actor.store.warm_up()
    sh(root, "rm -rf .git")
    await actor.turn("rm -r a b")
    prune(workspace, 30)
    await actor.undo()
    assert files(root) == before


async def test_many_loose_objects_are_linked_and_then_copied(workspace, root, monkeypatch):
    monkeypatch.setattr(kept, "_FILES_COPIED_AT_ONCE", 0)
    monkeypatch.setattr(kept, "_SPARE_DISK", 0)
    sh(root, f"git init -q; {FILES}; seq 30000 > large; git add -A; git commit -qm first; mkdir -p .git/objects/17")
    sh(root, "touch .git/objects/17/tmp_obj_1")  # The folder by which their number is estimated.
    actor = Actor(workspace)
    await actor.store.warm_up()
    actor.store.git.copying.join()
    copies = sorted(workspace.state.glob("checkpoints/git/objects/*/*"))
    assert [path.name for path in copies] == [path.name for path in sorted(root.glob(".git/objects/*/[0-9a-f]*"))]
    assert {path.stat().st_nlink for path in copies} == {1}


async def test_a_large_loose_blob_is_borrowed(workspace, root):
    sh(root, "git init -q; seq 300000 > large; git add -A")
    oid = git(root, "rev-parse", ":large").strip()
    await Actor(workspace).store.warm_up()
    await assert_undone(workspace, "rm -rf .git large")
    assert not stored(workspace, oid)


def test_git_accepts_the_packs_that_we_write(tmp_path):
    git(tmp_path, "init", "-q", "--bare")
    sizes = [0, 1, 15, 16, 2047, 2048, 70_000, *range(100, 400)]
    blobs = [random.Random(size).randbytes(size) for size in sizes]
    writer = PackWriter(str(tmp_path / "draft"))
    oids = [objects._name_of((b"blob %d\0" % len(blob), blob)) for blob in blobs]
    for oid, blob in zip(oids, blobs, strict=True):
        writer.add(oid, "blob", blob)
    writer.finish(tmp_path / "objects/pack")
    ((pack, index),) = open_indexes(tmp_path / "objects/pack").items()
    git(tmp_path, "index-pack", "--strict", "-o", "theirs.idx", str(pack))
    assert (tmp_path / "theirs.idx").read_bytes() == pack.with_suffix(".idx").read_bytes()
    assert all(bytes.fromhex(oid) in index for oid in oids) and bytes(20) not in index


def test_a_long_index_is_searched_by_halves(tmp_path):
    writer = PackWriter(str(tmp_path / "draft"))
    for number in range(0, 1200, 2):
        writer.add(f"{number:040x}", "blob", b"")
    writer.finish(tmp_path)
    (index,) = open_indexes(tmp_path).values()
    assert [number for number in range(1300) if number.to_bytes(20) in index] == list(range(0, 1200, 2))
