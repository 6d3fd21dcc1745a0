"""Checks only the profile's text, which any system can do."""

import re

from deeppilot.workspace.sandbox.access import AccessRules
from deeppilot.workspace.sandbox.macos import Seatbelt


def test_deeper_rules_come_later_and_paths_stay_out_of_the_profile(workspace, root, tmp_path):
    secret = root / '") (allow default) ("' / ".env"
    secret.parent.mkdir()
    secret.touch()
    with Seatbelt().wrap(AccessRules(workspace, (), ()).access(), tmp_path / "scratch", root) as wrapping:
        _, _, profile, *parameters, _ = wrapping.argv
    paths = dict(parameter.removeprefix("-D").split("=", 1) for parameter in parameters)
    rules = [(effect, paths[name]) for effect, name in re.findall(r'\((\w+) .*\(subpath \(param "(\w+)"', profile)]
    order = rules.index
    assert order(("allow", str(root))) < order(("deny", str(root / ".mcp.json"))) < order(("deny", str(secret)))
    assert order(("deny", str(workspace.home.state))) < order(("allow", str(workspace.outputs)))
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
