"""Real programs on a real pseudo-terminal."""

import os
import shlex
import shutil
import sys

import pytest

from deeppilot.core.masking import MASK
from deeppilot.core.ports import ToolError
from deeppilot.tools.bash import BashTool
from tests.support.shell import Terminal, job_id, until
from tests.support.tools import git

PYTHON = shlex.quote(sys.executable)


@pytest.fixture
async def terminal(workspace):
    async with Terminal(workspace) as terminal:
        yield terminal


@pytest.fixture(params=["unconfined", "sandboxed"])
async def either(request, workspace):
    async with Terminal(workspace, sandboxed=request.param == "sandboxed") as terminal:
        yield terminal


async def start(terminal, command):
    seen = await terminal.bash(command, terminal=True, run_in_background=True)
    return job_id(seen), seen.text


async def test_a_repl_answers_survives_ctrl_c_and_ends_on_ctrl_d(either):
    job, shown = await start(either, f"{PYTHON} -q")
    waiting = f"[{job}: running, and waiting for job_input]"
    assert shown.startswith(f">>>\n{waiting}")
    assert (await either.type(job, "def twice(x):\n    return x * 2\n\ntwice('好')\n")).text == (
        f">>> def twice(x):\n...     return x * 2\n...\n>>> twice('好')\n'好好'\n>>>\n{waiting}"
    )
    assert "\nlate\n" in (await either.type(job, "import time; time.sleep(0.6); print('late')\n")).text
    assert "KeyboardInterrupt" in (await either.type(job, "half a line\x03")).text
    assert (await either.type(job, "\x04")).text.endswith(f"[{job}: exit status 0]")
    with pytest.raises(ToolError, match="Nothing was typed, since the job has ended"):
        await either.type(job, "1\n")


async def test_pdb_says_what_it_needs_and_then_takes_commands(terminal, root):
    (root / "a.py").write_text("total = 6 * 7\nbreakpoint()\nprint('end')\n")
    assert "set terminal and run_in_background" in (await terminal.bash(f"{PYTHON} a.py")).text
    assert "set terminal" in (await terminal.bash(f"{PYTHON} a.py 2>&1 | tail -2")).text
    seen = await terminal.bash(f"{PYTHON} a.py", terminal=True)  # Not in the background, but it waits for input.
    assert seen.status == "ok"
    assert (await terminal.type(job_id(seen), "p total\n")).text.startswith("(Pdb) p total\n42\n(Pdb)\n")
    assert "has not been entered" in (await terminal.type(job_id(seen), "p 1")).text
    assert "one backslash" in (await terminal.type(job_id(seen), "\\n")).text
    assert (await terminal.type(job_id(seen), "\x15p 2\n")).text.endswith("waiting for job_input]")
    assert (await terminal.type(job_id(seen), "c\n")).text.endswith("exit status 0]")


async def test_an_installer_reads_its_own_terminal_and_a_password_is_not_echoed(either, root):
    job, shown = await start(either, 'read -p "Name: " n </dev/tty; read -sp "Password: " p; echo "$n $p" >out; exit 3')
    assert shown.startswith("Name:\n")
    done = await either.type(job, "Ann\nhunter2\n")
    assert (done.status, done.text.split("\n")[:2]) == ("failed", ["Name: Ann", "Password:"])
    assert (root / "out").read_text() == "Ann hunter2\n"


async def test_git_add_p_stages_the_chosen_hunk(terminal, root):
    git(root, "init")
    middle = "".join(f"{number}\n" for number in range(20))
    (root / "f").write_text(f"a\n{middle}z\n")
    git(root, "add", "f")
    (root / "f").write_text(f"A\n{middle}Z\n")
    assert "set terminal" in (await terminal.bash("git add -p")).text
    job, shown = await start(terminal, "git add -p")
    assert "-a\n+A\n" in shown
    assert "-z\n+Z\n" in (await terminal.type(job, "n\n")).text
    await terminal.type(job, "y\n")
    assert git(root, "show", ":f") == f"a\n{middle}Z\n"


async def test_a_full_screen_menu_shows_whole_with_its_highlight(terminal, root):
    (root / "menu.py").write_text(
        "import curses\n"
        "def menu(screen, chosen=0):\n"
        "    while True:\n"
        "        for row, item in enumerate(['one', 'two']):\n"
        "            screen.addstr(row + 1, 2, item, curses.A_REVERSE if row == chosen else 0)\n"
        "        if screen.getch() != curses.KEY_DOWN:\n"
        "            return chosen\n"
        "        chosen += 1\n"
        "print('before'); print('chose', curses.wrapper(menu))\n"
    )
    job, shown = await start(terminal, f"{PYTHON} menu.py")
    assert shown.startswith("\n  one\n  two\n[The cursor is in row 3, column 6. Highlighted: one]")
    assert "Highlighted: two]" in (await terminal.type(job, "\x1b[B")).text
    assert (await terminal.type(job, "\n")).text == f"before\nchose 1\n[{job}: exit status 0]"


