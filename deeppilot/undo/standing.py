"""The agent's changes that still stand, by file and by hunk, and the plan that drops some of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.applying import use_store
from deeppilot.undo.history import Effect, read_history
from deeppilot.undo.hunks import Hunk, find_hunks, without_hunks
from deeppilot.undo.plans import Plan, UndoError, build_plan
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import describe
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, parents
from deeppilot.workspace.checkpoints.keeping_user_edits import by_path, reverse
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.secrets import HIDDEN
from deeppilot.workspace.checkpoints.snapshots import Delta

__all__ = ["Hunk", "StandingFile", "files_of_work", "plan_drop", "read_versions", "standing_changes"]


@dataclass(frozen=True)
class StandingFile:
    path: str
    change: FileChange
    """From the file without the agent's changes to the file as it is."""
    hunks: tuple[Hunk, ...]
    """Empty where there is no diff to show: a binary, secret, ignored or very large file, or a change of mode."""
    calls: tuple[str, ...]
    """The keys of the calls that changed it, newest first."""
    secret: bool
    """It is a secret file, or holds something from one. `change` and `hunks` hide that, and its bytes do not."""
    ignored: bool
    may_be_yours: bool
    """It changed while a command or a job ran."""
    overlapped: bool
    """A later edit of the user's overlaps the agent's, and so is part of `change`."""
    without: Entry = field(repr=False)
    present: Entry = field(repr=False)


async def standing_changes(
    journal: Journal, store: Store, turn: int | None = None, since: float = 0, with_ignored: bool = False
) -> tuple[StandingFile, ...]:
    """Of the whole session, or of one turn; and only of calls begun at the Unix time `since` or later.

    What undo would hold as doubtful is not among them.
    """
    history = read_history(journal.events, store)

    def work(objects: Objects) -> tuple[StandingFile, ...]:
        source = Effects(history, store, objects)
        return tuple(_files(source, _sure_effects(source, turn, since), with_ignored))

    return await use_store(store, work)


def files_of_work(store: Store, objects: Objects, work: Sequence[Delta]) -> tuple[StandingFile, ...]:
    """Work that was done in a copy of the workspace, as it would stand."""
    secrets, files = store.secrets.load(objects), []
    for delta in work:
        if delta.is_file and delta.undoable and not delta.ignored:
            change = describe(objects, delta, secrets)
            file = StandingFile(
                path=delta.path,
                change=change,
                hunks=find_hunks(objects, change, delta.new, [("", delta)], overlapped=False),
                calls=(),
                secret=secrets.hides(delta.path, delta.old, delta.new) or HIDDEN in change.diff,
                ignored=False,
                may_be_yours=False,
                overlapped=False,
                without=delta.old,
                present=delta.new,
            )
            files.append(file)
    return tuple(files)


async def read_versions(store: Store, file: StandingFile) -> tuple[bytes | None, bytes | None]:
    """The bytes without the agent's standing changes, and as they are. None where there is no file."""

    def work(objects: Objects) -> tuple[bytes | None, bytes | None]:
        without, present = (objects.get(e.oid) if e.has_content else None for e in (file.without, file.present))
        return without, present

    return await use_store(store, work)


async def plan_drop(
    journal: Journal, store: Store, chosen: Iterable[StandingFile | Hunk], turn: int | None = None
) -> Plan:
    """Takes back these files and hunks, which `standing_changes` gave for the same `turn`."""
    history = read_history(journal.events, store)
    by_file: dict[str, list[StandingFile | Hunk]] = {}
    for item in chosen:
        by_file.setdefault(item.path, []).append(item)
    if not by_file:
        raise UndoError(Phrase("undo.nothing_to_drop"))
    return await use_store(store, lambda objects: _drop(journal, Effects(history, store, objects), by_file, turn))


def _sure_effects(source: Effects, turn: int | None, since: float = 0) -> list[Effect]:
    calls = [call for call in source.history.standing() if turn in (None, call.turn)]
    calls = [call for call in calls if call.started and call.started.at >= since]
    return [effect for effect in source.standing(calls) if not effect.doubt]


