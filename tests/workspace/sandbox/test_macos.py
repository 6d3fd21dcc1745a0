"""Checks only the profile's text, which any system can do."""

import os
import re

import pytest

from deeppilot.workspace.sandbox.access import AccessRules
from deeppilot.workspace.sandbox.layout import Layout
from deeppilot.workspace.sandbox.macos import Seatbelt
from deeppilot.workspace.sandbox.owner import Survey
from tests.support.sandbox import write


@pytest.fixture
def profile_for(workspace):
    layout = Layout(workspace, (), ())

    def profile(survey):
        """Its text, and in order each rule's effect and path."""
        with Seatbelt(layout).wrap(AccessRules(layout).access(survey), workspace.root) as wrapping:
            _, _, text, *parameters, _ = wrapping.argv
        paths = dict(parameter.removeprefix("-D").split("=", 1) for parameter in parameters)
        rules = re.findall(r'\((\w+) .*\((?:subpath|literal) \(param "(\w+)"', text)
        return text, [(effect, paths[name]) for effect, name in rules]

    yield profile
    layout.remove_scratch()


def test_deeper_rules_come_later_and_paths_stay_out_of_the_profile(profile_for, workspace, root):
    secret, large = write(root / '") (allow default) ("' / ".env"), write(root / "data/large")
    text, rules = profile_for(Survey(uncovered={large: "too large"}))
    order = rules.index
    assert order(("allow", str(root))) < order(("deny", str(root / ".mcp.json"))) < order(("deny", str(secret)))
    assert order(("allow", str(root))) < order(("deny", str(large.parent))) < order(("deny", str(large)))
    assert order(("deny", str(workspace.home.state))) < order(("allow", str(workspace.outputs)))
    assert "allow default" not in text
    assert text.count("(") == text.count(")")


def test_the_folder_that_mktemp_asks_the_system_for_is_writable(profile_for, user, monkeypatch):
    monkeypatch.setattr(os, "confstr", {65537: f"{user}/T/", 65538: f"{user}/C/"}.get)  # As in macOS's unistd.h.
    text, rules = profile_for(Survey())
    assert {("allow", f"{user}/T"), ("allow", f"{user}/C")} <= {*rules}
    assert "com.apple.bsd.dirhelper" in text
