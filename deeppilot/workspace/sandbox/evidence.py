"""Whether it was the sandbox that stopped a command. An error's wording is not enough: it must fit what we set up."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.layout import Layout, is_within, real_path

_NOT_WRITTEN = re.compile(
    "read-only file ?system|resource busy|EROFS|EBUSY|readonly database|operation not permitted"
    "|只读文件系统|设备或资源忙",
    re.IGNORECASE,
)
_NOT_READ = re.compile(
    "permission denied|EACCES|not permitted|can only add regular files|unsupported file type|权限不够", re.IGNORECASE
)
_NOT_FOUND = re.compile("no such file|ENOENT|没有那个文件", re.IGNORECASE)
_NO_NETWORK = re.compile(
    "network is unreachable|ENETUNREACH|could not resolve|name resolution|EAI_AGAIN|UnknownHost|lookup .* on "
    "|nodename nor servname|网络不可达|域名解析",
    re.IGNORECASE,
)
_NOT_CONNECTED = re.compile("refused|(failed|unable) to connect|(could ?n.t|can.?not|can't) connect|拒绝连接", re.I)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)[:/](\d{2,5})\b")
_INSTALLER = re.compile(r"\b(?:pip3?|uv|npm|pnpm|yarn)\b.* (?:install|download|add|sync|ci)\b")
_INDEX_VARIABLE = re.compile("(?:PIP|UV|NPM)_.*(?:INDEX|REGISTRY)", re.IGNORECASE)
_QUOTED = re.compile(r"""['‘`"“]([^'’`"”\n]+)['’`"”]""")
_WORD = re.compile(r"""[^\s'‘’`"“”:;,()<>=|&]+""")
_LINES_BEFORE = 3
_MOST_LINES = 40
_LONGEST_LINE = 2000


def file_obstacles(layout: Layout, command: SandboxedCommand, script: str, output: str) -> list[str]:
    """A sentence for each path that an error in the output names, and that the sandbox keeps from the command."""
    paths, found = _Paths(layout, command), []
    lines = [line[:_LONGEST_LINE] for line in output.splitlines()]
    for _, line in _matching(lines, _NOT_READ):
        found += _first(map(paths.why_hidden, _words(line)))
    for _, line in _matching(lines, _NOT_FOUND):
        found += _first(map(paths.why_missing, _words(line)))
    for number, line in _matching([] if command.read_only else lines, _NOT_WRITTEN):
        if line.strip() in script:  # The command only printed it.
            continue
        nearby = [*_words(line), *_words("\n".join(lines[max(0, number - _LINES_BEFORE) : number]))]
        # Elsewhere the other errors have many causes, so they count only for a path that we protect.
        is_certain = bool(re.search("read-only file|EROFS|只读", line, re.IGNORECASE))
        reasons = [paths.why_protected(word) or (paths.why_outside(word) if is_certain else "") for word in nearby]
        if not any(reasons) and (is_certain or "readonly database" in line):
            reasons = [paths.why_protected(word, or_below=False) for word in _words(script[:_LONGEST_LINE])]
        found += _first(reasons)
    return list(dict.fromkeys(found))


def lacked_network(output: str) -> bool:
    return bool(_NO_NETWORK.search(output))


def ports_tried(script: str, output: str, failed: bool) -> set[int]:
    """The numbers that may be ports to which the command could not connect."""
    lines = [line for _, line in _matching(output.splitlines(), _NOT_CONNECTED)]
    numbers = re.findall(r"(?<![\d.])\d{2,5}(?!\d|\.\d)", "\n".join(lines))
    if lines or (failed and not output.strip() and re.search(r"\b(curl|wget|nc)\b", script)):
        numbers += _LOCAL_PORT.findall(script) + _LOCAL_PORT.findall(output)
    if lines and _INSTALLER.search(script):  # pip's errors name no port, and `| tail` drops the line that does.
        for name, value in os.environ.items():
            if _INDEX_VARIABLE.match(name):
                numbers += _LOCAL_PORT.findall(value)
    return {int(number) for number in numbers}


class _Paths:
    """Each method takes a word that may be a path, and returns a sentence or ""."""

    def __init__(self, layout: Layout, command: SandboxedCommand) -> None:
        self._layout, self._access, self._cwd = layout, command.access, command.cwd
        self._shown = layout.workspace.display

    @cached_property
    def _settings(self) -> list[Path]:
        return [real_path(path) for path in self._access.settings if os.path.exists(path)]

    def why_hidden(self, word: str) -> str:
        if path := self._named(word, self._access.hidden):
            return (
                f"The sandbox hides {self._shown(path)}, which may hold secrets. "
                "If git trips on it, add the other files by name."
            )
        return ""

    def why_missing(self, word: str) -> str:
        path = Path(os.path.normpath(self._cwd / os.path.expanduser(word)))
        if "/" not in word or not os.path.lexists(path):
            return ""
        if is_within(path.parent, self._access.hidden) and not is_within(path, self._access.readable):
            return f"The sandbox hides {path}."
        if not os.path.lexists(self._layout.view.real(path)):
            return f"{path} exists on the user's machine, but the sandbox has a folder of its own there."
        return ""

    def why_protected(self, word: str, or_below: bool = True) -> str:
        access = self._access
        folder = self._named(word, access.immovable, or_inside=False) if or_below else None
        for path in (self._named(word, access.uncovered), _first_below(folder, access.uncovered)):
            if path:
                return (
                    f"The sandbox keeps {self._shown(path)} from being changed, deleted or moved, also with its "
                    f"folder. No checkpoint covers it ({access.uncovered[path]}), so nothing could undo that."
                )
        if path := self._named(word, self._settings) or _first_below(folder, self._settings):
            return f"The sandbox protects {self._shown(path)}, as it does all settings and hooks of git and of agents."
        return self.why_hidden(word)

    def why_outside(self, word: str) -> str:
        path = self._real(word) if "/" in word else None
        if path is None or is_within(path, (*self._access.writable, *self._layout.view.private)):
            return ""
        if path.is_relative_to("/proc"):  # gdb warns of these and works all the same, and no setting would open them.
            return ""
        return (
            f"The sandbox let nothing be written to {path}: only the workspace, /tmp and ~/.cache are writable. "
            "The user can add a folder with the setting sandbox_write."
        )

    def _named(self, word: str, among: Collection[Path], or_inside: bool = True) -> Path | None:
        real = self._real(word)
        for path in among:
            if real and (real == path or (or_inside and is_within(real, [path]))):
                return path
        if real and os.path.lexists(real):
            return None
        # The command may have changed its folder, so the end of a path is enough.
        ending = "/" + re.sub(r"^(\.\.?/)+", "", word).rstrip("/")
        return next((path for path in among if str(path).endswith(ending) and os.path.lexists(path)), None)

    def _real(self, word: str) -> Path | None:
        with suppress(OSError, ValueError):
            return self._layout.view.resolve(os.path.join(self._cwd, os.path.expanduser(word)))
        return None


def _matching(lines: list[str], sign: re.Pattern[str]) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(lines) if sign.search(line)][:_MOST_LINES]


def _words(text: str) -> Iterator[str]:
    """What may be a path, the likeliest first. A line most often starts with the program that complains."""
    yield from _QUOTED.findall(text)[:5]
    yield from text.split(": ")[1:-1][-2:]
    yield from reversed(_WORD.findall(re.sub(r"(?m)^/\S*bin/\S+: ", "", text))[-30:])


def _first(reasons: Iterable[str]) -> list[str]:
    return next(([reason] for reason in reasons if reason), [])


def _first_below(folder: Path | None, paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if folder and path.is_relative_to(folder)), None)
