import pytest

from tests.undo.sequences import run


@pytest.mark.parametrize("watch", [False, True], ids=["scanning", "watching"])
@pytest.mark.parametrize("seed", range(12))
def test_undo_keeps_what_the_user_wrote_and_takes_back_the_rest(seed, watch):
    assert run(seed, watch)["agent turn"]
