"""Our keys stay out of text and out of commands, wherever they came from."""

import pytest

from deeppilot.core.masking import MASK, masked, without_keys
from deeppilot.settings.api_keys import Keys


@pytest.mark.parametrize("order", [1, -1])
def test_a_key_that_holds_another_is_masked_whole(order):
    assert masked("a sk-12345678-and-more z", ["sk-12345678", "sk-12345678-and-more"][::order]) == f"a {MASK} z"


def test_a_short_key_is_dropped_where_it_is_the_whole_value():
    variables = {"COPY": "lm-studio", "PATH": "/opt/lm-studio/bin"}
    assert without_keys(variables, (), ["lm-studio"]) == {"PATH": "/opt/lm-studio/bin"}


def test_a_variable_that_was_searched_for_a_key_is_kept_from_commands(workspace, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "sk-acme-0123456789")
    keys = Keys(workspace.home, {})
    keys.find("https://acme.example", ["ACME_TOKEN"])
    assert "ACME_TOKEN" in keys.variables
    assert "sk-acme-0123456789" in keys.known()
