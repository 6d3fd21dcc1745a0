"""What a server offers, in our own types."""

from __future__ import annotations

from dataclasses import dataclass

from deeppilot.core.ports import ToolError
from deeppilot.core.values import ToolSpec


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    arguments: dict[str, bool]
    """In order, each with whether it is required."""

    @property
    def usage(self) -> str:
        return " ".join(name.upper() if required else f"[{name.upper()}]" for name, required in self.arguments.items())


@dataclass(frozen=True)
class Offers:
    tools: tuple[ToolSpec, ...] = ()
    """As the server names them."""
    prompts: tuple[Prompt, ...] = ()
    has_resources: bool = False
    instructions: str = ""


class NotRunError(ToolError):
    """The server turned a request away unread, so it may be sent again over a new connection."""
