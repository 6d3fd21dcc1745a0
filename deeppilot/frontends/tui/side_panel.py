"""The panel at the right of a wide screen: the session's title, its to-dos, its changed files and its jobs."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from deeppilot.frontends.interactive.dialogs.hints import clickable
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.diff import line_counts
from deeppilot.frontends.render.lines import Line, cells, fit, hang, reach, spread, text_of, wrap
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.prompt_area import todo_lines
from deeppilot.version import __version__

WIDTH = 34
_INNER = WIDTH - 4
_WIDE_SCREEN = 130
_NARROWEST_SCREEN = 80


class SidePanel:
    def __init__(self, view: SessionView) -> None:
        self._view = view
        self._files: dict[str, tuple[int, int]] = {}
        """Lines added and removed: summed while a turn runs, and worked out exactly once it is over."""
        self._is_exact = not view.transcript.tally.files
        self._is_needed = False

    def note_changes(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            for change in block.changes if block.kind in ("observation", "note") else ():
                self._is_exact = False
                if block.kind == "observation":
                    added, removed = self._files.get(change.path, (0, 0))
                    self._files[change.path] = added + change.added, removed + change.removed

    def is_needed(self) -> bool:
        """From the first thing that it has to hold. It then stays, so that the transcript does not move again."""
        view = self._view
        self._is_needed = self._is_needed or bool(
            view.transcript.tally.files or view.session.todos or view.running_jobs
        )
        return self._is_needed

    def lines(self, height: int, hide_key: str) -> list[Line]:
        view = self._view
        if not (self._is_exact or view.activity):
            self._is_exact = True
            view.spawn(self._count_exactly)
        title = [*wrap([(one_line(view.title, 2 * _INNER - 10) or tr("New session"), "bold")], _INNER)]
        title.append(Line(((_path_end(str(view.session.workspace.root), _INNER), "dim"),)))
        sections = [section for section in (self._todos(), self._changed_files(), self._jobs()) if section]
        rows = [Line(), *title]
        for section in _sharing(sections, height - len(rows) - 2):
            rows += [Line(), *section]
        foot = spread([(f"DeepPilot {__version__}", "faint")], [(tr("{key} hides", key=hide_key), "faint")], _INNER)
        rows = [*rows, *[Line()] * height][: height - 1]
        return [line.indented(("  ", "")).shaded("card") for line in (*rows, foot)]

    def _todos(self) -> list[Line]:
        todos = self._view.session.todos
        done = sum(todo.status == "completed" for todo in todos)
        # Where they do not all fit, those that are done give way.
        lines = [line for todo in todos[max(min(done - 2, len(todos) - 12), 0) :] for line in todo_lines(todo, _INNER)]
        return [_heading(tr("To do"), f"{done}/{len(todos)}"), *lines] if todos else []

    def _changed_files(self) -> list[Line]:
        lines = []
        for path, (added, removed) in list(self._files.items())[-100:]:
            counts = line_counts(added, removed)
            name = _path_end(path, _INNER - cells(text_of(counts)) - 1)
            lines.append(spread([(name, clickable("/diff"))], counts, _INNER))
        return [_heading(tr("Changed files"), "/diff"), *lines] if lines else []

    def _jobs(self) -> list[Line]:
        lines: list[Line] = []
        for job in sorted(self._view.session.jobs(), key=lambda job: not job.running):
            if job.running:
                sign = ("● ", "accent")
            elif job.exit_status == 0:
                sign = ("✓ ", "good")
            else:
                sign = ("✗ ", "bad")
            roles = f"{clickable(f'/jobs {job.id}')} {'' if job.running else 'dim'}"
            lines += hang([Line(((fit(one_line(job.command), _INNER - 2), roles),))], sign)
            lines += [Line(((fit(f"  {one_line(address)}", _INNER), "literal"),)) for address in job.addresses]
        return [_heading(tr("Jobs"), "/jobs"), *lines] if lines else []

    async def _count_exactly(self) -> None:
        from deeppilot.undo.operations import UndoError

        with suppress(UndoError):  # The checkpoints may have been pruned. /diff says so.
            self._files = {each.path: (each.added, each.removed) for each in await self._view.session.changes()}
            self._view.frontend.show(())


def is_shown(screen_width: int, wanted: bool | None, panel: SidePanel | None) -> bool:
    """`wanted` is None until the user has decided."""
    if wanted is None:
        return screen_width >= _WIDE_SCREEN and panel is not None and panel.is_needed()
    return wanted and screen_width >= _NARROWEST_SCREEN


def _heading(title: str, note: str) -> Line:
    return spread([(title, "bold")], [(note, f"faint {clickable(note)}" if note[0] == "/" else "faint")], _INNER)


def _path_end(path: str, width: int) -> str:
    backwards = one_line(path, 1000)[::-1]
    if cells(backwards) <= width:
        return backwards[::-1]
    return "…" + backwards[: reach(backwards, 0, width - 1)][::-1]


def _sharing(sections: list[list[Line]], height: int) -> list[list[Line]]:
    """Cuts the longest until all fit, each with a blank row before it."""
    sizes = [len(section) for section in sections]
    while sizes and sum(sizes) + len(sizes) > height and max(sizes) > 2:
        sizes[sizes.index(max(sizes))] -= 1
    shared = []
    for section, size in zip(sections, sizes, strict=True):
        more = tr_count("… {count} more row", "… {count} more rows", len(section) - size + 1)
        shared.append(section if size == len(section) else [*section[: size - 1], Line(((more, "faint"),))])
    return shared
