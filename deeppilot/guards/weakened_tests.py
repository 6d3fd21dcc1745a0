"""Signs that a change makes the tests pass by asking less of the code. It reads diffs, so it proves nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testing)/|(^|/)(tests?|conftest|test[_-][^/]*)\.\w+$"
    r"|[._-](tests?|spec)\.\w+$|Tests?\.\w+$"
)
_TEST = re.compile(
    r"\bdef (test\w*)|\bfunc (Test\w*)|\b(?:it|test)\s*\(\s*(['\"`].*?['\"`])\s*,|\bit (['\"].*['\"]) do"
    r"|(#\[(?:\w+::)?test\b|@Test\b|\[(?:Fact|Test)\])"
)
_ASSERTION = re.compile(
    r"\b(assert\w*|Assert\w*|expect|should|raises|(EXPECT|ASSERT)_\w+|require\.[A-Z]\w+)\b"
    r"|\bt\.(Error|Fatal|is|true|false|ok|equal|deepEqual|strictEqual|throws)\w*\("
)
_SKIP = re.compile(
    r"\b(mark|pytest|unittest|self)\.(skip|xfail|expectedFailure|importorskip)|@(skip|Disabled|Ignore)|#\[ignore"
    r"|\b(it|test|describe|t)\.(skip|only|todo|failing|Skip)|\bx(it|test|describe)\s*\(|\bskip:\s*true|\bcollect_ignore"
)
_RUNNER_FILE = re.compile(
    r"(^|/)(pyproject\.toml|(pytest|tox)\.ini|setup\.cfg|package\.json|Makefile|(jest|vitest|ava)\.config\.\w+"
    r"|\.mocharc\.\w+)$"
)
_NARROWING = re.compile(
    r"--deselect|--ignore|\s-k\s|testpaths|norecursedirs|PathIgnorePatterns|passWithNoTests|\|\| *true"
)
_TEST_SCRIPT = re.compile(r'\s*"test"\s*:')
_COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*\s)")


def weakened_tests(changes: Sequence[FileChange]) -> str:
    """What looks so, in words; empty if nothing does. A test that only moved to another file does not count."""
    added = [line for change in changes for line in _lines(change, "+")]
    new_tests, new_lines = Counter(_tests_in(added)), Counter(map(_squeezed, added))
    signs = []
    for change in changes:
        gone, came, path = _lines(change, "-"), _lines(change, "+"), change.path
        is_test = bool(_TEST_FILE.search(path))
        tests = Counter(_tests_in(gone) if is_test or path.endswith(".rs") else ()) - new_tests
        assertions = Counter(_squeezed(line) for line in gone if is_test and _ASSERTION.search(line)) - new_lines
        lost_lines = Counter(map(_squeezed, gone)) - new_lines
        if is_test and change.status == "deleted" and (lost_lines or not gone):
            signs.append(Phrase("attempts.deleted_test_file", path=path))
        elif tests:
            signs.append(Phrase("attempts.removed_tests", path=path, count=tests.total()))
        elif (is_test or path.endswith(".rs")) and _count(_SKIP, came) > _count(_SKIP, gone):
            signs.append(Phrase("attempts.skipped_tests", path=path))
        elif assertions:
            signs.append(Phrase("attempts.changed_assertions", path=path, count=assertions.total()))
        elif _RUNNER_FILE.search(path) and _narrows_run(gone, came):
            signs.append(Phrase("attempts.changed_test_run", path=path))
    return Phrase("attempts.weakened", signs=signs[:8]) if signs else ""


def _narrows_run(gone: Sequence[str], came: Sequence[str]) -> bool:
    old, new = ({_squeezed(line) for line in lines if _TEST_SCRIPT.match(line)} for lines in (gone, came))
    return bool(old - new) or _count(_NARROWING, came) > _count(_NARROWING, gone)


def _lines(change: FileChange, sign: str) -> list[str]:
    """Without comments, so that to comment a test out is to remove it."""
    lines = (line[1:] for line in change.diff.split("\n") if line.startswith(sign))
    return [line for line in lines if line.strip() and not _COMMENT.match(line)]


def _tests_in(lines: Sequence[str]) -> list[str]:
    return [_squeezed("".join(found)) for line in lines for found in _TEST.findall(line)]


def _count(pattern: re.Pattern[str], lines: Sequence[str]) -> int:
    return sum(bool(pattern.search(line)) for line in lines)


def _squeezed(line: str) -> str:
    """The same after a formatter has been over it."""
    return re.sub(r"[\s'\"`;,]", "", line)
