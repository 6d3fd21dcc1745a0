import pytest

from deeppilot.core.journal import Journal
from deeppilot.core.values import Intent
from deeppilot.permissions.policy import Permissions
from deeppilot.settings.schema import Settings
from tests.support.tools import git


class KeptLog:
    def __init__(self):
        self.lines = []

    def append(self, line):
        self.lines.append(line)


class Judge(Permissions):
    """The real policy, with a short way to ask it."""

    def __init__(self, workspace, events=(), problem="", **settings):
        async def sandbox_problem():
            return problem

        self.workspace, self.journal = workspace, Journal(KeptLog(), events)
        self.settings = Settings(**settings)
        super().__init__(workspace, lambda: self.settings, self.journal, sandbox_problem)

    async def bash(self, command, **fields):
        fields = {"workdir": str(self.workspace.root)} | fields
        return await self.judge(Intent("bash", "command", command, command=command, **fields))

    async def file(self, tool, path):
        kind = "edit" if tool in ("edit", "write") else "read"
        return await self.judge(Intent(tool, kind, str(path), (str(self.workspace.resolve(str(path))),)))


@pytest.fixture
def judge(workspace):
    return lambda where=workspace, **settings: Judge(where, **settings)


@pytest.fixture
def project(root):
    """A repository with an ignored secret, a neighbour outside it, and links to both."""
    files = {
        "README.md": "a > b\n",
        "data.json": "{}",
        ".gitignore": ".env\n",
        ".env.example": "PASS=\n",
        "src/a.py": "import os\n",
        "src/b.py": "x = 1\n",
        "docs/中文 说明.md": "好\n",
        ".env": "PASS=1\n",
        "../other/file": "outside\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "First")
    (root / "links").mkdir()
    (root / "links/out").symlink_to("../../other")
    (root / "links/plain.txt").symlink_to("../.env")
    return root
