"""What one simple command does: whether it is proved to only read, and which files it touches."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.guarded_paths import Effects, Links, Touch, Use, probe, tree
from deeppilot.permissions.shell import find, git, programs, scripts
from deeppilot.permissions.shell.command_line import Part
from deeppilot.permissions.shell.programs import Arguments, Program, split_arguments

_TESTS = {f"-{letter}" for letter in "abcdefghknoprsuwxzLS"} | {"-nt", "-ot", "-ef"}
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_RG_SELECTS = {
    *(".", "L", "u", "g", "t", "T", "d", "hidden", "follow", "no-ignore", "no-ignore-vcs", "unrestricted", "glob"),
    *("iglob", "type", "type-not", "max-depth", "no-config"),
}


def program_name(part: Part) -> str:
    """A program in the system's own folders is the one that its name promises."""
    return re.sub(r"^(/usr)?/bin/", "", part.words[0].text)


def effects(part: Part) -> Effects:
    found = _proved(part)
    unexpected = next((setting for setting in part.settings if not programs.HARMLESS_SETTING.fullmatch(setting)), "")
    if unexpected and not found.doubt:
        found.doubt = Phrase("command.sets_variable_for", name=unexpected.partition("=")[0], program=part.words[0].text)
    if found.doubt:
        found.touches += _guessed(part, bool(found.touches))
    return found


def _proved(part: Part) -> Effects:
    name, words = program_name(part), part.words[1:]
    listed = [_touch(part, word.text, "list") for word in words if word.matched]
    if not part.words[0].known or part.words[0].matched:
        return Effects(Phrase("command.unknown_program", name=name))
    if name in programs.ANY_ARGUMENTS or (name == "printf" and words and scripts.is_plain_format(words[0])):
        return Effects("", listed)
    if unknown := next((word for word in words if not word.known or (word.matched and word.text[0] == "-")), None):
        return Effects(Phrase("command.unknown_word", word=unknown.text))
    if " ".join([re.sub(r"^(python3)\.\d+$", r"\1", name), *part.texts[1:]]) in programs.WHOLE_COMMANDS:
        return Effects()
    match name:
        case "git":
            return git.effects(part)
        case "find":
            return find.effects(part)
        case "xargs":
            return find.piped(part)
        case "command" if part.texts[1:2] in (["-v"], ["-V"]):
            return Effects()
        case "test" | "[" | "[[":
            # `-v`, and the comparisons of `[[`, evaluate their operands, which can run commands.
            allowed = _TESTS if name == "[[" else _TESTS | _COMPARISONS
            if all(word.text in allowed for word in words if word.text.startswith("-")):
                return Effects("", [_touch(part, word.text, "list") for word in words])
        case _ if name in programs.READERS:
            return _reader(name, programs.READERS[name], part)
    return Effects(Phrase("command.not_read_only", words=name))


def _reader(name: str, program: Program, part: Part) -> Effects:
    given = split_arguments(program, part.words[1:])
    operands, doubt = list(given.operands), ""
    if given.unknown:
        doubt = Phrase("command.not_read_only", words=f"{name} {given.unknown}")
    elif program.most is not None and operands and (operands[program.most :] or operands[-1] is not part.words[-1]):
        doubt = Phrase("command.writes_last_operand", program=name)
    elif name == "date" and not all(word.text.startswith("+") for word in operands):
        doubt = Phrase("command.sets_clock")
    if name in scripts.LANGUAGES:
        texts = given.values("e", "regexp", "expression") if name != "jq" else []
        if not texts and not given.values("f", "file", "files", "type-list") and operands:
            # A wildcard's matches may come in another order, so any of them may be a file.
            first = operands[0] if operands[0].matched else operands.pop(0)
            texts = [first.text]
            doubt = doubt or (Phrase("command.wildcard_as_pattern") if first.matched else "")
        if not all(map(scripts.LANGUAGES[name], texts)):
            doubt = doubt or Phrase("command.script_not_read_only", program=name)
    paths = [os.path.join(part.folder, word.text) for word in operands if word.text != "-"]
    touches = [_touch(part, file, "read") for file in given.files]
    if name == "cd" and not paths:
        touches.append(_touch(part, os.path.expanduser("~"), "list"))
    elif name == "rg" and (paths or not part.fed_by or given.values("files")):
        touches += _ripgrep(given, paths, part.folder)
    elif name.endswith("grep") and given.values("r", "R", "recursive", "dereference-recursive"):
        touches += [_grep(given, path) for path in paths or [part.folder]]
    elif name == "diff":
        touches += [tree(path, "read", links="all") for path in paths]
    elif program.operands != "text":
        touches += [Touch(path, program.operands) for path in paths]
    return Effects(doubt, touches)