def three_commits(root):
    git(root, "init")
    for name in "abc":
        (root / name).touch()
        git(root, "add", name)
        git(root, "commit", "-m", name)


@pytest.mark.parametrize("ending", ["", " >/dev/null 2>&1"])
async def test_an_interactive_rebase_says_that_its_list_was_not_edited(terminal, root, ending):
    three_commits(root)
    seen = await terminal.bash(f"git rebase -i HEAD~2{ending}")
    assert seen.text.count("unedited") == 1
    suggested = seen.text.partition("set ")[2].partition(" or the like")[0]
    assert "unedited" not in (await terminal.bash(f"{suggested} git rebase -i HEAD~2")).text
    assert git(root, "log", "--format=%s") == "b\na\n"


@pytest.mark.skipif(not shutil.which("vi"), reason="needs vi")
async def test_on_a_terminal_the_list_opens_in_an_editor(terminal, root):
    three_commits(root)
    job, shown = await start(terminal, "git rebase -i HEAD~2")
    assert shown.startswith("pick ")
    await terminal.type(job, "dd:wq\n")
    await terminal.output(job, wait=True)
    assert git(root, "log", "--format=%s") == "c\na\n"


async def test_lines_that_scroll_or_wrap_come_whole_and_once(terminal, monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    job, shown = await start(terminal, f"seq 100; read; seq 101 200; printf '%110s%s end\\n' '' {key}; read")
    assert shown.split("\n")[:-2] == [str(number) for number in range(1, 101)]
    lines = (await terminal.type(job, "\n")).text.split("\n")
    assert lines[1:-1] == [*map(str, range(101, 201)), f"{' ' * 110}{MASK} end"]
    assert key not in terminal.shell.jobs()[0].output


async def test_what_is_cleared_before_it_was_read_is_kept(terminal):
    seen = await terminal.bash(r"echo warning; printf '\e[H\e[2J\e[3J'; echo ready", terminal=True)
    assert seen.text == "warning\nready"


async def test_a_command_in_the_foreground_sees_a_terminal_and_leaves_nothing_open(terminal):
    await terminal.bash("true")
    before = len(os.listdir("/dev/fd"))
    seen = await terminal.bash("test -t 0 -a -t 1 && stty size; printf 'wait…'; sleep 1.3; echo over", terminal=True)
    assert (seen.text, seen.status) == ("40 120\nwait…over", "ok")
    await until(lambda: len(os.listdir("/dev/fd")) <= before)


async def test_without_job_tools_a_program_that_waits_is_ended(terminal):
    seen = await terminal(BashTool(terminal.shell, job_tools=False), command="read -p 'Sure? '", terminal=True)
    assert (seen.status, seen.summary) == ("failed", "waited for input")
    assert not terminal.shell.running()


async def test_what_cannot_be_typed_is_refused_with_its_cause(terminal):
    with pytest.raises(ToolError, match="has no terminal"):
        await terminal.type(await terminal.background("sleep 300"), "a")
    job, _ = await start(terminal, "cat")
    with pytest.raises(ToolError, match=r"Line 2 .* lines of up to"):
        await terminal.type(job, "a\n" + "b" * 5000 + "\n")


@pytest.mark.parametrize(
    ("startup", "told"),
    [
        ('export NVM_DIR="$HOME/.nvm"\n[ -s "$NVM_DIR/nvm.sh" ] && \\. "$NVM_DIR/nvm.sh"  # This loads nvm', True),
        ("nvm() { echo now using $2; }", True),
        ("function nvm {\n:\n}", True),
        ("if [ -f ~/.bash_aliases ]; then\n    . ~/.bash_aliases\nfi", True),
        ("# nvm() was here\nalias nvm-old=true", False),
    ],
)
async def test_a_command_that_only_bashrc_defines(terminal, tmp_path, monkeypatch, startup, told):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".bashrc").write_text(startup)
    (tmp_path / ".bash_aliases").write_text("alias nvm='echo hi'")
    seen = await terminal.bash("nvm use 20")
    assert ("do not read ~/.bashrc" in seen.text and "bash -ic" in seen.text) is told


async def test_the_advice_on_bashrc_works_and_brings_no_other(terminal, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".bashrc").write_text("case $- in *i*) ;; *) return;; esac\nnvm() { echo using $2; }")
    assert (await terminal.bash("bash -ic 'nvm use 20; false'")).text.endswith("using 20\n[exit status 1]")
    assert (await terminal.bash("echo 'raise Error(not a tty)'")).text == "raise Error(not a tty)"
