"""The agent's standing changes by hunk, and dropping them."""

from contextlib import suppress

import pytest

from deeppilot.core.events import Note
from deeppilot.session.recovery import recover
from deeppilot.undo.operations import UndoError, apply
from deeppilot.undo.standing import plan_drop, read_versions, standing_changes
from tests.support.acting import sh, tree


def text(**lines):
    return "".join(f"{lines.get(f'at{number}', number)}\n" for number in range(1, 41)).encode()


async def edit(actor, **lines):
    actor.begin()
    await actor.write("f", text(**lines))
    await actor.end()


async def standing(actor, turn=None):
    return await standing_changes(actor.journal, actor.store, turn)


async def drop(actor, *chosen, turn=None):
    await apply(await plan_drop(actor.journal, actor.store, chosen, turn))


async def test_hunks_have_their_present_lines_and_their_calls(actor, root):
    (root / "f").write_bytes(text())
    await edit(actor, at5="same")
    await edit(actor, at5="same", at20="same\ntwo")
    await actor.turn("grep -v ^35 f > g; mv g f")
    (root / "f").write_bytes(b"mine\n" + (root / "f").read_bytes())
    (file,) = await standing(actor)
    assert [(hunk.line, hunk.count, hunk.calls) for hunk in file.hunks] == [
        (6, 1, ("1.0",)),
        (21, 2, ("2.0",)),
        (37, 0, ("3.0",)),
    ]
    assert await read_versions(actor.store, file) == (b"mine\n" + text(), (root / "f").read_bytes())
    (of_turn,) = await standing(actor, turn=2)
    assert [hunk.line for hunk in of_turn.hunks] == [21] and file.may_be_yours and not of_turn.may_be_yours


async def test_a_dropped_hunk_no_longer_stands_in_any_turn_and_redo_brings_it_back(actor, root):
    (root / "f").write_bytes(text())
    await edit(actor, at5="first", at20="first")
    await edit(actor, at5="second", at20="first", at35="second")
    await drop(actor, (await standing(actor))[0].hunks[0])
    assert (root / "f").read_bytes() == text(at20="first", at35="second")
    assert isinstance(note := actor.journal.events[-1], Note) and "dropped some" in note.text
    assert [hunk.line for hunk in (await standing(actor))[0].hunks] == [20, 35]
    for expected in (text(at20="first"), text()):
        await actor.undo()
        assert (root / "f").read_bytes() == expected
    for _ in range(3):
        await actor.redo()
    assert (root / "f").read_bytes() == text(at5="second", at20="first", at35="second")
    await actor.undo()
    assert (root / "f").read_bytes() == text(at5="first", at20="first")


async def test_dropping_one_turns_hunk_leaves_the_turn_before(actor, root):
    (root / "f").write_bytes(text())
    await edit(actor, at5="first")
    await edit(actor, at5="second", at35="second")
    await drop(actor, (await standing(actor, turn=2))[0].hunks[0], turn=2)
    assert (root / "f").read_bytes() == text(at5="first", at35="second")
    await actor.undo()
    await actor.undo()
    assert (root / "f").read_bytes() == text()


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("gbk", "\n"), ("utf-16", "\r")])
async def test_a_drop_keeps_every_other_byte(actor, root, encoding, end):
    def saved(**lines):
        return text(at10="中文注释", **lines).decode().removesuffix("\n").replace("\n", end).encode(encoding)

    (root / "f").write_bytes(saved())
    actor.begin()
    await actor.write("f", saved(at1="一", at20="二", at40="三"))
    hunks = (await standing(actor))[0].hunks
    await drop(actor, hunks[0], hunks[2])
    assert (root / "f").read_bytes() == saved(at20="二")


async def test_whole_files_go_with_the_folders_made_for_them(actor, root):
    sh(root, "echo a > gone; echo KEY=a1b2c3d4 > .env")
    await actor.turn("mkdir -p d/e; echo a > d/e/new; echo b > kept; rm gone; echo KEY=z9y8x7w6 > .env")
    secret, new, gone, _ = await standing(actor)
    assert secret.secret and not secret.hunks and "z9y8" not in repr(secret)
    await drop(actor, secret, new.hunks[0], gone)
    assert sorted(tree(root)) == [".env", "gone", "kept"]
    assert [file.path for file in await standing(actor)] == ["kept"]


async def test_a_hunk_that_has_changed_or_holds_the_users_edit_is_not_dropped(actor, root):
    (root / "f").write_bytes(text())
    await edit(actor, at5="agent", at30="agent")
    (seen,) = await standing(actor)
    (root / "f").write_bytes(text(at5="mine", at30="agent"))
    with pytest.raises(UndoError, match="f has changed since"):
        await drop(actor, seen.hunks[0])
    first, second = (await standing(actor))[0].hunks
    with pytest.raises(UndoError, match="stand in the way"):
        await drop(actor, first)
    await drop(actor, second)
    assert (root / "f").read_bytes() == text(at5="mine")


async def test_a_drop_does_not_make_a_file_that_a_crashed_command_put_back_look_new(actor, root):
    sh(root, "echo mine > f")
    actor.begin()
    await actor.bash("rm f")
    await actor.bash("echo mine > f", killed=True)
    await recover(actor.journal, actor.store)
    await actor.turn("echo agent >> f")
    await apply(await plan_drop(actor.journal, actor.store, await standing_changes(actor.journal, actor.store)))
    with suppress(UndoError):
        await actor.undo(force=True)
    assert (root / "f").read_text() == "mine\n"
