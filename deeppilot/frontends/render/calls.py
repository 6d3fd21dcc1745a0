"""An action and its observation as lines. A call that only looks is one row; an edit or a command is a shaded card."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice

from deeppilot.core.phrases import code_of
from deeppilot.core.values import FileChange
from deeppilot.frontends.language import tr, tr_count, worded
from deeppilot.frontends.render import headlines
from deeppilot.frontends.render.code import highlight, language_of
from deeppilot.frontends.render.diff import change_title, draw_diff, is_generated, line_counts
from deeppilot.frontends.render.lines import Line, Span, capped, cells, fit, fit_spans, hang, split_lines, text_of, wrap
from deeppilot.frontends.render.streamed_call import StreamedCall
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block

_OUTPUT_ROWS, _FAILURE_ROWS, _OWN_COMMAND_ROWS, _DIFF_ROWS, _STREAMING_ROWS, _NAMED_FILES = 4, 10, 14, 14, 8, 5
_WIDE = 100
_CHANGING_TOOLS = ("bash", "edit", "write", "apply_patch")
_STATE_ROLES = {"ok": "good", "failed": "bad", "invalid": "bad", "queued": "dim", "running": "accent"}
_NOTES_FOR_MODEL = re.compile(
    r"(?:^\[(?:exit status \d+|[A-Z][^\n]* [^\n]*\.)\]\n?|\A\(no output\)\n?)+\Z", re.MULTILINE
)
_COUNTS = re.compile(r" \+([\d,]+) −([\d,]+)$")
_EDGE = ("│ ", "rule")


def is_card(block: Block, rows: int) -> bool:
    if rows > 0 or (block.streamed and block.streamed.content[1]):
        return True
    return block.intent.kind in ("edit", "command") if block.intent else block.tool in _CHANGING_TOOLS


def draw_action(action: Block, width: int, rows: int, more: str) -> list[Line]:
    card = is_card(action, rows)
    if rows > 0 and not action.streamed:
        beneath = capped(action_body(action, width - 2), rows, more)
    elif action.streamed:
        beneath = _being_written(action.streamed, width - 2)
    else:
        beneath = []
    lines = [_action_row(action, width, card, is_open=rows > 0), *hang(beneath, _EDGE, _EDGE)]
    return _shaded(lines) if card else lines


def draw_observation(observation: Block, width: int, rows: int, more: str) -> list[Line]:
    if rows > 0 and observation.settled:
        title = _labelled(Line(), tr("Observation"), width - 2, is_open=True)
        lines = [title, *capped(observation_body(observation, width - 2), rows, more)]
    else:
        lines = _preview(observation, width - 2, more)
    lines = list(hang(lines, _EDGE, _EDGE))
    return _shaded(lines) if is_card(observation, rows) else lines


def action_body(action: Block, width: int) -> Iterator[Line]:
    intent = action.intent
    if intent and intent.typing:
        yield from wrap([(intent.title, "literal")], width)
    elif intent and intent.command:
        yield from hang(wrap(highlight(intent.command, "bash"), width - 2), ("$ ", "dim"))
    if intent and intent.diff and not (action.state == "ok" and action.approved_by):  # Else its observation has it.
        yield from draw_diff(intent.diff, next(iter(intent.paths), ""), width)
    if intent and intent.detail:
        yield from wrap([(worded(intent.detail), "dim" if intent.command or intent.diff else "")], width)
    if not (intent and (intent.command or intent.diff or intent.detail)):
        yield from wrap([(_arguments(action), "")], width)
    if action.approved_by:
        yield from wrap([(headlines.approval(action), "dim")], width)


def observation_body(block: Block, width: int) -> Iterator[Line]:
    """Also for a note or a report, which can hold changes too."""
    if len(block.changes) > 1:  # Named first, so that a long diff does not hide the files after it.
        for change in block.changes:
            yield from wrap(change_title(change), width)
        yield Line()
    yield from _diffs(block.changes, width, named=not _is_of_one_file(block))
    yield from _whose(block, width)
    if block.text or not block.changes:
        text = worded(block.text).strip("\n").replace("\r\n", "\n")
        yield from wrap([(text, "dim" if block.changes or block.kind == "note" else "")], width)


def _action_row(action: Block, width: int, card: bool, is_open: bool) -> Line:
    label = tr("Action")
    room = width - 2 - (cells(label) + 4 if card else 0)
    state_role = _STATE_ROLES.get(action.state, "warning")
    subject, ending = headlines.subject(action), []
    if action.intent and action.intent.kind == "edit" and (counts := _COUNTS.search(subject)):
        subject, ending = (
            subject[: counts.start()],
            line_counts(*(int(count.replace(",", "")) for count in counts.groups())),
        )
    result_role = "dim" if action.state in ("ok", "queued", "running") else state_role
    for detail, role in ((_result(action), result_role), (headlines.time_taken(action), "dim")):
        ending += [(" · ", "faint"), (detail, role)] if detail else []
    is_users = code_of(action.approved_by) == "approved.user_typed"
    start = [
        (tr("Your command") if is_users else headlines.tool_word(action.tool), "bold" if card else "dim"),
        (f" {subject}".rstrip(), "dim" if action.tool == "todo_write" else ""),
    ]
    ending = fit_spans(ending, max(room // 2, room - cells(text_of(start))))
    spans = (*fit_spans(start, room - cells(text_of(ending))), *ending)
    sign_role = "faint" if action.state == "ok" and not card else state_role
    row = Line(spans, ((f"{headlines.sign(action)} ", sign_role),), toggles=True)
    return _labelled(row, label, width - 2, is_open) if card else row


def _result(action: Block) -> str:
    kind = action.intent.kind if action.intent else ""
    summary = one_line(action.summary, 60)
    if action.streamed:
        return ""
    if action.state == "failed":
        return summary if kind == "command" and summary else tr("failed")
    if action.state != "ok":
        return headlines.state_word(action)
    if kind == "edit":
        return re.sub(r"^\+[\d,]+ −[\d,]+[,，]? ?", "", summary)  # The counts are there already.
    lines = re.search(r":(\d+)-(\d+)$", headlines.subject(action))
    return "" if lines and list(lines.groups()) == re.findall(r"\d+", summary) else summary


def _preview(observation: Block, width: int, more: str) -> list[Line]:
    kind = observation.intent.kind if observation.intent else ""
    if observation.state == "running" or (kind == "command" and observation.state in ("ok", "failed", "interrupted")):
        return [*_last_lines(observation, width), *changed_files(observation, width, more)]
    if observation.state == "ok":
        return changed_files(observation, width, more)
    # Why it came to nothing. Only a call that could not be read has no summary.
    reason = observation.text if observation.state == "invalid" else worded(observation.summary)
    lines = wrap([(one_line(reason, 2 * width - 20), "dim")], width) if reason else ()
    return [*lines, *changed_files(observation, width, more)]


def _last_lines(observation: Block, width: int) -> list[Line]:
    if not observation.call:
        most = _OWN_COMMAND_ROWS
    else:
        most = _FAILURE_ROWS if observation.state == "failed" else _OUTPUT_ROWS
    text = observation.text
    start = max(len(text) - 5000, 0)
    ending = _NOTES_FOR_MODEL.sub("", text[start:]).replace("\r\n", "\n").rstrip().split("\n")
    role = "dim" if observation.call and observation.state != "failed" else ""
    lines: list[Line] = []
    # Blank lines would take the room of the few that are shown.
    while ending and len(lines) <= most:
        if (source := ending.pop()).strip():
            lines[:0] = wrap([(fit(source, 2 * width - 20), role)], width)
    hidden = text.count("\n", 0, start) + len(ending)
    if hidden and observation.settled:
        kept = list(dropwhile(lambda line: line.wrapped, lines[-most:]))
        hidden += sum(not line.wrapped for line in lines[: -len(kept)])
        earlier = tr_count("… {count} earlier line", "… {count} earlier lines", hidden)
        lines = [Line(((earlier, "aside faint"),)), *kept]
    elif hidden:
        lines = lines[-most - 1 :]
    return [_labelled(lines[0], tr("Observation"), width, is_open=False), *lines[1:]] if lines else []


def changed_files(block: Block, width: int, more: str) -> list[Line]:
    """A short diff, or else only the files' names."""
    changes, intent = block.changes, block.intent
    if not changes and intent and intent.diff and block.state == "ok":  # No checkpoint covers the file.
        changes = (FileChange(next(iter(intent.paths), ""), "modified", intent.diff),)
    if _is_of_one_file(block) and changes:
        if is_generated(changes[0].path, changes[0].diff):
            return []
        return capped(_diffs(changes, width, named=False), _DIFF_ROWS, more)
    size = sum(change.diff.count("\n") + 2 for change in changes)
    if size <= _DIFF_ROWS and not any(is_generated(change.path, change.diff) for change in changes):
        return [*capped(_diffs(changes, width, named=True), _DIFF_ROWS, more), *_whose(block, width)]
    lines = [Line(tuple(fit_spans(change_title(change), width))) for change in changes[:_NAMED_FILES]]
    if rest := len(changes[_NAMED_FILES:]):
        lines.append(Line(((tr_count("… {count} more file", "… {count} more files", rest), "aside more faint"),)))
    return [*lines, *_whose(block, width)]


