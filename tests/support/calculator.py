"""A repository with a failing test, and the replies of a model that mends it."""

import subprocess
import sys

from tests.support.standin import Say, call

TEST_COMMAND = "python -m pytest -q -p no:cacheprovider -p no:asyncio"
ANSWER = """\
The test failed because `add` **subtracted** its arguments:

```python
def add(a, b):
    return a + b
```

Both tests pass now."""


def make_repository(root):
    (root / "calc.py").write_text('def add(a, b):\n    """The sum."""\n    return a - b\n')
    tests = "def test_add():\n    assert add(1, 2) == 3\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    (root / "test_calc.py").write_text(f"from calc import add\n\n\n{tests}")
    (root / ".gitignore").write_text("__pycache__\n.hypothesis\n")
    for words in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "Add the calculator"]):
        subprocess.run(["git", *words], cwd=root, check=True)


def replies(command=TEST_COMMAND):
    return [
        call("read", "The test is about add, so I will look at it first.", file_path="calc.py"),
        call("edit", "It subtracts.", file_path="calc.py", old_string="a - b", new_string="a + b"),
        call("bash", "Now run the tests, to be sure.", command=command),
        Say(ANSWER, "They pass."),
    ]


def passes(root):
    return subprocess.run([sys.executable, *TEST_COMMAND.split()[1:]], cwd=root, capture_output=True).returncode == 0
