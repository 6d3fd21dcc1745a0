"""A command's output: its head and tail as readable text, and the whole in a capped file, in flat memory."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from deeppilot import charsets
from deeppilot.core.masking import MASK
from deeppilot.settings.places import private_folder

HEAD_BYTES, TAIL_BYTES = 12_000, 16_000
FILE_BYTES = 64 << 20
_WINDOW = 128 << 10  # Raw bytes kept at each end: more than is shown, since colours and redraws boil down.
_LIVE_BYTES, LIVE_LINES = 4096, 20

_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0-9A-B]|[78=>])")
_LINE_START = re.compile(rb"\x1b\[[01]?G")
_OPEN_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*)?\Z")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f]")


class Capture:
    def __init__(self, path: Path, secrets: Collection[str] = ()) -> None:
        """`secrets` are masked here, since the journal sees neither the file nor a key that a cut has broken."""
        self.total = 0
        self._secrets = [os.fsencode(secret) for secret in secrets]
        self._held = b""  # The end of the last write, if it may be the start of a secret.
        self._path = path
        self._unsaved = bytearray()  # Most output is short, and never needs the file.
        self._saved = 0
        self._save_error = ""
        self._lines = 0
        self._latest = b""
        # These hold what came since the last `take`.
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._first_line = 0

    def add(self, data: bytes) -> None:
        data, held = self._held + data, 0
        for secret in self._secrets:
            data = data.replace(secret, MASK.encode())
        for secret in self._secrets:
            held = next((size for size in range(len(secret) - 1, held, -1) if data.endswith(secret[:size])), held)
        self._held = data[len(data) - held :]
        self._keep(data[: len(data) - held])

    def _keep(self, data: bytes) -> None:
        self.total += len(data)
        self._size += len(data)
        self._latest = (self._latest + data[-_LIVE_BYTES:])[-_LIVE_BYTES:]
        self._lines += data.count(b"\n")
        room = _WINDOW - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_WINDOW]
        if not self._save_error:
            self._unsaved += data[: FILE_BYTES - self._saved - len(self._unsaved)]
            if len(self._unsaved) > _WINDOW:
                self._save()

    def glimpse(self) -> str:
        """The last few lines, whether or not they have been taken."""
        data = self._latest
        if self.total > len(data):
            data = _from_line_start(data)
        return "\n".join(readable(_without_open_end(data)).rstrip("\n").split("\n")[-LIVE_LINES:])

    def take(self, *, more_to_come: bool = False) -> str:
        """What came since the last call. If it is long, a note stands in for its middle."""
        if not more_to_come or len(self._held) < 8:  # So few bytes give nothing away, and are likely no key.
            self._keep(self._held)
            self._held = b""
        head, tail, size, first_line = bytes(self._head), bytes(self._tail), self._size, self._first_line
        whole = size == len(head) + len(tail)
        if whole:
            tail = head + tail
        ready = _without_open_end(tail) if more_to_come else tail
        self._head, self._tail = bytearray(tail[len(ready) :]), bytearray()
        self._size, self._first_line = len(self._head), self._lines
        if self._saved:
            self._save()
        if whole:
            start = end = readable(ready).encode()
            if len(start) <= HEAD_BYTES + TAIL_BYTES:
                return start.decode()
        else:
            start, end = readable(_without_open_end(head)).encode(), readable(_from_line_start(ready)).encode()
        start = start[: start.rfind(b"\n", HEAD_BYTES // 2, HEAD_BYTES) + 1 or HEAD_BYTES]
        if len(end) > TAIL_BYTES:
            end = _from_line_start(end[-TAIL_BYTES:])
        first = first_line + start.count(b"\n") + 1
        last = max(first, self._lines - end.count(b"\n"))
        note = f"[Cut here: about {size - len(start) - len(end):,} bytes, in lines {first} to {last}. {self._rest()}]"
        return "\n".join((start.decode(errors="ignore").removesuffix("\n"), note, end.decode(errors="ignore")))

    def save(self) -> Path:
        """Writes all so far to the file, which is returned, even if it is short."""
        self._keep(self._held)
        self._held = b""
        with suppress(OSError):
            private_folder(self._path.parent)
        self._save()
        return self._path

    def _rest(self) -> str:
        self._save()
        if self._save_error:
            return f"The output could not be saved: {self._save_error}."
        if self._saved < self.total:
            return f"{self._path} has only the first {self._saved:,} bytes. For more, redirect the output to a file."
        return f"{self._path} has the whole output, to read or search."

    def _save(self) -> None:
        try:
            if self._unsaved:
                private_folder(self._path.parent)
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
                    self._saved += file.write(self._unsaved)
        except OSError as error:
            self._save_error = error.strerror or str(error)
        self._unsaved.clear()


def readable(data: bytes) -> str:
    """Text without terminal codes, where a line that was redrawn has its last state."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = charsets.decode(data).encode()
    data = _ESCAPES.sub(b"", _LINE_START.sub(b"\r", data))
    if b"\r" in data:
        data = b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in data.split(b"\n"))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = _decode_mixed(data.split(b"\n"))
    return _CONTROLS.sub(lambda control: chr(0x2400 + ord(control[0])), text)


def _decode_mixed(lines: list[bytes]) -> str:
    """Several programs may write to one pipe. Lines that are not UTF-8 are judged together, for more evidence."""
    texts = [line.decode(errors="replace") for line in lines]
    odd = [number for number, text in enumerate(texts) if "\ufffd" in text]
    # The wide characters of a legacy encoding are now and then valid UTF-8 by chance, as two-byte letters.
    doubtful = [n for n, text in enumerate(texts) if not text.isascii() and (max(text) < "\u0800" or "\ufffd" in text)]
    chosen = doubtful if len(doubtful) < 2 * len(odd) else odd
    decoded = charsets.decode(b"\n".join(lines[number] for number in chosen)).split("\n")
    if len(decoded) == len(chosen):
        for number, text in zip(chosen, decoded, strict=True):
            texts[number] = text
    return "\n".join(texts)


def _from_line_start(data: bytes) -> bytes:
    """Drops the broken line that a cut left at the start, or only the broken character if that line is long."""
    if line_end := data.find(b"\n", 0, len(data) // 2) + 1:
        return data[line_end:]
    return data[:3].lstrip(bytes(range(0x80, 0xC0))) + data[3:]


def _without_open_end(data: bytes) -> bytes:
    """Drops a last character or terminal code whose other bytes are still to come."""
    if code := _OPEN_ESCAPE.search(data, max(0, len(data) - 32)):
        return data[: code.start()]
    line = data[data.rfind(b"\n") + 1 :]
    for encoding in ("utf-8", "gb18030"):
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            decoder.decode(_from_line_start(line) if encoding == "utf-8" and len(line) == len(data) else line)
        except UnicodeDecodeError:
            continue
        return data[: len(data) - len(decoder.getstate()[0])]
    return data
