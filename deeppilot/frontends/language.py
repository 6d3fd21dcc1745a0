"""The one way by which our own words reach a screen: as whole sentences with named values, so that they translate.

The language belongs to the process, as the terminal does. Nothing that is logged or sent to the model passes here.
"""

from __future__ import annotations

import gettext
import os
from collections.abc import Iterable, Mapping
from typing import Any

from deeppilot.core.phrases import Phrase, english

CATALOGS = os.path.join(os.path.dirname(__file__), "locale")
DOMAIN = "deeppilot"
_LOCALES = {"zh": "zh_CN"}

_catalog = gettext.NullTranslations()
_locale = ""


def use_language(setting: str) -> None:
    """`setting` is `en`, `zh`, or `auto` for the language of the user's locale."""
    global _catalog, _locale
    _locale = _LOCALES.get(_language_of_locale() if setting == "auto" else setting, "")
    _catalog = gettext.translation(DOMAIN, CATALOGS, [_locale]) if _locale else gettext.NullTranslations()


def catalog_locale() -> str:
    """Such as `zh_CN`. Empty for English."""
    return _locale


def _language_of_locale() -> str:
    """Read as text, since the locale is often not installed in a container or over SSH."""
    chosen = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return chosen.lower().replace("-", "_").partition(".")[0].partition("_")[0]


def tr(template: str, /, **values: Any) -> str:
    """`template` is a literal for `str.format`, or one that was marked with `translatable`."""
    return _filled(_catalog.gettext(template) if template else "", values)


def tr_count(singular: str, plural: str, count: int, /, **values: Any) -> str:
    """Both templates may use `{count}`."""
    return _filled(_catalog.ngettext(singular, plural, count), {"count": count, **values})


def translatable(template: str) -> str:
    """Marks text in a table, which is built before the language is known. Pass it to `tr` when it is shown."""
    return template


def worded(text: str) -> str:
    """A `Phrase` in the user's language, and other text as it is. Joining or cutting loses a phrase's code."""
    if not (_locale and isinstance(text, Phrase)):
        return text
    wording = english(text.code)
    if isinstance(wording, str):
        return _filled(_catalog.gettext(wording), text.values)
    return _filled(_catalog.ngettext(wording[0], wording[1], text.values["count"]), text.values)


def listed(items: Iterable[object]) -> str:
    return tr(", ").join(str(_shown(item)) for item in items)


def _filled(template: str, values: Mapping[str, Any]) -> str:
    return template.format_map({name: _shown(value) for name, value in values.items()})


def _shown(value: object) -> object:
    if isinstance(value, Phrase | Exception):
        return worded(str(value))
    return listed(value) if isinstance(value, tuple) else value
