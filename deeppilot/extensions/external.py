"""The border with code that is not ours: the environment that it gets, and what the model sees of its results."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.core.masking import real_keys, without_keys
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment, Intent, Json, Observation
from deeppilot.settings.places import private_folder
from deeppilot.workspace.files.reading import attach
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.capture import HEAD_BYTES, TAIL_BYTES, Capture

_LONGEST_SUMMARY = 200


def external_intent(tool: str, arguments: Json) -> Intent:
    """We cannot see what the tool will do, so the person is shown all that it is given."""
    line, whole = (json.dumps(arguments, ensure_ascii=False, indent=indent) for indent in (None, 2))
    return Intent(tool, "external", line[:_LONGEST_SUMMARY] if arguments else "", detail=whole)


@dataclass(frozen=True)
class ExternalContext:
    workspace: Workspace
    outputs: Path
    """This session's folder for what is too long for an observation."""
    key_variables: Collection[str]
    keys: Collection[str]
    """This and `key_variables` may grow during the session."""

    def environment(self) -> dict[str, str]:
        return without_keys({**os.environ, **self.workspace.variables}, self.key_variables, self.keys)

    def observation(self, text: str, *, failed: bool = False, images: tuple[Attachment, ...] = ()) -> Observation:
        """A long result keeps its head and tail, and the whole goes to a file, as a command's output does."""
        summary = Phrase("tools.lines", count=text.rstrip("\n").count("\n") + 1) if text else Phrase("tools.no_output")
        if len(data := text.encode(errors="replace")) > HEAD_BYTES + TAIL_BYTES:
            capture = Capture(self._new_file("txt"), real_keys(self.keys))
            capture.add(data)
            text = capture.take()
        if failed:
            return Observation(f"Error: {text}", "failed", text.partition("\n")[0][:_LONGEST_SUMMARY], images)
        return Observation(text, summary=summary, images=images)

    def binary(self, name: str, encoded: str) -> Attachment:
        """Saves base64 content, and attaches it as `read` would. What cannot be shown is described, with its path."""
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            return Attachment(name, f"[{name} is left out: it is not valid base64.]")
        path = self._new_file("bin")
        private_folder(path.parent)
        path.touch(0o600)
        path.write_bytes(data)
        try:
            return replace(attach(self.workspace, path), name=name)
        except ToolError as error:
            return Attachment(name, f"[{name} is saved, but cannot be shown: {error}]")

    def _new_file(self, suffix: str) -> Path:
        return self.outputs / f"result-{os.urandom(4).hex()}.{suffix}"
