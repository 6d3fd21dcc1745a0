"""Git's reading subcommands, and the settings with which a repository can make even those run a program."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.guarded_paths import Effects, OutOfReachError, Touch, Use, tree
from deeppilot.permissions.shell.command_line import Part
from deeppilot.permissions.shell.expansion import Word
from deeppilot.permissions.shell.programs import Program, split_arguments
from deeppilot.workspace.git.call import GitError, run_git
from deeppilot.workspace.git.environment import harmless_git
from deeppilot.workspace.paths import is_secret

_LONGEST_LOOK = 5
_FATAL = 128  # The exit status with which git refuses, as it does outside a repository.
_HARMLESS_GLOBALS = {"--no-pager", "-P", "--no-optional-locks", "--literal-pathspecs"}
_HARMLESS_CONFIG = re.compile(r"(?i)color\.\w+=\w+|core\.quotepath=\w+|core\.pager=(cat)?")
_GLOBALS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}

# These have hundreds of options that only change what is printed, so here the others are listed.
_READING = {
    *("status", "diff", "log", "show", "blame", "grep", "shortlog", "describe", "ls-files", "ls-tree", "rev-parse"),
    *("rev-list", "merge-base", "name-rev", "show-ref", "for-each-ref", "cat-file", "check-ignore", "count-objects"),
    *("diff-tree", "cherry", "stash list", "stash show", "reflog show", "worktree list", "remote get-url"),
}
_REFUSED = (
    *("output", "ext-diff", "textconv", "filters", "open-files-in-pager", "show-signature", "help", "no-index"),
    *("contents", "ignore-revs-file", "exclude-from", "pathspec-from-file", "stdin", "remerge-diff", "dirty", "broken"),
    *("batch", "batch-command", "submodule", "recurse-submodules", "alternate-refs", "untracked", "diff-merges"),
)
_NO_ABBREVIATIONS = {"--text", "--exclude", "--filter", "--ignore-rev"}
_REFUSED_LETTERS = {"grep": "Of", "blame": "S", "ls-files": "X", "stash show": "u"}
_FILTERS = "list color no-color column sort: format: contains no-contains merged no-merged points-at"
_LISTING = {
    "branch": Program("alrvi", f"all remotes verbose show-current no-abbrev {_FILTERS}"),
    "tag": Program("lni0123456789", _FILTERS),
    "remote": Program("v", "verbose"),
    "config": Program("l", "get get-all list local"),
}
_NAMES_ONLY = re.compile(r"--(stat|numstat|shortstat|name-only|name-status|summary|quiet|no-patch)\b|-s$")
_PATCH = re.compile(r"--(patch|unified|cc|word-diff|color-words|binary|check|function-context)|-[a-z]*[pucULW]")

_RUNS = re.compile(
    r"diff\.external|diff\..+\.(command|textconv)|filter\..+\.(clean|smudge|process)|merge\..+\.driver|hook\..+"
    r"|core\.(fsmonitor|pager|alternaterefscommand)|pager\..+|gpg\.(.+\.)?program"
)
# A partial clone fetches what it lacks, even to show it.
_FETCHES = re.compile(
    r"core\.(sshcommand|askpass|gitproxy)|credential\..*helper|remote\..+\.(uploadpack|vcs)|protocol\..+"
)
_HARMLESS_VALUE = re.compile(r"|true|false|cat|git-lfs (clean -- %f|smudge -- %f|filter-process)")


def split(part: Part) -> tuple[list[tuple[str, str]], list[str]]:
    """Git's own options with their values, and the subcommand with its arguments."""
    options, rest = [], part.texts[1:]
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        options.append((option, rest.pop(0) if option in _GLOBALS_WITH_VALUE and rest else ""))
    return options, rest


def effects(part: Part) -> Effects:
    options, rest = split(part)
    folder = part.folder
    for option, value in options:
        if option == "-C":
            folder = os.path.join(folder, value)
        elif option not in _HARMLESS_GLOBALS and not (option == "-c" and _HARMLESS_CONFIG.fullmatch(value)):
            return Effects(Phrase("command.not_read_only", words=f"git {option}"))
    if rest[:1] == ["reflog"] and all(text.startswith("-") or text.isdecimal() or text == "HEAD" for text in rest[1:]):
        rest.insert(1, "show")
    length = 2 if " ".join(rest[:2]) in _READING and len(rest) > 1 else 1
    name, arguments = " ".join(rest[:length]), rest[length:]
    if name in _LISTING and _only_lists(name, arguments):
        return Effects("", [Touch(folder, "list")])
    if name not in _READING or any(" " in text for text in rest[:length]):
        return Effects(Phrase("command.not_read_only", words=f"git {name}"))
    refused = next((text for text in arguments if _is_refused(name, text)), "")
    use: Use = "read" if _shows_content(name, arguments) else "list"
    touches = [Touch(folder, "list"), *_operands(name, arguments, folder, use)]
    if refused:
        return Effects(Phrase("command.not_read_only", words=f"git {name} {refused}"), touches)
    try:
        top = _top(folder)
        if setting := _program_setting(folder):
            return Effects(Phrase("command.git_runs_program", setting=setting), touches)
        tracked = _tracked(top) if top and (use == "read" or name in ("status", "diff", "ls-files")) else []
    except OutOfReachError as error:
        return Effects(str(error), touches)
    if not top:  # Outside a repository, `git diff` compares any two folders.
        return Effects("", [tree(one.path, use) if one.use == "read" else one for one in touches])

    def shown(picks: Callable[[str], bool]) -> Iterator[str]:
        if guarded := [path for path in tracked if picks(path)]:
            # `grep` and `diff --exit-code` answer with status 1. What git refuses here, it refuses to the command too.
            names = _git(folder, *name.split(), "--name-only", "-z", *arguments, good=(0, 1, _FATAL))
            yield from (path for path in guarded if f"{os.path.basename(path)}\0" in names)

    searches = use == "read" and name not in ("blame", "cat-file")
    return Effects("", [*touches, Touch(top, use, shown if searches else None)])


