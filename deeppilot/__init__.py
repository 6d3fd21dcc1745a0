"""DeepPilot, a terminal coding agent. The names in `__all__` are its whole public Python surface."""

from deeppilot.version import __version__ as __version__

# Not even `typing` is imported: the command has not yet taken the workspace off the import path.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from deeppilot.api import Session
    from deeppilot.core import events
    from deeppilot.core.ports import Answer, Approval, Question
    from deeppilot.session.log import SessionError
    from deeppilot.settings.schema import SettingsError

__all__ = ["Answer", "Approval", "Question", "Session", "SessionError", "SettingsError", "events"]

_HOMES = {
    "Session": "api",
    "Answer": "core.ports",
    "Approval": "core.ports",
    "Question": "core.ports",
    "SessionError": "session.log",
    "SettingsError": "settings.schema",
}


def __getattr__(name: str) -> "Any":
    # On demand, since the command imports this package too, and must start fast.
    import importlib

    if name == "events":
        return importlib.import_module("deeppilot.core.events")
    if name in _HOMES:
        return getattr(importlib.import_module(f"deeppilot.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'deeppilot' has no attribute {name!r}")
