"""A record of each thing found in the user's and the repository's files, so that none is passed over in silence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from deeppilot.core.phrases import Phrase

ItemKind = Literal["instructions", "skill", "command", "subagent", "rule", "hook", "mcp_server", "setting", "file"]


@dataclass(frozen=True)
class Item:
    kind: ItemKind
    name: str
    """Empty where the file is the item."""
    file: str
    in_use: bool = True
    remark: str = ""
    """Why it is not in use, or which part of it is not."""
    warns: bool = False
    """The remark is shown at every start, and not only in `/status` and `doctor`."""

    @property
    def warning(self) -> Phrase:
        if self.name:
            return Phrase("setup.named_warning", file=self.file, name=self.name, problem=self.remark)
        return Phrase("setup.warning", file=self.file, problem=self.remark)


def unused(kind: ItemKind, name: str, file: str, why: str, *, warns: bool = False) -> Item:
    return Item(kind, name, file, in_use=False, remark=why, warns=warns)
