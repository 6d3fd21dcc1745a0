"""Which step wrote a line: it is followed back through every change on record, until one of them adds it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.undo.why.lines import split_file
from deeppilot.undo.why.merges import behind_merge
from deeppilot.undo.why.record import Record
from deeppilot.undo.why.tracing import Origin, Place, Tracer
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.secrets import HIDDEN
from deeppilot.workspace.earlier import with_earlier
from deeppilot.workspace.paths import Workspace, is_secret

__all__ = ["Explanation", "Origin", "WhyError", "explain"]

_LARGEST_FILE = 32 << 20


class WhyError(Exception):
    """There is no such line. The message is for the user."""


@dataclass(frozen=True)
class Explanation:
    text: str
    """The line, without any secret."""
    origin: Origin | None
    """None when no step on record wrote the line."""
    warnings: tuple[str, ...] = ()
    from_git: bool = False
    """With no origin: a command brought the line into the file, but git had it already."""


async def explain(workspace: Workspace, path: Path, line: int) -> Explanation:
    """`path` is absolute with links resolved, and `line` counts from 1."""
    name = workspace.display(path)
    lines = _read(path, name)
    if not 1 <= line <= len(lines):
        raise WhyError(Phrase("why.no_such_line", path=name, line=line, count=len(lines)))
    found = []
    for each in with_earlier(workspace):
        store = Store(each, "")
        try:
            found.append(await store.use(partial(_explain_in, store, Place(each.display(path), lines, line - 1))))
        except CheckpointError as error:
            raise WhyError(str(error)) from error
    origins = [each.origin for each in found if each.origin]
    return Explanation(
        text=next((each.text for each in found if each.text != lines[line - 1]), lines[line - 1]),
        origin=max(origins, key=lambda origin: origin.at, default=None),
        warnings=tuple(dict.fromkeys(warning for each in found for warning in each.warnings)),
        from_git=any(each.from_git for each in found),
    )


def _explain_in(store: Store, place: Place, objects: Objects) -> Explanation:
    record = Record(store, objects)
    tracer = Tracer(record, place)
    origin = tracer.trace()
    if origin and origin.action.call is None:
        origin = behind_merge(record, origin, tracer.place) or origin
    text = HIDDEN if is_secret(place.path) else store.secrets.load(objects).mask_line(place.text)
    return Explanation(text, origin, tuple(record.warnings), tracer.from_git)


def _read(path: Path, name: str) -> list[str]:
    try:
        if not path.is_file():
            raise WhyError(Phrase("why.not_a_file" if path.exists() else "why.does_not_exist", path=name))
        if path.stat().st_size > _LARGEST_FILE:
            raise WhyError(Phrase("why.too_large", path=name, limit=_LARGEST_FILE >> 20))
        return split_file(path.read_bytes())
    except OSError as error:
        raise WhyError(Phrase("why.unreadable", path=name, cause=error.strerror)) from error
