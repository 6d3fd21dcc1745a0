import threading

import pytest
from textual import events

from tests.support.standin import Say, call

NUMBERS = "".join(f"line {number}\n" for number in range(1, 41))


def edit(number, new, thought=""):
    return call("edit", thought, file_path="a.txt", old_string=f"line {number}\n", new_string=new)


@pytest.fixture
def two_files(root, standin):
    """a.txt gets two hunks, of which the first adds two lines, and b.txt is new."""
    (root / "a.txt").write_text(NUMBERS)
    first, second = edit(5, "five\nmore\nmore\n", "Five needs more."), edit(30, "line thirty\n", "Spell it out.")
    standin.script(first, second, call("write", "A new file.", file_path="b.txt", content="[bold]b\n"), "ok")


async def review(screen, command="/diff"):
    await screen.send(command)
    await screen.wait_for("Review:")


async def test_keys_go_by_hunk_and_by_file_and_each_hunk_has_its_own_thought(app, two_files):
    async with app(mode="edits") as screen:
        await screen.ask("tidy up", until="/diff reviews the changes")
        await review(screen)
        assert "2 files +5 −2" in screen.text and "Request  tidy up" in screen.text
        for key, thought in [("k", "Five needs"), ("j", "Spell it"), ("down", "A new file"), ("j", "A new file")]:
            await screen.press(key)
            await screen.wait_for(f"Thought  {thought}")
        assert "+ [bold]b" in screen.text
        await screen.press("[", "w")
        await screen.wait_for(lambda: "Five needs" in screen.text and "Approved by" in screen.text)


async def test_a_drop_is_told_with_the_comments_at_their_new_lines_and_can_be_redone(app, root, standin, two_files):
    standin.script("Heard.")
    async with app(mode="edits") as screen:
        await screen.ask("go")
        whole = (root / "a.txt").read_text()
        await review(screen)
        await screen.press("d", "j", "c", *"use @digits", "enter", "]", "D", "enter")
        await screen.wait_for(lambda: "Heard." in screen.text and not screen.app.controller.activity)
        assert (root / "a.txt").read_text() == NUMBERS.replace("line 30", "line thirty")
        assert not (root / "b.txt").exists()
        told, comments = (message["content"] for message in standin.last[-2:])
        assert "dropped" in told and "b.txt" in told and "a.txt:30: use @digits" in comments
        await screen.send("/redo")
        await screen.answer("Redo", "enter")
        await screen.wait_for(lambda: (root / "b.txt").exists() and (root / "a.txt").read_text() == whole)


async def test_escape_changes_nothing_and_shows_the_unsent_comments(app, root, standin, two_files):
    async with app(mode="edits") as screen:
        await screen.ask("go")
        await review(screen)
        await screen.press("D", "c", *"too long", "enter", "escape")
        await screen.wait_for("a.txt:5: too long")
        assert "five" in (root / "a.txt").read_text() and len(standin.requests) == 4


async def test_the_mouse_does_it_all_and_a_wide_screen_goes_side_by_side(app, root, two_files):
    async with app(size=(160, 24), mode="edits") as screen:
        await screen.ask("go")
        await review(screen)
        assert any("- line 5" in row and "+ five" in row for row in screen.rows)
        await screen.post(events.MouseScrollDown(None, 80, 5, 0, 0, 0, False, False, False, 80, 5))
        await screen.gone("Hunk 1 of 2")
        for text in ("Hunk 2 of 2", "drop  D", "b.txt", "drop file", "drops what is marked"):
            await screen.click(text)
        await screen.wait_for("/redo brings back")
    assert (root / "a.txt").read_text() == NUMBERS.replace("line 5\n", "five\nmore\nmore\n")
    assert not (root / "b.txt").exists()


async def test_one_turn_can_be_reviewed_and_a_line_explained(app, standin, two_files):
    standin.script(edit(18, "eighteen\n", "In words."), "ok")
    async with app(mode="edits") as screen:
        for command, answer in [("/diff", "No change of this"), ("/diff x", "/diff TURN"), ("/why a", "PATH:LINE,")]:
            await screen.send(command)
            await screen.wait_for(answer)
        await screen.ask("one")
        await screen.ask("two")
        await review(screen, "/diff 2")
        assert "turn 2 · 1 file +1 −1" in screen.text
        for scope in ("turn 1 · 2 files +5 −2", "whole session · 2 files +6 −3"):
            await screen.press("t")
            await screen.wait_for(scope)
        await screen.press("escape")
        await screen.send("/why a.txt:32")
        await screen.wait_for("Spell it out.")


async def test_during_a_turn_a_drop_waits_and_a_hidden_approval_takes_no_key(app, root, standin):
    (root / "a.txt").write_text(NUMBERS)
    hold = threading.Event()
    standin.script(edit(5, "five\n"), Say(calls=[("bash", {"command": "touch made"})], hold=hold), "ok")
    async with app(mode="edits") as screen:
        await screen.send("go")
        await screen.wait_for(lambda: len(standin.requests) == 2)
        await review(screen)
        hold.set()
        await screen.wait_for("waiting for you")
        await screen.press("y", "d", "enter")
        await screen.wait_for("once this turn has ended")
        assert "five" in (root / "a.txt").read_text()
        await screen.answer("Allow bash", "escape")
        await screen.wait_for("/redo brings back")
    assert (root / "a.txt").read_text() == NUMBERS and not (root / "made").exists()


async def test_the_last_of_many_files_is_one_key_away(app, root, standin):
    standin.script(call("bash", command="for n in $(seq 100 599); do echo line $n > f$n; done"), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        await review(screen)
        await screen.press("end")
        await screen.wait_for(lambda: "file 500 of 500" in screen.text and "+ line 599" in screen.text)
        await screen.press("d", "enter")
        await screen.wait_for("/redo brings back")
    assert {path.name for path in root.iterdir()} == {f"f{number}" for number in range(100, 599)}
