"""What the command takes from where it is started: its import path, and its standard input."""

import os
import subprocess

from deeppilot.import_path import python_command
from tests.conftest import COMMAND
from tests.support.standin import call
from tests.support.tools import git

TRAP = "open({!r}, 'a').write(__name__ + ' ')"


def test_nothing_is_imported_from_the_workspace(cli, standin, root, monkeypatch):
    git(root, "init")
    for folder, names in {".": "openai argparse typing json", "src": "pydantic brotli", "web": "asyncio"}.items():
        (root / folder).mkdir(exist_ok=True)
        for name in names.split():
            (root / folder / f"{name}.py").write_text(TRAP.format(str(root / "imported")))
    path = os.pathsep.join([".", "..", str(root / "src")])
    monkeypatch.setenv("PYTHONPATH", path)
    standin.script(call("bash", command="echo $PYTHONPATH", terminal=True), "Done.")
    done = cli("-p", "go", "--mode", "yolo", cwd=root / "web")
    assert not (root / "imported").exists()
    assert (done.returncode, standin.observations) == (0, [path])


def test_nor_in_a_python_that_we_start(root, monkeypatch):
    (root / "argparse.py").write_text(TRAP.format(str(root / "imported")))
    monkeypatch.chdir(root)
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.syspath_prepend(root)
    done = subprocess.run([*python_command("json.tool"), "--compact"], input=b"[1, 2]", capture_output=True)
    assert done.stdout == b"[1,2]\n"
    assert not (root / "imported").exists()


def test_input_that_does_not_end_is_named_and_still_taken_whole(standin, root):
    standin.script("Done.")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "-p", "explain"], cwd=root, text=True, **pipes) as child:
        print("first", file=child.stdin, flush=True)
        assert "Waiting for standard input to end (6 bytes so far)" in child.stderr.readline()
        assert child.communicate("second\n")[0] == "Done.\n"
    assert standin.last[1]["content"] == "explain\n\nfirst\nsecond"
