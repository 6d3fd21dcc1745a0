"""Kills DeepPilot at seeded moments, and resumes: python -m tests.bench.crashes [KILLS [FIRST_SEED]]

It exits 1 when a step was lost, a command ran twice or outlived it, a request was refused, or undo missed a change.
"""

import asyncio
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace
from tests.support.crashes import kill_and_resume
from tests.support.standin import StandIn


def attempt(seed):
    standin = StandIn()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / "project"
        root.mkdir()
        os.environ.update(DEEPPILOT_HOME=f"{scratch}/home", DEEPPILOT_BASE_URL=standin.url, DEEPPILOT_API_KEY="none")
        try:
            outcome = asyncio.run(kill_and_resume(seed, Workspace(root, Home.find()), standin))
            standin.verify()
        except Exception:
            print(f"Seed {seed} failed:\n{traceback.format_exc()}", flush=True)
            return "FAILED"
        finally:
            standin.close()
    return outcome


def main(kills=200, first=0):
    outcomes = Counter(map(attempt, range(first, first + kills)))
    for outcome, times in outcomes.most_common():
        print(f"{times:>4}  {outcome}")
    print(f"{kills - outcomes['FAILED']} of {kills} kills lost no finished step and ran nothing twice.")
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
