"""A repository with something of everything, and what git itself says about one."""

import os
import subprocess

LIVED_IN = """
git init -q .
for n in 1 2 3; do echo "line $n" >> a.txt; echo $n > b$n.txt; git add .; git commit -qm "commit $n"; done
git tag -a v1 -m first HEAD~2; git gc -q
git checkout -qb side; echo side > side.txt; git add .; git commit -qm "only on side"; git checkout -q main
git remote add origin ../origin.git; git update-ref refs/remotes/origin/main HEAD~1
for n in 1 2; do echo "stashed $n" >> a.txt; git stash push -qm "stash $n"; done
echo staged >> b1.txt; git add b1.txt; echo unstaged >> b1.txt
printf '#!/bin/sh\\n' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit
"""
_FACTS = {
    "head": "git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD",
    "refs": "git for-each-ref --format='%(refname) %(objectname)'",
    "stash": "git stash list --format='%H %gs'",
    "index": "git ls-files --stage",
    "settings": "git config --local --list | sort",
    "hooks": 'cd "$(git rev-parse --git-path hooks)" && for f in *; do test -x $f && cksum $f; done',
    "operation": "git rev-parse -q --verify MERGE_HEAD; ls -d $(git rev-parse --git-path rebase-merge)",
}


def sh(folder, script, check=True):
    environment = os.environ | {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_EDITOR": "true"}
    command = ["bash", "-ec" if check else "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip()


def git_facts(folder):
    """All that a user would call the repository's state."""
    script = "; printf '\\0'; ".join(f"({command})" for command in _FACTS.values())
    return dict(zip(_FACTS, sh(folder, script, check=False).split("\0"), strict=True))


def assert_sound(folder):
    assert "missing" not in sh(folder, "git fsck --full --no-dangling 2>&1")
