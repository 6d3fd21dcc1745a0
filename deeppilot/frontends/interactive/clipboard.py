"""Reading the clipboard. A terminal passes on only text, so an image has to come from one of the system's programs."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress

_SECONDS = 10
_PNG = b"\x89PNG\r\n\x1a\n"
_WINDOWS_IMAGE = (
    "Add-Type -AssemblyName System.Windows.Forms; $image = [Windows.Forms.Clipboard]::GetImage(); "
    "if ($image) { $data = New-Object IO.MemoryStream; $image.Save($data, [Drawing.Imaging.ImageFormat]::Png); "
    "[BitConverter]::ToString($data.ToArray()).Replace('-', '') }"
)
# The variable that says such a clipboard is there, and the command.
_IMAGE_READERS = (
    ("WAYLAND_DISPLAY", ["wl-paste", "--type", "image/png"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-t", "image/png", "-o"]),
    ("", ["osascript", "-e", "the clipboard as «class PNGf»"]),
    ("WSL_DISTRO_NAME", ["powershell.exe", "-NoProfile", "-STA", "-Command", _WINDOWS_IMAGE]),
)
_TEXT_READERS = (
    ("WAYLAND_DISPLAY", ["wl-paste", "--no-newline", "--type", "text"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-o"]),
    ("", ["pbpaste"]),
)


def read_image() -> bytes:
    """As PNG; empty if there is none."""
    for output in _outputs(_IMAGE_READERS):
        if output.startswith(_PNG):
            return output
        with suppress(ValueError):  # macOS and Windows give it in hexadecimal.
            data = bytes.fromhex(output.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
            if data.startswith(_PNG):
                return data
    return b""


def read_text() -> str:
    return next(_outputs(_TEXT_READERS), b"").decode(errors="replace")


def _outputs(readers: tuple[tuple[str, list[str]], ...]) -> Iterator[bytes]:
    for variable, command in readers:
        if (not variable or os.environ.get(variable)) and shutil.which(command[0]):
            with suppress(OSError, subprocess.SubprocessError):
                run = subprocess.run(
                    command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
                )
                yield run.stdout
