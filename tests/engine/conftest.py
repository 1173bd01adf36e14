import pytest

from tests.simulation.world import World

pytest.register_assert_rewrite("tests.engine.kit")


@pytest.fixture
def world():
    """The engine and the local cloud on a virtual clock."""
    return World()
