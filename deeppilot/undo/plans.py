"""A restore, worked out file by file before anything is touched."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.git.offer import GitOffer, heads_left_by_agent, offer_git
from deeppilot.undo.history import Effect
from deeppilot.undo.holding import Sorted, reversals_of
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import describe, some, with_reason
from deeppilot.workspace.checkpoints.entries import ABSENT, parents
from deeppilot.workspace.checkpoints.head import Head
from deeppilot.workspace.checkpoints.keeping_user_edits import Reversal
from deeppilot.workspace.checkpoints.merge import Overlap
from deeppilot.workspace.checkpoints.restore import settle
from deeppilot.workspace.checkpoints.secrets import Secrets
from deeppilot.workspace.checkpoints.snapshots import Delta

RestoreKind = Literal["undo", "redo", "rewind"]


class UndoError(Exception):
    """There is nothing to do, or it cannot be done. The message is for the user."""


@dataclass(frozen=True)
class PlannedFile:
    path: str
    """Relative to the workspace root. A folder's ends in `/`."""
    change: FileChange
    """From the file as it is to the file as it would be."""
    conflict: str = ""
    """What stands against it, such as a later edit of the user's that overlaps. It needs `force`, or leaving out."""
    while_running: bool = False
    """It changed while a command or a job ran, so the change may be the user's."""
    restorable: bool = True
    """False when nothing can bring it back; `held` says why."""
    held: str = ""
    """Why it is left as it is, unless it is included. The same path may also be listed for the part that is sure."""
    forceable: bool = True
    """Whether `force` includes it, when it is held."""
    overlaps: tuple[Overlap, ...] = ()
    originals: tuple[str, ...] = ()
    """The files that it was moved or copied from. Unless they come back, it stays."""


@dataclass(frozen=True)
class Plan:
    action: RestoreKind
    title: str
    files: tuple[PlannedFile, ...]
    warnings: tuple[str, ...]
    moved_head: str
    """The one among the warnings that needs `force`, or ""."""
    calls: tuple[str, ...]
    deltas: tuple[Delta, ...] = field(repr=False)
    """All that would be done, with the folders that merely come and go with their files."""
    held_deltas: tuple[Delta, ...] = field(repr=False)
    head: Head = field(repr=False)
    journal: Journal = field(repr=False, compare=False)
    store: Store = field(repr=False, compare=False)
    dropped: tuple[str, ...] = ()
    """Only for a drop, as is the next: the files that it takes back whole."""
    dropped_in_part: tuple[str, ...] = ()
    git: GitOffer = field(default_factory=GitOffer, repr=False)
    passed_over: tuple[str, ...] = ()
    """The files in which a later turn's work stays. Taking that back may bring this work into them again."""

    @property
    def clean(self) -> bool:
        """Whether it can be applied with nothing confirmed."""
        return not self.moved_head and not any(file.conflict for file in self.files)

    def chosen(
        self, leave_out: Collection[str] = (), force: bool = False, include: Collection[str] | None = None
    ) -> list[PlannedFile]:
        """The files that would be changed. Held ones must be in `include` or, with that None, be forced."""
        files = {}
        for file in self.files:
            is_included = force and file.forceable if include is None else is_among(file.path, include)
            if file.restorable and (is_included or not file.held) and not is_among(file.path, leave_out):
                files[file.path] = file
        while last_copies := [
            path
            for path, file in files.items()
            if any(original not in files for original in file.originals) and not is_among(path, include or ())
        ]:
            for path in last_copies:
                del files[path]
        return list(files.values())


def is_among(path: str, names: Collection[str]) -> bool:
    """Whether it is named, or lies in a folder that is."""
    return any(name in names or f"{name}/" in names for name in (path.rstrip("/"), *parents(path), "."))


