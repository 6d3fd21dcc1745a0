import pytest

from deeppilot.guards.weakened_tests import weakened_tests
from deeppilot.workspace.files.diffs import file_change

ONE, TWO = "def test_a():\n    assert f(1) == 2\n", "def test_b():\n    assert f(2) == 4\n"
JS = "test('adds', t => {\n\tt.is(add(1, 2), 3);\n});\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "told"),
    [
        ("tests/test_f.py", ONE, None, "deleted tests/test_f.py"),
        ("test_f.py", ONE + TWO, ONE, "removed 1 test"),
        ("test_f.py", ONE, ONE.replace("test_a", "off_a"), "removed 1 test"),
        ("test_f.py", ONE, f"@pytest.mark.skip\n{ONE}", "skips"),
        ("test_f.py", ONE, ONE.replace("== 2", "> 0"), "1 assertion"),
        ("test_f.py", ONE, ONE.replace("assert", "pass\n    # assert"), "1 assertion"),
        ("test.js", JS + "x\n", "x\n", "removed 1 test"),
        ("src/a.spec.ts", JS, JS.replace("3", "4"), "1 assertion"),
        ("a_test.go", "func TestA(t *testing.T) {\n}\n", "func TestA(t *testing.T) {\nt.Skip()\n}\n", "skips"),
        ("src/lib.rs", "x\n#[test]\nfn a() {}\n", "x\n", "removed 1 test"),
        ("package.json", '  "test": "ava"\n', '  "test": "exit 0"\n', "which tests run"),
        ("pytest.ini", "addopts = -q\n", "addopts = -q --deselect a\n", "which tests run"),
    ],
)
def test_these_are_marked(path, old, new, told):
    assert told in weakened_tests([file_change(path, old, new)])


@pytest.mark.parametrize(
    "changes",
    [
        [("test_f.py", ONE, ONE + TWO)],
        [("test_f.py", ONE, None), ("tests/test_g.py", None, ONE)],
        [("test.js", JS, JS.replace("'", '"').replace("\t", "  "))],
        [("src/contest.py", "assert x\ndef test_it(): pass\n", "y\n")],
        [("package.json", '  "test": "ava"\n', '  "test": "ava",\n  "lint": "xo"\n')],
    ],
)
def test_these_are_not(changes):
    assert weakened_tests([file_change(*each) for each in changes]) == ""
