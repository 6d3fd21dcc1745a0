"""What a checkpoint costs in a large repository, beside `git status`: python -m tests.bench.checkpoints [FILES]

It exits 1 when a whole scan takes more than twice as long.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deeppilot.core.values import Intent
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.watching import WORTH_WATCHING
from deeppilot.workspace.paths import Workspace

COMMAND = Intent("bash", "command", "")
ROUNDS = 11
WHOLE = "one file changed, whole scan"
FILES_IN_A_FOLDER = 20


def build(root, count, packed=True):
    """Git's objects are in one pack after a clone, and in a file each after a first commit."""
    for number in range(count):
        folder = root / f"package{number // 1000}" / f"module{number // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"def function_{number}():\n    return {number}\n" * 20)
    (root / ".gitignore").write_text("".join(f"*.tmp{number}\nbuild{number}/\n" for number in range(40)))
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run(["git", *settings, *command], cwd=root, check=True)
    if packed:
        subprocess.run(["git", "repack", "-adq", "--window=0"], cwd=root, check=True)
    time.sleep(2)  # Both git and the store read a file again while it is fresh.
    subprocess.run(["git", "update-index", "--refresh", "--force-write-index"], cwd=root, check=True)


async def timed(work):
    start = time.perf_counter()
    result = await work
    assert not getattr(result, "error", ""), result
    return time.perf_counter() - start


async def longest_pause(task):
    """How long the event loop, and so the screen, had to wait while `task` ran."""
    pauses = [0.0]
    while not task.done():
        pauses.append(await timed(asyncio.sleep(0.005)) - 0.005)
    return max(pauses)


async def measure(workspace):
    root, store = workspace.root, Store(workspace, "bench", watch_from=WORTH_WATCHING)
    target = root / "package0/module0/file0.py"

    async def status():
        subprocess.run(["git", "status", "--porcelain"], cwd=root, check=True, stdout=subprocess.DEVNULL)

    first = asyncio.create_task(timed(store.warm_up()))
    rows = {"longest pause of the event loop in the first": await longest_pause(first), "first": await first}
    unwatched = Store(workspace, "later")
    rows["first of a later run"] = await timed(unwatched.take(COMMAND))
    samples = {"git status": [], "one file changed, watched": [], WHOLE: [], "for an edit": []}
    for number in range(ROUNDS):
        target.write_text(f"changed = {number}\n")
        samples["git status"].append(await timed(status()))
        samples["one file changed, watched"].append(await timed(store.take(COMMAND)))
        samples[WHOLE].append(await timed(unwatched.take(COMMAND)))
        samples["for an edit"].append(await timed(store.take(Intent("edit", "edit", "", (str(target),)))))
    await store.close()
    return rows | {name: statistics.median(times) for name, times in samples.items()}


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch).resolve() / "project", Path(scratch).resolve() / "home"
        build(root, count)
        rows = asyncio.run(measure(Workspace(root, Home(home, home))))
    print(f"Checkpoints of {count:,} files")
    for name, seconds in rows.items():
        print(f"{name:<46}{seconds * 1000:>9.1f} ms")
    ratio = rows[WHOLE] / rows["git status"]
    print(f"whole scan / git status: {ratio:.2f} (at most 2)")
    return int(ratio > 2)


if __name__ == "__main__":
    sys.exit(main())
