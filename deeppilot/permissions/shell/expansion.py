"""From one word of a command, as it is written, to the arguments that bash makes of it.

Text is held here one character a byte, so that the parser's offsets apply. A special character that is not quoted is
moved up by 0x100, which tells the wildcard `*` from the letter `'*'` until the word is expanded.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

MOST_MATCHES = 20_000

_UP = {ord(sign): ord(sign) + 0x100 for sign in "*?[]{},~"}
_DOWN = {up: sign for sign, up in _UP.items()}
_STAR, _ANY, _OPEN, _CLOSE, _LEFT, _RIGHT, _COMMA, _TILDE = map(chr, _UP.values())
_UNKNOWN = "\u0200"

_PLAIN = {False: re.compile(r"""[^\\'"$`\t\n ;&|<>()]+"""), True: re.compile(r'[^\\"$`]+')}
_SINGLE = re.compile(r"'([^']*)'")
_ANSI = re.compile(r"\$'((?:\\.|[^'\\])*)'", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[\d?$#!@*-])|\{([A-Za-z_]\w*)(:?-[\w ./-]*)?\})", re.ASCII)
_BRACES = re.compile(f"{_LEFT}([^{_LEFT}{_RIGHT}]*){_RIGHT}")


class MisreadError(Exception):
    """Bash may read this otherwise than we do."""


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    known: bool = True
    """False where a variable or a command's output decides it, only when it runs."""
    matched: bool = False
    """A wildcard gave it. Bash may give fewer such words, and in another order."""


def plain(marked: str) -> str:
    return os.fsdecode(marked.translate(_DOWN).replace(_UNKNOWN, "").encode("latin-1"))


def as_bytes(text: str) -> str:
    return os.fsencode(text).decode("latin-1")


def unquote(
    source: str, variables: Callable[[str], str | None], substitutions: Mapping[int, tuple[int, str | None]]
) -> str:
    """The marked word. `substitutions` holds, by its start, the end of each `$(…)` and its output if that is known."""
    pieces, at, quoted = [], 0, False

    def insert(value: str | None, end: int) -> int:
        # Outside quotes, bash would go on to split the value and to match it against files.
        certain = value is not None and (quoted or re.fullmatch(r"[^\s*?\[\\]+", value))
        pieces.append(as_bytes(value or "") if certain else _UNKNOWN + source[at:end])
        return end

    while at < len(source):
        if found := _PLAIN[quoted].match(source, at):
            pieces.append(found[0] if quoted else found[0].translate(_UP))
            at = found.end()
        elif at in substitutions:
            at = insert(substitutions[at][1], substitutions[at][0])
        elif source[at] == '"':
            quoted, at = not quoted, at + 1
        elif source[at] == "\\" and (escaped := source[at + 1 : at + 2]):
            kept = "\\" if quoted and escaped not in '$`"\\' else ""
            pieces.append("" if escaped == "\n" else kept + escaped)
            at += 2
        elif found := _SINGLE.match(source, at):
            pieces.append(found[1])
            at = found.end()
        elif not quoted and (found := _ANSI.match(source, at)):
            pieces.append(_unescape(found[1]))
            at = found.end()
        elif found := _VARIABLE.match(source, at):
            value = variables(found[1] or found[2])
            at = insert(None if found[3] else value, found.end())
        elif source[at] == "$" and not re.match(r"[({\[]|\\\n" if quoted else r'[({\["]|\\\n', source[at + 1 : at + 3]):
            pieces.append("$")
            at += 1
        else:
            raise MisreadError
    if quoted:
        raise MisreadError
    return "".join(pieces)


def expand(marked: str, folder: str) -> list[Word]:
    """Braces, then `~`, then wildcards, as bash would in `folder`."""
    if marked.isascii():
        return [Word(marked)]
    words: list[Word] = []
    for one in _braces(marked):
        if one == _TILDE or one.startswith(f"{_TILDE}/"):
            one = as_bytes(os.path.expanduser("~")) + one[1:]
        if _UNKNOWN in one or one.startswith(_TILDE) or (matches := _matches(one, folder)) is None:
            words.append(Word(plain(one), known=False))
        else:
            words += [Word(match, matched=True) for match in matches] or [Word(plain(one))]
    return words


def _unescape(text: str) -> str:
    def one(found: re.Match[str]) -> str:
        code = found[1]
        if code[0] in "x01234567" and len(code) > 1:
            return chr((int(code[1:], 16) if code[0] == "x" else int(code, 8)) % 256).replace("\0", _UNKNOWN)
        return {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}.get(code, _UNKNOWN + found[0])

    return re.sub(r"(?s)\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", one, text)


def _braces(marked: str) -> list[str]:
    done: list[str] = []
    waiting = [marked]
    while waiting:
        word = waiting.pop()
        if not (found := _BRACES.search(word)):
            done.append(word)
            continue
        before, inside, after = word[: found.start()], found[1], word[found.end() :]
        expands = _COMMA in word or ".." in word
        # Nested or unpaired braces follow rules of their own.
        if (expands and (_LEFT in before or not inside)) or len(done) + len(waiting) > 1000 or len(word) > 1000:
            return [_UNKNOWN + marked]
        if _COMMA in inside:
            choices = inside.split(_COMMA)
        elif span := re.fullmatch(r"(0|[1-9]\d{0,2})\.\.([1-9]\d{0,2})", inside):
            choices = [str(number) for number in range(int(span[1]), int(span[2]) + 1)] or [_UNKNOWN]
        elif ".." in inside or (_COMMA in after and _RIGHT in after):
            return [_UNKNOWN + marked]
        else:
            choices = [f"{{{inside}}}"]
        waiting += [before + choice + after for choice in reversed(choices)]
    # Bash drops an empty result, unless it was quoted, which cannot be seen from here.
    return [word or _UNKNOWN for word in done]


def _matches(marked: str, folder: str) -> list[str] | None:
    """Every path that the wildcards may match; None if that takes too long to find."""
    if not re.search(f"[{_STAR}{_ANY}{_OPEN}]", marked):
        return []
    paths, looked_at = [""], 0
    for part in marked.split("/"):
        if not re.search(f"[{_STAR}{_ANY}]|{_OPEN}.*{_CLOSE}", part):
            paths = [f"{path}{plain(part)}/" for path in paths]
            continue
        # What brackets and `?` take depends on the locale, so they count as `*`.
        wide = re.sub(f"{_OPEN}.*{_CLOSE}|{_ANY}", _STAR, part)
        pattern = "*".join(re.sub(r"([*?\[])", r"[\1]", plain(piece)) for piece in wide.split(_STAR))
        found = []
        for path in paths:
            with suppress(OSError):
                names = os.listdir(os.path.join(folder, path))
                if (looked_at := looked_at + len(names) + 1) > MOST_MATCHES:
                    return None
                # Before version 5.2, bash lets `.*` match the parent folder.
                shown = [*names, ".."] if part[0] == "." else [name for name in names if name[0] != "."]
                found += [f"{path}{name}/" for name in sorted(shown) if fnmatchcase(name, pattern)]
        paths = found
    existing = [path[:-1] for path in paths if os.path.lexists(os.path.join(folder, path[:-1]))]
    # Having matched too widely, we cannot tell whether bash finds nothing, and so passes the word as it stands.
    return [*existing, plain(marked)] if existing and (_OPEN in marked or _ANY in marked) else existing
