"""What `deeppilot eval` does, from its arguments to its report."""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import shutil
import signal
import sys
from collections.abc import Awaitable, Sequence
from pathlib import Path

from rich.console import Console

from deeppilot.evaluation.progress import show_progress
from deeppilot.evaluation.report import summarise, table
from deeppilot.evaluation.runner import Evaluation
from deeppilot.evaluation.scratch import EvaluationError, Scratch, open_scratch
from deeppilot.evaluation.tasks import CHECK_PROGRAMS, EXAMPLES, Task, find_tasks, secret_places
from deeppilot.evaluation.variants import Variant, make_variants
from deeppilot.frontends.jsonout import print_json
from deeppilot.frontends.language import listed, tr, tr_count
from deeppilot.frontends.render.text import visible
from deeppilot.settings.load import load
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.locks import FileLock
from deeppilot.workspace.paths import Workspace

_INTERRUPTED = 130


async def evaluate(args: argparse.Namespace, workspace: Workspace) -> int:
    suite = EXAMPLES if args.examples else _real(args.folder)
    tasks = _runnable(find_tasks(suite, args.task))
    home = workspace.home
    keys = load(workspace.root, home, {}, args.trust).keys
    variants = [] if args.verify else make_variants(workspace, keys, args.settings, args.choices, args.trust)
    out = _real(args.out) if args.out else home.project(suite) / "evaluation"
    if any(out.is_relative_to(task.folder / part) for task in tasks for part in ("start", "check", "solution")):
        raise SettingsError(tr("--out names {folder}, which is part of a task.", folder=out))
    hidden = [*secret_places(suite, tasks), out / "attempts", home.config, home.state]
    hidden += filter(Path.is_file, [workspace.root / ".env"])  # A folder of that name is a virtual environment.
    with open_scratch(hidden, keys, args.check_time) as scratch:
        await scratch.require_sandbox()
        if args.verify:
            return await _verify(tasks, scratch)
        lock = FileLock(out / "attempts" / ".lock", wait=0)
        try:
            lock.acquire()
        except BlockingIOError:
            raise EvaluationError(
                tr("Another evaluation is writing to {folder}. Wait for it, or give --out.", folder=out)
            ) from None
        with lock:
            return await _measure(args, tasks, variants, scratch, out)


async def _verify(tasks: Sequence[Task], scratch: Scratch) -> int:
    status = 0
    for task in tasks:
        fault = await scratch.fault_in(task)
        print(visible(f"✗ {task.name}: {fault}" if fault else f"✓ {task.name}"), flush=True)
        status |= bool(fault)
    return status


async def _measure(
    args: argparse.Namespace, tasks: Sequence[Task], variants: Sequence[Variant], scratch: Scratch, out: Path
) -> int:
    evaluation = Evaluation(tasks, variants, args.repeats, out / "attempts")
    settings = [variant.configuration.settings for variant in variants]
    jobs = 1 if any(each.local for each in settings) else args.jobs  # Each attempt would load the model for itself.
    sizes = (
        tr_count("{count:,} task", "{count:,} tasks", len(tasks)),
        tr_count("{count:,} variant", "{count:,} variants", len(variants)),
        tr_count("{count:,} repeat", "{count:,} repeats", args.repeats),
    )
    _tell(tr("{plan}, {jobs} at a time.", plan=" × ".join(sizes), jobs=jobs))
    if evaluation.results:
        _tell(
            tr_count(
                "{count:,} attempt made earlier will count. A new --out measures afresh.",
                "{count:,} attempts made earlier will count. A new --out measures afresh.",
                len(evaluation.results),
            )
        )
    with show_progress(evaluation) as on_result:
        finished = await _until_signal(evaluation.run(scratch, jobs, on_result))

    summary = summarise(evaluation.attempts, evaluation.results, settings[0].currency)
    write_private(out / "report.json", json.dumps(summary, indent=2))
    if args.json:
        print_json(summary)
    elif evaluation.results:
        Console(width=None if sys.stdout.isatty() else 10_000).print(table(summary))
    _tell(tr("The report and every trajectory are in {folder}", folder=out))
    errors = sum(result.reason == "error" for result in evaluation.results.values())
    if errors:
        _tell(
            tr_count(
                "{count:,} attempt ended in an error, which counts as a failure. The same command tries again.",
                "{count:,} attempts ended in an error, which counts as a failure. The same command tries again.",
                errors,
            )
        )
    if not finished:
        _tell(
            tr(
                "Interrupted after {done} of {total}. The same command goes on.",
                done=len(evaluation.results),
                total=len(evaluation.attempts),
            )
        )
    return int(bool(errors)) if finished else _INTERRUPTED


async def _until_signal(work: Awaitable[None]) -> bool:
    """Whether the work finished. It is cancelled only once, so that its cleaning up is not."""
    task = asyncio.ensure_future(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return not task.cancelled()


def _runnable(tasks: Sequence[Task]) -> list[Task]:
    """A check that cannot run would look like the agent's failure."""
    missing = {program for task in tasks if not shutil.which(program := CHECK_PROGRAMS[task.check])}
    kept = [task for task in tasks if CHECK_PROGRAMS[task.check] not in missing]
    programs = listed(sorted(missing))
    if not kept:
        raise EvaluationError(tr("No task can be checked: PATH lacks {programs}.", programs=programs))
    if missing:
        left_out = listed(task.name for task in tasks if task not in kept)
        _tell(tr("PATH lacks {programs}, so these are left out: {tasks}.", programs=programs, tasks=left_out))
    return kept


def _real(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _tell(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
