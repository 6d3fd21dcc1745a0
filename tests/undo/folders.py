"""How the stateful test reads and writes its two folders, with nothing of DeepPilot's."""

import os
import subprocess
from pathlib import Path

GIT_VARIABLES = {
    **{f"GIT_{who}_{what}": "a@b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    **{f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
}


def git(folder, *arguments):
    environment = os.environ | GIT_VARIABLES
    return subprocess.run(
        ["git", "--git-dir=.git", *arguments], cwd=folder, env=environment, capture_output=True
    ).stdout


def refs_in(folder):
    return dict(
        line.split()[:0:-1]
        for line in git(folder, "for-each-ref", "--format=x %(objectname) %(refname)").decode().splitlines()
    )


def files_in(folder):
    """Each file's lines and mode, by its path."""
    found = {}
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(above, name) for name in names):
            found[str(path.relative_to(folder))] = (path.read_text().splitlines(), path.stat().st_mode & 0o777)
    return dict(sorted(found.items()))


def users_lines(folder):
    return {line for lines, _ in files_in(folder).values() for line in lines if line.startswith("user")}


def save(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
