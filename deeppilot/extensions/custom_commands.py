"""From `/name arguments` to a message: the command's text with its arguments, and the output of its inline commands."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.context.documents import outside_code
from deeppilot.core.events import UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Tool, ToolError
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Attachment
from deeppilot.extensions.library import Document
from deeppilot.settings.other_agents.placeholders import Placeholders, counts_from_zero, variables

_LONGEST_PROMPT = 16 << 20
# Code is matched first, so that an `@` inside it stays as it is.
_FILE_MENTION = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]+`|(?<![\w.@-])@(?P<name>\w[\w./-]*\w)", re.ASCII)


@dataclass(frozen=True)
class CustomCommand:
    """As a front end lists it."""

    name: str
    description: str
    argument_hint: str = ""


@dataclass(frozen=True, slots=True)
class InlineCommand(Attachment):
    """Goes with a message until its turn begins. `name` is how it stands in the text, and `text` is the command."""


def split(typed: str) -> tuple[str, str]:
    """The name and the arguments of `/name arguments`. Both are empty for any other text."""
    name = re.match(r"/(\S+)", typed)
    return (name[1], typed[name.end() :].strip()) if name else ("", "")


def expand(document: Document, typed: str, root: Path, session_id: str) -> tuple[str, tuple[InlineCommand, ...]]:
    """`typed` is what follows the name. ToolError if the result would be too long."""
    if len(typed) * document.body.count("$") > _LONGEST_PROMPT:
        raise ToolError(Phrase("setup.huge_prompt"))
    placeholders = Placeholders(
        typed,
        variables(str(document.path.parent), str(root), session_id),
        names=document.argument_names,
        from_zero=counts_from_zero(outside_code(document.body, spans=False)),
    )
    text, commands = placeholders.fill(_with_own_files(document, root) if document.is_skill else document.body)
    if typed and not placeholders.took_arguments:
        text += f"\n\n{typed}"
    if document.is_skill:
        text += f"\n\n(From the skill {document.name}, whose folder is {document.path.parent}.)"
    return text.strip(), tuple(InlineCommand(written, command) for written, command in commands.items())


def _with_own_files(skill: Document, root: Path) -> str:
    """Its body, where each `@name` that the workspace lacks and the skill's folder has leads to that file."""

    def located(found: re.Match[str]) -> str:
        name = found["name"]
        if not name or os.path.exists(root / name) or not os.path.isfile(path := skill.path.parent / name):
            return found[0]
        return f'@"{path}"'

    return _FILE_MENTION.sub(located, skill.body)


class InlineCommands(Supervisor):
    """Runs them as the turn begins. Each passes the hooks and the gate, like a command of the model's."""

    def __init__(self, bash: Tool) -> None:
        self._bash = bash

    async def revise_message(self, agent: AgentView, message: UserMessage) -> UserMessage:
        outputs = {}
        for command in message.attachments:
            if isinstance(command, InlineCommand):
                result = await agent.run_command(self._bash, command.text, None)
                failure = f"[The command `{command.text}` gave no result: {result.text}]"
                outputs[command.name] = result.text if result.status == "ok" else failure
        if not outputs:
            return message
        # In one pass, so that no output is itself searched.
        text = re.sub("|".join(map(re.escape, outputs)), lambda found: outputs[found[0]], message.text)
        files = tuple(one for one in message.attachments if not isinstance(one, InlineCommand))
        return replace(message, text=text, attachments=files)
