import pytest

from heatproof.store.folder import open_store
from tests.store.kit import GOAL, STARTED, stack


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return "" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def opened(tmp_path, url):
    return lambda: open_store(tmp_path / "state", None, url)


@pytest.fixture
def store(opened):
    with opened() as store:
        assert store.add(stack(), GOAL, STARTED)
        yield store


@pytest.fixture
def other(opened, store):
    with opened() as other:
        yield other
