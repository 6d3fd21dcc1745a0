"""The one way by which our own words reach a screen: as whole sentences with named values, so that they translate."""

from __future__ import annotations

from typing import Any


def tr(template: str, /, **values: Any) -> str:
    """`template` is a literal for `str.format`, or one that was marked with `translatable`."""
    return template.format_map(values)


def tr_count(singular: str, plural: str, count: int, /, **values: Any) -> str:
    """Both templates may use `{count}`."""
    return tr(singular if count == 1 else plural, count=count, **values)


def translatable(template: str) -> str:
    """Marks text in a table, which is built before the language is known. Pass it to `tr` when it is shown."""
    return template
