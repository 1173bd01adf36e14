"""A stack's work is done with the rights of whoever asked for it, and nobody else's."""

import pytest

from tests.api.test_scaling import site
from tests.engine.kit import attr, hot, resource
from tests.support import wait_for
from tests.support.api import Api, send
from tests.support.service import Heat


@pytest.fixture
def project(new_project):
    return new_project(furnished=False)


@pytest.fixture
def colleague(cloud, served, project, new_project):
    def with_role(role):
        other, role_id = new_project(furnished=False), cloud.admin.id_of("identity", "/roles", role)
        cloud.admin.put("identity", f"/projects/{project.id}/users/{other.user_id}/roles/{role_id}")
        return Heat(served, Api(other.environment | {"OS_PROJECT_NAME": project.name}))

    return with_role


def trusts(cloud, project):
    found = cloud.admin.get("identity", "/OS-TRUST/trusts")["trusts"]
    return [each["id"] for each in found if each["project_id"] == project.id]


def networks(project):
    return [n for n in project.api.list("network", "/networks") if n["project_id"] == project.id]


def ended(heat, path):
    def status():
        found = heat.get(f"{path}?resolve_outputs=false")["stack_status"]
        return not found.endswith("IN_PROGRESS") and found

    return wait_for(status, "the operation to end")


def scales(heat, path, project):
    before = len(networks(project))
    assert send("POST", heat.outputs(path)["alarm_url"], {}).status == 200
    wait_for(lambda: len(networks(project)) > before, "the group to grow")


def test_a_member_who_redirects_an_admins_create_gains_no_rights(heat, project, colleague):
    slow = hot({"w": resource("TestResource", action_wait_secs={"create": 40})})
    path = colleague("admin").create(slow, until=None)
    wait_for(lambda: heat.get(f"{path}/events")[1:], "the engine to start")

    heat.expect("PUT", path, {"template": hot({"n": resource("Net", shared=True)})})

    assert ended(heat, path) == "UPDATE_FAILED"
    assert networks(project) == []


def test_a_readers_check_leaves_the_stack_able_to_scale(heat, project, colleague):
    path = heat.create(site(resource("Net")))
    colleague("reader").act(path, "check", "CHECK_COMPLETE")
    scales(heat, path, project)


def test_an_update_replaces_a_trust_that_keystone_has_lost(cloud, heat, project):
    path = heat.create(site(resource("Net")))
    [lost] = trusts(cloud, project)
    cloud.admin.delete("identity", f"/OS-TRUST/trusts/{lost}")

    heat.update(path, site(resource("Net")))

    assert len(trusts(cloud, project)) == 1
    scales(heat, path, project)


def test_an_admin_reads_and_deletes_a_stack_whose_owner_is_gone(cloud, served, heat, project):
    path = heat.create(hot({"n": resource("Net")}, {"o": attr("n", "status")}))
    [lost] = trusts(cloud, project)
    cloud.admin.delete("identity", f"/OS-TRUST/trusts/{lost}")
    admin = Heat(served, cloud.admin)

    assert admin.get(path)["stack_status"] == "CREATE_COMPLETE"
    admin.expect("DELETE", path)

    assert ended(admin, path) == "DELETE_COMPLETE"
    assert networks(project) == []


def test_down_leaves_a_stack_with_keystone_users_to_the_service(served, heat, project):
    handle = resource("OS::Heat::WaitConditionHandle", signal_transport="HEAT_SIGNAL")
    path = heat.create(hot({"h": handle, "n": resource("Net")}), name="with-users")

    command = served.cli.start("down", "with-users", "--yes", environment=project.environment)
    wait_for(lambda: not command.running, "the command to end")

    assert command.status != 0
    assert "only the service manages" in command.output
    assert ended(heat, path) == "CREATE_COMPLETE"
    assert len(networks(project)) == 1


def test_down_takes_the_stack_of_its_own_project(served, heat, project, new_project):
    other = new_project(furnished=False)
    for each in (Heat(served, other.api), heat):
        each.create(hot({"n": resource("Net")}), name="twin")

    command = served.cli.start("down", "twin", "--yes", environment=project.environment)
    wait_for(lambda: not command.running, "the command to end")

    assert (len(networks(project)), len(networks(other))) == (0, 1), command.output
