"""One line of `deeppilot doctor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    part: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    text: str
