"""`find`, alone or handing its files to a program that reads them, through `-exec` or `xargs`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.guarded_paths import Effects, OutOfReachError, Touch, tree
from deeppilot.permissions.shell import programs
from deeppilot.permissions.shell.command_line import Part
from deeppilot.permissions.shell.expansion import Word

RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
_PLAIN = {
    *("(", ")", "!", "-not", "-a", "-and", "-o", "-or", "-print", "-print0", "-prune", "-quit", "-ls", "-empty"),
    *("-true", "-false", "-depth", "-xdev", "-mount", "-readable", "-writable", "-executable", "-daystart"),
}
_WITH_VALUE = {
    *("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex", "-regextype", "-lname", "-type"),
    *("-maxdepth", "-mindepth", "-size", "-perm", "-user", "-group", "-links", "-newer", "-newermt", "-printf"),
    *("-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin"),
}
_SPLITS = r"""[\s'"\\]"""
_XARGS = programs.Program("0rn:", "null no-run-if-empty")
_TAKES_FILES = {
    "wc",
    "cat",
    "head",
    "tail",
    "grep",
    "egrep",
    "fgrep",
    "ls",
    "stat",
    "file",
    "du",
    "sha256sum",
    "md5sum",
}


@dataclass
class _Search:
    starts: list[str]
    tests: list[tuple[str, str]] = field(default_factory=list)
    commands: list[Sequence[Word]] = field(default_factory=list)
    unknown: str = ""

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.tests)


def _parse(part: Part) -> _Search:
    starts = list(takewhile(lambda text: not text.startswith(("-", "(", "!")), part.texts[1:]))
    search = _Search([os.path.join(part.folder, start) for start in starts] or [part.folder])
    rest = iter(part.words[1 + len(starts) :])
    for word in rest:
        value = next(rest, Word("")) if word.text in _WITH_VALUE else Word("")
        search.tests.append((word.text, value.text))
        if word.text in RUNNERS:
            command: list[Word] = []
            for one in rest:
                if one.text == ";" or (one.text == "+" and command and command[-1].text == "{}"):
                    break
                command.append(one)
            search.commands.append(command)
        if word.text not in _PLAIN | _WITH_VALUE | {"-exec"}:
            search.unknown = search.unknown or word.text
        elif value.matched:
            search.tests[-1] = (word.text, "*")
    return search


def commands(part: Part) -> list[Sequence[Word]]:
    return [command for command in _parse(part).commands if command]


def effects(part: Part) -> Effects:
    search = _parse(part)
    touches = [Touch(start, "list") for start in search.starts]
    names = [os.path.basename(command[0].text) for command in search.commands if command]
    if search.has("-delete") or programs.WRITERS.intersection(names):
        touches += [replace(one, use="write") for one in _found(search)]
    elif search.commands:
        touches += _found(search)
    if search.unknown:
        return Effects(Phrase("command.not_read_only", words=f"find {search.unknown}"), touches)
    # Each command is judged as a part of its own; here it only matters that the files stay operands.
    if not all(_only_reads(command) for command in search.commands):
        return Effects(Phrase("command.find_runs"), touches)
    return Effects("", touches)


def piped(xargs: Part) -> Effects:
    """Only when `find` feeds it can the files that xargs passes on be known."""
    doubt = Effects(Phrase("command.xargs_arguments"))
    start = next((i for i, word in enumerate(xargs.words) if word.text in _TAKES_FILES), 0)
    given = programs.split_arguments(_XARGS, xargs.words[1:start])
    if not start or given.unknown or given.operands or not xargs.fed_by or xargs.fed_by.texts[0] != "find":
        return doubt
    search = _parse(xargs.fed_by)
    by_nul = bool(given.values("0", "null"))
    if not by_nul and any(re.search(_SPLITS, start.removeprefix(xargs.folder)) for start in search.starts):
        return doubt
    if search.commands or search.has("-printf", "-ls") or search.has("-print0") != by_nul:
        return doubt
    if (by_nul and search.has("-print")) or not _only_reads([*xargs.words[start:], Word("{}")]):
        return doubt
    return Effects("", _found(search, plain_names=not by_nul))


def _only_reads(command: Sequence[Word]) -> bool:
    if not command or command[0].text not in _TAKES_FILES:
        return False
    given = programs.split_arguments(programs.READERS[command[0].text], command[1:])
    recurses = given.values("r", "R", "recursive", "dereference-recursive") and command[0].text.endswith("grep")
    mentions = [word for word in command if "{}" in word.text]
    return not given.unknown and not recurses and all(word.text == "{}" and word in given.operands for word in mentions)


def _found(search: _Search, plain_names: bool = False) -> list[Touch]:
    """All files under the starting points, less those that a plain `-name` rules out."""
    names = [name for name, _ in search.tests]
    acts = min((names.index(one) for one in (*RUNNERS, "-delete", "-print", "-print0") if one in names), default=None)
    globs = [
        glob
        for i, (name, glob) in enumerate(search.tests[:acts])
        if name == "-name" and names[i - 1 : i] not in (["!"], ["-not"]) and not re.search(r"[\[\\]", glob)
    ]
    if search.has("-o", "-or", "(", ","):
        globs = []

    def under(start: str) -> Touch:
        whole = tree(start, "read", links="files", takes=lambda name: all(fnmatchcase(name, glob) for glob in globs))

        def within(picks: Callable[[str], bool]) -> Iterator[str]:
            def is_split(path: str) -> bool:
                return plain_names and bool(re.search(_SPLITS, path.removeprefix(real)))

            assert whole.within
            for path in whole.within(lambda path: picks(path) or is_split(path)):
                if is_split(path):
                    raise OutOfReachError(Phrase("command.xargs_splits", path=path))
                yield path

        real = os.path.realpath(start)
        return Touch(start, "read", within)

    return [under(start) for start in search.starts]