def _only_lists(name: str, arguments: Sequence[str]) -> bool:
    given = split_arguments(_LISTING[name], [Word(text) for text in arguments])
    if given.unknown:
        return False
    if name == "config":
        if given.values("l", "list"):
            return bool(given.values("local"))
        return len(given.operands) == 1 and bool(re.fullmatch(r"(user|core|remote|branch|init)\..+", arguments[-1]))
    # Any other operand is the name of a branch or a tag to make.
    return not given.operands or bool(given.values("l", "list", "contains", "merged", "no-merged", "points-at"))


def _is_refused(name: str, text: str) -> bool:
    if not text.startswith("--"):
        letters = re.match(r"-[A-Za-z0-9]*", text)
        cluster = re.split("[SGe]", letters[0])[0] if letters and name != "blame" else letters[0] if letters else ""
        return any(letter in cluster for letter in _REFUSED_LETTERS.get(name, "") + "O")
    option = text.partition("=")[0]
    if name == "status":
        return option == "--help"
    # Git takes any unambiguous start of an option's name.
    return option not in {"--", *_NO_ABBREVIATIONS} and any(one.startswith(option[2:]) for one in _REFUSED)


def _shows_content(name: str, arguments: Sequence[str]) -> bool:
    if name in ("blame", "grep", "cat-file") or (name == "show" and any(":" in text for text in arguments)):
        return True
    if name in ("status", "ls-files", "ls-tree", "rev-parse", "check-ignore"):
        return False
    patch = any(map(_PATCH.match, arguments))
    return patch or (name in ("diff", "show") and not any(map(_NAMES_ONLY.match, arguments)))


def _operands(name: str, arguments: Sequence[str], folder: str, use: Use) -> Iterator[Touch]:
    texts = [
        text
        for before, text in zip(["", *arguments], arguments, strict=False)
        if (not text.startswith("-") or text.startswith("-L")) and before not in ("-e", "-S", "-G", "--grep")
    ]
    for text in texts[name == "grep" and "-e" not in arguments :]:
        # `HEAD:.env` names a file too, which need not exist now.
        for path in {text, text.rpartition(":")[2]}:
            if path and (is_secret(path) or "/" in path.lstrip("/") or os.path.lexists(os.path.join(folder, path))):
                yield Touch(os.path.join(folder, path), use)


def _program_setting(folder: str) -> str:
    """The user's own settings are theirs to choose; the repository's may be a stranger's."""
    fields = _git(folder, "config", "--list", "--show-scope", "-z").split("\0")
    own = [
        entry.partition("\n")[::2]
        for scope, entry in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("local", "worktree")
    ]
    partial = any(key.endswith((".promisor", ".partialclone")) for key, _ in own)
    runs = (key for key, value in own if _RUNS.fullmatch(key) and not _HARMLESS_VALUE.fullmatch(value))
    return next(runs, "") or next((key for key, _ in own if partial and _FETCHES.fullmatch(key)), "")


def _tracked(top: str) -> list[str]:
    """The files in the index. Git also enters each submodule, so the settings of those are checked on the way."""
    files = []
    for entry in _git(top, "ls-files", "--stage", "-z").split("\0")[:-1]:
        path = top + "/" + entry.partition("\t")[2]
        files.append(path)
        if entry.startswith("160000") and os.path.lexists(f"{path}/.git") and not os.path.islink(path):
            if setting := _program_setting(path):
                raise OutOfReachError(Phrase("command.nested_git_runs_program", path=path, setting=setting))
            if _top(path) == path:
                _tracked(path)
    return files


def _top(folder: str) -> str:
    """Empty outside a repository's work tree."""
    return _git(folder, "rev-parse", "--show-toplevel", good=(0, _FATAL)).removesuffix("\n")


def _git(folder: str, *arguments: str, good: Sequence[int] = (0,)) -> str:
    """Git as the command would find it. A look that fails proves nothing, so the command asks."""
    try:
        output = run_git(folder, *arguments, environment=harmless_git(os.environ), timeout=_LONGEST_LOOK, good=good)
    except GitError as error:
        raise OutOfReachError(Phrase("git.look_failed", command=arguments[0], cause=error.complaint)) from None
    return os.fsdecode(output)
