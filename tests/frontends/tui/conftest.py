from functools import partial

import pytest

from tests.support.screen import open_screen


@pytest.fixture
def app(root, standin, caplog, monkeypatch):
    """`async with app() as screen`. Afterwards it checks that no error was hidden from the user."""
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")
    for name in ("NO_COLOR", "COLORFGBG", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    yield partial(open_screen, root)
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]
