"""Who gets each key while an approval waits. The clock is the test's own, so no result depends on the machine."""

import asyncio

import pytest

from deeppilot.core.ports import Answer, Approval
from deeppilot.core.values import Intent
from deeppilot.frontends.interactive.dialogs.approval import ApprovalDialog
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialogs


class Typist:
    """A prompt with an approval over it."""

    def __init__(self, monkeypatch):
        self.typed, self.now = "", 0.0
        monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: self.now)
        self.dialogs = Dialogs(self, lambda: None)
        approval = Approval("1", Intent("bash", "command", "rm a", command="rm a"), "It deletes.", ("bash(rm *)",))
        self.dialog = ApprovalDialog(approval, "/", by_subagent=False)
        self.running = asyncio.ensure_future(self.dialogs.run(self.dialog))

    @property
    def answer(self):
        return self.dialog.result.result() if self.dialog.result.done() else None

    def type(self, text):
        self.typed += text
        self.dialogs.draft_changed()

    def erase_letter(self):
        self.typed = self.typed[:-1]
        self.dialogs.draft_changed()

    def lend(self, entry):
        self.typed = entry.text if entry else ""

    async def wait(self, milliseconds):
        for _ in range(milliseconds // 10):
            await asyncio.sleep(0)
            self.now += 0.01
        await asyncio.sleep(0)

    async def press(self, keys, gap=0):
        for key in keys:
            character = key if len(key) == 1 else ""
            if not self.dialogs.press(key, character):
                self.type(character)
            await self.wait(gap)


@pytest.fixture
async def typist(monkeypatch):
    with monkeypatch.context() as patch:
        typist = Typist(patch)
        await asyncio.sleep(0)
        yield typist
        typist.running.cancel()


@pytest.mark.parametrize("gap", [0, 150, 300])
@pytest.mark.parametrize("words", ["you should not", "a bit", "no", "rerun it", "eel", "yyds", "ppt", "aa", "ｙｅｓ"])
async def test_no_word_answers(typist, words, gap):
    await typist.wait(1000)
    await typist.press(words, gap)
    await typist.wait(2000)
    assert (typist.typed, typist.answer, typist.dialog.stage) == (words, None, "")


async def test_nor_does_a_word_after_tab(typist):
    await typist.press([*"see ", "tab", *"and"], 300)
    await typist.wait(2000)
    assert (typist.typed, typist.answer) == ("see and", None)


@pytest.mark.parametrize(("letter", "choice"), [("y", "once"), ("a", "session"), ("n", "reject"), ("ｙ", "once")])
async def test_a_letter_shows_at_once_and_answers_when_nothing_follows(typist, letter, choice):
    await typist.wait(1000)
    await typist.press(letter)
    assert (typist.typed, typist.answer) == (letter, None)
    await typist.wait(600)
    assert (typist.typed, typist.answer) == ("", Answer(choice))


@pytest.mark.parametrize(("letter", "choice"), [("y", "once"), ("p", "project")])
async def test_enter_confirms_a_letter_early(typist, letter, choice):
    await typist.wait(1000)
    await typist.press([letter, "enter"])
    assert (typist.typed, typist.answer) == ("", Answer(choice))


async def test_an_approval_that_has_just_appeared_takes_no_key_and_no_click(typist):
    await typist.wait(300)
    typist.dialogs.click("y")
    await typist.press("y")
    await typist.wait(2000)
    assert (typist.typed, typist.answer) == ("y", None)
    typist.dialogs.click("n")
    assert (typist.typed, typist.answer) == ("y", Answer("reject"))


async def test_a_paste_after_a_letter_is_typing_too(typist):
    await typist.wait(1000)
    await typist.press("y")
    typist.type("arn add")
    await typist.wait(2000)
    assert (typist.typed, typist.answer) == ("yarn add", None)


async def test_a_key_that_came_while_the_program_was_busy_still_counts(typist):
    await typist.wait(1000)
    await typist.press("y")
    typist.now += 2
    for _ in range(5):
        await asyncio.sleep(0)
    await typist.press("o")
    await typist.wait(2000)
    assert (typist.typed, typist.answer) == ("yo", None)
