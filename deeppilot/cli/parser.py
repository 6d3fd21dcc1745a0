"""argparse in the user's language, with help that wraps by a terminal's cells."""

from __future__ import annotations

import argparse
import gettext
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from deeppilot.frontends.language import CATALOGS, DOMAIN, catalog_locale, translatable

# What argparse itself says. It asks gettext for these, so our catalog can hold them.
ARGPARSE_MESSAGES = (
    translatable("usage: "),
    translatable("options"),
    translatable("positional arguments"),
    translatable("show this help message and exit"),
    translatable("%(prog)s: error: %(message)s\n"),
    translatable("argument %(argument_name)s: %(message)s"),
    translatable("unrecognized arguments: %s"),
    translatable("the following arguments are required: %s"),
    translatable("not allowed with argument %s"),
    translatable("expected one argument"),
    translatable("invalid choice: %(value)r (choose from %(choices)s)"),
    translatable("invalid %(type)s value: %(value)r"),
)


@contextmanager
def argparse_translated() -> Iterator[None]:
    """gettext takes the language from the environment, which is put back so that no command inherits it."""
    if not catalog_locale():
        yield
        return
    domain, language = gettext.textdomain(), os.environ.get("LANGUAGE")
    gettext.bindtextdomain(DOMAIN, CATALOGS)
    gettext.textdomain(DOMAIN)
    os.environ["LANGUAGE"] = catalog_locale()
    try:
        yield
    finally:
        gettext.textdomain(domain)
        if language is None:
            del os.environ["LANGUAGE"]
        else:
            os.environ["LANGUAGE"] = language


class Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        """argparse counts characters, so a line of Chinese can come out twice too wide."""
        text = super().format_help()
        if text.isascii():
            return text
        width = shutil.get_terminal_size().columns - 1
        return "".join(f"{row}\n" for line in text.splitlines() for row in _wrapped(line, width))


def _wrapped(line: str, width: int) -> Iterator[str]:
    """The rows after the first start under the line's last column."""
    from deeppilot.frontends.render.lines import cells, wrap

    last_column = line.rpartition("  ")[2].lstrip()
    start = line[: len(line) - len(last_column)]
    for number, row in enumerate(wrap([(last_column, "")], max(width - cells(start), 20))):
        yield ((" " * cells(start) if number else start) + row.text).rstrip()