def _files(source: Effects, effects: Sequence[Effect], with_ignored: bool) -> Iterable[StandingFile]:
    objects = source.objects
    steps: dict[str, list[tuple[Effect, Delta]]] = {}
    for effect in effects:
        for delta in effect.deltas:
            if delta.undoable and delta.old != delta.new:
                steps.setdefault(delta.path, []).append((effect, delta))
    histories = by_path(delta for made in steps.values() for _, delta in made)
    if not with_ignored:
        histories = {path: deltas for path, deltas in histories.items() if not all(d.ignored for d in deltas)}
    present = source.store.look_at(objects, histories).entries
    secrets = source.store.secrets.load(objects)
    for path, reversal in reverse(objects, histories, present).items():
        delta = Delta(path, reversal.delta.new, reversal.delta.old)
        if not delta.is_file or (reversal.conflict and delta.new == ABSENT):  # The user has deleted it since.
            continue
        change = describe(objects, delta, secrets)
        made = [(effect.call, each) for effect, each in steps[path]]
        yield StandingFile(
            path=path,
            change=change,
            hunks=find_hunks(objects, change, delta.new, made, bool(reversal.conflict)),
            calls=tuple(dict.fromkeys(key for key, _ in reversed(made))),
            secret=secrets.hides(path, delta.old, delta.new) or HIDDEN in change.diff,
            ignored=delta.ignored,
            may_be_yours=any(effect.watched for effect, _ in steps[path]),
            overlapped=bool(reversal.conflict),
            without=delta.old,
            present=delta.new,
        )


def _with_doubt_in_between(source: Effects) -> set[str]:
    """The paths that had a sure change, then a doubtful one, and then a sure one again."""
    sure: set[str] = set()
    doubted: set[str] = set()
    found: set[str] = set()
    for effect in source.standing(source.history.standing()):
        paths = {delta.path for delta in effect.deltas}
        if effect.doubt:
            doubted |= paths & sure
        else:
            sure |= paths
            found |= paths & doubted
    return found


def _drop(journal: Journal, source: Effects, chosen: dict[str, list[StandingFile | Hunk]], turn: int | None) -> Plan:
    folders = {folder for path in chosen for folder in parents(path)}
    effects = [
        Effect(deltas, call=effect.call, watched=effect.watched)
        for effect in _sure_effects(source, turn)
        if (deltas := tuple(d for d in effect.deltas if d.path in chosen or (d.path in folders and d.old == ABSENT)))
    ]
    files = {file.path: file for file in _files(source, effects, with_ignored=True)}
    parts: dict[str, Delta] = {}
    overlapping = set()
    doubted = _with_doubt_in_between(source)  # The earlier change to these must not count as taken back.
    for path, items in chosen.items():
        file = files.get(path)
        if not file or not all(item == file or item in file.hunks for item in items):
            raise UndoError(Phrase("undo.stale", path=path))
        hunks = [hunk for hunk in file.hunks if hunk in items]
        is_all = len(hunks) == len(file.hunks) and (file.without.mode == file.present.mode or not hunks)
        if not (file in items or is_all or not file.without.kind == file.present.kind == "file"):
            parts[path] = Delta(path, without_hunks(source.objects, file.without, file.present, hunks), file.present)
            overlapping |= {path for hunk in hunks if hunk.overlapped}
        elif path in doubted and file.without.kind == file.present.kind == "file":
            parts[path] = Delta(path, file.without, file.present)
            overlapping |= {path} if file.overlapped else set()
    whole = [replace(each, deltas=tuple(d for d in each.deltas if d.path not in parts)) for each in effects]
    keys = list(dict.fromkeys(effect.call for effect in effects))
    title = Phrase("undo.title_drop", count=len(chosen))
    plan = build_plan(journal, source, "undo", title, keys, [*whole, Effect(tuple(parts.values()))])
    conflict = Phrase("undo.conflict_in_hunk")
    return replace(
        plan,
        files=tuple(replace(file, conflict=conflict) if file.path in overlapping else file for file in plan.files),
        warnings=(),
        dropped=tuple(path for path in chosen if path not in parts),
        dropped_in_part=tuple(parts),
    )
