"""Undo, redo and rewind. Each shows what it would do before it does it."""

from __future__ import annotations

from functools import partial

from deeppilot.core.events import Reply, UserMessage
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import listed, tr, translatable, worded
from deeppilot.frontends.render.blocks import LABELS
from deeppilot.frontends.render.headlines import headline
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.frontends.reports.plans import concerns, git_rows, verb
from deeppilot.session.logged import Consent
from deeppilot.undo.git.offer import GIT, GitChoice
from deeppilot.undo.operations import Plan, PlannedFile, UndoError
from deeppilot.undo.points import Point, points

_BOTH = translatable("Files and conversation")
_CONVERSATION = translatable("Conversation only")
_FILES = translatable("Files only")


async def undo(view: SessionView, option: str) -> None:
    if option not in ("", "--git"):
        raise InputError(tr("Use /undo, or /undo --git to take back the agent's commits too."))
    _tell_problems(view, await view.session.undo(partial(_confirm, view), git=option == "--git"))


async def redo(view: SessionView, _: str) -> None:
    _tell_problems(view, await view.session.redo(partial(_confirm, view)))


async def rewind(view: SessionView, step: str) -> None:
    point = await pick_point(view, step, tr("Rewind to just before…"))
    if point and await _Rewinding(view, point).of_files():
        view.session.rewind_conversation(point)
        if isinstance(point.first, UserMessage):
            view.frontend.restore_draft(point.first.text)


class _Rewinding:
    """Asks what to rewind once the plan for the files is known, so that the question can show it."""

    def __init__(self, view: SessionView, point: Point) -> None:
        self._view, self._point = view, point
        self._way: str | None = None

    async def of_files(self) -> bool:
        """Rewinds the files if the user wants that. Returns whether the conversation is to follow."""
        session = self._view.session
        try:
            done = await session.rewind_files(self._point.step, self._confirm)
        except UndoError as error:
            if self._way:
                raise
            done, why = None, worded(str(error)) if self._point.step <= session.step else tr("No file has changed.")
            await self._ask([_CONVERSATION], Block("report", why))
        _tell_problems(self._view, done)
        return self._way == _CONVERSATION or (self._way == _BOTH and done is not None)

    async def _confirm(self, plan: Plan) -> Consent | None:
        await self._ask([_BOTH, _CONVERSATION, _FILES], _preview(plan))
        return await _confirm(self._view, plan, shown=True) if self._way in (_BOTH, _FILES) else None

    async def _ask(self, ways: list[str], document: Block) -> None:
        index = await self._view.pick(Menu(tr("Rewind what?"), [Choice(tr(way)) for way in ways], document))
        self._way = None if index is None else ways[index]


async def pick_point(view: SessionView, step: str, title: str, with_end: bool = False) -> Point | None:
    found = points(view.session.events)[::-1]
    if not found:
        raise InputError(tr("This session has no steps yet."))
    if step:
        steps = {str(point.step): point for point in found if isinstance(point.first, Reply)}
        if step not in steps:
            raise InputError(
                tr("There is no step {step} in this conversation. Leave it out to pick from a list.", step=step[:40])
            )
        return steps[step]
    choices = [Choice(_describe(point), preview=partial(_happened, point)) for point in found]
    if with_end:
        found.insert(0, Point(view.session.events[-1].seq, 0, Reply(0)))
        choices.insert(0, Choice(tr("the end")))
    index = await view.pick(Menu(title, choices, typing="search"))
    return None if index is None else found[index]


def _describe(point: Point) -> str:
    if isinstance(first := point.first, UserMessage):
        return tr("prompt: {text}", text=first.text[:300])
    calls = [headline(Block("action", call=call))[2:] for call in first.calls]
    return tr("step {step}: {text}", step=first.step, text=listed(calls) or first.text[:300])


def _labelled(block: Block) -> str:
    return f"{tr(LABELS[block.kind])}  {headline(block)}" if block.kind in LABELS else headline(block)


def _happened(point: Point) -> Block:
    blocks = [block for block in Transcript(events=point.events).blocks if not block.hidden and block.kind != "note"]
    said = [block.text if block.kind in ("user", "answer") else _labelled(block) for block in blocks]
    return Block("report", "\n".join(said), changes=tuple(change for block in blocks for change in block.changes))


