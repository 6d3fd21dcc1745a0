"""Brings the translations up to date with the source: `python -m tests.support.catalog`.

It adds each new sentence to the .po file with an empty translation, drops those that are gone, and compiles the .mo.
"""

import ast
import importlib
import io
import pkgutil
from pathlib import Path

from babel.messages import Catalog, mofile, pofile

import deeppilot
from deeppilot.core import phrases
from deeppilot.frontends.language import CATALOGS, DOMAIN

PACKAGE = Path(deeppilot.__file__).parent
PO_FILES = sorted(Path(CATALOGS).glob(f"*/LC_MESSAGES/{DOMAIN}.po"))
_TEMPLATES_TAKEN = {"tr": 1, "translatable": 1, "tr_count": 2}


def source_files():
    return sorted(path for path in PACKAGE.rglob("*.py") if "examples" not in path.parts)


def source_messages():
    """Each sentence, or pair of singular and plural, with the first file that has it."""
    found = {}
    for path in source_files():
        calls = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            templates = call.args[: _TEMPLATES_TAKEN.get(getattr(call.func, "id", ""), 0)]
            if templates and all(isinstance(one, ast.Constant) for one in templates):
                texts = tuple(one.value for one in templates)
                found.setdefault(texts if len(texts) == 2 else texts[0], path.relative_to(PACKAGE).as_posix())
    for module in pkgutil.iter_modules(phrases.__path__):
        for wording in importlib.import_module(f"{phrases.__name__}.{module.name}").WORDINGS.values():
            found.setdefault(wording, f"core/phrases/{module.name}.py")
    return found


def read(path):
    with path.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalog):
    data = io.BytesIO()
    mofile.write_mo(data, catalog)
    return data.getvalue()


def updated(old):
    new = Catalog(locale=old.locale, header_comment=old.header_comment, fuzzy=False)
    new.mime_headers = old.mime_headers
    for message, file in source_messages().items():
        kept = old.get(message)
        empty = ("",) * new.num_plurals if isinstance(message, tuple) else ""
        new.add(message, kept.string if kept and kept.id == message else empty, locations=[(file, None)]).flags.clear()
    return new


def write(path, catalog):
    with path.open("wb") as file:
        pofile.write_po(file, catalog, width=0, include_lineno=False)
    path.with_suffix(".mo").write_bytes(compiled(read(path)))


def untranslated(catalog):
    return [one.id for one in catalog if one.id and not all(one.string if one.pluralizable else [one.string])]


if __name__ == "__main__":
    for po_file in PO_FILES:
        write(po_file, updated(read(po_file)))
        print(f"{po_file}: {len(untranslated(read(po_file)))} sentences to translate")
