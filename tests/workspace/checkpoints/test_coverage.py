import os
import random

import pytest

from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.coverage import Limits
from tests.support.acting import Actor, sh
from tests.workspace.checkpoints.against_git import check, entries_in, git

NAMES = ["a", "b.py", "c.db", "build", "node_modules", "é 中", ":x", "#y", "!z", "[a]"]
PIECES = ["*", "**", "*.py", "*.db", "?", "[a-c]*", "[!a]", r"\#y", r"\!z", r"\[a]", *NAMES]


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 12))))
async def test_generated_rules_agree_with_git(workspace, root, seed):
    chance = random.Random(seed)

    def rule():
        body = "/".join(chance.choices(PIECES, k=chance.choice([1, 1, 1, 2, 3])))
        return chance.choice(["", "", "!", "/", "!/"]) + body + chance.choice(["", "", "/", " ", "\r"])

    git(root, "init", "-q")
    store = Store(workspace, "s")
    for _ in range(3):  # Later rounds find the scan warm.
        made = []
        for _ in range(15):
            path = root.joinpath(*chance.choices(NAMES, k=chance.randint(1, 4)))
            if not path.exists() and not any(above.is_file() for above in path.parents):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("a")
                made.append(path)
        for path in made[:2]:
            git(root, "--literal-pathspecs", "add", "--force", str(path))
        places = [root / ".gitignore", root / ".git/info/exclude", *(p.parent / ".gitignore" for p in made[2:4])]
        for place in chance.sample(places, 2):
            place.write_text("\n".join(rule() for _ in range(6)))
        assert (await check(store))[0]


async def left_out(store):
    return sorted(path for path, entry in (await entries_in(store)).items() if entry.kind == "rebuildable")


async def test_only_an_ignored_folder_with_a_sign_can_be_rebuilt(workspace, root):
    sh(
        root,
        "git init -q; mkdir -p build data env cache gen/out dist/.git node_modules target; touch target/{kept,out}",
    )
    sh(root, r"touch env/pyvenv.cfg cache/CACHEDIR.TAG CACHEDIR.TAG; printf '*\n!node_modules' > .gitignore")
    sh(root, "git add -f target/kept")
    assert await left_out(Store(workspace, "s", rebuildable=["gen/o*"])) == [
        "build",
        "cache",
        "env",
        "gen/out",
        "target/out",
    ]


async def test_in_no_repository_a_name_that_people_use_too_is_covered(workspace, root):
    sh(root, "mkdir build node_modules env; touch env/pyvenv.cfg")
    assert await left_out(Store(workspace, "s")) == ["env", "node_modules"]


async def test_tracked_files_are_past_no_limit_and_ignored_ones_crowd_out_nothing(workspace, root):
    sh(root, "git init -q; mkdir -p a/deep z; seq 100 > a/deep/tracked; git add .; echo '*.db' > .gitignore")
    sh(root, "for n in 1 2 3; do echo 12345678 > $n.db; done; echo 12345678 > z/mine")
    entries = await entries_in(Store(workspace, "s", Limits(file_bytes=20, total_bytes=20)))
    assert [entries[path].kind for path in ("a/deep/tracked", "z/mine", "2.db", "3.db")] == [*["file"] * 3, "capped"]


async def test_a_pipe_named_like_a_rule_file_hangs_nothing(workspace, root):
    sh(root, "git init -q; mkfifo .gitignore; touch a")
    assert (await entries_in(Store(workspace, "s")))["a"].kind == "file"


async def test_what_the_agent_made_is_in_reach_until_someone_else_changes_it(workspace, root):
    def out_of_reach(store):
        return [each.path.name for each in store.out_of_reach()]

    actor = Actor(workspace, Limits(file_bytes=100))
    sh(root, "seq 100 > users; mkdir node_modules; mkfifo pipe")
    await actor.turn("seq 100 > made; seq 100 > shared; ln users linked")
    await actor.turn("echo more >> made")
    sh(root, "echo mine >> shared")
    resumed = Store(workspace, actor.id, Limits(file_bytes=100))
    await resumed.warm_up()
    assert out_of_reach(resumed) == ["linked", "shared", "users"]
    await actor.turn("mv users moved")
    assert "moved" in out_of_reach(actor.store)
