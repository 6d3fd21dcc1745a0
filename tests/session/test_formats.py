"""What earlier versions stored still opens. tests/support/fixtures.py saves each format's files."""

import json
import shutil
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.core import codec
from deeppilot.core.events import FORMAT
from deeppilot.session.log import read_events
from deeppilot.session.saved import list_sessions
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.load import load
from deeppilot.undo.operations import apply, plan_undo
from deeppilot.undo.why import explain
from tests.support.events import notices, results
from tests.support.fixtures import ROOT, SERVER, substitute
from tests.support.rich import FIRST_FILES, records
from tests.support.standin import call

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=range(1, FORMAT + 1), autouse=True)
def stored(request, root, workspace, standin):
    fixture = FIXTURES / f"format-{request.param}"
    shutil.copytree(fixture / "workspace", root, dirs_exist_ok=True)
    shutil.copytree(fixture / "state", workspace.state)
    shutil.copy(fixture / "keys.json", workspace.home.config)
    for path in root.rglob("*"):  # Git has kept no modes.
        path.chmod(0o755 if path.is_dir() else 0o644)
    substitute(workspace.state, {ROOT: str(root), SERVER: standin.url})


def holds(now, then):
    """Whether `now` has all of `then`. It may have gained fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def test_every_field_of_every_record_is_read(workspace):
    (session,) = list_sessions(workspace)
    assert session.title == "greet in Chinese"
    read = [json.loads(codec.encode(event)) for event in read_events(session.path)]
    assert holds(read, records(session.path.read_bytes()))


async def test_the_session_resumes_with_its_rules(turn, standin, root):
    standin.script(call("bash", command="touch by-a-saved-rule"), "Resumed.")
    seen = await turn("go on", resume=True)
    assert results(seen) == ["ok"] and (root / "by-a-saved-rule").exists()
    assert "damaged" not in notices(seen)
    assert "A summary." in str(standin.last) and "Tidied." in str(standin.last)
    assert "a dead end" not in str(standin.last)


async def test_its_lines_are_explained_and_its_turns_undone(workspace, root):
    assert (await explain(workspace, root / "new/file", 1)).origin.action.request == "tidy up"
    async with Session(root, resume=True) as session:
        for _ in range(2):
            await apply(await plan_undo(session._live._journal, session._live._store))
    assert {path.name: path.read_bytes() for path in root.glob("[!.]*")} == FIRST_FILES


def test_trust_and_the_key_still_hold(workspace, root):
    assert load(root, workspace.home, {}).settings.allow == ("bash(make *)",)
    assert Keys(workspace.home, {}).find("https://model.example", ()) == "not-a-real-key"


async def test_the_header_is_raised_before_anything_is_appended(workspace, root):
    (saved,) = list_sessions(workspace)
    header, *before = records(saved.path.read_bytes())
    async with Session(root, resume=True):
        pass
    now, *after = records(saved.path.read_bytes())
    assert now == header | {"format": FORMAT} and after[: len(before)] == before
