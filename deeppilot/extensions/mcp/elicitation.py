"""A server's questions for the user, asked as our own are, one field at a time."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import mcp_types as types

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Question
from deeppilot.core.values import Json

Ask = Callable[[Question], Awaitable[tuple[str, ...] | None]]
"""None where nobody is there, and empty where the user declines."""

_MOST_TRIES = 3
_MOST_FIELDS = 100


class _NoAnswerError(Exception):
    def __init__(self, declined: bool) -> None:
        self.declined = declined


async def elicit(server: str, request: types.ElicitRequestParams, ask: Ask) -> types.ElicitResult:
    try:
        if isinstance(request, types.ElicitRequestURLParams):
            # The address is only shown. The user decides whether to open it.
            text = Phrase("mcp.asks_to_open", name=server, url=request.url, message=request.message)
            await _confirm(text, Phrase("mcp.opened"), ask)
            return types.ElicitResult(action="accept")
        return types.ElicitResult(action="accept", content=await _fill_form(server, request, ask))
    except _NoAnswerError as error:
        return types.ElicitResult(action="decline" if error.declined else "cancel")


async def _fill_form(server: str, request: types.ElicitRequestFormParams, ask: Ask) -> Json:
    properties = request.requested_schema.get("properties") or {}
    if len(properties) > _MOST_FIELDS:
        raise _NoAnswerError(declined=False)
    if not properties:
        await _confirm(Phrase("mcp.asks", name=server, message=request.message), Phrase("mcp.accept"), ask)
    content = {}
    for name, schema in properties.items():
        title, description = schema.get("title") or name, schema.get("description")
        label = Phrase("mcp.field_described", title=title, description=description) if description else title
        text = Phrase("mcp.asks_field", name=server, message=request.message, field=label)
        field = _Field(schema, required=name in (request.requested_schema.get("required") or ()))
        if (value := await field.ask(text, ask)) is not None:
            content[name] = value
    return content


async def _confirm(text: str, yes: str, ask: Ask) -> None:
    answer = await ask(Question(text, ((yes, ""), (Phrase("mcp.decline"), ""))))
    if answer != (yes,):
        raise _NoAnswerError(declined=answer is not None)


@dataclass(frozen=True)
class _Field:
    schema: Json
    required: bool

    async def ask(self, text: str, ask: Ask) -> Any:
        """None leaves the field out."""
        choices, default = self._choices(), self.schema.get("default")
        is_list = self.schema.get("type") == "array"
        shortcuts: dict[str, Any] = {}
        if default is not None and default not in choices.values():
            shortcuts[", ".join(map(str, default)) if isinstance(default, list) else str(default)] = default
        if not self.required:
            shortcuts[Phrase("mcp.leave_out")] = None
        options = tuple(
            (label, Phrase("mcp.default") if value is not None and value == default else "")
            for label, value in (choices | shortcuts).items()
            if label
        )
        question = Question(text, options, multiple=is_list)
        for _ in range(_MOST_TRIES):
            answer = await ask(question)
            if not answer:
                raise _NoAnswerError(declined=answer is not None)
            if len(answer) == 1 and answer[0] in shortcuts:
                return shortcuts[answer[0]]
            try:
                values = [
                    self._value(written, choices)
                    for written in answer
                    if written not in shortcuts or written in choices
                ]
                return values if is_list else values[0]
            except ValueError as error:
                question = replace(question, text=Phrase("mcp.asks_again", question=text, expected=str(error)))
        raise _NoAnswerError(declined=False)

    def _choices(self) -> dict[str, Any]:
        """The values by their labels."""
        schema = self.schema.get("items") or self.schema
        if schema.get("type") == "boolean":
            return {Phrase("mcp.yes"): True, Phrase("mcp.no"): False}
        if titled := schema.get("oneOf") or schema.get("anyOf"):
            return {str(one.get("title") or one["const"]): one["const"] for one in titled if "const" in one}
        values = schema.get("enum") or ()
        return dict(zip(map(str, schema.get("enumNames") or values), values, strict=False))

    def _value(self, written: str, choices: dict[str, Any]) -> Any:
        """ValueError says what was expected."""
        schema = self.schema
        if choices:
            for label, value in choices.items():
                if written == label or written.strip().lower() in (label.lower(), str(value).lower()):
                    return value
            raise ValueError(Phrase("mcp.expect_choice"))
        if schema.get("type") not in ("integer", "number"):
            if not schema.get("minLength", 0) <= len(written) <= schema.get("maxLength", math.inf):
                raise ValueError(Phrase("mcp.expect_text"))
            return written
        try:
            number = int(written) if schema["type"] == "integer" else float(written)
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) and schema.get("minimum", number) <= number <= schema.get("maximum", number)):
            raise ValueError(Phrase("mcp.expect_number"))
        return number
