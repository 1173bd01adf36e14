import pytest

from tests.support.service import Heat, Served

pytest.register_assert_rewrite("tests.engine.kit")


@pytest.fixture(scope="session")
def served(cloud, tmp_path_factory):
    """Shared by the tests that neither kill it nor configure it."""
    with Served(tmp_path_factory.mktemp("served"), cloud.environment(admin=True)) as served:
        yield served


@pytest.fixture
def heat(served, project):
    """A member of a new project. Their stacks must be deletable, and must leave nothing."""
    before, heat = project.inventory().exact(), Heat(served, project.api)
    yield heat
    for stack in heat.get("/stacks?show_hidden=true"):
        heat.delete(f"/stacks/{stack['stack_name']}/{stack['id']}")
    assert project.inventory().exact() == before
