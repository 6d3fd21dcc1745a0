"""All that the policy needs to know of a command line. The strictest of its parts decides."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.guarded_paths import DEVICES, OutOfReachError, Touch, always_asks, is_within, may_ask
from deeppilot.permissions.rules import Rule, escape
from deeppilot.permissions.shell import command_line, git, programs
from deeppilot.permissions.shell.command_line import Part
from deeppilot.permissions.shell.read_only_proof import effects
from deeppilot.permissions.shell.wrappers import unwrap
from deeppilot.workspace.paths import Workspace, is_secret

_TASK_RUNNERS = {"pytest", "ruff", "mypy", "pyright", "black", "flake8", "isort", "eslint", "prettier", "tsc", "jest"}
_TASK_RUNNERS |= {"vitest", "mocha", "rspec", "phpunit", "ctest", "gofmt", "mkdir", "touch"}
_WITH_SUBCOMMANDS = {"git", "npm", "pnpm", "yarn", "bun", "cargo", "go", "uv", "poetry", "pip", "pip3", "make", "just"}
_WITH_SUBCOMMANDS |= {"dotnet", "mvn", "./mvnw", "gradle", "./gradlew", "swift", "mix", "bundle"}
# With other arguments these destroy work, publish it, or run any code at all.
_NEVER_WIDE = {
    *("push", "reset", "clean", "checkout", "restore", "rm", "rebase", "config", "branch", "tag", "stash", "remote"),
    *("filter-branch", "submodule", "bisect", "worktree", "update-ref", "reflog", "gc", "switch", "publish", "deploy"),
    *("run", "exec", "x", "dlx", "tool", "eval", "node", "uninstall", "remove", "difftool", "mergetool"),
}


@dataclass
class Examined:
    command: str
    doubt: str = ""
    """Why no rule covers it but one for this very command line."""
    parts: list[tuple[Part, str]] = field(default_factory=list)
    """Each with why it is not proved read-only, or ""."""
    guard: str = ""
    """Why it always asks."""
    objections: list[Rule] = field(default_factory=list)
    """The deny and ask rules that apply."""
    read_only: bool = False

    def uncovered(self, allowed: Sequence[Rule], trust_proofs: bool) -> tuple[str, list[Rule]]:
        """Why the allow rules do not cover it, or "" and the rules that do."""
        if whole := next((rule for rule in allowed if rule.is_exactly(self.command)), None):
            return "", [whole]
        if everything := next((rule for rule in allowed if rule.pattern in ("", "*")), None):
            return "", [everything]
        used = []
        for part, doubt in self.parts:
            if doubt or not trust_proofs:
                if not (rule := next((rule for rule in allowed if _covers(rule, part, doubt)), None)):
                    return doubt or Phrase("permission.strict_mode"), []
                used.append(rule)
        return self.doubt, used

    def suggestions(self, allowed: Sequence[Rule], trust_proofs: bool) -> Iterator[tuple[str, ...]]:
        """Sets of rules that might spare the question, the most useful first."""
        yield tuple(
            dict.fromkeys(
                f"bash({_pattern(part)})"
                for part, doubt in self.parts
                if (doubt or not trust_proofs) and not any(_covers(rule, part, doubt) for rule in allowed)
            )
        )
        yield (f"bash({escape(self.command.strip())})",)


def examine(command: str, folder: str, workspace: Workspace, forbidding: Sequence[Rule], guards: bool) -> Examined:
    """`guards` is False in the modes that have no use for `Examined.guard`, which spares a walk through folders."""
    script = command_line.read(command, folder)
    found = unwrap(script)
    examined = Examined(command, script.doubt or (Phrase("command.too_deep") if found.too_deep else ""))
    touches = [Touch(folder, "list")]
    for part in found.parts:
        does = effects(part)
        examined.parts.append((part, does.doubt or _shadowed(part, workspace)))
        touches += does.touches
    for part in found.carried:
        touches += effects(part).touches
    # After `< file`, writing to /dev/stdin, or to a copy of it, opens that file afresh.
    opens_files = any(not one.writes and one.target.text not in DEVICES for one in found.redirects)
    for redirect in found.redirects:
        target = redirect.target
        if target.text not in ({"/dev/null"} if opens_files else DEVICES):
            touches.append(Touch(os.path.join(redirect.folder, target.text), "write" if redirect.writes else "read"))
            if redirect.writes or not target.known or target.text.startswith("/dev/"):
                code = "command.writes_to" if redirect.writes else "command.reads"
                examined.doubt = examined.doubt or Phrase(code, path=target.text)
    examined.read_only = not examined.doubt and not any(doubt for _, doubt in examined.parts)

    spellings = [words for part in (*found.parts, *found.carried) for words in _spellings(part)]
    for rule in forbidding:
        if rule.names("bash"):
            whole = rule.is_compound and rule.matches_words(command.split())
            if whole or rule.is_exactly(command) or any(map(rule.matches_words, spellings)):
                examined.objections.append(rule)
    _follow(list(dict.fromkeys(touches)), workspace, forbidding, guards, examined)
    return examined


def _follow(
    touches: Sequence[Touch], workspace: Workspace, forbidding: Sequence[Rule], guards: bool, examined: Examined
) -> None:
    """Notes the guards and the `read(…)` and `edit(…)` rules that the touched files meet."""
    reading = [rule for rule in forbidding if rule.pattern and rule.tool == "read"]
    writing = [rule for rule in forbidding if rule.pattern and rule.tool in ("edit", "write")]
    is_special = may_ask(workspace)

    def meet(path: str, touch: Touch, rules: Sequence[Rule]) -> None:
        spelt, real = Path(os.path.normpath(path)), Path(os.path.realpath(path))
        examined.objections += [
            rule for rule in rules if any(rule.matches_path(one, workspace.root) for one in (spelt, real))
        ]
        if guards and not examined.guard:
            by_name = touch.use != "list" and spelt != real and is_secret(spelt)
            examined.guard = always_asks(workspace, real, touch.use) or (
                Phrase("permission.secret_file", path=workspace.display(spelt)) if by_name else ""
            )

    for touch in touches:
        if touch.path in DEVICES:
            continue
        # Moving a file away would let it be read under another name.
        rules = writing + reading if touch.use == "write" else reading

        def picks(path: str, rules: Sequence[Rule] = rules) -> bool:
            return is_special(path) or any(rule.matches_path(path, workspace.root) for rule in rules)

        meet(touch.path, touch, rules)
        try:
            for path in touch.within(picks) if touch.within and (rules or (guards and not examined.guard)) else ():
                meet(path, touch, rules)
                if any(rule.effect == "deny" for rule in examined.objections) or (examined.guard and not rules):
                    break
        except OutOfReachError as error:
            examined.guard = examined.guard or str(error)


def _shadowed(part: Part, workspace: Workspace) -> str:
    """With `.` or one of the project's folders in PATH, `ls` may be the repository's own program."""
    name = part.words[0].text
    for entry in os.get_exec_path():
        if not os.path.isabs(entry) or is_within(entry, workspace.root):
            program = os.path.join(part.folder, entry, name)
            if os.path.isfile(program) and workspace.contains(Path(os.path.realpath(program))):
                return Phrase("command.workspace_program", name=name)
    return ""


def _spellings(part: Part) -> Iterator[Sequence[str]]:
    """The ways to write this command that a rule which forbids it might use."""
    for words in (part.texts, part.written):
        if words:
            yield words
            yield [*part.settings, *words]
            yield [os.path.basename(words[0]), *words[1:]]
    if os.path.basename(part.words[0].text) == "git":
        yield ["git", *git.split(part)[1]]


def _shown(part: Part) -> list[str]:
    return [*(one for one in part.settings if not programs.HARMLESS_SETTING.fullmatch(one)), *part.written]


def _covers(rule: Rule, part: Part, doubt: str) -> bool:
    # An argument that is unknown until the command runs may be a secret file.
    seen = not doubt or all(word.known for word in part.words)
    spellings = (_shown(part), [*part.settings, *part.written])
    return seen and not rule.is_compound and any(map(rule.matches_words, spellings))


def _pattern(part: Part) -> str:
    """A wide pattern only where other arguments would do the same kind of thing; else this command alone."""
    shown = _shown(part)
    settings = len(shown) - len(part.written)
    fixed = _fixed_words(part.written)
    words = shown[: settings + fixed] if fixed else shown
    quoted = " ".join(word if re.fullmatch(r"[\w@%+=:,./*~-]+", word) else shlex.quote(word) for word in words)
    return escape(quoted) + (" *" if fixed else "")


def _fixed_words(words: Sequence[str]) -> int:
    """How many of the first words say what kind of thing the command does; 0 if all of them matter."""
    match words:
        case [program, *_] if os.path.basename(program) in _TASK_RUNNERS:
            return 1
        case [program, "-m", module, *_] if re.fullmatch(r"python[\d.]*", os.path.basename(program)):
            return 3 if module in (*_TASK_RUNNERS, "unittest") else 0
        case ["uv" | "poetry" | "pdm" | "pipenv", "run", *rest] | ["bundle" | "pnpm", "exec", *rest]:
            return 2 + inner if (inner := _fixed_words(rest)) else 0
        case ["npx", program, *_]:
            return 2 if program in _TASK_RUNNERS else 0
        case ["npm" | "pnpm" | "yarn", "run", script, *_] | ["uv", "pip", script, *_] if script[:1].isalpha():
            return 0 if script in _NEVER_WIDE else 3
        case [program, subcommand, *_] if program in _WITH_SUBCOMMANDS and re.fullmatch(r"[a-z][\w:-]*", subcommand):
            return 0 if subcommand in _NEVER_WIDE else 2
        case [program, *_] if program in ("ls", "cat", "head", "tail", "wc", "grep", "echo", "cd"):
            return 1
    return 0
