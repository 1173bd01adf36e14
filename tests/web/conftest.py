import pytest

from tests.support.service import Heat, Served

pytest.register_assert_rewrite("tests.web.kit")


@pytest.fixture(scope="package")
def served(cloud, tmp_path_factory):
    with Served(tmp_path_factory.mktemp("served"), cloud.environment(admin=True)) as served:
        yield served


@pytest.fixture
def project(new_project):
    return new_project(furnished=False)


@pytest.fixture
def heat(served, project):
    heat = Heat(served, project.api)
    yield heat
    for stack in heat.get("/stacks"):
        heat.delete(f"/stacks/{stack['stack_name']}/{stack['id']}")
