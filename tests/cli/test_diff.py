import shutil
import subprocess

from tests.conftest import COMMAND
from tests.support.acting import sh, tree
from tests.support.standin import call

WORK = """
printf 'one\\r\\n\\xd6\\xd0 two' > gbk.txt; printf '\\0\\1\\2' > data.bin; chmod +x run.sh; rm gone; ln -s run.sh link
mkdir '目 录'; echo new > '目 录/"quoted"'; echo PASS=changed-secret > .env
"""


def patch(root, *arguments):
    return subprocess.run([COMMAND, "diff", *arguments], cwd=root, capture_output=True, check=True)


async def test_git_applies_the_patch_and_gets_the_same_files(turn, standin, root, tmp_path):
    sh(root, "printf 'one\\r\\n' > gbk.txt; echo x > run.sh; echo y > gone; echo PASS=first-secret > .env")
    copy = shutil.copytree(root, tmp_path / "copy")
    standin.script(call("bash", command=WORK), "ok", call("bash", command="echo 2 > second"), "ok")
    await turn(mode="yolo")
    await turn(mode="yolo", resume=True)

    printed = patch(root)
    assert b"secret\n" not in printed.stdout and b".env is left out" in printed.stderr
    subprocess.run(["git", "apply"], cwd=copy, input=printed.stdout, check=True, capture_output=True)
    assert tree(copy) | {".env": None} == tree(root) | {".env": None}
    assert patch(root, "--turn", "2").stdout == patch(root, "目 录/../second").stdout != printed.stdout


async def test_on_a_terminal_it_drops_a_file_and_sends_a_comment(turn, standin, root, terminal):
    standin.script(call("bash", command="echo a > a; echo b > b"), "ok", "I will look at b.")
    await turn(mode="yolo")
    app = terminal("diff")
    app.wait_for("Hunk 1 of 1")
    app.send("D]cwhy\r\r")
    app.wait_for("I will look at b.")
    assert not (root / "a").exists() and "b:1: why" in standin.last[-1]["content"]


async def test_the_editor_opens_at_the_hunks_line(turn, standin, root, terminal, monkeypatch, tmp_path):
    (root / "a.txt").write_text("".join(f"{number}\n" for number in range(1, 20)))
    standin.script(call("edit", file_path="a.txt", old_string="12\n", new_string="twelve\n"), "ok")
    await turn(mode="edits")
    monkeypatch.setenv("VISUAL", """sh -c 'echo "opened at $0" >> "$1"; exit 3'""")
    app = terminal("diff")
    app.wait_for("twelve")
    app.send("e")
    app.wait_for("with 3")
    assert (root / "a.txt").read_text().endswith("opened at +12\n")
