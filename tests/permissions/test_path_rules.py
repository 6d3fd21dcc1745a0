"""A path rule that forbids reaches widely, and one that allows narrowly."""

from pathlib import Path

import pytest

from deeppilot.permissions.rules import parse_rule

ROOT = Path("/project")


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("private/**", "/project/Private/a"), ("notes.txt", "/project/NOTES.TXT"), ("notes.txt", "/other/notes.txt")],
)
def test_another_case_or_another_folder_is_forbidden_but_not_allowed(pattern, path):
    assert parse_rule(f"read({pattern})", "deny").matches_path(path, ROOT)
    assert parse_rule(f"read({pattern})", "ask").matches_path(path, ROOT)
    assert not parse_rule(f"read({pattern})", "allow").matches_path(path, ROOT)
