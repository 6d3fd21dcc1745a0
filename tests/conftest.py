import os

import pytest
from hypothesis import settings

from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings, proxies or git configuration."""
    for name in list(os.environ):
        if name.startswith(("DEEPPILOT_", "DEEPSEEK_", "GIT_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEEPPILOT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")


@pytest.fixture
def root(tmp_path):
    """An empty workspace folder, with no repository."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def workspace(root):
    return Workspace(root, Home.find())
