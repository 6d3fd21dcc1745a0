"""Random changes to a watched workspace. After each few, its checkpoint must be the one that a whole scan takes.

python -m tests.workspace.checkpoints.against_scan --count 300
"""

import argparse
import asyncio
import mmap
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from deeppilot.core.values import Intent
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.coverage import Limits
from deeppilot.workspace.paths import Workspace

COMMAND = Intent("bash", "command", "")
FOLDERS = ["a", "b", "c", "build", "node_modules", "with space"]
FILES = ["f.py", "g.py", "h.txt", "i.log", "j.db", ".env", "pyvenv.cfg"]
RULES = ["*.log", "build/", "node_modules", "a/", "/b/c", "!f.py", "*.py", "*", "!*/"]
MOVES = Counter(
    write=8, append=4, same_size_and_time=3, mapped=3, delete=3, rename=3, mode=2, folder=4, remove_folder=1,
    move_folder=1, move_in=1, symlink=1, hard_link=1, write_outside=2, rule=2, exclude=1, track=2, untrack=1,
    repository=1, edit=1, too_large=1,
)  # fmt: skip


class Changes:
    def __init__(self, seed, scratch):
        self.random, self.root, self.outside = random.Random(seed), scratch / "project", scratch / "outside"
        self.edited, self.new_links = [], []
        self.outside.mkdir()
        for _ in range(14):
            folder = self.root.joinpath(*self.random.choices(FOLDERS, k=self.random.randint(1, 3)))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / self.random.choice(FILES[:-1])).write_text(self.text())
        os.link(self.any_file(), self.outside / "link")
        if self.random.random() < 0.7:
            self.git(self.root, "init", "-q")

    def text(self):
        return f"{self.random.randrange(10**6):06}\n"

    def walk(self):
        for above, folders, files in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name != ".git")
            yield Path(above), sorted(name for name in files if not os.path.islink(f"{above}/{name}"))

    def any_folder(self, start=0):
        return self.random.choice([folder for folder, _ in self.walk()][start:])

    def any_file(self):
        return self.random.choice([folder / name for folder, names in self.walk() for name in names])

    def new_name(self, names=FILES):
        return self.any_folder() / self.random.choice(names)

    def git(self, folder, *arguments):
        environment = os.environ | {"GIT_CEILING_DIRECTORIES": str(self.root.parent)}
        subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True)

    def make_one(self):
        """Returns its name. One that does not fit what is there changes little or nothing."""
        move = self.random.choice(list(MOVES.elements()))
        with suppress(OSError, IndexError, ValueError):
            self._make(move)
        return move

    def _make(self, move):
        match move:
            case "write":
                self.new_name().write_text(self.text())
            case "append" | "write_outside":
                with open(self.any_file() if move == "append" else self.outside / "link", "a") as file:
                    file.write(self.text())
            case "same_size_and_time":
                status = (path := self.any_file()).stat()
                path.write_text(self.text()[::-1].ljust(status.st_size)[: status.st_size])
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            case "mapped":
                with open(self.any_file(), "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
                    memory[:6] = self.text().encode()[:6]
            case "delete":
                self.any_file().unlink()
            case "rename":
                self.any_file().rename(self.new_name(FILES + FOLDERS))
            case "mode":
                self.random.choice([self.any_file, self.any_folder])().chmod(self.random.choice([0o700, 0o755]))
            case "folder":
                (folder := self.new_name(FOLDERS) / self.random.choice(FOLDERS)).mkdir(parents=True)
                (folder / "f.py").write_text(self.text())
            case "remove_folder":
                shutil.rmtree(folder := self.any_folder(1))
                if self.random.random() < 0.5:
                    folder.mkdir()
            case "move_folder":
                self.any_folder(1).rename(self.random.choice([self.new_name(FOLDERS), self.outside / "folder"]))
            case "move_in":
                (self.outside / "folder").rename(self.new_name(FOLDERS))
            case "symlink":
                self.new_name(["link"]).symlink_to(self.random.choice([self.any_folder, self.any_file])())
            case "hard_link":
                os.link(self.any_file(), second := self.new_name(["second name"]))
                self.new_links.append(second)
            case "rule" | "exclude":
                path = self.new_name([".gitignore"]) if move == "rule" else self.root / ".git/info/exclude"
                path.write_text("\n".join(self.random.sample(RULES, 2)))
            case "track":
                self.git(self.any_folder(), "add", "-f", ".")
            case "untrack":
                self.git(self.any_folder(), "rm", "-rfq", "--cached", ".")
            case "repository":
                if (folder := self.any_folder()).joinpath(".git").exists():
                    shutil.rmtree(folder / ".git")
                else:
                    self.git(folder, "init", "-q", "--template=")
            case "edit":
                self.edited.append(str(self.any_file()))
            case "too_large":
                os.truncate(self.any_file(), 3000)


async def compare(seed, scratch, rounds):
    changes = Changes(seed, scratch)
    limits = Limits(file_bytes=2000, names=changes.random.choice([35, 200_000, 200_000]))
    workspace = Workspace(changes.root, Home(scratch / "home", scratch / "home"))
    watched, scanned = Store(workspace, "watched", limits, watch_from=0), Store(workspace, "scanned", limits)
    counts, told = Counter(), []
    try:
        for _ in range(rounds):
            for store in (watched, scanned):
                store.notes.add_edited(changes.edited)
            theirs = await scanned.take(COMMAND)
            # No event tells of a link that is gone again or lies where no scan goes. Only the command's text does.
            closed = scanned.survey.closed_folders
            is_hidden = any(not link.exists() or closed & {*map(str, link.parents)} for link in changes.new_links)
            changes.new_links.clear()
            ours = await watched.take(replace(COMMAND, command="ln" if is_hidden else ""))
            # A snapshot's name is a hash of every path, byte and mode, and of what is ignored or left out.
            assert ours.id and ours == theirs, f"Seed {seed}, after {told}: {await watched.changes(ours, theirs)}"
            surveys = [replace(store.survey, names_met=0, rewritten=()) for store in (watched, scanned)]
            assert surveys[0] == surveys[1], f"Seed {seed}, after {told}"
            counts["in part" if watched.survey.names_met < scanned.survey.names_met else "whole"] += 1
            told.append([changes.make_one() for _ in range(changes.random.randint(1, 3))])
            if changes.random.random() < 0.2:  # A file is read again at each scan until it is this old.
                await asyncio.sleep(0.06)
    finally:
        await watched.close()
    return counts


def run(seed, rounds=25):
    """Returns how many of the watcher's scans were whole, and how many in part."""
    with tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(compare(seed, Path(scratch).resolve(), rounds))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    options = parser.parse_args()
    counts = Counter()
    for seed in range(options.first, options.first + options.count):
        try:
            counts += run(seed)
        except AssertionError as error:
            counts["failed"] += 1
            print(error, flush=True)
    print(dict(counts))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
