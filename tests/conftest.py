"""Options, markers and the fixtures that give a test a cloud. See docs/testing.md."""

import os
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support")

from tests import peers  # noqa: E402
from tests.peers.site import running  # noqa: E402
from tests.support import SHARED  # noqa: E402
from tests.support.cli import Cli  # noqa: E402
from tests.support.clouds import LocalCloud, ReferenceCloud  # noqa: E402
from tests.support.postgres import PostgresServer  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.proxy import FaultProxy  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--cloud", choices=["local", "reference"], default="local")
    parser.addoption("--peer", choices=peers.NAMES, help="a real service for the local cloud")
    parser.addoption("--exhaustive", action="store_true", help="also run the long suites")
    parser.addoption("--browser", action="store_true", help="also run the tests in Chromium")
    parser.addoption(
        "--exclusive",
        action="store_true",
        default="HEATPROOF_TEST_EXCLUSIVE" in os.environ,
        help="nobody else uses the reference cloud, so tests may change its delay",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    other_cloud = "reference" if config.getoption("cloud") == "local" else "local"
    unwanted = {other_cloud} if config.getoption("exhaustive") else {other_cloud, "exhaustive"}
    unwanted |= set() if config.getoption("browser") else {"browser"}
    kept, deselected = [], []
    for item in items:
        markers = {marker.name for marker in item.iter_markers()}
        if "cloud" in item.fixturenames:
            item.add_marker("cloud")
        if "shared" in markers and not SHARED.is_dir():
            item.add_marker(pytest.mark.skip(reason="../shared is absent"))
        (deselected if markers & unwanted else kept).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = kept


@pytest.fixture(scope="session")
def cloud(request, tmp_path_factory):
    if request.config.getoption("cloud") == "reference":
        yield ReferenceCloud(request.config.getoption("exclusive"))
    else:
        local = LocalCloud(tmp_path_factory.mktemp("home") / "cloud")
        with ExitStack() as stack:
            stack.callback(local.stop)
            if peer := request.config.getoption("peer"):
                stack.enter_context(running(peer, local, tmp_path_factory.mktemp(peer)))
            yield local


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def new_project(cloud):
    """Makes further projects. They are purged when the test ends."""
    with ExitStack() as stack:

        def make(furnished=True):
            project = Project(cloud)
            stack.callback(project.purge)
            if furnished:
                project.furnish()
            return project

        yield make


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def proxy(project):
    with FaultProxy(project) as proxy:
        yield proxy


@pytest.fixture
def cli(proxy, tmp_path):
    """The command, logged in to `project` through `proxy`."""
    with Cli(tmp_path / "user", proxy.environment) as cli:
        yield cli
