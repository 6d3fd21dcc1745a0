import os
import random
import resource
import signal
import subprocess
import sys

from deeppilot.undo.operations import apply, plan_rewind
from deeppilot.workspace.checkpoints import prune
from tests.support.acting import Actor, sh

MIB = 1 << 20


def size(workspace):
    return sum(path.stat().st_size for path in workspace.state.glob("checkpoints/objects/*/*"))


def age(workspace):
    """Turns in a test follow each other quicker than the clock of a file can tell."""
    for ref in workspace.state.glob("checkpoints/refs/sessions/*/*"):
        os.utime(ref, (0, ref.stat().st_mtime - 10))


async def test_versions_of_a_database_are_packed_and_all_come_back(workspace, root):
    versions = [random.Random(0).randbytes(2 * MIB)]
    (root / "app.db").write_bytes(versions[0])
    actor = Actor(workspace, cap=7 * MIB)
    for step in range(8):
        await actor.turn(f"printf changed | dd of=app.db bs=1 seek={step * 200_000} conv=notrunc")
        versions.append((root / "app.db").read_bytes())
        assert size(workspace) < 7 * MIB + 2.1 * MIB and not actor.warnings
    prune(workspace, 30)
    assert size(workspace) < 2.2 * MIB
    for version in reversed(versions[:-1]):
        await actor.undo()
        assert (root / "app.db").read_bytes() == version


async def test_over_the_cap_in_between_versions_go_but_no_first_last_or_deleted_one(workspace, root):
    actor = Actor(workspace, cap=12 * MIB)
    sh(root, "head -c 2000000 /dev/urandom > data")
    first = (root / "data").read_bytes()
    await actor.turn("head -c 2000000 /dev/urandom > gone")
    gone = (root / "gone").read_bytes()
    await actor.turn("rm gone")
    for _ in range(8):
        age(workspace)
        before_last = (root / "data").read_bytes()
        await actor.turn("head -c 2000000 /dev/urandom > data")
    assert size(workspace) < 15 * MIB
    await actor.undo()
    assert (root / "data").read_bytes() == before_last
    plan = await plan_rewind(actor.journal, actor.store, 4)
    assert "dropped to keep the checkpoints under their cap" in plan.files[0].held
    await apply(await plan_rewind(actor.journal, actor.store, 2))
    assert ((root / "data").read_bytes(), (root / "gone").read_bytes()) == (first, gone)


async def test_the_last_turn_is_never_dropped_and_the_user_is_warned(workspace, root):
    actor = Actor(workspace, cap=3 * MIB)
    actor.begin()
    for _ in range(4):
        await actor.bash("head -c 2000000 /dev/urandom > data")
    await actor.end()
    assert "deeppilot prune" in actor.warnings[0]
    assert (await plan_rewind(actor.journal, actor.store, 3)).files[0].restorable


FORGETS = """
import sys
from pathlib import Path
from deeppilot.settings.places import Home
from deeppilot.workspace import checkpoints, paths
checkpoints.Store(paths.Workspace(Path.cwd(), Home.find()), sys.argv[1]).forget()
"""


async def test_deleting_works_when_not_a_byte_can_be_written(workspace, root):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    actors = [Actor(workspace) for _ in range(3)]
    for actor in actors[:2]:
        await actor.turn("head -c 500000 /dev/urandom > noise")
        (root / "noise").unlink()
    await actors[2].turn("echo a > f")
    for actor in actors[:2]:
        subprocess.run([sys.executable, "-B", "-c", FORGETS, actor.id], cwd=root, check=True, preexec_fn=no_room)
    assert size(workspace) < 20_000
    await actors[2].undo()
    assert not (root / "f").exists()
