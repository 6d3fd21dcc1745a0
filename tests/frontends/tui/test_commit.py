import threading

from tests.support.repositories import sh
from tests.support.standin import Say, call, error

START = "git init -q .; seq 1 30 > a.txt; echo one > mine.txt; git add .; git commit -qm 'Start counting'"


def edit(old, new):
    return call("edit", file_path="a.txt", old_string=f"\n{old}\n", new_string=f"\n{new}\n")


def changed_lines(root, command):
    return sh(root, f"{command} -U0 | grep '^[+-][^+-]'", check=False).split()


async def commit(screen, message):
    await screen.send(f"/commit {message}")
    await screen.answer("Commit", "enter")


async def test_only_the_agents_changes_are_committed_and_what_was_staged_stays(app, root, standin):
    sh(root, f"{START}; sed -i.bak s/^2$/staged/ a.txt; rm *.bak; echo two >> mine.txt; git add .; echo x > loose")
    new_file = call("write", file_path="新 file.txt", content="new\n")
    standin.script(edit(15, "agent"), new_file, "ok", "```\nCount better\n\nThe reason.\n```", "Noted.")
    standin.expected_breaks = 1  # The next turn goes on from the conversation, and not from the side request.
    async with app(mode="edits") as screen:
        await screen.ask("go")
        sh(root, "echo later >> a.txt")
        await screen.send("/commit")
        await screen.wait_for(lambda: "Commit 2 files?" in screen.text and "The reason." in screen.text)
        assert "Start counting" in standin.last[-1]["content"]
        await screen.send(" And mine.")
        await screen.wait_for("Committed")
        await screen.send("/commit")
        await screen.wait_for("No change of the agent's is left to commit.")
        await screen.ask("next", until="Noted.")
    assert sh(root, "git log -1 --format=%B") == "Count better\n\nThe reason. And mine."
    assert changed_lines(root, "git show") == ["-15", "+agent", "+new"]
    assert changed_lines(root, "git diff --cached") == ["-2", "+staged", "+two"]
    assert changed_lines(root, "git diff") == ["+later"]
    assert standin.breaks == [4]
    assert "The user committed your changes" in str(standin.last) and "commit message" not in str(standin.last[1:])


async def test_a_hook_that_refuses_is_heard_and_the_message_is_kept(app, root, standin):
    hook = root / ".git/hooks/pre-commit"
    sh(root, START)
    hook.write_text("#!/bin/sh\nseq 1000 1150; echo lint failed in $(git diff --cached --name-only); exit 1\n")
    hook.chmod(0o755)
    standin.script(edit(15, "agent"), "ok")
    async with app(mode="edits") as screen:
        await screen.ask("go")
        await commit(screen, "My words")
        await screen.wait_for("lint failed in a.txt")
        assert sh(root, "git log --format=%s; git diff --cached") == "Start counting"
        hook.unlink()
        await commit(screen, "")
        await screen.wait_for("Committed")
    assert sh(root, "git log -1 --format=%s; git status --short") == "My words"


async def test_a_line_can_be_committed_twice_and_a_first_commit_leaves_out_secrets(app, root, standin):
    """It often takes under a second, which is as finely as git keeps a commit's time."""
    sh(root, "git init -q .")
    standin.script(call("bash", command="seq 1 30 > a.txt; echo KEY=hidden-value > .env"), "ok", edit(15, "new"), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        await commit(screen, "First")
        await screen.wait_for(lambda: "Committed" in screen.text and ".env is left out" in screen.text)
        await screen.ask("again")
        await commit(screen, "Second")
        await screen.wait_for(": Second")
    assert changed_lines(root, "git show") == ["-15", "+new"]
    assert sh(root, "git status --short") == "?? .env"


async def test_a_late_draft_never_replaces_typing_and_a_failed_one_says_so(app, root, standin):
    sh(root, START)
    hold = threading.Event()
    standin.script(edit(15, "agent"), "ok", error(401, "no credit"), Say("The model's", hold=hold))
    async with app(mode="edits") as screen:
        await screen.ask("go")
        await screen.send("/commit")
        await screen.wait_for("The model gave no draft")
        await screen.press("enter", "escape")
        await screen.send("/commit")
        await screen.answer("Commit", *"Mine")
        hold.set()
        await screen.gone("is drafting")
        await screen.press("enter")
        await screen.wait_for("Committed")
    assert sh(root, "git log --format=%s") == "Mine\nStart counting"


async def test_it_says_why_there_is_nothing_to_commit(app, root, standin):
    standin.script(call("edit", file_path="a.txt", old_string="mine", new_string="agent"), "ok")
    async with app(mode="edits") as screen:
        await screen.send("/commit")
        await screen.wait_for("is not a git repository")
        sh(root, f"{START}; echo mine >> a.txt")
        await screen.ask("go")
        await screen.send("/commit")
        await screen.wait_for("uncommitted work of yours is mixed")
