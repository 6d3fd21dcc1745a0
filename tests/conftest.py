import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from deeppilot.frontends.language import use_language
from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace
from tests.support.standin import StandIn
from tests.support.terminal import Terminal

COMMAND = Path(sys.executable).with_name("deeppilot")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings, proxies or git configuration."""
    for name in list(os.environ):
        if name.startswith(("DEEPPILOT_", "DEEPSEEK_", "GIT_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LC_MESSAGES", "C")  # English, whatever the developer's own language.
    if os.environ.get("LC_ALL", "").startswith("zh"):
        monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))  # Skills and instructions are looked for there.
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.setenv("DEEPPILOT_HOME", str(tmp_path / "home"))
    # Not an address at all, so a test that forgets its stand-in fails rather than reach the default server.
    monkeypatch.setenv("DEEPPILOT_BASE_URL", "use-the-standin-fixture")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "user").mkdir()
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    yield
    use_language("en")


@pytest.fixture
def root(tmp_path):
    """An empty workspace folder, with no repository."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def workspace(root):
    return Workspace(root, Home.find())


@pytest.fixture
def standin(monkeypatch):
    """The model server. After the test it checks that no request was refused, and that none missed the cache."""
    server = StandIn()
    monkeypatch.setenv("DEEPPILOT_BASE_URL", server.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-stand-in-0123456789")
    yield server
    server.close()
    server.verify()


@pytest.fixture
def configure(workspace):
    """Writes the user's config.toml."""

    def write(text):
        workspace.home.config.mkdir(exist_ok=True)
        (workspace.home.config / "config.toml").write_text(text)

    return write


@pytest.fixture
def turn(root, standin):
    """Runs one turn in this process and returns its events. Keywords are those of `deeppilot.Session`."""
    from deeppilot import Session

    async def run(prompt="go", **options):
        async with Session(root, **{"retry_delay": 0} | options) as session:
            return [event async for event in session.turn(prompt)]

    return run


@pytest.fixture
def cli(root):
    """Runs the installed command in the workspace. It costs seconds where `turn` costs milliseconds."""

    def run(*arguments, input="", cwd=root):
        return subprocess.run([COMMAND, *arguments], cwd=cwd, input=input, capture_output=True, text=True, timeout=120)

    return run


def pytest_addoption(parser):
    parser.addoption("--command", default=COMMAND, help="the deeppilot that the pseudo-terminal tests start")
    parser.addoption("--update-snapshots", action="store_true", help="write the screens that the tests see")


@pytest.fixture
def terminal(root, pytestconfig):
    """Starts the installed command in a pseudo-terminal."""
    opened = []

    def start(*arguments, command=None, **options):
        command = command or pytestconfig.getoption("command")
        opened.append(Terminal([command, *arguments], root, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