def _grep(given: Arguments, path: str) -> Touch:
    filters = [(name, glob) for name, glob in given.options if name in ("include", "exclude")]
    skipped = given.values("exclude-dir")
    if any(re.search(r"[\[\\]", glob) for glob in (*skipped, *(glob for _, glob in filters))):
        filters, skipped = [], []  # Brackets and escapes mean more to grep than to fnmatch.

    def takes(file: str) -> bool:
        """The last filter that matches decides; where none does, the file is taken unless the first one includes."""
        last = next((name for name, glob in reversed(filters) if fnmatchcase(file, glob)), None)
        return last == "include" if last else not filters or filters[0][0] == "exclude"

    links: Links = "all" if given.values("R", "dereference-recursive") else "none"
    return tree(
        path, "read", links=links, takes=takes, enters=lambda one: not any(fnmatchcase(one, s) for s in skipped)
    )


def _ripgrep(given: Arguments, paths: Sequence[str], folder: str) -> list[Touch]:
    """Only rg knows what its ignore files leave out, so it is asked for the list."""
    selects = [
        argument
        for name, value in given.options
        if name in _RG_SELECTS
        for argument in (f"-{name}" if len(name) == 1 else f"--{name}", value)
        if argument
    ]
    follows = bool(given.values("L", "follow"))
    use: Use = "list" if given.values("files") else "read"

    def within(picks: Callable[[str], bool]) -> Iterator[str]:
        as_given = [word.text for word in given.operands if os.path.join(folder, word.text) in paths]
        for name in probe(["rg", "--files", "--null", *selects, "--", *as_given], folder).split("\0")[:-1]:
            path = os.path.join(folder, name)
            # Under an operand that is a link, a file's real place is not the one that rg prints.
            if follows or picks(os.path.normpath(path)) or any(path.startswith(one) for one in linked):
                yield path

    linked = [path for path in paths or [folder] if os.path.realpath(path) != os.path.normpath(path)]
    *others, last = [Touch(path, use) for path in paths or [folder]]
    return [*others, replace(last, within=within) if use == "read" or follows else last]


def _guessed(part: Part, understood: bool) -> list[Touch]:
    """The files of a command that is not proved read-only, as far as they can be seen."""
    name, texts = os.path.basename(part.words[0].text), part.texts[1:]
    operands = [text for text in texts if not text.startswith("-")]
    options = " ".join(text for text in texts if text.startswith("-"))
    if name == "git":
        subcommand, *operands = [text for text in git.split(part)[1] if not text.startswith("-")] or [""]
        name = "rm" if subcommand in ("rm", "mv", "restore", "checkout", "clean") else name
    if name in programs.WRITERS:
        shallow = name in ("mkdir", "touch", "ln", "rmdir") or part.words[0].text == "git"
        made = [_touch(part, text, "write") for text in operands]
        moved = _copied(part, operands) if name in ("mv", "ln") else []
        return [touch if shallow else tree(touch.path, "write") for touch in made[: -1 if moved else None]] + moved
    if name in programs.COPIERS and not re.search(r"(^| )-(\w*t|-target)", options):
        return [tree(os.path.join(part.folder, text), "read") for text in operands[:-1]] + _copied(part, operands)
    in_place = name in ("sed", "perl", "ruby") and re.search(r"(^| )-(\w*i|-in-place)", options)
    touches = []
    for before, text in zip(part.texts, texts, strict=False):
        output = before in ("-o", "-O", "--output") or text.startswith(("of=", "--output="))
        use: Use = "write" if in_place or output or name in programs.COPIERS else "any"
        # A path may also be the value in `--name=path`, `-fpath` or curl's `@path`.
        values = {text.partition("=")[2].lstrip("@"), text[2:] if re.match(r"-\w", text) else text.lstrip("@")}
        if not understood or use == "write" or text.startswith("-"):
            touches += [_touch(part, path, use) for value in values if _is_path(part, path := _home(value), output)]
    values = {_home(setting.partition("=")[2]) for setting in part.settings}
    return touches + [_touch(part, value, "any") for value in values if _is_path(part, value, False)]


def _copied(part: Part, operands: Sequence[str]) -> list[Touch]:
    """The last operand, or the files that will be made in it if it is a folder."""
    if not operands:
        return []
    target = os.path.join(part.folder, operands[-1])
    names = [os.path.basename(one.rstrip("/")) for one in operands[:-1]] if os.path.isdir(target) else []
    return [Touch(path, "write") for path in [os.path.join(target, name) for name in names] or [target]]


def _is_path(part: Part, text: str, is_output: bool) -> bool:
    """Whether an argument names a file, unlike a commit message, a pattern, or a route such as `/api/users`."""
    if not text or os.path.lexists(os.path.join(part.folder, text)) or is_output:
        return bool(text)
    first = text.removeprefix("/").partition("/")[0]
    start = f"/{first}" if text.startswith("/") else os.path.join(part.folder, first)
    return "/" in text and bool(first) and os.path.isdir(start) and "\n" not in text


def _home(text: str) -> str:
    return os.path.expanduser(text) if text.startswith("~/") else text


def _touch(part: Part, text: str, use: Use) -> Touch:
    return Touch(os.path.join(part.folder, text), use)
