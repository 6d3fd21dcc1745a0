"""`deeppilot eval`: its arguments. The agent is imported only when it runs, so that `--help` is quick."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from deeppilot.frontends.language import tr, translatable
from deeppilot.settings.schema import MOST_ATTEMPTS

if TYPE_CHECKING:
    from deeppilot.workspace.paths import Workspace

_VARIED = {
    "model": translatable("default: that of your settings"),
    "profile": translatable("a server of your settings, or a preset"),
    "api": translatable("chat, responses, messages"),
    "approach": translatable("think, balanced, act"),
    "effort": translatable("off, low, high, max"),
    "protocol": translatable("native, text"),
    "tools": translatable("standard, minimal, none (a single answer)"),
    "attempts": translatable("from 1 to 8: a task is run that many times side by side, and the model picks one"),
}
_SHARED = {
    "base_url": (str, "URL", translatable("any compatible server")),
    "local": (str, "MODEL", translatable("start llama-server on a GGUF file or a Hugging Face repository")),
    "context_window": (int, "N", translatable("in tokens, where the server does not tell")),
    "max_steps": (int, "N", translatable("default: 200")),
    "max_tokens": (int, "N", translatable("input and output together")),
    "max_cost": (float, "AMOUNT", translatable("in USD, or the currency of your settings")),
    "max_time": (float, "SECONDS", translatable("default: 600")),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = tr("example: deeppilot eval --examples --tools standard,none --repeats 3")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("folder", nargs="?", metavar="DIR", help=tr("tasks, each with prompt.md, start/ and check/"))
    which.add_argument("--examples", action="store_true", help=tr("the tasks that come with DeepPilot"))
    add = parser.add_argument
    add("--task", action="append", default=[], metavar="PATTERN", help=tr("only these, as in 'py-*'; repeatable"))
    add("--repeats", type=_up_to(1000), default=1, metavar="N", help=tr("attempts at each task; default: 1"))
    add("-j", "--jobs", type=_up_to(64), default=4, metavar="N", help=tr("attempts at a time; default: 4"))
    add("--check-time", type=_up_to(86_400), default=120, metavar="SECONDS", help=tr("for one check; default: 120"))
    add("--out", metavar="DIR", help=tr("where results are kept, and resumed from; default: in DeepPilot's own folder"))
    add("--json", action="store_true", help=tr("print the report as JSON"))
    add(
        "--verify",
        action="store_true",
        help=tr("use no model: see that each check fails on start/, passes on solution/"),
    )
    add("--trust", action="store_true", help=tr("accept this repository's own settings for this run"))
    varied = parser.add_argument_group(tr("variants"), tr("Give several values, as in A,B, to set them side by side."))
    for name, text in _VARIED.items():
        varied.add_argument(
            f"--{name}",
            type=_counts if name == "attempts" else _values,
            action="extend",
            metavar="A[,B]",
            help=tr(text),
        )
    shared = parser.add_argument_group(tr("for each attempt"))
    for name, (kind, metavar, text) in _SHARED.items():
        shared.add_argument(
            f"--{name.replace('_', '-')}", dest=f"set_{name}", type=kind, metavar=metavar, help=tr(text)
        )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    import asyncio

    from deeppilot.evaluation.command import evaluate
    from deeppilot.evaluation.scratch import EvaluationError
    from deeppilot.frontends.render.text import visible

    args.choices = {name: values for name in _VARIED if (values := getattr(args, name))}
    try:
        return asyncio.run(evaluate(args, workspace))
    except EvaluationError as error:
        print(f"deeppilot: {visible(str(error))}", file=sys.stderr)
        return 1


def _values(text: str) -> list[str]:
    values = [value.strip() for value in text.replace("，", ",").split(",")]
    if not all(values):
        raise argparse.ArgumentTypeError(tr("{text!r} has an empty value", text=text))
    return values


def _counts(text: str) -> list[int]:
    return [_up_to(MOST_ATTEMPTS)(value) for value in _values(text)]


def _up_to(most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(tr("must be from 1 to {most:,}", most=most))
        return int(text)

    return number
