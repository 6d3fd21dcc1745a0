"""The user's clipboard, editor and attention."""

from __future__ import annotations

import base64
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from deeppilot import charsets
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import one_line

_CLIPBOARD_PROGRAMS = (("", "pbcopy"), ("WAYLAND_DISPLAY", "wl-copy"), ("DISPLAY", "xclip -selection clipboard"))


def copy(text: str, send_codes: Callable[[str], None]) -> None:
    """Through the terminal, which also works over SSH, and through a local program, since not every terminal can."""
    data = text.encode(errors="replace")
    send_codes(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    for display, program in () if "SSH_CONNECTION" in os.environ else _CLIPBOARD_PROGRAMS:
        if (not display or os.environ.get(display)) and shutil.which(program.split()[0]):
            threading.Thread(target=_feed, args=(program.split(), data), daemon=True).start()
            return


def _feed(program: list[str], data: bytes) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(program, input=data, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=5)


def notice_codes(message: str) -> str:
    """A desktop notice, in the terminals that have them, and the bell."""
    return f"\x1b]9;DeepPilot: {one_line(message, 100)}\x1b\\\a"


class WindowTitle:
    def __init__(self, send_codes: Callable[[str], None]) -> None:
        self._send_codes = send_codes
        self._shown = ""

    def show(self, title: str) -> None:
        if title != self._shown:
            save_old_title = "" if self._shown else "\x1b[22;0t"
            self._shown = title
            self._send_codes(f"{save_old_title}\x1b]2;{one_line(title)}\x1b\\")

    def put_back(self) -> None:
        """Once the app has left the terminal. One that keeps no old titles is left with none."""
        if self._shown:
            with suppress(OSError):  # The terminal may have gone.
                os.write(1, b"\x1b]2;\x1b\\\x1b[23;0t")


def edit(text: str) -> str:
    """In `$VISUAL` or `$EDITOR`, which needs the terminal to itself. OSError if that fails."""
    editor = _editor()
    with tempfile.TemporaryDirectory(prefix="deeppilot-") as folder:
        (path := Path(folder, "message.md")).write_text(text, "utf-8", "replace")
        if status := subprocess.run(["/bin/sh", "-c", f"{editor} {shlex.quote(str(path))}"]).returncode:
            raise OSError(
                tr(
                    "The editor `{editor}` exited with {status}, so the text is as it was. $EDITOR names it.",
                    editor=editor,
                    status=status,
                )
            )
        return charsets.decode(path.read_bytes()).rstrip("\r\n")


def open_at_line(path: Path, line: int) -> None:
    """Like `edit`, for a file of the user's. Most editors take `+LINE`; the others are known by name."""
    editor = _editor()
    program = os.path.basename(editor.split()[0])
    if program in ("code", "code-insiders", "codium", "cursor", "windsurf"):
        place = ["--goto", f"{path}:{line}"]
    elif program in ("subl", "zed", "hx", "helix"):
        place = [f"{path}:{line}"]
    else:
        place = [f"+{line}", str(path)]
    status = subprocess.run(["/bin/sh", "-c", f"{editor} {shlex.join(place)}"]).returncode
    if status:
        raise OSError(tr("The editor `{editor}` exited with {status}. $EDITOR names it.", editor=editor, status=status))


def _editor() -> str:
    return os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