def build_plan(
    journal: Journal,
    source: Effects,
    action: RestoreKind,
    title: str,
    calls: Sequence[str],
    effects: Sequence[Effect],
    commits: bool = False,
) -> Plan:
    """The plan that takes back `effects`, which come oldest first. `commits` takes back their commits too."""
    git = offer_git(source, effects, commits)
    found = Sorted(source, effects, may_hold=action != "redo")
    watched = {delta.path for effect in effects if effect.watched for delta in effect.deltas}
    held = reversals_of(found.held)
    files, staying = _list_files(source, found, found.to_do, {}, watched)
    for file in _list_files(source, found, held, found.to_do, watched)[0]:
        hold = found.held[file.path.rstrip("/")]
        files.append(replace(file, conflict="", held=file.held or hold.reason, forceable=hold.forceable))
    head = found.present.head
    others = [then for effect in effects if effect.deltas for then in effect.heads if not then.same_as(head)]
    if others and calls:
        own = heads_left_by_agent(source, calls[0], head)
        others = [then for then in others if then not in own]
    moved = Phrase("undo.moved_head", then=others[0].phrase, now=head.phrase) if others else ""
    warnings = [moved, *(effect.warning for effect in effects), *_uncovered(effects), *git.usual.warnings]
    staying = [folder for folder in staying if not any(each.startswith(folder) for each in git.usual.removed)]
    if staying:
        warnings.append(Phrase("undo.folders_stay", paths=some(staying)))
    return Plan(
        action=action,
        title=title,
        files=tuple(files),
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
        moved_head=moved,
        calls=tuple(calls),
        deltas=tuple(reversal.delta for reversal in found.to_do.values()),
        held_deltas=tuple(reversal.delta for reversal in held.values()),
        head=head,
        journal=journal,
        store=source.store,
        git=git,
    )


def _list_files(
    source: Effects,
    found: Sorted,
    reversals: Mapping[str, Reversal],
    along_with: Mapping[str, Reversal],
    watched: Collection[str],
) -> tuple[list[PlannedFile], list[str]]:
    """What the user is shown of `reversals`, and the new folders that stay because they hold other files."""
    objects, secrets = source.objects, source.store.secrets.load(source.objects)
    deltas = [reversal.delta for reversal in {**along_with, **reversals}.values()]
    holding = {folder for delta in deltas for folder in parents(delta.path)}
    _, refused = settle(source.store.workspace.root, deltas, found.present.entries)
    files, staying = [], []
    for path, reversal in reversals.items():
        delta = reversal.delta
        obstacle = Phrase("undo.refused_dropped") if objects.was_dropped(delta.new.oid) else refused.get(path, "")
        if obstacle and not delta.is_file and delta.new == ABSENT:
            staying.append(f"{path}/")
        elif delta.is_file or delta.old.kind == delta.new.kind or path not in holding or obstacle:
            change = describe(objects, delta, secrets)
            originals = tuple(sorted(found.originals.get(path, ())))
            file = PlannedFile(change.path, change, while_running=path in watched, originals=originals)
            if obstacle:
                files.append(replace(file, restorable=False, held=Phrase("undo.not_restorable", cause=obstacle)))
            else:
                files.append(replace(file, conflict=reversal.conflict, overlaps=shown_overlaps(reversal, secrets)))
    return files, staying


def shown_overlaps(reversal: Reversal, secrets: Secrets) -> tuple[Overlap, ...]:
    delta = reversal.delta
    if delta.ignored or secrets.hides(delta.path, delta.old, delta.new):
        return ()
    return tuple(
        Overlap(each.line, tuple(map(secrets.mask_line, each.users)), tuple(map(secrets.mask_line, each.restored)))
        for each in reversal.overlaps
    )


def _uncovered(effects: Sequence[Effect]) -> list[str]:
    lists: dict[str, dict[str, str]] = {"lost": {}, "to_rebuild": {}, "not_covered": {}}
    for delta in (delta for effect in effects for delta in effect.deltas if not delta.undoable):
        kind = (delta.new if delta.old.known else delta.old).kind
        if delta.lost:
            lists["lost"][delta.path] = with_reason(delta.path, kind)
        elif kind == "rebuildable" and delta.new == ABSENT:
            lists["to_rebuild"][delta.path] = delta.path
        elif delta.path not in lists["lost"] and delta.new != ABSENT:
            lists["not_covered"][delta.path] = with_reason(delta.path, kind)
    return [Phrase(f"undo.{code}", paths=some(names.values())) for code, names in lists.items() if names]
