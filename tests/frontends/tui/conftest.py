from functools import partial

import pytest

from tests.support.screen import open_screen


@pytest.fixture
def app(root, standin, caplog):
    """`async with app() as screen`. Afterwards it checks that no error was hidden from the user."""
    yield partial(open_screen, root)
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]
