"""`deeppilot eval`: its arguments. The agent is imported only when it runs, so that `--help` is quick."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deeppilot.workspace.paths import Workspace

_VARIED = {
    "model": "default: that of your settings",
    "profile": "a server of your settings, or a preset",
    "api": "chat, responses, messages",
    "approach": "think, balanced, act",
    "effort": "off, low, high, max",
    "protocol": "native, text",
    "tools": "standard, minimal, none (a single answer)",
}
_SHARED = {
    "base_url": (str, "URL", "any compatible server"),
    "local": (str, "MODEL", "start llama-server on a GGUF file or a Hugging Face repository"),
    "context_window": (int, "N", "in tokens, where the server does not tell"),
    "max_steps": (int, "N", "default: 200"),
    "max_tokens": (int, "N", "input and output together"),
    "max_cost": (float, "AMOUNT", "in USD, or the currency of your settings"),
    "max_time": (float, "SECONDS", "default: 600"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: deeppilot eval --examples --tools standard,none --repeats 3"
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("folder", nargs="?", metavar="DIR", help="tasks, each with prompt.md, start/ and check/")
    which.add_argument("--examples", action="store_true", help="the tasks that come with DeepPilot")
    add = parser.add_argument
    add("--task", action="append", default=[], metavar="PATTERN", help="only these, as in 'py-*'; repeatable")
    add("--repeats", type=_up_to(1000), default=1, metavar="N", help="attempts at each task; default: 1")
    add("-j", "--jobs", type=_up_to(64), default=4, metavar="N", help="attempts at a time; default: 4")
    add("--check-time", type=_up_to(86_400), default=120, metavar="SECONDS", help="for one check; default: 120")
    add("--out", metavar="DIR", help="where results are kept, and resumed from; default: in DeepPilot's own folder")
    add("--json", action="store_true", help="print the report as JSON")
    add("--verify", action="store_true", help="use no model: see that each check fails on start/, passes on solution/")
    add("--trust", action="store_true", help="accept this repository's own settings for this run")
    varied = parser.add_argument_group("variants", "Give several values, as in A,B, to set them side by side.")
    for name, text in _VARIED.items():
        varied.add_argument(f"--{name}", type=_values, action="extend", metavar="A[,B]", help=text)
    shared = parser.add_argument_group("for each attempt")
    for name, (kind, metavar, text) in _SHARED.items():
        shared.add_argument(f"--{name.replace('_', '-')}", dest=f"set_{name}", type=kind, metavar=metavar, help=text)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    import asyncio

    from deeppilot.evaluation.command import evaluate
    from deeppilot.evaluation.scratch import EvaluationError
    from deeppilot.frontends.render.text import visible

    args.choices = {name: values for name in _VARIED if (values := getattr(args, name))}
    try:
        return asyncio.run(evaluate(args, workspace))
    except EvaluationError as error:
        print(visible(f"deeppilot: {error}"), file=sys.stderr)
        return 1


def _values(text: str) -> list[str]:
    values = [value.strip() for value in text.replace("，", ",").split(",")]
    if not all(values):
        raise argparse.ArgumentTypeError(f"{text!r} has an empty value")
    return values


def _up_to(most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from 1 to {most:,}")
        return int(text)

    return number
