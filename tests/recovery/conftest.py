import pytest

from tests.recovery.kit import AdminProxy, Site
from tests.support.clouds import LocalCloud, ReferenceCloud


@pytest.fixture(scope="session")
def cloud(request, tmp_path_factory):
    """These tests kill hosts, so they share no cloud with the others."""
    if request.config.getoption("cloud") == "local":
        own = LocalCloud(tmp_path_factory.mktemp("recovery") / "cloud")
        yield own
        own.stop()
    elif request.config.getoption("exclusive"):
        yield ReferenceCloud(exclusive=True)
    else:
        pytest.skip("kills a host of the reference cloud; pass --exclusive to allow it")


@pytest.fixture
def site(cloud, new_project):
    site = Site(cloud, new_project(furnished=False))
    yield site
    site.restore()


@pytest.fixture
def proxy(site):
    with AdminProxy(site) as proxy:
        yield proxy
