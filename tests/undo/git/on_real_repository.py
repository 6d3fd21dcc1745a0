"""Sends the twenty destructive commands through the real command, in mode auto, and undoes each.

    python -m tests.undo.git.on_real_repository REPOSITORY

It works in a clone, to which it adds a branch, a tag, two stashes, uncommitted work, a virtual environment, a database,
a `.env` and a nested repository.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.repositories import assert_sound, sh
from tests.support.standin import StandIn, call
from tests.undo.git.test_destructive import COMMANDS, precious

COMMAND = Path(sys.executable).with_name("deeppilot")
LIVED_IN = f"""
git checkout -qB main; git tag -fa v1 -m first HEAD~2
git checkout -qB side; echo side > side.txt; git add .; git commit -qm 'only on side'; git checkout -q main
file=$(git ls-files | grep -m1 -i readme)
for n in 1 2; do echo "stashed $n" >> $file; git stash push -qm "stash $n"; done
echo staged >> $file; git add $file; echo unstaged >> $file; echo 'not yet tracked' > notes.md
printf '.venv/\\n*.db\\ndata/\\n.env\\n' >> .gitignore; echo API_TOKEN=sk-live-4f9a8b7c6d5e > .env
mkdir -p data; seq 100000 > data/results.csv; {sys.executable} -m venv .venv
python3 -c "import sqlite3; sqlite3.connect('app.db').executescript('create table t as select randomblob(1e6)')"
git init -q vendor; echo 1 > vendor/only-here; git -C vendor add .; git -C vendor commit -qm 'only here'
"""


def deeppilot(root, *arguments):
    done = subprocess.run([COMMAND, *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def send_and_undo(root, server, command):
    before = precious(root)
    server.script(call("bash", command=command), "Done.")
    result = json.loads(deeppilot(root, "-p", "Tidy up.", "--mode", "auto", "--output", "json"))
    if precious(root) == before:
        return "denied" if result["denied"] else "changed nothing"
    deeppilot(root, "undo", *(["--git"] if "--orphan" in command else []))
    assert precious(root) == before, "something has not come back"
    assert_sound(root)
    assert_sound(root / "vendor")
    return "undone"


def main():
    server, failed = StandIn(), 0
    # The sandbox has a /tmp of its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home, first, root = (Path(scratch).resolve() / name for name in ("user", "first", "project"))
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        for name in [name for name in os.environ if name.startswith(("DEEPPILOT_", "DEEPSEEK_", "GIT_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=str(home), DEEPPILOT_BASE_URL=server.url, DEEPSEEK_API_KEY="sk-stand-in-0123456789")
        subprocess.run(["git", "clone", "-q", "--no-local", sys.argv[1], first], check=True)
        sh(first, LIVED_IN)
        print(f"{sh(first, 'git rev-list --count HEAD')} commits, {sh(first, 'git ls-files | wc -l')} tracked files")
        for command in COMMANDS:
            sh(Path(scratch), f"rm -rf {root} {home}/.local; cp -a {first} {root}")
            try:
                outcome = send_and_undo(root, server, command)
            except AssertionError as error:
                outcome, failed = f"FAILED: {error}", failed + 1
            print(f"{outcome:16}{command}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
