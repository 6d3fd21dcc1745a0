"""A git that lacks what version 2.25 lacks."""

import os
import shutil

_SCRIPT = """#!/bin/sh
case "$*" in
  *--version*) echo "git version 2.25.1"; exit ;;
  *--show-scope*) echo "error: unknown option 'show-scope'" >&2; exit 129 ;;
esac
unset GIT_CONFIG_COUNT
exec {real} "$@"
"""


def put_old_git_on_path(folder, monkeypatch):
    folder.mkdir()
    (folder / "git").write_text(_SCRIPT.format(real=shutil.which("git")))
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
