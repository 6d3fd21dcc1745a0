"""Whether an action runs, asks or is denied: by deny rules, what always asks, ask rules, allow rules and the mode."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from deeppilot.core.events import Notice, RuleChanged
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Verdict
from deeppilot.core.values import Intent, Mode, Typing
from deeppilot.permissions import net_rules
from deeppilot.permissions.guarded_paths import always_asks
from deeppilot.permissions.project_rules import ProjectRules
from deeppilot.permissions.rules import Rule, parse_rule
from deeppilot.settings.private_hosts import net_rule_for
from deeppilot.settings.schema import Settings, SettingsError
from deeppilot.workspace.paths import Workspace

if TYPE_CHECKING:
    from deeppilot.permissions.shell.examination import Examined

_LONGEST_RULE = 10_000
_QUESTIONS = ("ask_user_question", "exit_plan_mode")
_WHY_ASK = {
    "edit": "permission.changes_file",
    "network": "permission.uses_network",
    "external": "permission.unseen_effects",
}


class Permissions:
    def __init__(
        self,
        workspace: Workspace,
        current: Callable[[], Settings],
        journal: Journal,
        sandbox_problem: Callable[[], Awaitable[str]],
    ) -> None:
        """SettingsError if a rule in the settings is malformed."""
        self._current, settings = current, current()
        self._workspace = workspace
        self._journal = journal
        self._sandbox_problem = sandbox_problem
        self._forbidding = [parse_rule(text, "deny") for text in settings.deny]
        self._forbidding += [parse_rule(text, "ask") for text in settings.ask]
        self._allowing = [parse_rule(text) for text in settings.allow]
        self._project = ProjectRules(workspace.home.approvals(workspace.root, "rules.json"))
        self._warned = ""
        self._session: dict[str, Rule] = {}
        for event in journal.events:
            if isinstance(event, RuleChanged):
                self._apply(event)

    @property
    def mode(self) -> Mode:
        return self._current().mode

    def rules(self) -> list[Rule]:
        """The strongest first."""
        return [*self._forbidding, *self._allowing, *self._project_rules(), *self._session.values()]

    def remember(self, rules: Sequence[str], scope: Literal["session", "project"]) -> None:
        texts = [parse_rule(text).text for text in rules]
        if scope == "project":
            try:
                # A command may hold our key, which is never written down.
                self._project.change(add=[self._journal.scrub(text) for text in texts])
                return
            except (OSError, SettingsError) as error:
                self._journal.record(Notice(Phrase("permission.rule_not_saved", error=error), "warning"))
        for text in texts:
            if text not in self._session:
                self._change(RuleChanged(text))

    def forget(self, rule_text: str) -> None:
        """ValueError unless it is a rule of this session or of this project."""
        text = rule_text.strip()
        sources = {rule.source for rule in self.rules() if rule.text == text}
        if not sources:
            raise ValueError(Phrase("permission.rule_not_found", rule=text))
        if sources == {"settings"}:
            raise ValueError(Phrase("permission.rule_from_settings", rule=text))
        if "session" in sources:
            self._change(RuleChanged(text, removed=True))
        if "project" in sources:
            try:
                self._project.change(remove=[text])
            except (OSError, SettingsError) as error:
                raise ValueError(Phrase("permission.rule_not_removed", rule=text, error=error)) from None

    def hides(self, path: Path) -> bool:
        """Whether a search must leave this file out."""
        return any(
            rule.pattern and rule.names("grep") and rule.matches_path(path, self._workspace.root)
            for rule in self._in_force()
        )

    async def judge(self, intent: Intent) -> Verdict:
        if intent.typing:
            return await self._judge_typing(intent, intent.typing)
        if intent.kind == "command":
            return await self._judge_command(intent)
        if intent.tool == "net" and intent.kind == "network":
            return self._judge_host(intent.hosts[0], private=intent.private_address)
        if any(self._is_sandboxs_own(path) for path in intent.paths):
            await self._sandbox_problem()  # If none can start, those folders are of no use, and the tool says so.
        verdict = self._judge_tool(intent)
        # The sandbox's own folders hold nothing of the user's to take back.
        needs_no_checkpoint = bool(intent.paths) and all(map(self._is_sandboxs_own, intent.paths))
        return replace(verdict, read_only=needs_no_checkpoint)

    def _judge_host(self, address: str, private: bool) -> Verdict:
        """For a connection that a sandboxed command makes."""
        rules = [rule for rule in self.rules() if net_rules.covers(rule, address, private)]
        if verdict := self._overriding([rule for rule in rules if rule in self._in_force()], change="", guard=""):
            return verdict
        if rules:
            return _by_rules(rules[:1])
        why = Phrase("permission.private_host" if private else "permission.new_host", host=address)
        return Verdict("ask", why, (net_rule_for(address),))

    def _is_sandboxs_own(self, path: str) -> bool:
        return not self._workspace.contains(Path(path)) and self._workspace.view().is_private(Path(path))

    def _judge_tool(self, intent: Intent) -> Verdict:
        objections = [rule for rule in self._in_force() if any(self._matches(rule, intent))]
        change = Phrase("permission.plan_mode") if intent.kind in ("edit", "external") else ""
        if verdict := self._overriding(objections, change, self._guard(intent)):
            return verdict
        if intent.tool in _QUESTIONS or self._mode_allows(intent):
            return self._by_mode()
        allowed = [rule for rule in self._allowed() if rule.names(intent.tool)]
        # Each path or host needs a rule, though not the same one.
        matches = zip(*(self._matches(rule, intent) for rule in allowed), strict=True)
        used = [allowed[row.index(True)] if any(row) else None for row in matches]
        if used and all(used):
            return _by_rules([rule for rule in used if rule])
        why = Phrase(_WHY_ASK.get(intent.kind, "permission.strict_mode"))
        return Verdict("ask", why, self._suggest(intent))

    async def _judge_command(self, intent: Intent) -> Verdict:
        mode = self.mode
        problem = await self._sandbox_problem() if mode == "auto" else ""
        sandboxed = mode == "auto" and not problem and not intent.leaves_sandbox
        examined = await asyncio.to_thread(self._examine, intent, guards=mode != "yolo" and not sandboxed)
        if self.mode != mode:  # The user changed it meanwhile.
            return await self._judge_command(intent)
        verdict = self._command_verdict(examined, intent.leaves_sandbox and not problem, sandboxed)
        if problem and verdict.effect == "ask":
            verdict = replace(verdict, why=Phrase("permission.no_sandbox", problem=problem, why=verdict.why))
        return replace(verdict, read_only=examined.read_only, sandboxed=sandboxed)

    async def _judge_typing(self, intent: Intent, typing: Typing) -> Verdict:
        """The program may be a shell, so what forbids a command holds for the text. Nothing proves it harmless."""
        mode = self.mode
        confined = mode == "auto" and typing.sandboxed
        as_command = replace(intent, command=re.sub(r"[\0-\x08\x0b-\x1f]", "\n", typing.line + intent.command))
        examined = await asyncio.to_thread(self._examine, as_command, guards=mode != "yolo" and not confined)
        if self.mode != mode:
            return await self._judge_typing(intent, typing)
        rules = [rule for rule in self.rules() if rule.names(intent.tool) and rule.matches_words([typing.job])]
        objections = [*examined.objections, *(rule for rule in rules if rule in self._in_force())]
        allowing = [rule for rule in rules if rule.effect == "allow"]
        verdict = self._overriding(objections, Phrase("permission.plan_mode"), "" if confined else examined.guard)
        if verdict is None and confined:
            verdict = self._by_mode()
        elif verdict is None and allowing:
            verdict = _by_rules(allowing[:1])
        elif verdict is None:
            why = Phrase("jobs.types_unconfined" if mode == "auto" else "jobs.types")
            verdict = Verdict("ask", why, (f"{intent.tool}({typing.job})",))
        return replace(verdict, sandboxed=typing.sandboxed)

    def _examine(self, intent: Intent, guards: bool) -> Examined:
        from deeppilot.permissions.shell.examination import examine

        folder = str(self._workspace.root / intent.workdir)
        return examine(intent.command, folder, self._workspace, self._in_force(), guards)

    def _command_verdict(self, examined: Examined, leaves_sandbox: bool, sandboxed: bool) -> Verdict:
        guard = Phrase("permission.leaves_sandbox") if leaves_sandbox and self.mode == "auto" else examined.guard
        change = (
            "" if examined.read_only else Phrase("permission.plan_mode_command", why=examined.uncovered((), True)[0])
        )
        if verdict := self._overriding(examined.objections, change, "" if sandboxed else guard):
            return verdict
        trust_proofs = self.mode != "strict"
        if sandboxed or (examined.read_only and trust_proofs):
            return self._by_mode()
        allowed = [rule for rule in self._allowed() if rule.names("bash")]
        why, used = examined.uncovered(allowed, trust_proofs)
        if not why:
            return _by_rules(used) if used else self._by_mode()
        for texts in examined.suggestions(allowed, trust_proofs):
            short = sum(map(len, texts)) <= _LONGEST_RULE
            if short and not examined.uncovered([*allowed, *map(parse_rule, texts)], trust_proofs)[0]:
                return Verdict("ask", why, texts)
        return Verdict("ask", why)

    def _overriding(self, objections: Sequence[Rule], change: str, guard: str) -> Verdict | None:
        """The verdicts that no allow rule can alter."""
        if denial := next((rule for rule in objections if rule.effect == "deny"), None):
            return Verdict("deny", Phrase("permission.deny_rule", rule=denial.text))
        if self.mode == "yolo":
            return self._by_mode()
        if self.mode == "plan" and change:
            return Verdict("deny", change)
        if guard or objections:
            return Verdict("ask", guard or Phrase("permission.ask_rule", rule=objections[0].text))
        return None

    def _by_mode(self) -> Verdict:
        return Verdict("allow", Phrase("approved.mode", mode=self.mode))

    def _guard(self, intent: Intent) -> str:
        if intent.private_address:
            return Phrase("permission.private_address", hosts=intent.hosts)
        use: Literal["read", "write"] = "write" if intent.kind == "edit" else "read"
        return next(filter(None, (always_asks(self._workspace, Path(path), use) for path in intent.paths)), "")

    def _mode_allows(self, intent: Intent) -> bool:
        if intent.kind == "edit":
            return self.mode in ("edits", "auto")
        return intent.kind in ("read", "internal") and self.mode != "strict"

    def _matches(self, rule: Rule, intent: Intent) -> list[bool]:
        """For each of the intent's paths or hosts, whether the rule applies to it."""
        if not rule.names(intent.tool):
            return [False]
        # A rule names a file in the sandbox's /tmp as the model does.
        named = [
            self._workspace.view().seen(Path(path)) if self._is_sandboxs_own(path) else path for path in intent.paths
        ]
        paths = [rule.matches_path(path, self._workspace.root) for path in named]
        return paths + [rule.matches_host(host) for host in intent.hosts] or [not rule.pattern]

    def _suggest(self, intent: Intent) -> tuple[str, ...]:
        if intent.kind in ("read", "edit") and intent.paths:
            return tuple(dict.fromkeys(f"{intent.kind}({self._around(Path(path))})" for path in intent.paths))
        if intent.tool == "web_fetch":
            return tuple(f"web_fetch({host})" for host in intent.hosts)
        return (intent.tool,) if re.fullmatch(r"[\w-]+", intent.tool, re.ASCII) else ()

    def _around(self, path: Path) -> str:
        """A pattern for the file's folder; at the top of the workspace, for the file alone."""
        folder = path if path.is_dir() else path.parent
        alone = folder == self._workspace.root and folder != path
        shown = self._workspace.display(path if alone else folder)
        if re.search(r"[*?[{\\]", shown):
            shown = re.sub(r"([*?[{\\])", r"\\\1", shown)
        shown = f"./{shown}" if alone or shown.startswith(("~", " ")) else shown
        return re.sub(r"\s$", "?", shown) if alone else f"{shown}/**"

    def _in_force(self) -> list[Rule]:
        return [rule for rule in self._forbidding if rule.effect == "deny" or self.mode != "yolo"]

    def _allowed(self) -> list[Rule]:
        return [rule for rule in self.rules() if rule.effect == "allow"]

    def _project_rules(self) -> list[Rule]:
        try:
            return self._project.load()
        except SettingsError as error:
            if str(error) != self._warned:
                self._warned = str(error)
                self._journal.record(Notice(Phrase("permission.saved_rules_unusable", error=error), "warning"))
            return []

    def _change(self, event: RuleChanged) -> None:
        self._apply(event)
        self._journal.record(event)

    def _apply(self, event: RuleChanged) -> None:
        if event.removed:
            self._session.pop(event.rule, None)
        else:
            self._session[event.rule] = parse_rule(event.rule, "allow", "session")


def _by_rules(rules: Sequence[Rule]) -> Verdict:
    return Verdict("allow", Phrase("approved.rules", rules=tuple(dict.fromkeys(rule.text for rule in rules))))
