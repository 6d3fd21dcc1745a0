"""The command line."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from deeppilot.cli.parser import Parser, argparse_translated
from deeppilot.frontends.language import tr, translatable
from deeppilot.settings.schema import MOST_ATTEMPTS
from deeppilot.version import __version__

# Each subcommand's module in this package, and what it does.
SUBCOMMANDS = {
    "sessions": ("sessions", translatable("list, search, rename or delete sessions")),
    "show": ("trajectory", translatable("print a session's steps")),
    "replay": ("trajectory", translatable("step through a session on screen")),
    "export": ("export", translatable("write a session as HTML, Markdown, JSON or ATIF")),
    "undo": ("undo", translatable("put files back as they were before the last turn")),
    "redo": ("undo", translatable("take back an undo")),
    "rewind": ("undo", translatable("put files back as they were before a step")),
    "diff": ("diff", translatable("review the agent's changes, or print them as a patch")),
    "why": ("why", translatable("show the request, thought, action and approval behind a line")),
    "apply": ("worktrees", translatable("bring a worktree's changes into your files")),
    "worktrees": ("worktrees", translatable("list or remove worktrees")),
    "prune": ("sessions", translatable("free the space of old checkpoints")),
    "tour": ("tour", translatable("try DeepPilot in a scratch repository, with no key")),
    "doctor": ("doctor", translatable("check the set-up")),
    "mcp": ("mcp", translatable("add, list or remove MCP servers")),
    "acp": ("acp", translatable("serve an editor over the Agent Client Protocol")),
    "eval": ("evaluate", translatable("run a folder of tasks, and compare settings")),
}


def parse(words: Sequence[str]) -> argparse.Namespace:
    """A first word that names a subcommand is one. `args.settings` holds the options that are settings."""
    command = words[0] if words and words[0] in SUBCOMMANDS else ""
    with argparse_translated():
        parser = _subcommand(command) if command else _main()
        args = parser.parse_args(words[1:] if command else words)
        if not command and args.prompt and args.headless not in (None, ""):
            parser.error(tr("give the prompt once, in quotes"))
    args.command = command
    args.settings = {
        name[4:]: value for name, value in vars(args).items() if name.startswith("set_") and value is not None
    }
    return args


def _main() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<10}{tr(description)}" for name, (_, description) in SUBCOMMANDS.items())
    parser = Parser(
        "deeppilot",
        usage="deeppilot [OPTIONS] [PROMPT]\n       deeppilot COMMAND [--help]",
        description=tr(
            "A coding agent whose every step is visible, can be undone and explained.\n\ncommands:\n{listing}",
            listing=listing,
        ),
        epilog=_examples(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help=tr("a first message"))
    add("--version", action="version", help=tr("show the version and exit"), version=f"deeppilot {__version__}")
    add(
        "-p",
        dest="headless",
        nargs="?",
        const="",
        metavar="PROMPT",
        help=tr("one turn, then exit; piped input is added"),
    )
    _setting(
        parser, "output", tr("with -p: the answer, one JSON object, or one event a line"), ("text", "json", "jsonl")
    )
    add(
        "--plain",
        dest="set_plain",
        action="store_const",
        const=True,
        help=tr("line mode, in the terminal's scrollback"),
    )
    add(
        "--keep-jobs",
        dest="set_keep_jobs",
        action="store_const",
        const=True,
        help=tr("background jobs outlive the exit"),
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "-c", "--continue", dest="latest", action="store_true", help=tr("resume the latest session here")
    )
    which.add_argument("-r", "--resume", nargs="?", const="", metavar="ID", help=tr("resume one by id, or pick one"))
    add("--fork", action="store_true", help=tr("resume in a copy, and leave the original as it is"))
    add("-w", "--worktree", metavar="NAME", help=tr("work in a git worktree of that name, made from your files"))
    text = tr("run each turn N times side by side, from 2 to 8, and apply the best")
    add("--attempts", dest="set_attempts", type=int, choices=range(2, MOST_ATTEMPTS + 1), metavar="N", help=text)
    add_settings(parser)
    return parser


def _examples() -> str:
    return tr(
        """\
examples:
  deeppilot                                      open the app in this folder
  deeppilot -c                                   go on with the latest session
  deeppilot -p "fix the failing test" --mode auto --check "pytest -q"
  git diff | deeppilot -p "review this" --tools none
  deeppilot --profile ollama --model qwen3

