import pytest

from tests.undo.sequences import run


@pytest.mark.parametrize("seed", range(16))
def test_undo_keeps_what_the_user_wrote_and_takes_back_the_rest(seed):
    assert run(seed)["agent turn"]