def _whose(block: Block, width: int) -> Iterator[Line]:
    """A command's changes are found by comparing the workspace, which also finds what the user saved meanwhile."""
    if block.kind == "observation" and block.changes and block.intent and block.intent.kind != "edit":
        yield from wrap([(tr("Changed while this ran, by it or by you"), "faint")], width)


def _diffs(changes: Iterable[FileChange], width: int, named: bool) -> Iterator[Line]:
    for number, change in enumerate(changes):
        if number:
            yield Line()
        if named:
            yield from wrap(change_title(change), width)
        yield from draw_diff(change.diff, change.path, width)


def _is_of_one_file(block: Block) -> bool:
    """An edit's action has named it already."""
    return bool(block.intent and block.intent.kind == "edit" and len(block.changes) <= 1)


def _being_written(call: StreamedCall, width: int) -> list[Line]:
    first, text = call.content
    most = _DIFF_ROWS if width >= _WIDE else _STREAMING_ROWS  # A wide window is usually tall too.
    sources = text.split("\n")[-most:] if text else []
    first += text.count("\n") + 1 - len(sources)
    coloured = split_lines(highlight("\n".join(sources), language_of(call.subject))) if text else ()
    return [
        row.indented((f"{number:>3} ", "faint"))
        for number, spans in enumerate(coloured, first)
        for row in islice(wrap(spans, width - max(len(str(number)), 3) - 1), 1)
    ]


def _arguments(action: Block) -> str:
    if not action.call:
        return worded(action.intent.title) if action.intent else ""
    arguments = action.call.parse_or_empty()
    listed = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()]
    return "\n".join(listed) or action.call.arguments


def _labelled(line: Line, label: str, width: int, is_open: bool) -> Line:
    """With the panel's kind at the right edge, where there is room."""
    tag = f"{label} {'▾' if is_open else '▸'}"
    gap = width - cells(line.text) - cells(tag)
    spans: tuple[Span, ...] = ((" " * gap + tag, "aside faint"),) if gap > 1 else ()
    return line._replace(spans=line.spans + spans, toggles=True)


def _shaded(lines: list[Line]) -> list[Line]:
    return [line.shaded("card") for line in lines]
