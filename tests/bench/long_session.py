"""`show`, `why` and a headless resume on a session of 10,000 steps: python -m tests.bench.long_session [FOLDER]

The session is a real one, which takes some minutes to make. FOLDER keeps it for the next run.
It exits 1 when a command takes more than 2 s of processor time.
"""

import asyncio
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deeppilot import Session
from tests.support.standin import Say, StandIn, call

TURNS, STEPS_IN_A_TURN, FILES = 200, 50, 40
ROUNDS = 3
LIMIT_SECONDS = 2
COMMAND = Path(sys.executable).with_name("deeppilot")


def source(number):
    return "".join(f"def part_{number}_{n}(value):\n    return value + {n}\n\n\n" for n in range(100))


def step(number):
    """Of ten steps, six read, one searches, two edit and one runs a command. Each turn ends with an answer."""
    thought = f"Step {number}: this part may be the cause, so I will look at it before I change anything else."
    name, part = (
        f"src/module{number // 10 % FILES}.py",
        f"part_{number // 10 % FILES}_{number // 400 * 2 + number % 2}(",
    )
    if number % STEPS_IN_A_TURN == STEPS_IN_A_TURN - 1:
        return Say(f"I changed **{name}**:\n\n- `{part})` takes a default\n- the count is {number}", thought, piece=999)
    match number % 10:
        case 0:
            return call("grep", thought, pattern=part[:-1] + r"\b")
        case 5 | 6:
            return call("edit", thought, file_path=name, old_string=f"{part}value", new_string=f"{part}value={number}")
        case 8:
            return call("bash", thought, command=f"echo {number} > count.txt; wc -l {name}")
    return call("read", thought, file_path=name, offset=1 + number % 379, limit=10)


async def make_session(root, server):
    (root / "src").mkdir(parents=True)
    for number in range(FILES):
        (root / f"src/module{number}.py").write_text(source(number))
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    steps = map(step, range(TURNS * STEPS_IN_A_TURN))

    def respond(request):
        for seen in (server.requests, server.bodies, server.headers):
            seen.clear()
        asks_for_summary = "summar" in str(request["messages"][-1]["content"])[:300].lower()
        return "The parts are being given defaults." if asks_for_summary else next(steps)

    server.responder = respond
    async with Session(root, mode="yolo", context_window=32_000, max_output_tokens=2000) as session:
        for turn in range(TURNS):
            *_, end = [event async for event in session.turn(f"Go on with batch {turn}.")]
            assert (end.reason, end.steps) == ("completed", STEPS_IN_A_TURN), end


def measure(root, arguments, expected):
    """Seconds until the first byte, until the end, and of processor time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with subprocess.Popen([COMMAND, *arguments], cwd=root, stdin=subprocess.DEVNULL, stdout=-1, stderr=-2) as process:
        output = process.stdout.read(1)
        first = time.perf_counter() - start
        output += process.stdout.read()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert process.returncode == 0 and expected in output.decode(), output[-2000:]
    return first, time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(folder, server):
    root, home = folder / "project", folder / "home"
    for name in [name for name in os.environ if name.startswith(("DEEPPILOT_", "DEEPSEEK_"))]:
        del os.environ[name]
    os.environ.update(HOME=str(folder / "user"), DEEPPILOT_HOME=str(home), DEEPPILOT_LANGUAGE="en")
    os.environ.update(DEEPPILOT_BASE_URL=server.url, DEEPSEEK_API_KEY="sk-stand-in-0123456789")
    if not root.exists():
        asyncio.run(make_session(root, server))
    (log,) = home.glob("projects/*/sessions/*.jsonl")
    shutil.copy(log, folder / "log")
    print(f"{TURNS * STEPS_IN_A_TURN:,} steps, a log of {log.stat().st_size / 1e6:.0f} MB. Medians of {ROUNDS}:")
    server.responder = "It goes on."
    cases = {
        "show": (["show"], "the count is 9999"),
        "why, a line of step 7": (["why", "src/module0.py:1"], "Written by step 7 "),
        "why, a line of the user's": (["why", "src/module0.py:2"], "did not write"),
        "a headless resume": (["-c", "-p", "Go on."], "It goes on."),
    }
    slowest = 0
    for name, case in cases.items():
        rounds = []
        for _ in range(ROUNDS):
            rounds.append(measure(root, *case))
            shutil.copy(folder / "log", log)
        first, whole, processor = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:28}first byte {first:5.2f} s   end {whole:5.2f} s   processor {processor:5.2f} s", flush=True)
        slowest = max(slowest, processor)
    return int(slowest > LIMIT_SECONDS)


def main():
    server = StandIn()
    with tempfile.TemporaryDirectory() as scratch:
        return run(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), server)


if __name__ == "__main__":
    raise SystemExit(main())
