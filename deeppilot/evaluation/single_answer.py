"""`--tools none`, the baseline: the files go out with the prompt, and the answer's files are written back."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from deeppilot import charsets
from deeppilot.core.values import Attachment
from deeppilot.evaluation.tasks import entries
from deeppilot.workspace.paths import is_secret

INSTRUCTIONS = (
    "The project's files are attached. For each file that you change or add, write a line `FILE: path` and then the "
    "whole new file in a fenced code block."
)
_LARGEST_FILE = 1 << 20
_NAMED = re.compile(r"FILE[*`]*[:：][*`\s]*([^*`\n]*[^*`\s])[*`\s]*\Z", re.IGNORECASE)


def attachments(root: Path) -> tuple[Attachment, ...]:
    """The text files that `read` would give unasked."""
    found = []
    for path in entries(root):
        name = path.relative_to(root)
        readable = path.is_file() and not (path.is_symlink() or is_secret(path) or ".git" in name.parts)
        if (
            readable
            and path.stat().st_size <= _LARGEST_FILE
            and "\0" not in (text := charsets.decode(path.read_bytes()))
        ):
            found.append(Attachment(str(name), text))
    return tuple(found)


def write_files(answer: str, root: Path) -> None:
    """A file that would lie outside `root`, or cannot be written, is passed over, and the check judges the rest."""
    blocks = [token for token in MarkdownIt().parse(answer) if token.type in ("inline", "fence")]
    for before, fence in pairwise(blocks):
        if (before.type, fence.type) == ("inline", "fence") and (named := _NAMED.search(before.content[-500:])):
            with suppress(OSError, ValueError):
                if (path := Path(os.path.realpath(root / named[1]))).is_relative_to(root):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(fence.content, "utf-8", "replace")
