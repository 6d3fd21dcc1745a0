import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.sandbox import finding_secrets
from tests.support.sandbox import PYTHON, succeeded, write
from tests.support.shell import Pulse, Terminal, until
from tests.support.tools import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


async def test_writes_go_only_where_allowed(workspace, root, user):
    added, extra = write(user / "added/f").parent, write(user / "extra/f").parent
    wide = Workspace(root, workspace.home, (added,))
    async with Terminal(wide, sandboxed=True, sandbox_write=[extra, user / "absent"]) as terminal:
        allowed = ["touch new", "touch ../added/new", "touch ../extra/new", "echo >/dev/stderr"]
        refused = ["touch ../new", "echo x >>../gitconfig", "ln -s .. up && touch up/new", "test -w /etc"]
        refused.append("test -w /proc/sys/kernel/core_pattern")
        assert await succeeded(terminal, allowed + refused) == allowed
        blocked = await terminal.bash("touch ../new")
    assert blocked.status == "failed"
    assert "sandbox_write" in blocked.text
    assert all((folder / "new").exists() for folder in (root, added, extra))


async def test_tmp_and_cache_are_private_and_only_the_cache_outlasts_the_session(workspace, user):
    write(user / ".cache/theirs")
    name = f"/tmp/deeppilot-test-{os.urandom(6).hex()}"
    async with Terminal(workspace, sandboxed=True) as terminal:
        await terminal.bash(f"echo a >{name}; echo b >~/.cache/f; echo c >$XDG_CACHE_HOME/g")
        assert (await terminal.bash(f"cat {name} ~/.cache/*")).text == "a\nb\nc"
    async with Terminal(workspace, sandboxed=True) as terminal:
        assert await succeeded(terminal, [f"cat {name}", "cat ~/.cache/f"]) == ["cat ~/.cache/f"]
    assert not os.path.exists(name)
    assert os.listdir(user / ".cache") == ["theirs"]


async def test_the_private_tmp_still_shows_the_workspace_and_tools(terminal, root, user, monkeypatch):
    monkeypatch.setenv("HOME", str(user / "elsewhere"))
    write(user / "env/pyvenv.cfg")
    write(user / "env/lib/data", "found")
    write(user / "env/bin/tool", f"#!/bin/sh\ncat {user}/env/lib/data\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{user / 'env/bin'}{os.pathsep}{os.environ['PATH']}")
    assert (await terminal.bash("tool >f; touch ../new ../env/new 2>/dev/null; cat f")).text == "found"
    assert (root / "f").exists()
    assert not list(user.rglob("new"))


async def test_secrets_cannot_be_read(workspace, root, user):
    names = [".env", "deep/er/server.key", "odd dir/.ENV.local", "../.ssh/config", "../.netrc", "../answers/1"]
    names += ["../home/credentials.json", "target"]
    for name in names:
        write(root / name)
    (root / "linked.env").symlink_to("target")
    public = [write(root / ".env.example"), write(root / "lib/cacert.pem"), write(workspace.outputs / "s/1.log")]
    async with Terminal(workspace, sandboxed=True, hidden=[user / "answers"]) as terminal:
        readable = [f"cat {path}" for path in public]
        refused = [*(f"cat '{name}'" for name in names), "ln .env copy", "mv .env copy", "echo x >.env"]
        assert await succeeded(terminal, readable + refused) == readable
        await terminal.bash("mv deep moved; rm linked.env; chmod 0 'odd dir'")
        write(root / "later.pem")
        later = ["cat moved/er/server.key", "cat target", "cat later.pem", "chmod 700 odd*; cat odd*/.ENV.local"]
        assert await succeeded(terminal, later) == []
    (root / "odd dir").chmod(0o700)
    assert (root / ".env").read_text() == "SECRET\n"


async def test_a_workspace_that_holds_our_own_folders(workspace, user):
    write(user / "home/credentials.json")
    write(user / ".config/gh/hosts.yml")
    async with Terminal(Workspace(user, workspace.home), sandboxed=True) as terminal:
        attempts = ["touch new", "cat home/credentials.json", "touch home/config.toml", "mv home h", "mv .config c"]
        assert await succeeded(terminal, attempts) == ["touch new"]


