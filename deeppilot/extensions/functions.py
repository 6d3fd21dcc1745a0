"""A tool made from a typed Python function."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import create_model

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool


class FunctionTool(TypedTool[Arguments]):
    """We cannot see what the function does, so it asks and is checkpointed like any outside tool."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.name = getattr(function, "__name__", "")
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise ValueError(f"A tool's name takes up to 64 ASCII letters, digits, _ and -, unlike {self.name!r}.")
        self.description = inspect.getdoc(function) or self.name
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{self.name}: the parameter {name} must be annotated, and take a value by name.")
            fields[name] = (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        self.arguments = create_model(self.name, __base__=Arguments, **fields)

    async def plan(self, arguments: Arguments, context: CallContext) -> Action:
        async def run() -> Observation:
            try:
                result = await asyncio.to_thread(self._function, **dict(arguments))
                result = await result if inspect.isawaitable(result) else result
            except Exception as error:
                raise ToolError(f"{type(error).__name__}: {error}") from error
            return Observation(
                result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
            )

        shown = arguments.model_dump_json(exclude_unset=True)
        return Action(Intent(self.name, "external", shown, detail=shown), run)
