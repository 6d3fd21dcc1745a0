"""What no checkpoint covers is out of a sandboxed command's reach."""

import sys

import pytest

from deeppilot.workspace.sandbox import access, finding_secrets
from deeppilot.workspace.sandbox.owner import Survey
from tests.support.events import results
from tests.support.sandbox import PYTHON, succeeded, write
from tests.support.tools import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
HUGE = 3 << 30


def sparse(path):
    with write(path, "").open("r+") as file:
        file.truncate(HUGE)
    return path


async def test_a_huge_ignored_file_is_neither_changed_nor_moved_and_the_model_is_told_why(auto, root):
    git(root, "init")
    write(root / ".gitignore", "data/\n")
    huge = sparse(root / "data/deep/dump.bin")
    commands = ["rm data/deep/dump.bin", "cd data; echo >deep/dump.bin", "mv data old", "git clean -fdxq"]
    seen, told = await auto(*commands, f"{PYTHON} -c 'import shutil; shutil.rmtree(\"data\")'")
    assert results(seen) == ["failed"] * 5
    assert all("data/deep/dump.bin" in text and "No checkpoint covers it (too large)" in text for text in told), told
    assert huge.stat().st_size == HUGE


async def test_its_folder_stays_usable_and_so_does_what_can_be_rebuilt_or_the_agent_made(auto, root):
    sparse(root / "data/dump.bin")
    sparse(root / "node_modules/large.bin")
    rename = f'touch f; {PYTHON} -c \'import os; os.rename("f", "data/f")\''
    seen, _ = await auto(rename, "rm -r node_modules", f"truncate -s {HUGE} made.bin", "rm made.bin")
    assert results(seen) == ["ok"] * 4


async def test_very_many_are_covered_through_their_folder(terminal, root, monkeypatch):
    monkeypatch.setattr(access, "MAX_UNCOVERED", 3)
    files = [*(write(root / f"shots/{number}") for number in range(5)), write(root / "other/one")]
    terminal.shell.sandbox_owner.survey = lambda: Survey(dict.fromkeys(files, "too large"))
    attempts = ["touch other/new", "touch shots/new", *(f"rm {file}" for file in files)]
    assert await succeeded(terminal, attempts) == ["touch other/new"]


async def test_after_a_checkpoint_only_the_folders_that_it_skipped_are_searched(auto, root, monkeypatch):
    git(root, "init")
    git(root, "init", "src/nested")
    write(root / ".gitignore", "__pycache__/\n")
    write(root / "src/.env")
    write(root / "src/target")
    write(root / "__pycache__/site.key")
    (root / "src/linked.env").symlink_to("target")
    tops, search = [], finding_secrets.Discovery.search
    monkeypatch.setattr(finding_secrets.Discovery, "search", lambda *given: tops.append([*given[1]]) or search(*given))
    _, [told] = await auto("cat src/.env src/target __pycache__/site.key; git -C src/nested config a.b c")
    assert "SECRET" not in told
    assert "[a]" not in (root / "src/nested/.git/config").read_text()
    assert tops[-1] == [root / "__pycache__"]
