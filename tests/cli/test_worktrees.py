import json
import os
import sys
import time
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.cli.arguments import parse
from deeppilot.cli.main import _run
from deeppilot.core.events import Notice
from deeppilot.session import worktrees
from deeppilot.session.log import SessionError
from deeppilot.workspace.copies.worktree import Worktree
from tests.support.acting import tree
from tests.support.repositories import sh
from tests.support.standin import call

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture(autouse=True)
def project(root):
    (root / "a.txt").write_text(LINES)
    sh(
        root,
        "printf '*.log\\n.venv\\nbuild\\n' > .gitignore; echo b > b.txt; git init -q; git add .; git commit -qm one",
    )


@pytest.fixture
def run(root, monkeypatch, capsys):
    """The command, in this process: its exit status and all that it printed."""

    def run(*words, cwd=root):
        monkeypatch.chdir(cwd)
        return _run(parse(words)), "".join(capsys.readouterr())

    return run


@pytest.fixture
def work(standin, run):
    """One turn in a worktree, in which the model runs a command. Returns what that printed."""
    standin.expected_breaks = None

    def work(command, *options, name="side", mode="yolo"):
        standin.script(call("bash", thought=f"about to {command[:9]}", command=command), "done")
        status, said = run("-w", name, "-p", "do the thing", "--mode", mode, *options)
        assert status == 0, said
        return standin.observations[-1].strip()

    return work


def files(root):
    return {path: found for path, found in tree(root).items() if not path.startswith(".git/")}


def change(root, old, new):
    (root / "a.txt").write_text((root / "a.txt").read_text().replace(f"{old}\n", f"{new}\n"))


def test_it_starts_from_the_files_as_they_are_and_leaves_them_alone(root, work):
    sh(root, "echo staged > s.txt; git add s.txt; echo more >> a.txt; rm b.txt; echo new > n.txt; echo x > i.log")
    before, status = files(root), sh(root, "git status --short")
    assert work("git status --short") == status
    place, branch, ignored = work("pwd; git branch --show-current; cat i.log; rm a.txt", mode="auto").split("\n")
    assert not Path(place).is_relative_to(root) and (branch, ignored) == ("deeppilot/side", "x")
    assert place in sh(root, "git worktree list")
    assert (files(root), sh(root, "git status --short")) == (before, status)


