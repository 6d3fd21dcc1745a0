"""Applies one attempt to the user's files, and lets the conversation go on from it."""

from __future__ import annotations

from deeppilot.core.attempts import Round, last_round
from deeppilot.core.events import AttemptChosen, AttemptEnded, CallPrepared, Merged, Note, Notice
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.undo.applying import use_store
from deeppilot.undo.applying_copy import Merge, carry_out, new_key, own_turn, plan_merge
from deeppilot.undo.plans import UndoError
from deeppilot.undo.standing import StandingFile, files_of_work
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import some
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta, read_snapshot
from deeppilot.workspace.copies.changes import work_between


async def take(journal: Journal, store: Store, number: int, by_user: bool = False) -> list[Note]:
    """Within a turn. It replaces the attempt that was taken before. UndoError, and no change, on a conflict.

    Returns what the model has to be told of it.
    """
    made, attempt = _find(journal, number)
    written = _paths_written(journal, made)

    def plan(objects: Objects) -> tuple[Merge, bool]:
        earlier = _work(store, objects, made.ended[made.chosen]) if made.chosen else []
        # Where the user already had what that attempt made, the file is the user's own, and stays.
        earlier = [delta for delta in earlier if not delta.is_file or str(store.workspace.root / delta.path) in written]
        start, end = (read_snapshot(objects, snapshot.id).head for snapshot in (attempt.start, attempt.end))
        return plan_merge(store, objects, _work(store, objects, attempt), earlier), not start.same_as(end)

    async with store.exclusive():
        merge, has_committed = await use_store(store, plan)
        if merge.conflicts:
            paths = some(file.path for file in merge.conflicts)
            raise UndoError(Phrase("attempts.conflict", number=number, paths=paths))
        if merge.deltas:
            source = Merged(new_key(journal), turn=made.turn, attempt=number)
            await carry_out(journal, store, merge, Phrase("attempts.title", number=number), source)
    journal.record(AttemptChosen(number, by_user))
    warnings = list(merge.warnings)
    if attempt.left:
        warnings.append(Phrase("attempts.not_brought", number=number, paths=some(attempt.left)))
    if has_committed:
        warnings.append(Phrase("attempts.commits_stay", number=number))
    for warning in warnings:
        journal.record(Notice(warning, "warning"))
    told = [*warnings, *(["Its background jobs have ended."] if attempt.had_jobs else [])]
    intro = f"That work was attempt {number}, done in a copy of the workspace, and has now been applied."
    return [Note(" ".join((intro, *told)))] if told else []


async def take_instead(journal: Journal, store: Store, number: int) -> None:
    """The user's own choice, as a turn that undo takes back."""
    _find(journal, number)
    with own_turn(journal):
        for note in await take(journal, store, number, by_user=True):
            journal.record(note)


async def files_of_attempt(journal: Journal, store: Store, number: int) -> tuple[StandingFile, ...]:
    attempt = _find(journal, number)[1]
    return await use_store(store, lambda objects: files_of_work(store, objects, _work(store, objects, attempt)))


def _find(journal: Journal, number: int) -> tuple[Round, AttemptEnded]:
    made = last_round(journal.events)
    if made is None:
        raise UndoError(Phrase("attempts.nothing_to_take"))
    if number not in made.ended or not made.ended[number].end.id:
        raise UndoError(Phrase("attempts.cannot_take", number=number))
    return made, made.ended[number]


def _paths_written(journal: Journal, made: Round) -> set[str]:
    """By applying any of these attempts."""
    keys = {event.key for event in journal.events if isinstance(event, Merged) and event.turn == made.turn}
    calls = (event for event in journal.events if isinstance(event, CallPrepared) and event.key in keys)
    return {path for call in calls for path in call.intent.paths}


def _work(store: Store, objects: Objects, attempt: AttemptEnded) -> list[Delta]:
    return work_between(objects, attempt.start.id, attempt.end.id, store.workspace.root)
