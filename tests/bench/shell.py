"""What a command costs, with and without the sandbox: python -m tests.bench.shell [FILES]"""

import asyncio
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace
from tests.support.shell import Terminal
from tests.support.tools import git


async def milliseconds(terminal, command):
    began = time.perf_counter()
    seen = await terminal.bash(command)
    assert seen.status == "ok", seen.text
    return (time.perf_counter() - began) * 1000


async def report(label, workspace, sandboxed):
    async with Terminal(workspace, sandboxed) as terminal:
        first, *rest = [await milliseconds(terminal, "true") for _ in range(21)]
    print(f"{label}: first command {first:.0f} ms, then a median of {statistics.median(rest):.1f} ms")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


async def main(folder, files):
    workspace = Workspace(folder / "project", Home(folder / "home", folder / "home"))
    git(folder, "init", "project")
    await report("unconfined", workspace, False)
    async with Terminal(workspace) as terminal:
        before = peak_megabytes()
        took = await milliseconds(terminal, "yes 'a line of output' | head -c 1000000000")
    print(f"1 GB of output: {took:.0f} ms, peak memory up by {peak_megabytes() - before:.1f} MB")
    await report("sandboxed", workspace, True)
    for number in range(files):
        path = workspace.root / str(number // 1000) / str(number // 10) / f"{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    await asyncio.sleep(2)  # Folders that have only just changed are listed anew each time.
    await report(f"sandboxed, {files:,} files", workspace, True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else 100_000))
