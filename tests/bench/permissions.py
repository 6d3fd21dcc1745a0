"""How long the policy takes to judge an action. Run: python -m tests.bench.permissions [FILES]"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.core.values import Intent
from deeppilot.permissions.policy import Permissions
from deeppilot.settings.places import Home
from deeppilot.settings.schema import Settings
from deeppilot.workspace.paths import Workspace


async def no_problem():
    return ""


async def main(base, count):
    root = base / "project"
    for number in range(count):
        (folder := root / f"d{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").touch()
    subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
    policy = Permissions(Workspace(root, Home(base / "home", base / "home")), Settings, Journal(None), no_problem)
    commands = {name: name for name in ("cd d0 && cat f0.py | head", "git status", "git diff", "grep -r x .", "rg x")}
    commands["a 900 kB here-document"] = "cat > f <<'EOF'\n" + "some text\n" * 90_000 + "EOF"
    intents = {"read": Intent("read", "read", "", (str(root / "d0/f0.py"),))}
    intents |= {name: Intent("bash", "command", "", command=command) for name, command in commands.items()}
    print(f"{count:,} files; median of 5")
    for name, intent in intents.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            verdict = await policy.judge(intent)
            times.append(time.perf_counter() - start)
        print(f"{name:30}{verdict.effect:7}{statistics.median(times) * 1000:9.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else 100_000))
