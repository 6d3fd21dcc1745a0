"""One glob means the same to a rule, to a search and to bash."""

import subprocess
from pathlib import Path

import pytest

from deeppilot.permissions.rules import parse_rule
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.search.patterns import Glob, glob_choices
from tests.support.events import results
from tests.support.standin import call

NAMES = [".private", "_private", "xprivate", "-private", "]private", "7private", "密private", "a.b", "ab", "a-b", "b"]
GLOBS = [
    *(
        f"{start}private"
        for start in ("[._]", "[!._]", "[^._]", "[]x]", "[x-]", "[密秘]", "[[:digit:]_]", "?", "[.-9]")
    ),
    *("a[.-]b", "{a{.,-},}b", "*[.]*", r"a\.b", "[a-c]*b", "[x-a]*", r"[\]]*"),
]


def by_rule(glob, names, effect="deny"):
    rule = parse_rule(f"read({glob})", effect)
    return {name for name in names if rule.matches_path(f"/w/{name}", Path("/w"))}


@pytest.mark.parametrize("glob", GLOBS)
def test_rules_and_searches_read_a_glob_as_bash_does(root, glob):
    for name in NAMES:
        (root / name).touch()
    script = f"LC_ALL=C.UTF-8; shopt -s dotglob nullglob; printf '%s\\n' {glob}"
    expected = set(subprocess.check_output(["bash", "-c", script], cwd=root, text=True).split())
    if glob == "[x-a]*":  # To git, as to us, a range that runs backwards is its first character.
        expected = {"xprivate"}
    assert expected
    assert by_rule(glob, NAMES) == by_rule(glob, NAMES, "allow") == expected
    assert set(Glob(glob_choices(glob)).select(NAMES)) == expected


@pytest.mark.parametrize("folder", ["[id]", "[post-id]", "[...slug]", "[[...slug]]", "[]", "[", "[!]", "[[:x:]]"])
def test_brackets_also_mean_themselves(folder):
    names = [f"app/{folder}/page.tsx", "app/other/page.tsx"]
    assert by_rule(f"app/{folder}/**", names) == by_rule(f"app/{folder}", names, "allow") == {names[0]}
    assert Glob([f"app/{folder}/**"]).select(names) == names[:1]


def test_a_rule_with_too_many_choices_is_refused():
    with pytest.raises(SettingsError, match="more than 256 choices"):
        parse_rule(f"read({'{a,b}' * 30})")


async def test_a_deny_rule_with_brackets_holds(turn, standin, root):
    (root / ".private").write_text("hunter2\n")
    standin.script(call("read", file_path=".private"), call("grep", pattern="hunter"), "done")
    assert results(await turn(deny=["read([._]private)"])) == ["denied", "ok"]
    assert "hunter2" not in str(standin.observations)
