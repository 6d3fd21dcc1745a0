"""A user and an agent take turns at random, and undo must keep what the user wrote.

The oracle is a twin folder in which only the user works. It uses nothing of DeepPilot's.

    python -m tests.undo.sequences --count 2000
"""

import argparse
import asyncio
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from deeppilot.core.values import Intent
from deeppilot.session.recovery import recover
from deeppilot.settings.places import Home
from deeppilot.undo.operations import UndoError, apply, plan_redo, plan_rewind, plan_undo
from deeppilot.undo.standing import plan_drop, standing_changes
from deeppilot.workspace.paths import Workspace
from tests.support.acting import Actor
from tests.undo.folders import files_in, git, refs_in, save, users_lines

FIRST_FILES = ["a.txt", "src/b.py", "src/deep/c.py", "data/app.db", "notes.db", ".env"]
RULES = ["*.db", "data/", "*", "!*/", "!*.py", "src/deep", ".env", "*.txt", "!notes.db", "/new*"]
FOLDERS = ["", "", "src/", "data/", "new/", "new/er/"]
AGENT_GIT = [
    *(
        "clean -fdxq",
        "checkout -q -- .",
        "reset -q --hard",
        "reset -q --hard HEAD~1",
        "add -A",
        "stash -q",
        "stash drop",
    ),
    *("commit -qam {fresh} --allow-empty", "commit -q --amend --allow-empty -m {fresh}", "checkout -qb {fresh}"),
    *("branch -D {branch}", "branch -f {branch} HEAD", "tag -d v1", "config agent.was {fresh}", "prune", "delete"),
]


