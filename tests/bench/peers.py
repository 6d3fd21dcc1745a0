"""DeepPilot beside its peers, each in turn against one scripted server. Linux only.

    unshare -rn sh -c 'ip link set lo up; PEERS_DIR=FOLDER python -m tests.bench.peers'

That runs it where there is no network. docs/performance.md says how to install the peers in FOLDER.

Any other agent is given with --peer NAME 'SCREEN COMMAND' 'HEADLESS COMMAND'. A command may hold {url}, {model},
{prompt} and {home}, an empty folder; give '' for one that the peer lacks. It must use the server at {url} and run tools
unasked. For a peer that reads the address from a file, fix it with --port.
"""

import argparse
import json
import os
import shlex
import socket
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.bench import peers_work as work
from tests.bench.peers_installed import installed_peers
from tests.bench.peers_screen import RunError, adopt_orphans
from tests.bench.peers_server import Server

OURS = "deeppilot"
UNITS = {"s": 1, "ms": 1e3, "kB": 1e-3, "MB": 1e-6, "%": 100}


@dataclass(frozen=True)
class Row:
    figure: str
    label: str
    unit: str
    ratio: float | None = None
    """The target, as a multiple of the best peer's figure, or of our own figure `against`."""
    against: str = ""
    limit: float | None = None
    """The target, in the row's unit."""
    peer: str = ""
    """The one to compare with, where that is not the best."""


@dataclass(frozen=True)
class Work:
    run: Callable
    command: str
    repeats: int
    rows: tuple
    agents: tuple = ()
    """Only these do it, if any are named."""


def _typing(run, during):
    name = run.__name__
    rows = (Row(name, f"A key's echo while {during}", "ms"), Row(f"{name}_worst", "  the slowest", "ms"))
    return Work(run, "screen", 3, rows, (OURS,))


_REPLY = (
    Row("reply", "Headless, one reply, launch to exit", "s", 1.2),
    Row("prefix", "First request, system prompt and tools", "kB", 1.3),
)
_STEPS = (
    Row("early", "End of a reply to the next request, steps 1-40", "ms", 0.7),
    Row("late", "The same, steps 161-200", "ms", 0.6),
)
_COMMANDS = (
    Row("first_command", "The first command in 50,000 files, against opencode", "s", 2, peer="opencode"),
    Row("later_command", "Each later one, against opencode", "ms", 0.2, peer="opencode"),
)
_MARKDOWN = (
    Row("markdown", "Processor time to show 12 kB of Markdown in 10 s", "s", 0.55),
    Row("behind", "  the furthest behind", "s", limit=0.1),
)
_SESSION = (
    Row("session", "300 read steps on screen", "s", 0.6),
    Row("echo", "A key's echo after them", "ms", 1.4),
    Row("memory", "Memory after them, all processes", "MB", 0.35),
)
_LONG = (
    Row("short_echo", "A key's echo at 10 steps", "ms"),
    Row("long_echo", "  at 3,000 steps", "ms", 1.25, "short_echo"),
    Row("short_frames", "Processor time for 2 s of frames at 10 steps", "s"),
    Row("long_frames", "  at 3,000 steps", "s", 1.25, "short_frames"),
    Row("fresh_start", "A fresh start, until a typed key shows", "s"),
    Row("short_start", "  resuming 10 steps", "s", 2, "fresh_start"),
    Row("long_start", "  resuming 3,000 steps", "s", 2, "fresh_start"),
)
WORKS = {
    each.run.__name__: each
    for each in (
        Work(work.launch, "screen", 3, (Row("launch", "Launch until a typed key shows", "s", 0.7),)),
        Work(work.reply, "headless", 3, _REPLY),
        Work(work.minimal, "headless", 1, (Row("minimal", "  with --tools minimal", "kB", limit=1.6),), (OURS,)),
        Work(work.steps, "headless", 1, _STEPS),
        Work(work.commands, "headless", 3, _COMMANDS, (OURS, "opencode", "pi")),
        Work(work.markdown, "screen", 1, _MARKDOWN),
        Work(work.session, "screen", 1, _SESSION),
        Work(work.idle, "screen", 1, (Row("idle", "Processor use while idle", "%"),)),
        Work(work.long, "screen", 3, _LONG, (OURS,)),
        _typing(work.loading, "the SDK loads"),
        _typing(work.flood, "a command floods its output"),
        _typing(work.checkpoint, "checkpoints are taken"),
    )
}


