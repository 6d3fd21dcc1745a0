"""Other agents' arguments that mean something of ours, but need more than a new name."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from deeppilot.core.lenient_json import read_json
from deeppilot.tools.repair.given import Given
from deeppilot.tools.repair.names import EDIT_ALIASES, QUESTION_ALIASES, TODO_ALIASES, plain_name

_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?) *(?:(ms|milliseconds?)|(s|secs?|seconds?)|(m|mins?|minutes?))?")
_SHELLS = re.compile(r"(?:/\S*/)?(?:ba|z)?sh")
_FILE_TYPES = {
    **dict.fromkeys(("py", "python"), "py,pyi"),
    **dict.fromkeys(("js", "javascript"), "js,jsx,mjs,cjs,vue"),
    **dict.fromkeys(("ts", "typescript"), "ts,tsx,mts,cts"),
    **dict.fromkeys(("md", "markdown"), "md,markdown,mdx"),
    "rust": "rs",
    "ruby": "rb",
    "csharp": "cs",
    "kotlin": "kt,kts",
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,h",
    "yaml": "yaml,yml",
    "html": "html,htm",
    "sh": "sh,bash,zsh",
}
_OUTPUT_MODES = {"files": "files_with_matches", "fileswithmatches": "files_with_matches", "lines": "content"}
_STATUSES = {
    **dict.fromkeys(("pending", "todo", "notstarted", "open"), "pending"),
    **dict.fromkeys(("inprogress", "doing", "active"), "in_progress"),
    **dict.fromkeys(("completed", "complete", "done"), "completed"),
}


def _timeout(given: Given) -> None:
    ours = next((name for name in given.known if plain_name(name) == "timeoutms"), None)
    if not ours:
        return
    name = given.find("timeout", "timeout_s", "timeout_sec", "timeout_secs", "timeout_seconds")
    if name is None and isinstance(given.values.get(ours), str | float):
        name = ours
    found = _DURATION.fullmatch(str(given.values[name]).strip().lower()) if name else None
    if not (name and found):
        return
    number, milliseconds, seconds, minutes = float(found[1]), *found.groups()[1:]
    # Nobody gives a command less than a second, nor means more than a quarter of an hour by a bare 1000.
    implies_seconds = name != ours and (plain_name(name) != "timeout" or number < 1000)
    unit = 60_000 if minutes else 1000 if seconds or (implies_seconds and not milliseconds) else 1
    value = round(number * unit)
    given.put(ours, value, name, f"{name}={given.values.pop(name)} is {ours}={value}")


def _bash(given: Given) -> None:
    _timeout(given)
    words = given.values.get("command")
    if isinstance(words, list) and words and all(isinstance(word, str) for word in words):
        if len(words) == 3 and _SHELLS.fullmatch(words[0]) and words[1] in ("-c", "-lc"):
            given.values["command"] = words[2]
        elif " " in words[0] or any(re.fullmatch(r"\d?[|&;<>]+\d?", word) for word in words):
            return  # Several commands, or a shell line in pieces: there is no telling which.
        else:
            given.values["command"] = shlex.join(words)
        given.notes.append("command is a string, not a list")
    if given.values.get("sandbox_permissions") == "require_escalated":
        del given.values["sandbox_permissions"]
        given.put("leave_sandbox", True, "sandbox_permissions")


def _read(given: Given) -> None:
    if not given.values:
        given.put("file_path", ".", "", "with no file_path it lists the workspace")
    if name := given.find("view_range", "line_range", "range", "lines"):
        numbers = re.fullmatch(r"\[?(\d{1,9})(?:, ?|-|:)(-1|\d{1,9})\]?", str(given.values[name]))
        if numbers:
            del given.values[name]
            given.put("offset", int(numbers[1]), name, f"{name} is offset and limit")
            _end_at(given, int(numbers[2]), name)
    name = given.find("end_line", "end", "to_line", "line_end", "end_line_one_indexed_inclusive")
    if name and re.fullmatch(r"-1|\d{1,9}", str(given.values[name])):
        _end_at(given, int(given.values.pop(name)), name)


def _end_at(given: Given, last: int, name: str) -> None:
    first = given.values.get("offset") or 1
    if last == -1 or not isinstance(first, int):
        given.notes.append(f"{name} needs no end")
    elif last < first:
        raise ValueError(f"The lines end at {last}, before they start at {first}.")
    else:
        given.put("limit", last - first + 1, name, f"up to line {last} is limit={last - first + 1}")


def _write(given: Given) -> None:
    content = given.values.get("content")
    if isinstance(content, dict | list) and str(given.values.get("file_path")).endswith((".json", ".ipynb")):
        given.values["content"] = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        given.notes.append("content is a string, so it was written out as JSON")


def _edit(given: Given) -> None:
    if isinstance(given.values.get("edits"), str):
        with suppress(ValueError):
            given.values["edits"], _ = read_json(given.values["edits"])
    if given.values.get("edits") and not given.values.keys() & {"old_string", "new_string"}:
        edits = _items(given, "edits", ("old_string", "new_string", "replace_all"), EDIT_ALIASES)
        if len(edits) == 1 and {"old_string", "new_string"} <= edits[0].keys() <= {*given.known}:
            given.values |= given.values.pop("edits")[0]
        else:
            given.values |= {"old_string": "", "new_string": ""}
        given.notes.append("edits were taken in order, all or none")


def _grep(given: Given) -> None:
    for flag, name in (("-A", "after"), ("-B", "before"), ("-C", "context")):
        for spelling in {flag, flag[1:]} & given.values.keys():
            given.put(name, given.values.pop(spelling), spelling)
    for lacking in ("v", "invert", "invert_match", "multiline"):
        if (name_given := given.find(lacking)) and _is_on(given.values[name_given]):
            raise ValueError(f"grep has no {name_given}: it lists the single lines that match. Use bash for this.")
    _pattern_flags(given)
    for mode, spellings in (
        ("files_with_matches", ("l", "files_with_matches", "files_only")),
        ("count", ("c", "count")),
    ):
        if (switch := given.find(*spellings)) and isinstance(given.values[switch], bool):
            if given.values.pop(switch):
                given.put("output_mode", mode, switch, f"{switch} is output_mode={mode}")
            else:
                given.notes.append(f"{switch} is not needed")
    given_mode = given.values.get("output_mode")
    if (meant := _OUTPUT_MODES.get(plain_name(str(given_mode)), given_mode)) != given_mode:
        given.values["output_mode"] = meant
        given.notes.append(f"output_mode {given_mode} is {meant}")
    for globs in ("include", "exclude"):
        if isinstance(listed := given.values.get(globs), list):
            given.values[globs] = ",".join(map(str, listed))
            given.notes.append(f"{globs} is a string, not a list")
    kind = given.find("type", "file_type")
    if kind and "include" not in given.values and re.fullmatch(r"\w+", str(given.values[kind])):
        endings = _FILE_TYPES.get(language := str(given.values.pop(kind)), language)
        glob = f"*.{{{endings}}}" if "," in endings else f"*.{endings}"
        given.put("include", glob, kind, f"{kind}={language} is include={glob}")


def _pattern_flags(given: Given) -> None:
    """Each of these has a way to say it in the pattern."""
    rewrites: list[tuple[tuple[str, ...], bool, Callable[[str], str]]] = [
        (("F", "literal", "fixed_strings"), True, re.escape),
        (("is_regexp", "is_regex"), False, re.escape),
        (("w", "word", "whole_word"), True, r"\b(?:{})\b".format),
        (("i", "ignore_case", "case_insensitive"), True, "(?i){}".format),
        (("case_sensitive",), False, "(?i){}".format),
    ]
    for spellings, applies_when, rewrite in rewrites:
        if (name := given.find(*spellings)) and isinstance(given.values.get("pattern"), str):
            if _is_on(given.values.pop(name)) == applies_when:
                given.values["pattern"] = rewrite(given.values["pattern"])
                given.notes.append(f"{name} is written in the pattern: {given.values['pattern']:.100}")
            else:
                given.notes.append(f"{name} is not needed")


def _is_on(value: object) -> bool:
    return str(value).lower() not in ("false", "0", "no", "")


def _todos(given: Given) -> None:
    for item in _items(given, "todos", ("content", "status"), TODO_ALIASES):
        status = item.get("status", "")
        if (meant := _STATUSES.get(plain_name(str(status or "pending")), status)) != status:
            item["status"] = meant
            given.notes.append(f"status {status or 'left out'} is {meant}")


def _questions(given: Given) -> None:
    if "questions" not in given.values and given.find("question"):
        given.values = {"questions": [given.values]}
        given.notes.append("questions is a list")
    known = ("id", "question", "options", "multi_select")
    for number, item in enumerate(_items(given, "questions", known, QUESTION_ALIASES), 1):
        if "id" not in item:
            item["id"] = str(item.get("header") or number)
            given.notes.append("a question needs an id")
        if isinstance(item.get("options"), list) and any(isinstance(option, str) for option in item["options"]):
            item["options"] = [{"label": option} if isinstance(option, str) else option for option in item["options"]]
            given.notes.append("an option is an object with a label")


def _items(given: Given, name: str, known: Collection[str], aliases: Mapping[str, str]) -> list[dict[str, Any]]:
    """The objects in a list argument, renamed in place."""
    items = given.values.get(name)
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        return []
    for number, item in enumerate(items):
        inner = Given(item, known, given.notes)
        # Beside `content`, a to-do's `description` is a remark and not a second content.
        inner.rename({alias: ours for alias, ours in aliases.items() if ours not in item})
        items[number] = inner.values
    return items


def _subagent(given: Given) -> None:
    if "description" not in given.values and isinstance(prompt := given.values.get("prompt"), str):
        given.put("description", prompt.strip().partition("\n")[0][:60], "", "it needs a description")


def _web_fetch(given: Given) -> None:
    if name := given.find("prompt", "query"):
        del given.values[name]
        given.notes.append(f"there is no {name}, so you get the page itself")


MEANINGS: dict[str, Callable[[Given], None]] = {
    "bash": _bash,
    "job_output": _timeout,
    "job_input": _timeout,
    "read": _read,
    "write": _write,
    "edit": _edit,
    "grep": _grep,
    "todo_write": _todos,
    "ask_user_question": _questions,
    "subagent": _subagent,
    "web_fetch": _web_fetch,
}
