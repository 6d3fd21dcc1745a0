"""Near matches and hunks on real source, against what an exact edit and `difflib` give."""

import difflib
import inspect
import random
import textwrap

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.matching import find_changes
from deeppilot.workspace.files.patch_hunks import parse_hunks, place_hunks

LINES = inspect.getsource(textwrap).splitlines(keepends=True)


def applied(text, changes):
    for start, end, new in reversed(changes):
        text = text[:start] + new + text[end:]
    return text


def revised(lines, rng):
    """With one line changed, doubled or removed."""
    at = rng.choice([n for n, line in enumerate(lines) if line.strip()])
    return [*lines[:at], *rng.choice([[lines[at][:-1] + " + 1\n"], [lines[at]] * 2, []]), *lines[at + 1 :]]


def test_a_sloppy_edit_gives_what_the_exact_one_would_or_is_refused():
    rng, text, done = random.Random(1), "".join(LINES), 0
    slips = [
        lambda part: textwrap.indent(part, "  "),
        lambda part: part.replace("\n", " \n").replace("\n \n", "\n\n"),
        lambda part: "".join(
            line.replace("    ", "\t", (len(line) - len(line.lstrip(" "))) // 4) for line in part.splitlines(True)
        ),
    ]
    for _ in range(300):
        start = rng.randrange(len(LINES) - 6)
        old = LINES[start : start + 6]
        if not (old[0].strip() and old[-1].strip()) or text.count("".join(old)) > 1:
            continue
        new, slip = revised(old, rng), rng.choice(slips)
        try:
            changes = find_changes(text, slip("".join(old)), slip("".join(new)), everywhere=False).changes
        except ToolError:
            continue
        done += 1
        expected = "".join([*LINES[:start], *new, *LINES[start + 6 :]])
        assert [line.rstrip() for line in applied(text, changes).split("\n")] == expected.split("\n")
    assert done > 150


def test_the_hunks_of_a_diff_give_its_new_side():
    rng = random.Random(2)
    for _ in range(100):
        old = LINES[rng.randrange(200) :][: rng.choice([3, 40])]
        new = revised(revised(revised(["a\n", "b\n", "c\n", *old], rng), rng), rng)
        patch = "".join(list(difflib.unified_diff(["a\n", "b\n", "c\n", *old], new))[2:])
        for cut in ("", "\n") if patch and old[-1].strip() and new[-1].strip() else ():
            text = "".join(["a\n", "b\n", "c\n", *old]).removesuffix(cut)
            assert applied(text, place_hunks(text, parse_hunks(patch)).changes) == "".join(new).removesuffix(cut)


def test_a_stray_space_is_forgiven_only_in_a_line_that_stays():
    text = "each(k => {\n    if (k) {\n        a(k);\n    }\n });\nend();\n"
    old = "        a(k);\n    }\n});\nend();"
    found = find_changes(text, old, old.replace("a(k);", "b(k);\n        c(k);"), everywhere=False)
    assert applied(text, found.changes) == text.replace("a(k);", "b(k);\n        c(k);")
    for other_old, new in ((old, old.replace("});", "}, 1);")), (old.replace("    }", "}"), "x\n}\n});\nend();")):
        with pytest.raises(ToolError, match="not found"):
            find_changes(text, other_old, new, everywhere=False)
