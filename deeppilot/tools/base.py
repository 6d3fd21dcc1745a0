"""What our tools share: arguments declared once, as a model that gives both the schema and the validation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Json, ToolSpec


class Arguments(BaseModel):
    # An unknown name is more often a misspelt parameter than noise, and ignoring it would change what the call does.
    model_config = ConfigDict(extra="forbid", defer_build=True)


ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


class TypedTool(ABC, Generic[ArgumentsT]):
    name: str
    description: str
    arguments: type[ArgumentsT]
    parallel = False

    @abstractmethod
    async def plan(self, arguments: ArgumentsT, context: CallContext) -> Action:
        """`prepare`, with valid arguments."""

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        return ToolSpec(self.name, self.description, _lean(schema, schema.get("$defs", {})))

    @cached_property
    def argument_names(self) -> tuple[str, ...]:
        """Also those that the schema leaves out."""
        return tuple(field.alias or name for name, field in self.arguments.model_fields.items())

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        try:
            # Models send null for "not given".
            valid = self.arguments.model_validate({name: v for name, v in arguments.items() if v is not None})
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:8])
            required = self.spec.parameters.get("required", ())
            usage = ", ".join(name if name in required else f"{name}?" for name in self.spec.parameters["properties"])
            raise ToolError(f"Invalid arguments. {faults}. Call it as {self.name}({usage}).") from None
        return await self.plan(valid, context)


_NOISE = {"title", "default", "additionalProperties", "$defs"}


def _lean(schema: Json, definitions: Json) -> Json:
    """The schema without what only costs tokens, and without references, which some servers refuse."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {key: value for key, value in definitions.items() if key != name}  # A recursive type ends here.
        return _lean(definitions.get(name, {}) | {k: v for k, v in schema.items() if k != "$ref"}, others)
    lean: dict[str, Any] = {key: value for key, value in schema.items() if key not in _NOISE}
    if "anyOf" in lean:
        options = [_lean(option, definitions) for option in lean.pop("anyOf") if option.get("type") != "null"]
        return lean | (options[0] if len(options) == 1 else {"anyOf": options})
    if "properties" in lean:
        lean["properties"] = {name: _lean(value, definitions) for name, value in lean["properties"].items()}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    return lean