exit status: 0 completed, 1 error, 2 wrong usage,
             3 stopped by a budget, a guard or the check, 130 interrupted"""
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group(tr("model"))
    _setting(model, "model", tr("default: deepseek-flash"), metavar="NAME")
    _setting(model, "base-url", tr("any compatible server; default: https://api.deepseek.com"), metavar="URL")
    _setting(model, "profile", tr("a server of your settings, or a preset such as anthropic or ollama"), metavar="NAME")
    _setting(
        model, "api", tr("the wire protocol; default: the profile's, else chat"), ("chat", "responses", "messages")
    )
    _setting(model, "local", tr("start llama-server on a GGUF file or a Hugging Face repository"), metavar="MODEL")
    _setting(model, "context-window", tr("in tokens, where the server does not tell"), type=int, metavar="N")
    _setting(model, "effort", tr("how long it thinks; default: high"), ("off", "low", "high", "max"))
    _setting(model, "approach", tr("think more, or act more; default: balanced"), ("think", "balanced", "act"))
    _setting(model, "protocol", tr("text is for models with no tool calling"), ("native", "text"))
    _setting(model, "tools", tr("minimal is read, edit and bash"), ("standard", "minimal", "none"))
    rights = parser.add_argument_group(tr("permissions"))
    _setting(rights, "mode", tr("what runs unasked; default: ask"), ("strict", "plan", "ask", "edits", "auto", "yolo"))
    _setting(rights, "allow", tr("never ask for this, as in 'bash(git diff *)'"), action="append", metavar="RULE")
    _setting(rights, "deny", tr("always refuse this, as in 'read(.env)'"), action="append", metavar="RULE")
    _setting(rights, "add-dir", tr("treat another folder as part of the workspace"), action="append", metavar="DIR")
    rights.add_argument("--trust", action="store_true", help=tr("accept this repository's own settings for this run"))
    limits = parser.add_argument_group(tr("limits of one turn"))
    _setting(limits, "max-steps", tr("default: 200"), type=int, metavar="N")
    _setting(limits, "max-tokens", tr("input and output together"), type=int, metavar="N")
    _setting(limits, "max-cost", tr("in USD, or the currency of your settings"), type=float, metavar="AMOUNT")
    _setting(limits, "max-time", tr("not counting the wait for approvals"), type=float, metavar="SECONDS")
    _setting(limits, "check", tr("a turn that changed files is done only when this exits 0"), metavar="COMMAND")


def _setting(group: Any, name: str, text: str, choices: Sequence[str] | None = None, **more: Any) -> None:
    group.add_argument(f"--{name}", dest=f"set_{name.replace('-', '_')}", help=text, choices=choices, **more)


def _subcommand(command: str) -> argparse.ArgumentParser:
    module, description = SUBCOMMANDS[command][0], tr(SUBCOMMANDS[command][1])
    parser = Parser(
        f"deeppilot {command}", description=tr("{sentence}.", sentence=description[0].upper() + description[1:])
    )
    add = parser.add_argument
    if module in ("trajectory", "export"):
        add("session", nargs="?", metavar="ID", help=tr("the start of an id; default: the latest session"))
    if module == "undo":
        add("--session", metavar="ID", help=tr("default: the latest"))
        add("--dry-run", action="store_true", help=tr("show what would change, and change nothing"))
        add("--skip", action="append", default=[], metavar="PATH", help=tr("leave this file as it is"))
        add("--include", action="append", default=[], metavar="PATH", help=tr("take back a file that would be left"))
        add("--force", action="store_true", help=tr("go on over overlapping edits, a moved HEAD, or doubtful changes"))
        if command != "redo":
            add("--git", action="store_true", help=tr("also take back the agent's commits and switches of branch"))
        parser.set_defaults(step=None)
    if module in ("sessions", "trajectory", "export", "undo", "diff", "why"):
        add("-w", "--worktree", metavar="NAME", help=tr("act in that worktree"))
    match command:
        case "apply":
            add("name", nargs="?", metavar="NAME", help=tr("default: the worktree that you are in"))
            add("--dry-run", action="store_true", help=tr("show what would change, and change nothing"))
            add("--resolve", action="store_true", help=tr("apply what merges, and hand the conflicts to the agent"))
            add_settings(parser)
        case "worktrees":
            add("--json", action="store_true", help=tr("print a JSON list"))
            add("--remove", metavar="NAME", help=tr("delete one; it asks if work would be lost"))
            add("--force", action="store_true", help=tr("remove it even with changes that are not applied"))
        case "sessions":
            add("--json", action="store_true", help=tr("print a JSON list"))
            add("--search", metavar="TEXT", help=tr("list only those whose messages hold the text"))
            add("--all", action="store_true", help=tr("list those of every workspace"))
            add("--rename", nargs=2, metavar=("ID", "TITLE"), help=tr("give a session a title"))
            add("--delete", metavar="ID", help=tr("delete a session with its checkpoints"))
            add("--adopt", metavar="ID", help=tr("take over the sessions of the vanished folder that had this one"))
        case "show":
            add("--full", action="store_true", help=tr("print long thoughts and observations whole"))
        case "export":
            add("--format", choices=("html", "md", "json", "atif"), help=tr("default: by the file's ending, else md"))
            add("-o", dest="file", metavar="FILE", help=tr("default: standard output"))
        case "rewind":
            add("--step", type=int, required=True, metavar="N", help=tr("as `deeppilot show` numbers them"))
        case "diff":
            add("paths", nargs="*", metavar="PATH", help=tr("only these files and folders"))
            add("--turn", type=int, metavar="N", help=tr("only that turn's changes"))
            add("--session", metavar="ID", help=tr("default: the latest"))
        case "tour":
            add("--plain", dest="set_plain", action="store_const", const=True, help=tr("line mode"))
        case "why":
            add("location", metavar="PATH:LINE")
        case "prune":
            add("--days", type=float, default=30, metavar="N", help=tr("keep those of the last N days; default: 30"))
        case "doctor":
            add_settings(parser)
        case "acp":
            add(
                "--login",
                action="store_true",
                help=tr("choose a provider and store its key, in the terminal; then exit"),
            )
            add_settings(parser)
        case "mcp" | "eval":
            # These have many arguments of their own, which live with them.
            import importlib

            importlib.import_module(f"deeppilot.cli.{module}").add_arguments(parser)
    return parser
