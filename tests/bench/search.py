"""grep and glob against the bare programs underneath: python -m tests.bench.search [--files N] [--rounds N]"""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from deeppilot.settings.places import Home
from deeppilot.tools.glob import GlobTool
from deeppilot.tools.grep import GrepTool
from deeppilot.workspace.paths import Workspace
from tests.support.tools import Caller, git

BARE = {
    ("rg", "grep"): ["rg", "--no-config", "--hidden", "-g", "!.git", "-n", "-e"],
    ("rg", "glob"): ["rg", "--no-config", "--hidden", "-g", "!.git", "--files", "-g"],
    ("git", "grep"): ["git", "grep", "--untracked", "-nIP", "-e"],
    ("git", "glob"): ["git", "ls-files", "-co", "--exclude-standard", "--"],
}
SEARCHES = [
    ("grep", "rare_needle"),
    ("grep", r"def \w+_needle\("),
    ("grep", "罕见"),
    ("grep", "return"),
    ("glob", "*.md"),
    ("glob", "*.py"),
]


def plant(root, count):
    body = "".join(f"def function_{n}(value):\n    return value + {n}  # 加上常数\n\n" for n in range(20))
    for n in range(count):
        folder, rare = root / f"package{n // 2500}" / f"module{n // 50}", n % 5000 == 0
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{n}.{'md' if rare else 'py'}").write_text(body + "def rare_needle(): 罕见\n" * rare)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    git(root, "init")


async def compare(workspace, engine, name, pattern, rounds):
    tool = {"grep": GrepTool, "glob": GlobTool}[name](workspace)
    bare, ours = [], []
    for _ in range(rounds + 1):  # The first round only warms the caches.
        start = time.perf_counter()
        command = [*BARE[engine, name], pattern]
        subprocess.run(command, cwd=workspace.root, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        middle = time.perf_counter()
        observation = await Caller()(tool, pattern=pattern)
        bare.append(middle - start)
        ours.append(time.perf_counter() - middle)
    theirs, own = statistics.median(bare[1:]), statistics.median(ours[1:])
    print(f"{engine:4}{theirs:8.3f} s{own:8.3f} s{own / theirs:7.2f}  {name} {pattern}: {observation.summary}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    programs = {name: path for name in ("git", "rg") if (path := shutil.which(name))}
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch).resolve()
        workspace = Workspace(top / "tree", Home(top, top))
        plant(workspace.root, options.files)
        (top / "bin").mkdir()
        os.environ["PATH"] = str(top / "bin")
        print("          bare      ours  ratio")
        for engine, path in programs.items():
            (top / "bin" / engine).symlink_to(path)
            for name, pattern in SEARCHES:
                await compare(workspace, engine, name, pattern, options.rounds)


if __name__ == "__main__":
    asyncio.run(main())
