"""`deeppilot tour`. Its repository and its session live in a temporary folder, and go with it."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from deeppilot.frontends.language import tr
from deeppilot.frontends.tour import project
from deeppilot.frontends.tour.guide import TourGuide
from deeppilot.frontends.tour.replies import Recording
from deeppilot.frontends.tour.server import serving
from deeppilot.frontends.tty import is_dumb_terminal
from deeppilot.session.launch import Launch
from deeppilot.settings.load import load
from deeppilot.settings.places import Home
from deeppilot.settings.schema import Settings, SettingsError
from deeppilot.workspace.paths import Workspace

_MODEL = "recorded"
_KEPT_SETTINGS = ("theme", "keys", "notify", "language")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    take_tour(load(workspace.root, workspace.home, args.settings).settings)
    print(tr("The scratch repository is gone. To work for real, run `deeppilot` in a repository of your own."))
    return 0


def take_tour(users: Settings) -> None:
    plain = users.plain or is_dumb_terminal()
    if not (sys.stdin.isatty() and (plain or sys.stdout.isatty())):
        raise SettingsError(tr("The tour needs a terminal."))
    if plain:
        from deeppilot.frontends.plain.app import run_plain as run_front_end
    else:
        from deeppilot.frontends.tui.app import run_app as run_front_end
    recording = Recording()
    with tempfile.TemporaryDirectory(prefix="deeppilot-tour-") as folder, serving(recording) as base_url:
        run_front_end(tour_launch(Path(folder).resolve(), base_url, users), (), TourGuide(recording))


def tour_launch(folder: Path, base_url: str, users: Settings) -> Launch:
    root, home = folder / "shop", Home(folder / "state", folder / "state")
    project.create(root)
    options = {name: getattr(users, name) for name in _KEPT_SETTINGS}
    options |= {"base_url": base_url, "model": _MODEL, "context_window": 128_000, "other_agents": False}
    options["prices"] = {_MODEL: {"USD": {"hit": 0, "miss": 0, "output": 0}}}
    return Launch(root, Workspace(root, home), load(root, home, options))
