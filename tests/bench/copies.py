"""What a copy of a large workspace costs, beside `git worktree add`: python -m tests.bench.copies [FILES] [ROUNDS]

It exits 1 when a copy takes more than 1.5 times as long. The first snapshot is timed apart.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

from deeppilot.settings.places import Home
from deeppilot.workspace.copies.mounted_copy import make_mounted_copies
from deeppilot.workspace.copies.worktree import make_worktree
from deeppilot.workspace.paths import Workspace
from tests.bench.checkpoints import build

GIT = "git worktree add"
COPIES = ("a worktree's copy", "an attempt's copy")


def main(count=50_000, rounds=3):
    times = defaultdict(list)

    def timed(name, work, *arguments):
        os.sync()  # Or each would pay for the writes of the one before.
        start = time.perf_counter()
        result = work(*arguments)
        times[name].append(time.perf_counter() - start)
        return result

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        workspace = Workspace(folder / "project", Home(folder / "home", folder / "home"))
        build(workspace.root, count)
        for number in range(rounds):
            add = ["git", "-C", workspace.root, "worktree", "add", "-q", folder / f"git{number}"]
            timed(GIT, subprocess.check_call, add)
            worktree, _ = timed(COPIES[0], make_worktree, workspace, f"w{number}", (), False)
            timed("a worktree's first snapshot", worktree.mark_start)
            timed(COPIES[1], make_mounted_copies, workspace, folder / f"a{number}", 1, (), "bwrap", threading.Event())
    medians = {name: statistics.median(each) for name, each in times.items()}
    print(f"{count:,} files, median of {rounds}")
    for name, seconds in medians.items():
        print(f"{name:<30}{seconds:6.2f} s  {seconds / medians[GIT]:.2f} ×")
    return int(any(medians[name] > 1.5 * medians[GIT] for name in COPIES))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
