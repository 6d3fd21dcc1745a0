"""A tool made from a typed Python function."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args, get_type_hints

from pydantic import Field, PydanticUserError, create_model
from pydantic_core import to_json

from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Observation
from deeppilot.extensions.external import ExternalContext, external_intent
from deeppilot.tools.base import Arguments, TypedTool


class FunctionTool(TypedTool[Arguments]):
    """We cannot see what the function does, so it asks and is checkpointed like any outside tool."""

    def __init__(self, function: Callable[..., object], external: ExternalContext) -> None:
        self.name = getattr(function, "__name__", "").lower()  # As rules spell it.
        if not re.fullmatch(r"[a-z0-9_-]{1,64}", self.name):
            raise ValueError(f"A tool's name takes up to 64 ASCII letters, digits, _ and -, unlike {self.name!r}.")
        self.description = inspect.getdoc(function) or self.name
        self._function, self._external = function, external
        self._parameters = _parameters(function)
        try:
            fields: dict[str, Any] = {key: _field(function, parameter) for key, parameter in self._parameters.items()}
            self.arguments = create_model(self.name, __base__=Arguments, **fields)
            _ = self.spec  # A bad type is to fail now, not in the first step.
        except PydanticUserError as error:
            raise TypeError(f"{self.name}: a parameter has a type that JSON cannot carry. {error}") from None

    async def plan(self, arguments: Arguments, context: CallContext) -> Action:
        given = {
            parameter.name: getattr(arguments, key)
            for key, parameter in self._parameters.items()
            if key in arguments.model_fields_set or parameter.default is parameter.empty
        }

        async def run() -> Observation:
            try:
                result = await self._call(given)
                text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
            except Exception as error:
                return self._external.observation(f"{type(error).__name__}: {error}", failed=True)
            return self._external.observation(text)

        shown = arguments.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return Action(external_intent(self.name, shown), run)

    async def _call(self, given: dict[str, Any]) -> object:
        thread = asyncio.ensure_future(asyncio.to_thread(lambda: self._function(**given)))
        try:
            result = await asyncio.shield(thread)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and the checkpoint that follows has to see what it did.
            with suppress(Exception):
                if inspect.iscoroutine(unstarted := await thread):
                    unstarted.close()
            raise
        return await result if inspect.isawaitable(result) else result


def _parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """By field name. Their own names are aliases, since pydantic reserves some, such as `json` and `schema`."""
    return {f"p{index}": parameter for index, parameter in enumerate(inspect.signature(function).parameters.values())}


def _field(function: Callable[..., object], parameter: inspect.Parameter) -> tuple[Any, Any]:
    name, hints = parameter.name, get_type_hints(function, include_extras=True)
    if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"{function.__name__}: the parameter {name} must be annotated, and take a value by name.")
    # A null from the model counts as "not given", so what may be None cannot be required.
    optional = parameter.default is not parameter.empty or type(None) in get_args(get_type_hints(function)[name])
    return hints[name], Field(None if optional else ..., alias=name)
