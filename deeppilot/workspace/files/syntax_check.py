"""Whether a change broke a file that parsed before."""

from __future__ import annotations

import ast
import json
import warnings

_LARGEST = 1_000_000  # A parser holds the interpreter's lock, and with it the screen.
_LANGUAGES = {".py": "Python", ".pyi": "Python", ".json": "JSON", ".toml": "TOML"}


def syntax_warning(suffix: str, old: str | None, new: str) -> str:
    """A sentence for the model, or nothing. `old` is None for a new file."""
    language = _LANGUAGES.get(suffix.lower())
    if not language or max(len(new), len(old or "")) > _LARGEST:
        return ""
    fault = _fault(language, new)
    if not fault or (_fault(language, old) if old is not None else not new):
        return ""
    return f"Warning: the file now has a {language} syntax error: {fault}"


def _fault(language: str, text: str) -> str:
    try:
        if language == "Python":
            with warnings.catch_warnings(action="ignore"):  # They would be printed over the screen.
                ast.parse(text)
        elif language == "JSON":
            json.loads(text)
        else:
            import tomllib

            tomllib.loads(text)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except ValueError as error:
        return str(error)
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    return ""