class Story:
    def __init__(self, seed, scratch, watch):
        self.random = random.Random(seed)
        self.root, self.twin = scratch / "project", scratch / "twin"
        self.told, self.counts, self.serial = [], Counter(), 0
        self.rules = self.random.sample(RULES, len(RULES))
        self.has_git = self.random.random() < 0.5
        self.job_runs = self.crashed = self.may_redo = self.used_git_unwatched = False
        self.job_may_run = False
        """From a turn that left a job running until the next command."""
        self.put_back_by_git = set()
        """The user's lines that were gone until the agent ran `git checkout` or the like. Undo takes that back too."""
        self.deleted_by_user = set()
        self.out_of_order = set()
        """Files that the user skipped. Taking back an earlier change first may make the later one a conflict."""
        self.refs_by_agent = set()
        self.family = {}
        """Names that a rename has joined share one set."""
        self.by_agent, self.by_both, self.beyond_the_twin, self.by_user_unwatched = set(), set(), set(), set()
        first = {name: [self.fresh("user") for _ in range(self.random.choice([2, 30]))] for name in FIRST_FILES}
        first[".gitignore"] = [self.rules.pop() for _ in range(2)]
        for folder in (self.root, self.twin):
            for name, lines in first.items():
                save(folder / name, lines)
        if self.has_git:
            self.make_repository()
        home = Home(scratch / "home", scratch / "home")
        self.actor = Actor(
            Workspace(self.root, home), jobs_running=lambda: self.job_runs, watch_from=0 if watch else None
        )

    def make_repository(self):
        """With a commit that only the branch `side` has, a tag, and a stash."""
        for command in ("init -qb main --template=", "add -f a.txt src", "commit -qm first", "tag v1"):
            git(self.root, *command.split())
        git(self.root, "commit", "--allow-empty", "-qm", "second")
        git(self.root, "branch", "side", git(self.root, "commit-tree", "-p", "v1", "-m", "side", "v1^{tree}").strip())
        (self.root / "a.txt").write_text("stashed\n")
        git(self.root, "stash", "-q")
        shutil.copytree(self.root / ".git", self.twin / ".git")

    def fresh(self, who):
        self.serial += 1
        return f"{who}{self.serial}"

    def fresh_path(self):
        return self.random.choice(FOLDERS) + self.fresh("new") + self.random.choice([".py", ".txt", ".db"])

    def related(self, names):
        return {other for name in names for other in self.family.get(name, {name})}

    def join(self, one, other):
        joined = self.related([one, other])
        self.family |= dict.fromkeys(joined, joined)

    def tell(self, *words):
        self.told.append(" ".join(map(str, words)))
        self.counts[f"{words[0]} {words[1]}"] += 1

    async def play(self):
        moves = [self.user] * 5 + [self.agent_turn] * 4 + [self.undo, self.undo, self.redo, self.drop]
        await self.agent_turn()
        for _ in range(self.random.randint(4, 10)):
            with suppress(NothingToDoError):
                await self.random.choice(moves)()
        await self.undo_everything()

    async def user(self):
        real, twin = files_in(self.root), files_in(self.twin)
        shared = [name for name in real if name in twin and name != ".gitignore"]
        verb = self.random.choice(["line"] * 6 + ["create", "rename", "delete", "rule", "agent's", "git", "git"])
        if verb == "git" and self.has_git and (self.root / ".git").exists():
            self.user_git()
            return
        name, names = self.random.choice(shared or [""]), []
        if verb == "agent's" and (theirs := [each for each in real if each in self.by_agent and each != ".gitignore"]):
            name = self.random.choice(theirs)
            lines = real[name][0]
            lines.insert(self.random.randint(0, len(lines)), self.fresh("user"))
            save(self.root / name, lines)
            self.beyond_the_twin.add(name)
        elif verb == "rule" and self.rules and ".gitignore" in real:
            name, rule = ".gitignore", self.rules.pop()
            for folder, files in ((self.root, real), (self.twin, twin)):
                save(folder / name, [rule, *files[name][0]])
        elif verb == "line" and name and (common := [line for line in twin[name][0] if line in real[name][0]]):
            line = self.random.choice(common)
            new = self.random.choice([[], [self.fresh("user")], [line, self.fresh("user")]])
            for folder, files in ((self.root, real), (self.twin, twin)):
                place = files[name][0].index(line)
                save(folder / name, files[name][0][:place] + new + files[name][0][place + 1 :])
        elif verb == "rename" and name:
            names = [self.fresh("moved")]
            self.join(name, names[0])
            self.beyond_the_twin |= self.related([name]) & self.by_agent
            for folder in (self.root, self.twin):
                (folder / name).rename(folder / names[0])
        elif verb == "delete" and name:
            self.beyond_the_twin |= {name} & self.by_agent  # Taking back the agent's work may bring it back.
            for folder in (self.root, self.twin):
                (folder / name).unlink()
        else:
            verb, name, lines = "create", self.fresh_path(), [self.fresh("user")]
            for folder in (self.root, self.twin):
                save(folder / name, lines)
        self.tell("user", verb, name, *names)
        self.deleted_by_user |= {line for lines, _ in twin.values() for line in lines} - users_lines(self.twin)
        self.by_both |= self.related([name]) & self.by_agent
        if self.crashed or self.job_may_run:
            self.by_user_unwatched |= {name, *names}

    def user_git(self):
        """Commits to a new branch or tag, or to a branch that is as the user left it and is not checked out."""
        shared = dict(refs_in(self.root).items() & refs_in(self.twin).items())
        branches = sorted(ref for ref in shared if ref.startswith("refs/heads/") and ref != "refs/heads/main")
        if not branches:
            return
        parent, message = self.random.choice(branches), self.fresh("mine")
        ref = self.random.choice([parent, f"refs/heads/{message}", f"refs/tags/{message}"])
        self.tell("user", "git", "commits to", ref)
        for folder in (self.root, self.twin):
            commit = git(folder, "commit-tree", "-p", parent, "-m", message, f"{parent}^{{tree}}").strip()
            git(folder, "update-ref", ref, commit)
        self.refs_by_agent.discard(ref)
        self.used_git_unwatched |= self.crashed or self.job_may_run

    def agent_move(self):
        real = files_in(self.root)
        verb = self.random.choice(["lines"] * 4 + ["create", "rename", "delete", "mode", "rule", "folder"])
        verb = "git" if self.has_git and self.random.random() < 0.5 else verb
        name = self.random.choice([each for each in real if each != ".gitignore"] or [""])
        names = [name]
        if verb == "git":
            names = self.agent_git()
        elif verb == "rule" and self.rules:
            names = [".gitignore"]
            save(self.root / ".gitignore", [*real.get(".gitignore", [[]])[0], self.rules.pop()])
        elif verb == "lines" and name:
            save(self.root / name, self.agent_lines(real[name][0]))
        elif verb == "rename" and name:
            names.append(self.fresh_path())
            self.join(*names)
            (self.root / names[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).rename(self.root / names[1])
        elif verb == "delete" and name:
            (self.root / name).unlink()
        elif verb == "mode" and name:
            (self.root / name).chmod(0o755)
        elif verb == "folder" and "/" in name:
            top = name.partition("/")[0]
            names = [each for each in real if each.startswith(f"{top}/")]
            subprocess.run(["rm", "-r", top], cwd=self.root, check=True)
        else:
            verb, names = "create", [self.fresh_path()]
            save(self.root / names[0], [self.fresh("agent")])
        self.tell("agent", verb, *names)
        self.by_agent.update(names)

    def agent_git(self):
        before, lines, refs = files_in(self.root), users_lines(self.root), refs_in(self.root)
        branch = self.random.choice([ref[11:] for ref in refs if ref.startswith("refs/heads/")] or ["x"])
        command = self.random.choice(AGENT_GIT).format(fresh=self.fresh("agent"), branch=branch)
        self.told.append(f"  git {command}")
        if command == "delete":
            shutil.rmtree(self.root / ".git", ignore_errors=True)
        elif command == "prune":
            git(self.root, "-c", "gc.reflogExpireUnreachable=now", "gc", "-q", "--prune=now")
        else:
            git(self.root, *command.split())
        after = files_in(self.root)
        self.refs_by_agent |= {ref for ref, _ in refs.items() ^ refs_in(self.root).items()}
        self.put_back_by_git |= users_lines(self.root) - lines
        return [name for name in before | after if before.get(name) != after.get(name)]

    def agent_lines(self, lines):
        for _ in range(self.random.randint(1, 3)):
            place = self.random.randint(0, len(lines))
            lines[place : place + self.random.randint(0, 2)] = [self.fresh("agent")] * self.random.randint(0, 1)
        return lines

    async def agent_turn(self):
        actor, command = self.actor, Intent("bash", "command", "")
        if self.crashed:
            await recover(actor.journal, actor.store)
        self.crashed = self.may_redo = self.job_runs = False
        actor.begin()
        self.tell("agent", "turn", actor.journal.turn)
        for _ in range(self.random.randint(1, 3)):
            way = self.random.choice(["command"] * 6 + ["edit"] * 3 + ["job", "crash"])
            self.tell("step", way)
            real = files_in(self.root)
            if way == "edit" and (name := self.random.choice([n for n in real if n != ".gitignore"] or [""])):
                self.tell("agent", "edit", name)
                self.by_agent.add(name)
                await actor.write(name, "".join(f"{line}\n" for line in self.agent_lines(real[name][0])).encode())
            elif way == "job":
                self.job_runs = True
                await actor.act(command, lambda: None)
                self.agent_move()
            else:
                await actor.act(command, self.agent_move, killed=way == "crash")
            if way != "edit" or not name:
                self.job_may_run = self.job_runs
            if way == "crash":
                self.crashed, self.job_runs = True, False
                return
        await actor.end()

    async def carry_out(self, planning, skipping=0.0, finally_=False):
        """As a careful user would: it leaves each conflict, and each held file in which work of theirs may be."""
        try:
            plan = await planning
        except UndoError as error:
            assert "nothing to" in str(error) or "No change" in str(error), error
            raise NothingToDoError from None
        mine = self.related(self.by_user_unwatched | self.beyond_the_twin | self.by_both)
        mine |= set(plan.passed_over)  # To include one of these would overwrite the work of a later turn.
        skipped = {file.path for file in plan.files if file.conflict or self.random.random() < skipping}
        included = {file.path for file in plan.files if file.held and file.path not in mine} if finally_ else set()
        included |= {".git"} if finally_ and not self.used_git_unwatched else set()
        self.told.append(f"  git: {plan.git.usual.changes} held: {plan.git.held_changes} {plan.warnings}")
        self.told.append(f"  {plan.title} {[(f.path, f.conflict, f.held) for f in plan.files]} {skipped=} {included=}")
        self.out_of_order |= set() if finally_ else skipped
        before, users_refs = users_lines(self.root), refs_in(self.root).items() & refs_in(self.twin).items()
        await apply(plan, skipped, force=bool(plan.moved_head), include=included)
        if plan.action != "redo":
            lost = before - users_lines(self.root) - self.put_back_by_git - self.deleted_by_user
            assert not lost, f"the user's {sorted(lost)} are gone"
            moved = {ref for ref, _ in users_refs - refs_in(self.root).items()} - self.refs_by_agent
            assert not moved, f"the user's {sorted(moved)} have moved"
        done = {file.path for file in plan.chosen(skipped, include=included)}
        return plan, {
            file.path for file in plan.files if file.path not in done or (file.held and not included - {".git"})
        }

    async def undo(self):
        skipping = self.random.choice([0, 0.4])
        self.tell("undo", "in part" if skipping else "whole")
        await self.carry_out(plan_undo(self.actor.journal, self.actor.store, git=self.random.random() < 0.3), skipping)
        self.may_redo = True

    async def redo(self):
        if self.may_redo:
            self.may_redo = False
            self.tell("redo", "whole")
            await self.carry_out(plan_redo(self.actor.journal, self.actor.store))

    async def drop(self):
        journal, store = self.actor.journal, self.actor.store
        files = [file for file in await standing_changes(journal, store) if file.change.status == "modified"]
        if hunks := [hunk for file in files for hunk in file.hunks]:
            hunk = self.random.choice(hunks)
            self.tell("drop", "hunk", hunk.path, hunk.diff)
            await self.carry_out(plan_drop(journal, store, [hunk]))
            self.may_redo = True

    async def undo_everything(self):
        journal, store = self.actor.journal, self.actor.store
        left = set()
        with suppress(NothingToDoError):
            for _ in range(journal.turn):
                await self.carry_out(plan_undo(journal, store, git=True), finally_=True)
        with suppress(NothingToDoError):
            _, left = await self.carry_out(plan_rewind(journal, store, 1, git=True), finally_=True)
        left = self.related(path for path in left if not path.endswith("/")) & self.related(self.by_agent)
        shared = self.related(self.by_both | self.by_user_unwatched)
        untouched = left - shared - self.related(self.out_of_order)
        assert not untouched, f"{sorted(untouched)} were left, though the user never touched them"
        # A rename that is taken back out of order can leave the file under both names.
        excused = self.related(left | self.beyond_the_twin | (self.out_of_order & self.family.keys()))
        real, twin = files_in(self.root), files_in(self.twin)
        for name in (real.keys() | twin.keys()) - excused:
            versions = [files.get(name) for files in (real, twin)]
            if name in shared and all(versions):  # Beside a line that the agent took away, order is a matter of taste.
                versions = [(sorted(lines), mode) for lines, mode in versions]
            assert versions[0] == versions[1], f"{name} is {versions[0]}, and not {versions[1]}"
        if self.has_git and not self.used_git_unwatched:
            self.counts["ends with git compared"] += 1
            for question in (
                "for-each-ref",
                "symbolic-ref HEAD",
                "stash list",
                "ls-files -s",
                "config -l --local",
                "rev-list --all --objects",
            ):
                answers = [git(folder, *question.split()) for folder in (self.root, self.twin)]
                assert answers[0] == answers[1], f"git {question}: {answers[0]}, and not {answers[1]}"
        self.counts["ends with a file left to the user" if excused else "ends just as the user alone"] += 1


class NothingToDoError(Exception):
    pass


def run(seed, watch):
    """Returns how often each kind of move was made. AssertionError tells the story."""
    with tempfile.TemporaryDirectory() as scratch:
        story = Story(seed, Path(scratch).resolve(), watch)
        try:
            asyncio.run(story.play())
        except Exception as error:
            raise AssertionError("\n".join([f"Seed {seed}:", *story.told, repr(error)])) from error
        finally:
            story.actor.journal.log.close()
            asyncio.run(story.actor.store.close())
        return story.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument(
        "--watch", action="store_true", help="let checkpoints rely on the watcher, as in a large workspace"
    )
    options = parser.parse_args()
    counts, failed = Counter(), 0
    for done, seed in enumerate(range(options.first, options.first + options.count), 1):
        try:
            counts += run(seed, options.watch)
        except AssertionError as error:
            failed += 1
            print(f"{error}\n", flush=True)
        if done % 50 == 0 or done == options.count:
            print(f"{done} sequences, {failed} failed: {dict(sorted(counts.items()))}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