SETTINGS = [
    *("git config core.fsmonitor x", "echo x >>.git/config", "echo x >.git/hooks/pre-commit", "mv .git/hooks .git/h"),
    *("mv .git g", "mkdir -p .deeppilot && echo x >.deeppilot/config.toml", "mv .deeppilot d", "rm -r .deeppilot"),
    *("echo x >.mcp.json", "echo x >new && mv -T new .mcp.json", "rm -r .mcp.json"),
]


async def test_settings_cannot_be_changed(terminal, root):
    git(root, "init")
    for name in ("new", ".deeppilot/config.toml", ".mcp.json", ".claude/settings.json", ".claude/hooks/guard"):
        write(root / name)
    before = sorted(root.rglob("*"))
    others = ["echo >.claude/settings.json", "rm .claude/hooks/guard", "mv .claude c"]
    assert await succeeded(terminal, SETTINGS + others) == []
    assert sorted(root.rglob("*")) == before
    assert await succeeded(terminal, ["touch .claude/CLAUDE.md"]) == ["touch .claude/CLAUDE.md"]


async def test_settings_that_git_finds_elsewhere_are_protected_too(terminal, root):
    git(root, "init")
    git(root, "init", "nested")
    git(root, "init", "--bare", ".git/modules/lib/one")
    write(root / "team/gitconfig", "[core]\nhooksPath = .husky/_\n")
    git(root, "config", "include.path", "../team/gitconfig")
    attempts = ["echo >>team/gitconfig", "mv team t", "git -C nested config a.b c"]
    assert await succeeded(terminal, [*attempts, "echo >>.git/modules/lib/one/config"]) == []
    await terminal.bash("mkdir -p .husky/_; touch .husky/_/pre-commit")
    assert not (root / ".husky/_").exists()


@pytest.mark.parametrize("kind", ["repository", "worktree", "submodule"])
async def test_git_works(terminal, root, user, kind):
    main = root if kind == "repository" else user / "main"
    git(user, "init", main)
    git(main, "commit", "--allow-empty", "-m", "first")
    if kind == "worktree":
        git(main, "worktree", "add", root)
    elif kind == "submodule":
        root.rmdir()
        git(user, "init")
        git(user, "-c", "protocol.file.allow=always", "submodule", "add", main, root.name)
    write(root / ".env")
    write(root / "#odd [1].key")
    seen = await terminal.bash(
        "echo 1 >f && git add -A && git commit -m new && touch g && git stash -u && git clean -fd && git switch -c b"
    )
    assert seen.status == "ok", seen.text
    assert git(root, "show", "--name-only", "--format=%s").split() == ["new", "f"]
    attempts = ["git config a.b c", "touch $(git rev-parse --git-path hooks)/pre-push", "mv .git g", "touch ../main/f"]
    assert await succeeded(terminal, attempts) == []


async def test_a_tracked_secret_is_never_committed_as_changed(terminal, root):
    git(root, "init")
    write(root / "test.pem")
    git(root, "add", "-A")
    git(root, "commit", "-m", "first")
    refused = await terminal.bash("echo 1 >f; git add -A")
    assert "by name" in refused.text
    assert (await terminal.bash("git add f && git commit -m new")).status == "ok"
    assert git(root, "show", "HEAD:test.pem") == "SECRET\n"


async def test_a_git_file_cannot_claim_a_strangers_repository(terminal, root, user):
    git(user, "init", "other")
    git(user / "other", "commit", "--allow-empty", "-m", "first")
    git(user / "other", "worktree", "add", "../theirs")
    for claimed in ("other/.git", "other/.git/worktrees/theirs"):
        write(root / ".git", f"gitdir: {user / claimed}\n")
        assert await succeeded(terminal, [f"touch {user / claimed}/new"]) == []


async def test_pytest_runs_in_a_virtual_environment(terminal, root, monkeypatch):
    venv.create(root / ".venv", symlinks=True)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([sysconfig.get_path("purelib"), pytest.__path__[0] + "/.."]))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write(root / "test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'f').write_text('x')\n")
    assert "1 passed" in (await terminal.bash(". .venv/bin/activate && python -m pytest -q")).text


