"""The translations against the source. `python -m tests.support.catalog` brings the files up to date."""

import ast
import re
from string import Formatter

import pytest

from deeppilot.cli.parser import ARGPARSE_MESSAGES
from tests.support import catalog

each_catalog = pytest.mark.parametrize("path", catalog.PO_FILES, ids=lambda path: path.parts[-3])


def values_of(template):
    if template in ARGPARSE_MESSAGES or "%(" in template or "%s" in template:
        return set(re.findall(r"%(?:\(\w+\))?[sr]", template))
    return {field[1:] for field in Formatter().parse(template) if field[1] is not None}


def test_there_is_a_chinese_catalog():
    assert "zh_CN" in [path.parts[-3] for path in catalog.PO_FILES]


@each_catalog
def test_no_sentence_is_missing_or_stale(path):
    translated = catalog.read(path)
    ours, theirs = set(catalog.source_messages()), {message.id for message in translated if message.id}
    assert (ours - theirs, theirs - ours) == (set(), set())
    assert catalog.untranslated(translated) == []
    assert [message.id for message in translated if message.id and message.fuzzy] == []


@each_catalog
def test_a_translation_has_the_values_of_its_original(path):
    for message in catalog.read(path):
        original = message.id[-1] if message.pluralizable else message.id
        for translation in message.string if message.pluralizable else [message.string]:
            assert not original or not translation or values_of(translation) == values_of(original), original


@each_catalog
def test_a_translation_keeps_what_the_user_has_to_type(path):
    typed = re.compile(r"`[^`]+`|(?<![\w-])--[a-z][a-z-]+|(?<![\w/.:])/[a-z]+\b(?!/)", re.ASCII)
    for message in catalog.read(path):
        original, translation = (
            (message.id[-1], message.string[0]) if message.pluralizable else (message.id, message.string)
        )
        assert not translation or set(typed.findall(original)) <= set(typed.findall(translation)), original


@each_catalog
def test_the_compiled_catalog_is_that_of_the_source(path):
    assert path.with_suffix(".mo").read_bytes() == catalog.compiled(catalog.read(path))


def test_every_call_gives_the_values_that_its_sentence_names():
    for path in catalog.source_files():
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = getattr(getattr(call, "func", None), "id", "")
            if name not in ("tr", "tr_count"):
                continue
            where, templates = f"{path}:{call.lineno}", call.args[: 1 if name == "tr" else 2]
            assert not any(isinstance(one, ast.JoinedStr | ast.BinOp) for one in templates), where
            given = {keyword.arg for keyword in call.keywords} | ({"count"} if name == "tr_count" else set())
            if None not in given and all(isinstance(one, ast.Constant) for one in templates):
                named = {value[0] for one in templates for value in values_of(one.value)}
                assert named <= given <= named | {"count"}, where