def parse():
    parser = argparse.ArgumentParser("python -m tests.bench.peers", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("--peer", nargs=3, action="append", default=[], metavar=("NAME", "SCREEN", "HEADLESS"))
    add("--agents", nargs="+", metavar="NAME", help=f"only these, of {OURS} and the peers")
    add("--rows", nargs="+", choices=WORKS, default=list(WORKS), metavar="ROW", help=f"only these: {', '.join(WORKS)}")
    add("--repeats", type=int, metavar="N", help="default: 3, and 1 for work that takes a peer long")
    add("--scale", type=float, default=1, help="a share of the steps and chunks, for a quick trial")
    add("--loose", action="store_true", help="leave git's objects unpacked in the large repository")
    add("--port", type=int, default=0, help="the server's, on 127.0.0.1; default: any free one")
    add("--deeppilot", default=shlex.quote(str(Path(sys.executable).with_name(OURS))), metavar="COMMAND")
    add("--json", type=Path, metavar="FILE", help="also write every sample, in seconds and bytes")
    args = parser.parse_args()
    ours = f"{args.deeppilot} --base-url {{url}} --model {{model}} --mode auto --max-steps 10000"
    agents = [work.Agent(OURS, ours, f"{ours} -p {{prompt}}"), *(work.Agent(*peer) for peer in args.peer)]
    if folder := os.environ.get("PEERS_DIR"):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            parser.error("installed peers run only where there is no network but loopback; see --help")
        if not (installed := installed_peers(Path(folder).resolve())):
            parser.error(f"no peer is installed in {folder}")
        agents += installed
    if unknown := set(args.agents or ()) - {agent.name for agent in agents}:
        parser.error(f"no such agent: {', '.join(sorted(unknown))}")
    if not 0 < args.scale <= 1 or (args.repeats is not None and args.repeats < 1):
        parser.error("--scale must be above 0 and at most 1, and --repeats at least 1")
    return args, [agent for agent in agents if agent.name in (args.agents or [agent.name])]


def measure(benches, works, repeats):
    """Samples by figure and agent, and the failures. Agents take turns, so that a slow spell is shared among them."""
    samples, failures, warm = defaultdict(lambda: defaultdict(list)), {}, set()
    for each in works:
        for bench in benches * (repeats or each.repeats):
            name, label = bench.agent.name, f"{each.run.__name__}, {bench.agent.name}"
            if not getattr(bench.agent, each.command) or name not in (each.agents or [name]) or label in failures:
                continue
            began = time.perf_counter()
            try:
                if (name, each.command) not in warm:  # A first run compiles, unpacks and migrates.
                    warm.add((name, each.command))
                    work.warm_up(bench, each.command)
                for figure, value in each.run(bench).items():
                    samples[figure][name].append(value)
            except RunError as error:
                failures[label] = str(error)
            print(f"{label}: {failures.get(label) or f'{time.perf_counter() - began:.0f} s'}", file=sys.stderr)
    return samples, failures


def cells(row, names, samples):
    def middle(figure):
        return {name: median(values) * UNITS[row.unit] for name, values in samples[figure].items()}

    figures = middle(row.figure)
    shown = [
        f"{figures[name]:.{3 if figures[name] < 1000 else 4}g} {row.unit}" if name in figures else "" for name in names
    ]
    ours = figures.pop(OURS, None)
    if row.peer:
        figures = {name: figure for name, figure in figures.items() if name == row.peer}
    base = middle(row.against).get(OURS) if row.against else min(figures.values(), default=None)
    ratio = ours / base if ours is not None and base else None
    value, target = (ours, row.limit) if row.limit else (ratio, row.ratio)
    verdict = "" if value is None or target is None else "met" if value <= target else "MISSED"
    wanted = f"{row.limit} {row.unit}" if row.limit else str(row.ratio or "")
    return [row.label, *shown, "" if ratio is None else f"{ratio:.2f}", wanted, verdict]


def main():
    args, agents = parse()
    adopt_orphans()
    sys.setswitchinterval(0.0002)  # The server, the terminal's reader and the typist must not wait for each other.
    server, works = Server(args.port), [WORKS[name] for name in args.rows]
    with tempfile.TemporaryDirectory(prefix="peers-") as scratch:
        folder, path = Path(scratch).resolve(), os.environ["PATH"]
        benches = [
            work.Bench(agent, server, folder / str(n), path, args.scale, args.loose) for n, agent in enumerate(agents)
        ]
        samples, failures = measure(benches, works, args.repeats)
    names = [agent.name for agent in agents]
    table = [["Work (medians)", *names, "Ratio", "Target", ""]]
    table += [cells(row, names, samples) for each in works for row in each.rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    for line in table:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print("\nA ratio is DeepPilot's figure over the best peer's, or over that of the peer that the row names.")
    print("In an indented row of its own, it is over the row above.")
    if args.scale != 1:
        print(f"This was a trial, with {args.scale:g} of the steps and chunks that the rows name.")
    for label, reason in failures.items():
        print(f"No figure for {label}: {reason}")
    if args.json:
        args.json.write_text(json.dumps(samples, indent=2))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
