"""Commands that run other commands: `timeout 5 x`, `sudo x`, `xargs x`, `bash -c 'x'`, `find -exec x`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from deeppilot.permissions.shell import command_line, find, programs
from deeppilot.permissions.shell.command_line import Part, Redirect, Script

_DEEPEST = 8
_SETTING = re.compile(r"[A-Za-z_]\w*=")
# Used so, a wrapper changes nothing about what its command may do.
_TRANSPARENT = re.compile(r"time( -p)?|timeout [\d.]+[smh]?|nice( -n \d+)?|command|env")


@dataclass
class Unwrapped:
    parts: list[Part] = field(default_factory=list)
    """Each needs a proof or a rule of its own."""
    carried: list[Part] = field(default_factory=list)
    """Run by one of `parts`, whose rule covers them, or wrapped round one. What forbids applies to them too."""
    redirects: list[Redirect] = field(default_factory=list)
    too_deep: bool = False


def unwrap(script: Script) -> Unwrapped:
    found = Unwrapped(redirects=list(script.redirects))

    def visit(part: Part, own: list[Part], depth: int) -> None:
        if depth > _DEEPEST:
            found.too_deep = True
            return
        name = os.path.basename(part.words[0].text)
        inner, wrapper = _wrapped(name, part)
        if inner and inner.words[0].text != "cd" and _TRANSPARENT.fullmatch(wrapper):
            found.carried.append(replace(part, words=part.words[:1]))
            visit(inner, own, depth + 1)
            return
        own.append(part)
        if inner:
            visit(inner, own if name == "xargs" else found.carried, depth + 1)
        for words in find.commands(part) if name == "find" else ():
            visit(Part(tuple(words), part.folder, tuple(word.text for word in words)), own, depth + 1)
        for text in _scripts(name, part, inner):
            nested = command_line.read(text, part.folder)
            found.redirects += nested.redirects
            for one in nested.parts:
                visit(one, found.carried, depth + 1)

    for part in script.parts:
        visit(part, found.parts, 0)
    return found


def _wrapped(name: str, part: Part) -> tuple[Part | None, str]:
    """The command that a wrapper runs, and the wrapper's own words."""
    texts = part.texts
    key = " ".join([name, *texts[1:2]])
    key = key if key in programs.WRAPPERS else name
    if key not in programs.WRAPPERS or (name == "command" and texts[1:2] in (["-v"], ["-V"])):
        return None, ""
    with_value, operands = programs.WRAPPERS[key]
    at, settings = len(key.split()), []
    while at < len(texts) and (texts[at].startswith("-") or _SETTING.match(texts[at]) or operands):
        if _SETTING.match(texts[at]):
            settings.append(texts[at])
        elif not texts[at].startswith("-"):
            operands -= 1
        elif texts[at] in with_value.split() or (texts[at][1:2] != "-" and _ends_in(texts[at], with_value)):
            at += 1
        at += 1
    if at >= len(texts):
        return None, ""
    written = part.written[at:] if part.written[:at] == tuple(texts[:at]) else tuple(texts[at:])
    inner = replace(part, words=part.words[at:], written=written, settings=(*part.settings, *settings))
    known = all(word.known and not word.matched for word in part.words[:at])
    return inner, " ".join(text for text in texts[:at] if text not in settings) if known else ""


def _ends_in(cluster: str, with_value: str) -> bool:
    """Whether, as in `sudo -Eu name`, the first option that takes a value is the cluster's last."""
    takes = [f"-{letter}" in with_value.split() for letter in cluster[1:]]
    return any(takes) and takes.index(True) == len(takes) - 1


def _scripts(name: str, part: Part, inner: Part | None) -> list[str]:
    """Text that this command hands to a shell."""
    texts = part.texts[1:]
    if name == "eval":
        return [" ".join(texts)]
    if name in ("trap", "alias"):
        return [text.partition("=")[2] if name == "alias" else text for text in texts]
    if name in ("watch", "env", "flock", "parallel") and inner and " " in inner.words[0].text:
        return [" ".join(inner.texts)]
    if name not in programs.SHELLS:
        return []
    option = next((i for i, text in enumerate(texts) if re.fullmatch(r"-\w*c\w*|--command", text)), None)
    if option is not None:
        return [text for text in texts[option + 1 :] if not text.startswith("-")][:2]
    if part.fed_by:
        echoed = " ".join(text for text in part.fed_by.texts[1:] if not re.fullmatch("-[neE]+", text))
        return [echoed.replace("\\n", "\n") if part.fed_by.texts[0] in ("echo", "printf") else part.fed_by.input]
    return [part.input]
