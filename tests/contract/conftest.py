"""One set of tests for both clouds. Those that change little share a project, to save time."""

import pytest

from tests.contract.kit import Client
from tests.support.project import Project


@pytest.fixture(scope="module")
def home(cloud):
    project = Project(cloud)
    project.furnish()
    yield project
    project.purge()


@pytest.fixture(scope="module")
def me(home):
    return Client(home.api)


@pytest.fixture(scope="module")
def admin(home):
    return Client(home.admin)


@pytest.fixture
def bare(new_project):
    """An empty project, for a test that changes quotas or needs a second owner."""
    return new_project(furnished=False)
