import shutil

import pytest

from deeppilot.undo.git.plans import plan_git
from deeppilot.undo.git.restore import check_plan, restore_git
from deeppilot.undo.git.spans import Span
from deeppilot.workspace.checkpoints.objects import open_objects
from deeppilot.workspace.git.state.capture import GitCapture
from tests.support.repositories import LIVED_IN, sh


class Work:
    """An agent's commands between captures of git's state, with no session round them."""

    def __init__(self, root, store):
        self.root, self.store, self.capture, self.spans = root, store, GitCapture(root), []

    def take(self):
        checkouts = [path.parent for path in self.root.rglob(".git")]
        with open_objects(self.store) as objects:
            return self.capture.take(objects, checkouts)

    def agent(self, *scripts):
        for script in scripts:
            before = self.take()
            sh(self.root, script)
            self.spans.append(Span(before, self.take()))

    def plan(self, commits=False, spans=None):
        now = self.take()
        with open_objects(self.store) as objects:
            return plan_git(objects, self.root, spans or self.spans, now, commits)

    def apply(self, plan):
        before = self.take()
        with open_objects(self.store) as objects:
            check_plan(objects, self.root, plan.repositories)
            restore_git(objects, self.root, plan.repositories)
        self.last_restore = Span(before, self.take())
        return plan

    def undo(self, commits=False):
        return self.apply(self.plan(commits))

    def redo(self):
        return self.apply(self.plan(True, [self.last_restore]))


@pytest.fixture(scope="session")
def lived_in_once():
    """Filled by the first test that needs it, as only a test has git's settings isolated."""
    return []


@pytest.fixture
def work(root, tmp_path, tmp_path_factory, lived_in_once):
    if not lived_in_once:
        lived_in_once.append(tmp_path_factory.mktemp("lived-in"))
        sh(lived_in_once[0], LIVED_IN)
    shutil.copytree(lived_in_once[0], root, dirs_exist_ok=True)
    sh(root, "git status")
    return Work(root, tmp_path / "store")
