from contextlib import ExitStack

import pytest

from tests.support.service import Served


@pytest.fixture
def serve(cloud, tmp_path):
    """Starts a service. Each `machine` has a state folder of its own, and all have one key."""
    with ExitStack() as stack:

        def start(*options, machine="one", **settings):
            login = cloud.environment(admin=True) | {"HEATPROOF_KEY_FILE": str(tmp_path / "key")}
            return stack.enter_context(Served(tmp_path / machine, login, *options, **settings))

        yield start
