"""Undo, redo, rewind and the session's diff. Each shows what it would do before it does it."""

from __future__ import annotations

from functools import partial

from deeppilot.core.events import Note, Reply, Rewound, UserMessage
from deeppilot.core.plurals import count
from deeppilot.frontends.interactive.controller import Desk, InputError
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.render.text import UNDO_VERBS
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.undo.operations import (
    Plan,
    PlannedFile,
    UndoError,
    apply,
    plan_redo,
    plan_rewind,
    plan_undo,
    session_changes,
)
from deeppilot.undo.points import Point, changed_since, points, redoable_rewind

_MOST_TOLD = 40


async def undo(desk: Desk, _: str) -> None:
    await _carry_out(desk, await plan_undo(desk.handle.journal, desk.handle.store))


async def redo(desk: Desk, _: str) -> None:
    journal = desk.handle.journal
    rewound, with_files = redoable_rewind(journal.events) or (None, True)
    if with_files and not await _carry_out(desk, await plan_redo(journal, desk.handle.store)):
        return
    if rewound:
        journal.record(Rewound(rewound.seq - 1))
        if with_files:
            journal.record(Note("The user changed their mind: the changes that had been taken back are there again."))


async def rewind(desk: Desk, step: str) -> None:
    journal = desk.handle.journal
    if not (point := await pick_point(desk, step, "Rewind to just before…")):
        return
    try:
        plan, document = await plan_rewind(journal, desk.handle.store, point.step), None
    except UndoError as error:
        plan, document = None, Block("report", str(error) if point.step <= journal.step else "No file has changed.")
    ways = ["Files and conversation", "Conversation only", "Files only"] if plan else ["Conversation only"]
    index = await desk.pick(Menu("Rewind what?", [*map(Choice, ways)], _preview(plan) if plan else document))
    if index is None or (plan and ways[index] != "Conversation only" and not await _carry_out(desk, plan, shown=True)):
        return
    if ways[index] != "Files only":
        journal.record(Rewound(point.seq))
        text = "The user rewound the conversation to here, dropping later steps."
        if files := changed_since(journal.events, point.seq):
            names = ", ".join(files[:_MOST_TOLD]) + " and more" * (len(files) > _MOST_TOLD)
            text += f" Read these again, as they have been changed or put back since: {names}."
        journal.record(Note(text))
        if isinstance(point.first, UserMessage):
            desk.front.restore_draft(point.first.text)


async def diff(desk: Desk, _: str) -> None:
    if changes := await session_changes(desk.handle.journal, desk.handle.store):
        desk.report(Block("report", title=f"This session changed {count(len(changes), 'file')}", changes=changes))
    else:
        desk.tell("No change of this session stands.")


async def pick_point(desk: Desk, step: str, title: str, with_end: bool = False) -> Point | None:
    found = points(desk.handle.journal.events)[::-1]
    if not found:
        raise InputError("This session has no steps yet.")
    if step:
        steps = {str(point.step): point for point in found if isinstance(point.first, Reply)}
        if step not in steps:
            raise InputError(f"There is no step {step[:40]} in this conversation. Leave it out to pick from a list.")
        return steps[step]
    choices = [Choice(_describe(point), preview=partial(_happened, point)) for point in found]
    if with_end:
        found.insert(0, Point(desk.handle.journal.seq, 0, Reply(0)))
        choices.insert(0, Choice("the end"))
    index = await desk.pick(Menu(title, choices, typing="search"))
    return None if index is None else found[index]


def _describe(point: Point) -> str:
    if isinstance(first := point.first, UserMessage):
        return f"prompt: {first.text[:300]}"
    calls = [Block("action", call=call).headline()[2:] for call in first.calls]
    return f"step {first.step}: {', '.join(calls) or first.text[:300]}"


def _happened(point: Point) -> Block:
    blocks = [block for block in Transcript(events=point.events).blocks if not block.hidden and block.kind != "note"]
    said = [block.text if block.kind in ("user", "answer") else f"{block.kind}: {block.headline()}" for block in blocks]
    return Block("report", "\n".join(said), changes=tuple(change for block in blocks for change in block.changes))


async def _carry_out(desk: Desk, plan: Plan, shown: bool = False) -> bool:
    """`shown` says that the user has seen it whole, so that only a doubt is a reason to ask again."""
    files = [file for file in plan.files if file.restorable]
    chosen = files
    if plan.moved_head:
        menu = Menu("HEAD has moved. Go on?", [Choice("Stop"), Choice("Go on")], Block("report", plan.moved_head))
        if not await desk.pick(menu):
            return False
    if files and not (shown and plan.clean and not any(file.while_running for file in files)):
        choices = [_choice(plan, file) for file in files]
        if not (picked := await desk.choose(Menu(plan.title, choices, _preview(plan), multiple=True))):
            return False
        if not (chosen := [files[index] for index in picked.indexes]):
            desk.tell("No file was ticked, so nothing was changed.")
            return False
    desk.need_idle("This")
    # Each overlap that is left was ticked by hand, which is the confirmation that `force` stands for.
    await apply(plan, {file.path for file in files if file not in chosen}, force=True)
    for problem in (*(f"{file.path}: {file.conflict}" for file in plan.files if not file.restorable), *plan.warnings):
        desk.tell(problem, "warning")
    return True


def _choice(plan: Plan, file: PlannedFile) -> Choice:
    doubt = "conflict: ticking it overwrites" if file.conflict else "changed while this ran" * file.while_running
    label = f"{UNDO_VERBS[file.change.status]} {file.path}"
    return Choice(label, doubt, partial(_preview, plan, file), ticked=not file.conflict)


def _preview(plan: Plan, only: PlannedFile | None = None) -> Block:
    files = [only] if only else plan.files
    conflicts = [f"Conflict in {file.path}: {file.conflict}" for file in files if file.conflict]
    return Block("report", "\n".join((*conflicts, *plan.warnings)), changes=tuple(file.change for file in files))
