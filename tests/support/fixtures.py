"""Saves what this version stores, for later ones to open: python -m tests.support.fixtures tests/fixtures/format-N

Run it once for each new format. A saved fixture is never written again.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from deeppilot.permissions.project_rules import ProjectRules
from deeppilot.settings import trust
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.load import load
from deeppilot.settings.places import Home
from deeppilot.workspace.checkpoints import prune
from deeppilot.workspace.paths import Workspace
from tests.support.rich import rich_session
from tests.support.standin import StandIn

ROOT, SERVER = "/WORKSPACE", "http://SERVER.invalid"
"""What stands in a fixture for the places that differ from run to run."""


def substitute(state, replacements):
    for path in (*state.glob("sessions/*.jsonl"), *state.glob("checkpoints/notes/*")):
        data = path.read_bytes()
        for old, new in replacements.items():
            data = data.replace(old.encode(), new.encode())
        path.write_bytes(data)


def save(target, scratch, standin):
    root, home = scratch / "project", Home(scratch / "home", scratch / "home")
    workspace = Workspace(root, home)
    os.umask(0o022)
    os.environ.update(DEEPPILOT_HOME=str(home.state), DEEPPILOT_BASE_URL=standin.url, DEEPPILOT_API_KEY="none")
    (root / ".deeppilot").mkdir(parents=True)
    (root / ".deeppilot/config.toml").write_text(
        'allow = ["bash(make *)"]\n\n[[hooks]]\nevent = "before_tool"\ntools = ["web_fetch"]\ncommand = "true"\n'
    )
    trust.remember(workspace.state, load(root, home, {}).withheld, True)
    ProjectRules(workspace.state).change(add=["bash(touch *)"])
    Keys(home, {}).store("https://model.example", "not-a-real-key")
    asyncio.run(rich_session(root, standin))
    prune(workspace, 30)  # It packs the objects.
    substitute(workspace.state, {str(root): ROOT, standin.url: SERVER})
    target.mkdir()
    shutil.copytree(root, target / "workspace")
    shutil.copytree(workspace.state, target / "state", ignore=shutil.ignore_patterns("*.lock", "workspace.json"))
    shutil.copy(home.config / "keys.json", target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        save(Path(sys.argv[1]), Path(folder).resolve(), StandIn())