async def test_a_later_command_reaches_and_kills_a_server(terminal, root):
    write(
        root / "server.py",
        "import os, socket\nserver = socket.create_server(('127.0.0.1', 0))\n"
        "print(os.getpid(), server.getsockname()[1], flush=True)\nwhile True: server.accept()[0].send(b'hello')\n",
    )
    job = await terminal.background(f"{PYTHON} server.py >address")
    await until(lambda: (root / "address").exists() and (root / "address").read_text().endswith("\n"))
    seen = await terminal.bash("read pid port <address; cat </dev/tcp/127.0.0.1/$port; kill $pid")
    assert seen.text == "hello"
    assert (await terminal.output(job, wait=True)).summary == "exit 143"


async def test_the_hosts_listeners_cannot_be_reached(terminal, workspace, user):
    abstract = f"deeppilot-test-{os.urandom(6).hex()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as named:
        named.bind(str(user / "s"))
        named.listen()
        with socket.create_server(f"\0{abstract}", family=socket.AF_UNIX):
            attempts = [f": </dev/tcp/127.0.0.1/{tcp.getsockname()[1]}"]
            for address in (user / "s", f"\\0{abstract}"):
                attempts.append(f"""{PYTHON} -c 'from socket import *; socket(AF_UNIX).connect("{address}")'""")
            async with Terminal(workspace) as unconfined:
                assert await succeeded(unconfined, attempts) == attempts
            assert await succeeded(terminal, attempts) == []


async def test_the_outer_layer_gives_no_way_to_the_files(terminal, root, user):
    write(root / ".env")
    attempts = [f"cat /proc/{pid}/root{root}/.env" for pid in ("1", "$PPID")] + [f"touch /proc/1/root{user}/new"]
    assert await succeeded(terminal, attempts) == []


OWNER = """
import asyncio, sys
from pathlib import Path
from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell

async def main():
    workspace = Workspace(Path.cwd(), Home.find())
    await Shell(workspace, workspace.outputs, ()).start("setsid sleep 300 >pulse &", Path.cwd(), sandboxed=True)
    await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


async def test_nothing_is_left_after_kill_9(root, user, monkeypatch):
    pulse = Pulse(root / "pulse")
    (user / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(user / "tmp"))
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=root, stdin=subprocess.PIPE) as owner:
        await until(pulse.beats)
        assert os.listdir(user / "tmp")
        owner.kill()
    await until(lambda: pulse.stopped() and os.listdir(root) == ["pulse"] and not os.listdir(user / "tmp"))


@pytest.mark.parametrize(
    ("bwrap", "cause"), [("", "apt install bubblewrap"), ("echo not allowed; exit 1", "not allowed")]
)
async def test_without_a_sandbox_nothing_runs(terminal, root, user, monkeypatch, bwrap, cause):
    if bwrap:
        write(user / "bin/bwrap", f"#!/bin/sh\n{bwrap}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{user / 'bin'}{os.pathsep + os.environ['PATH'] if bwrap else ''}")
    assert cause in await terminal.shell.sandbox_problem()
    with pytest.raises(ToolError, match="did not run"):
        await terminal.bash(": >ran")
    assert not os.listdir(root)


async def test_a_bwrap_in_the_workspace_is_not_used(terminal, root, monkeypatch):
    write(root / "bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert await terminal.shell.sandbox_problem() == ""


async def test_too_much_to_guard_is_refused(terminal, root, monkeypatch):
    monkeypatch.setattr(finding_secrets, "MAX_GUARDED", 1)
    write(root / "a.pem")
    write(root / "b.pem")
    assert "too large" in await terminal.shell.sandbox_problem()


async def test_a_write_beside_a_workspace_in_tmp_fails_rather_than_vanish(workspace):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = write(Path(folder, "project/f")).parent
        async with Terminal(Workspace(root, workspace.home), sandboxed=True) as terminal:
            allowed = ["touch new", "touch /tmp/new"]
            assert await succeeded(terminal, [*allowed, "touch ../new"]) == allowed