def test_the_sandbox_hides_the_secrets_of_both_trees(root, work, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # So that the sandbox's own /tmp does not cover the project.
    sh(root, "mkdir d; echo HUSH | tee .env d/id_rsa")
    said = work(f"cat .env d/id_rsa {root}/.env {root}/d/id_rsa {root}/b.txt 2>&-", mode="auto")
    assert said.startswith("b\n") and "HUSH" not in said


async def test_the_file_tools_and_instructions_work_there_but_not_in_our_state(root, standin, workspace):
    (root / "AGENTS.md").write_text("Always say please.")
    other = str(workspace.home.state / "x.txt")
    standin.script(call("write", file_path="c.txt", content="c"), call("write", file_path=other, content="c"), "done")
    async with Session(root, worktree="side", mode="edits") as session:
        end = await session.run("go")
    assert end.files_changed == ("c.txt",) and "Denied" in standin.observations[1]
    assert "Always say please." in standin.last[0]["content"] and not (root / "c.txt").exists()


@pytest.mark.parametrize("mode", ["yolo", "auto"])
def test_an_editable_install_leads_to_the_worktree_s_code(root, work, monkeypatch, mode):
    sh(root, f"{os.path.realpath(sys.executable)} -m venv --without-pip .venv; mkdir src; echo 'V = 1' > src/pkg.py")
    sh(root, f"echo {root}/src > $(echo .venv/lib/python*/site-packages)/__editable__.pkg.pth")
    (root / ".venv/bin/tool").write_text(f"#!{root}/.venv/bin/python\nimport pkg, sys; print(pkg.V, sys.prefix)\n")
    (root / ".venv/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:{os.environ['PATH']}")
    said = work("echo 'V = 22' > src/pkg.py; tool; env -u PYTHONPATH .venv/bin/tool; pwd", mode=mode).split("\n")
    assert said[:2] == [f"22 {said[2]}/.venv"] * 2
    assert sh(root, "tool") == f"1 {root}/.venv"


async def test_it_says_what_it_cannot_provide_and_runs_the_set_up_once(root, standin, configure):
    sh(root, "mkdir -p build .venv; echo x > build/CMakeCache.txt; echo old > .venv/pyvenv.cfg")
    async with Session(root, worktree="one") as session:
        assert any("build" in e.text and "worktree_setup" in e.text for e in session.events if isinstance(e, Notice))
    configure("worktree_setup = 'test ! -e .venv && echo ran >> $DEEPPILOT_ORIGINAL/ran.log; exit 4'")
    async with Session(root, worktree="two") as session:
        assert any("exit status 4" in e.text for e in session.events if isinstance(e, Notice))
    async with Session(root, worktree="two"):
        assert (root / "ran.log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("script", "name", "told"),
    [
        ("rm -rf .git", "x", "needs a git repository"),
        ("rm -rf .git; git init -q", "x", "needs a commit"),
        *((":", name, "cannot name a worktree") for name in ("", "../up", "a b", "-x", "a..b", "x.lock")),
    ],
)
def test_what_cannot_be_made_is_refused(root, standin, script, name, told):
    sh(root, script)
    with pytest.raises(SessionError, match=told):
        Session(root, worktree=name)


def test_resume_undo_and_why_work_there(work, run, standin):
    place = Path(work("echo 'written on the side' >> a.txt; pwd"))
    work("true", "-c")
    assert len(standin.observations) == 2
    assert "Written by step 1" in run("why", "-w", "side", "a.txt:21")[1]
    assert run("undo", cwd=place)[0] == 0 and (place / "a.txt").read_text() == LINES


def test_apply_keeps_later_edits_and_is_one_step_to_undo(root, work, run):
    work("sed -i 's/^line 2$/two by the agent/' a.txt; rm b.txt; mkdir d; echo n > d/n; chmod +x d/n; echo x > t.log")
    change(root, "line 18", "mine")
    before = files(root)
    assert "+two by the agent" in run("apply", "side", "--dry-run")[1] and files(root) == before
    status, said = run("apply", "side")
    assert status == 0 and "stay in the worktree: t.log" in said
    assert (root / "a.txt").read_text() == LINES.replace("line 2\n", "two by the agent\n").replace("line 18", "mine")
    assert os.access(root / "d/n", os.X_OK) and not (root / "b.txt").exists() and not (root / "t.log").exists()
    assert "nothing to apply" in run("apply", "side")[1]
    patch = run("diff")[1]
    assert "+two by the agent" in patch and "mine" not in patch
    after = files(root)
    assert run("undo")[0] == 0 and files(root) == before
    assert run("apply", "side")[0] == 0 and files(root) == after


def test_in_a_large_workspace_the_first_command_waits_for_the_start(root, work, run, monkeypatch):
    mark_start = Worktree.mark_start
    monkeypatch.setattr(worktrees, "_MANY_FILES", 0)
    monkeypatch.setattr(Worktree, "mark_start", lambda self: (time.sleep(1), mark_start(self)))
    work("echo c > c.txt")
    assert run("apply", "side")[0] == 0 and (root / "c.txt").exists()

    monkeypatch.setattr(Worktree, "mark_start", lambda self: None)  # As after a crash.
    work("echo d > d.txt", name="other")
    assert "cannot tell what changed" in run("apply", "other")[1]
    assert run("worktrees", "--remove", "other")[0] == 1


def test_a_second_apply_brings_only_what_is_new(root, work, run):
    work("sed -i 's/^line 2$/first/' a.txt; echo c > c.txt")
    run("apply", "side")
    change(root, "first", "first, as I prefer it")
    work("sed -i 's/^line 12$/second/' a.txt; rm c.txt")
    assert run("apply", "side")[0] == 0 and not (root / "c.txt").exists()
    expected = LINES.replace("line 2\n", "first, as I prefer it\n").replace("line 12", "second")
    assert (root / "a.txt").read_text() == expected


def test_work_that_git_has_taken_out_again_counts_as_not_applied(root, work, run):
    work("echo x >> a.txt")
    run("apply", "side")
    sh(root, "git checkout -q a.txt")
    assert json.loads(run("worktrees", "--json")[1])[0]["unapplied"] == ["a.txt"]


def test_why_finds_the_step_behind_an_applied_line_even_once_the_worktree_is_gone(root, work, run):
    work("echo 'written on the side' >> a.txt")
    change(root, "line 1", "one\nand another")
    assert run("apply", "side")[0] == run("worktrees", "--remove", "side")[0] == 0
    said = run("why", "a.txt:22")[1]
    assert "in the worktree side" in said and "about to echo" in said and "do the thing" in said
    assert "did not write" in run("why", "a.txt:2")[1]
    assert sh(root, "git branch --format='%(refname:short)'; git worktree list | wc -l") == "main\n1"


@pytest.mark.parametrize("mine", ["sed -i 's/^line 2$/mine/' a.txt", "rm a.txt", "echo mine > c.txt", "mkdir c.txt"])
def test_a_conflict_changes_nothing(root, work, run, mine):
    work("sed -i 's/^line 2$/theirs/' a.txt; echo c > c.txt; echo more >> b.txt")
    sh(root, mine)
    before = files(root)
    status, said = run("apply", "side")
    assert status == 1 and "--resolve" in said and files(root) == before
    assert json.loads(run("sessions", "--json")[1]) == []


def test_a_conflict_can_be_handed_to_the_agent(root, work, run, standin):
    work("sed -i 's/^line 2$/theirs/' a.txt; echo c > c.txt")
    change(root, "line 2", "mine")
    standin.script(call("edit", file_path="a.txt", old_string="mine", new_string="mine and theirs"), "merged")
    assert run("apply", "side", "--resolve")[0] == 0
    assert "-line 2\n+theirs" in standin.requests[-2]["messages"][-1]["content"]
    assert "mine and theirs" in (root / "a.txt").read_text() and (root / "c.txt").exists()
    assert "nothing to apply" in run("worktrees")[1]


def test_removing_unapplied_work_asks_and_commits_stay(root, work, run, terminal):
    place = Path(work("echo c > c.txt; git add c.txt; git commit -qm mine; pwd"))
    status, said = run("worktrees", "--remove", "side")
    assert status == 1 and "c.txt" in said and place.exists()
    asked = terminal("worktrees", "--remove", "side")
    asked.wait_for("lose them for good")
    asked.type("y")
    asked.wait_for("deeppilot/side stays")
    assert not place.exists() and work("git branch --show-current") == "deeppilot/side-2"


def test_removing_asks_about_a_repository_that_was_made_there(root, work, run):
    work("git init -q lib; cd lib; echo a > a; git add a; git commit -qm mine")
    assert run("apply")[0] == 0 and (root / "lib/a").exists()
    status, said = run("worktrees", "--remove", "side")
    assert status == 1 and "lib/.git" in said


def test_commits_on_a_detached_head_get_a_branch(root, work, run):
    commit = work("git checkout -q --detach; git commit -q --allow-empty -m mine; git rev-parse HEAD")
    assert "deeppilot/side-2 stays" in run("worktrees", "--remove", "side")[1]
    assert (root / ".git/refs/heads/deeppilot/side-2").read_text().strip() == commit


def test_applied_links_lead_to_the_user_s_files(root, work, run):
    sh(root, 'ln -s "$PWD/a.txt" inside; ln -s ../beside outside')
    work('rm inside outside; ln -s "$PWD/b.txt" new')
    assert run("apply")[0] == 0 and run("worktrees", "--remove", "side")[0] == 0
    assert [path.name for path in root.iterdir() if path.is_symlink()] == ["new"]
    assert (root / "new").readlink() == root / "b.txt"


def test_moving_an_environment_writes_through_no_link(root, work, tmp_path):
    sh(tmp_path, f"mkdir shared; echo {root}/a.txt > shared/tool")
    sh(root, f"mkdir .venv; touch .venv/pyvenv.cfg; ln -s {tmp_path}/shared .venv/bin")
    work("true")
    assert (tmp_path / "shared/tool").read_text() == f"{root}/a.txt\n"


async def test_one_with_an_open_session_is_not_removed(root, standin, workspace):
    from deeppilot.session.worktrees import remove_worktree

    standin.script("hello")
    async with Session(root, worktree="side") as session:
        await session.run("hi")
        with pytest.raises(SessionError, match="A session is open"):
            remove_worktree(workspace, "side", lambda info: True)


def test_it_follows_a_project_that_is_moved(root, work, run):
    work("echo c > c.txt")
    moved = root.rename(root.with_name("moved"))
    assert run("apply", "side", cwd=moved)[0] == 0 and (moved / "c.txt").exists()
    assert run("worktrees", "--remove", "side", cwd=moved)[0] == 0
    assert sh(moved, "git worktree list | wc -l") == "1"