async def _confirm(view: SessionView, plan: Plan, shown: bool = False) -> Consent | None:
    """`shown` says that the user has seen it whole, so that only a doubt is a reason to ask again."""
    # The agent's own come first, then those that may be the user's, and last those that are held.
    files = sorted((file for file in plan.files if file.restorable), key=lambda f: (bool(f.held), f.while_running))
    in_git = _git_choices(plan)
    chosen, ticked_in_git = files, {part for part, choice in in_git.items() if choice.ticked}
    if plan.moved_head:
        choices = [Choice(tr("Stop")), Choice(tr("Go on"))]
        if not await view.pick(Menu(tr("HEAD has moved. Go on?"), choices, Block("report", worded(plan.moved_head)))):
            return None
    has_doubt = any(file.while_running or file.held for file in files) or len(ticked_in_git) < len(in_git)
    if (files or in_git) and not (shown and plan.clean and not has_doubt):
        choices = [*(_choice(plan, file) for file in files), *in_git.values()]
        picked = await view.choose(Menu(worded(plan.title), choices, _preview(plan), multiple=True))
        if not picked:
            return None
        chosen = [files[index] for index in picked.indexes if index < len(files)]
        ticked_in_git = {part for index, part in enumerate(in_git, len(files)) if index in picked.indexes}
        if not picked.indexes and plan.action != "undo":
            view.tell(tr("No file was ticked, so nothing was changed."))
            return None
        if not picked.indexes:
            view.tell(tr("No file was ticked, so nothing was changed. Another /undo goes on to the turn before."))
    ticked = {file.path for file in chosen}
    left_out = {file.path for file in files if file.path not in ticked}
    included = {file.path for file in chosen if file.held}
    if not ticked_in_git:
        left_out.add(GIT)
    if "held" in ticked_in_git:
        included.add(GIT)
    # Each overlap that is left was ticked by hand, which is the confirmation that `force` stands for.
    return Consent(leave_out=left_out, force=True, include=included, commits="commits" in ticked_in_git)


def _git_choices(plan: Plan) -> dict[str, Choice]:
    """The later two build on the first, so ticking one of them does that too."""
    offer, with_commits = plan.git, GitChoice(commits=True)
    parts = {
        "usual": (tr("put back git's state"), offer.usual.changes, offer.usual.warnings),
        "commits": (
            tr("also take back the agent's commits and switches of branch"),
            offer.more_with(with_commits),
            offer.plan(with_commits).warnings,
        ),
        "held": (tr("also take back changes to git that may be yours"), offer.held_changes, (offer.held,)),
    }
    choices = {}
    for part, (label, changes, notes) in parts.items():
        if changes:
            preview = partial(Block, "report", "\n".join((*git_rows(changes), *map(worded, notes))))
            choices[part] = Choice(label, worded(changes[0]), preview, ticked=part == "usual")
    return choices


def _tell_problems(view: SessionView, done: Plan | None) -> None:
    if done:
        left = [f"{file.path}: {worded(file.held)}" for file in done.files if not file.restorable]
        for problem in (*left, *done.warnings):
            view.tell(problem, "warning")


def _choice(plan: Plan, file: PlannedFile) -> Choice:
    doubt = ""
    if file.held:
        doubt = worded(file.held)
    elif file.conflict:
        doubt = tr("conflict: ticking it overwrites")
    elif file.while_running:
        doubt = tr("changed while this ran, so it may be yours")
    is_ticked = not (file.conflict or file.held)
    return Choice(f"{verb(file)} {file.path}", doubt, partial(_preview, plan, file), ticked=is_ticked)


def _preview(plan: Plan, only: PlannedFile | None = None) -> Block:
    files = [only] if only else plan.files
    notes = [f"{file.path}: " + "\n".join(concerns(file)) for file in files if file.held or file.conflict]
    if plan.git.usual.changes and not only:
        notes += [tr("In git:"), *git_rows(plan.git.usual.changes)]
    changes = tuple(file.change for file in files if only or not file.held)
    return Block("report", "\n".join((*notes, *map(worded, plan.warnings))), changes=changes)
