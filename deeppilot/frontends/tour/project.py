"""The scratch repository: a small program with one fault, and a test that shows it."""

from __future__ import annotations

import shlex
import shutil
import sys
from pathlib import Path

from deeppilot.workspace.git.call import run_git
from deeppilot.workspace.git.environment import isolated_git

PROGRAM, TESTS = "basket.py", "test_basket.py"
FAULTY = "    return sum(item.price for item in items)"
MENDED = "    return sum(item.price * item.quantity for item in items)"
_PROGRAM_TEXT = f'''\
from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: int
    quantity: int = 1


def total(items):
    """What the basket costs, in cents."""
{FAULTY}
'''
_TESTS_TEXT = """\
import unittest

from basket import Item, total


class TotalTest(unittest.TestCase):
    def test_one_of_each(self):
        self.assertEqual(total([Item("tea", 300), Item("cup", 450)]), 750)

    def test_several_of_one(self):
        self.assertEqual(total([Item("tea", 300, quantity=3)]), 900)
"""
MENDED_LINE = _PROGRAM_TEXT.splitlines().index(FAULTY) + 1


def test_command() -> str:
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    return f"{python} -B -m unittest"


def create(root: Path) -> None:
    root.mkdir()
    (root / PROGRAM).write_text(_PROGRAM_TEXT)
    (root / TESTS).write_text(_TESTS_TEXT)
    environment = isolated_git(root / ".git", {"GIT_WORK_TREE": str(root)})
    # In the repository's own settings, so that /commit works for someone who has not set up git.
    settings = {"user.name": "DeepPilot", "user.email": "tour@deeppilot.invalid", "commit.gpgSign": "false"}
    setting_up = [("init", "-q", "-b", "main"), *(("config", *setting) for setting in settings.items())]
    for arguments in (*setting_up, ("add", "."), ("commit", "-q", "-m", "Add a basket")):
        run_git(root, *arguments, environment=environment)
