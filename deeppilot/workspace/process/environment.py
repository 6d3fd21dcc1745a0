"""The variables that keep a command from waiting for a person."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping

LIST_UNEDITED = (
    "[No editor opened, so git took its rebase list unedited. To change the list, set "
    'GIT_SEQUENCE_EDITOR="sed -i.bak 2s/^pick/fixup/" or the like, or run it with terminal: true.]'
)
_MESSAGE_UNEDITED = "[No editor opened, so git took the text that it proposed.]"

_ALWAYS = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
_WITHOUT_TERMINAL = {
    # Git adds the file's name, which the `:` takes.
    "GIT_SEQUENCE_EDITOR": f"echo {shlex.quote(LIST_UNEDITED)} >&2; :",
    "GIT_EDITOR": f"echo {shlex.quote(_MESSAGE_UNEDITED)} >&2; :",
    "EDITOR": "false",
    "VISUAL": "false",
    "TERM": "dumb",
}
# These describe our own terminal. With CDPATH, `cd src` could go elsewhere than where it was judged to go.
_DROPPED = ("GPG_TTY", "COLUMNS", "LINES", "CDPATH", "OLDPWD")


def for_command(inherited: Mapping[str, str], *, terminal: bool) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if name not in _DROPPED}
    return kept | _ALWAYS | (_with_terminal(inherited.get("PATH")) if terminal else _WITHOUT_TERMINAL)


def _with_terminal(path: str | None) -> dict[str, str]:
    # The user's own editor may open a window. Python's newer REPL would indent typed code a second time.
    variables = _WITHOUT_TERMINAL | {"TERM": "xterm", "PYTHON_BASIC_REPL": "1"}
    if editor := next((name for name in ("vi", "nano") if shutil.which(name, path=path)), None):
        variables |= dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), editor)
    return variables
