import pytest

from tests.support.acting import Actor


@pytest.fixture
def actor(workspace):
    actor = Actor(workspace)
    yield actor
    actor.journal.log.close()
