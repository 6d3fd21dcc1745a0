import threading

from deeppilot.session.launch import Launch
from deeppilot.session.worktrees import in_worktree
from tests.support.attempts import Players
from tests.support.repositories import sh
from tests.support.screen import open_screen
from tests.support.standin import Say, call


async def test_attempts_are_rows_that_open_and_the_review_takes_another(app, root, standin):
    (root / "test_a.py").write_text("def test_a():\n    assert a\n")
    hold = threading.Event()
    first = [call("bash", command="echo apple > a.txt"), Say("Wrote it.", hold=hold)]
    Players(standin, first, "echo pear > a.txt; rm test_a.py", prefers="apple")
    async with app(size=(100, 36)) as screen:
        await screen.send("/attempts 2 write a fruit")
        await screen.wait_for("may have weakened the tests: it deleted test_a.py")
        await screen.wait_for("Attempt 1  step 2")
        assert "echo pear" not in screen.text and not (root / "a.txt").exists()
        await screen.click("Attempt 2")
        await screen.wait_for("echo pear")
        hold.set()
        await screen.wait_for("Attempt 1 is preferred to attempt 2. It has apple.")
        await screen.wait_for("takes another")
        assert (root / "a.txt").read_text() == "apple\n"
        await screen.send("/diff")
        await screen.wait_for("Attempt 1 ✓ applied")
        await screen.press("a", "a", "d")
        await screen.wait_for("Review: attempt 2")
        assert "pear" in screen.text and "apple" not in screen.text and "to drop" not in screen.text
        await screen.press("enter")
        await screen.wait_for("goes on from attempt 2")
        assert (root / "a.txt").read_text() == "pear\n" and not (root / "test_a.py").exists()


async def test_a_wrong_count_keeps_the_message_and_esc_stops_all(app, root, standin):
    Players(standin, "sleep 100", "sleep 101")
    async with app() as screen:
        await screen.send("/attempts 9 a long message")
        await screen.wait_for("from 2 to 8")
        assert screen.draft == "/attempts 9 a long message"
        await screen.press("ctrl+c")
        await screen.send("/attempts 2 wait")
        await screen.wait_for(lambda: "sleep 100" in screen.text and "sleep 101" in screen.text)
        await screen.press("escape")
        await screen.wait_for(lambda: screen.text.count("interrupted · no change") == 2)


async def test_apply_is_a_turn_to_undo_and_hands_over_a_conflict(app, root, standin):
    sh(root, "echo old > a.txt; git init -q; git add .; git commit -qm one")
    (in_worktree(Launch.at(root, {}), "side").workspace.root / "a.txt").write_text("theirs\n")
    async with app(size=(100, 36), mode="edits") as screen:
        await screen.ask("/apply side")
        assert (root / "a.txt").read_text() == "theirs\n"
        await screen.send("/undo")
        await screen.answer("Undo", "enter")
        await screen.wait_for(lambda: (root / "a.txt").read_text() == "old\n")
        (root / "a.txt").write_text("mine\n")
        standin.script(call("edit", file_path="a.txt", old_string="mine", new_string="both"), "Merged them.")
        await screen.send("/apply side")
        await screen.answer("conflicts with your edits", "down", "enter")
        await screen.wait_for("Merged them.")
        assert (root / "a.txt").read_text() == "both\n"


async def test_apply_inside_a_worktree_changes_the_user_s_files_and_moves_there_for_a_conflict(app, root, standin):
    sh(root, "echo old > a.txt; git init -q; git add .; git commit -qm one")
    there = in_worktree(Launch.at(root, {}), "side").workspace.root
    (there / "a.txt").write_text("theirs\n")
    async with open_screen(there, size=(100, 36), mode="edits") as screen:
        await screen.send("/apply")
        await screen.wait_for("Applied to")
        assert (root / "a.txt").read_text() == "theirs\n"
        (root / "a.txt").write_text("mine\n")
        (there / "a.txt").write_text("theirs again\n")
        standin.script(call("edit", file_path="a.txt", old_string="mine", new_string="both"), "Merged them.")
        await screen.send("/apply")
        await screen.answer("conflicts with your edits", "down", "enter")
        await screen.wait_for("Merged them.")
    assert [(each / "a.txt").read_text() for each in (root, there)] == ["both\n", "theirs again\n"]
