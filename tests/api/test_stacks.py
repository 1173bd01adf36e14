"""Stacks through the API, judged by the cloud."""

import pytest

from tests.engine.kit import attr, hot, param, ref, resource, server
from tests.support import wait_for
from tests.support.service import Heat, Served

INNER = hot({"value": resource("Value", value=param("v"))}, {"v": attr("value", "value")}, ["v"])
FILES = {"files": {"inner.yaml": INNER}}


def group(count):
    return resource("ResourceGroup", count=count, resource_def=resource("inner.yaml", v="%index%"))


def path_of(shown, relation):
    [href] = [link["href"] for link in shown["links"] if link["rel"] == relation]
    return href[href.index("/stacks/") :]


@pytest.mark.quick
def test_a_server_is_replaced_suspended_checked_and_repaired(heat, project):
    def web(text):
        port = resource("Port", network="private")
        vm = server(networks=[{"port": ref("port")}], user_data=text)
        return hot({"port": port, "vm": vm}, {"status": attr("vm", "show", "status")})

    def servers():
        return [(each["id"], each["status"]) for each in project.inventory()["server"].values()]

    path = heat.create(web("one"))
    first = heat.resources(path, "physical_resource_id")
    heat.update(path, web("two"))
    ids = heat.resources(path, "physical_resource_id")
    assert (ids["port"] == first["port"], ids["vm"] == first["vm"]) == (True, False)
    assert servers() == [(ids["vm"], "ACTIVE")]
    heat.act(path, "suspend", "SUSPEND_COMPLETE")
    assert (servers(), heat.outputs(path)) == ([(ids["vm"], "SUSPENDED")], {"status": "SUSPENDED"})
    assert heat.request("PUT", path, {"template": web("three")}).status == 400
    heat.act(path, "resume", "RESUME_COMPLETE")
    heat.act(path, "check", "CHECK_COMPLETE")
    project.api.post("compute", f"/servers/{ids['vm']}/action", {"os-stop": None})
    project.api.wait_for_status("compute", f"/servers/{ids['vm']}", "SHUTOFF")
    heat.act(path, "check", "CHECK_FAILED")
    assert heat.resources(path) == {"port": "CHECK_COMPLETE", "vm": "CHECK_FAILED"}
    heat.update(path, web("two"))
    [(new_id, status)] = servers()
    assert (new_id != ids["vm"], status) == (True, "ACTIVE")


def test_a_health_mark_replaces_only_while_it_stands(heat):
    template = hot({"a": resource("TestResource"), "b": resource("TestResource")})
    path = heat.create(template)
    before = heat.resources(path, "physical_resource_id")
    for name, unhealthy in (("a", True), (before["b"], True), ("b", False)):
        heat.expect("PATCH", f"{path}/resources/{name}", {"mark_unhealthy": unhealthy})
    assert heat.resources(path) == {"a": "CHECK_FAILED", "b": "CHECK_COMPLETE"}
    heat.update(path, template)
    after = heat.resources(path, "physical_resource_id")
    assert (after["a"] == before["a"], after["b"] == before["b"]) == (False, True)


def test_nested_stacks_show_as_stacks(heat):
    path = heat.create(hot({"g": group(2)}, {"all": attr("g", "v")}), **FILES)
    assert heat.outputs(path) == {"all": ["0", "1"]}
    outer = path_of(heat.get(f"{path}/resources/g"), "nested")
    member = path_of(heat.get(f"{outer}/resources/1"), "nested")
    assert heat.get(member)["parent"] == outer.rpartition("/")[2]
    assert (heat.outputs(member), heat.get(member)["parameters"]["v"]) == ({"v": "1"}, "1")
    assert heat.expect("GET", f"{member}/template") == INNER
    by_name = heat.request("GET", f"/stacks/{member.split('/')[2]}")
    assert (by_name.status, by_name.headers["location"].endswith(member)) == (302, True)
    assert len(heat.get(f"{path}/resources?nested_depth=2")) == 5
    assert len(heat.get("/stacks?show_nested=true")) == 4
    heat.act(outer, "suspend", "SUSPEND_COMPLETE")
    assert heat.resources(member) == {"value": "SUSPEND_COMPLETE"}
    assert heat.get(path)["stack_status"] == "CREATE_COMPLETE"


def test_a_nested_stack_is_deleted_alone_and_comes_back_with_an_update(heat, project):
    def names():
        return sorted(each["name"] for each in project.inventory()["network"].values())

    template = hot({"inner": resource("net.yaml"), "net": resource("Net", name="outer")})
    files = {"net.yaml": hot({"net": resource("Net", name="inner")})}
    path = heat.create(template, files=files)
    heat.expect("DELETE", path_of(heat.get(f"{path}/resources/inner"), "nested"))
    wait_for(lambda: heat.resources(path)["inner"] == "INIT_COMPLETE", "the delete")
    assert (names(), heat.get(path)["stack_status"]) == (["outer", "private"], "CREATE_COMPLETE")
    heat.update(path, template, files=files)
    assert names() == ["inner", "outer", "private"]


def test_events_can_be_followed_by_marker(heat):
    path = heat.create(hot({"g": group(1)}), **FILES)
    events = heat.get(f"{path}/events?nested_depth=5")
    assert (events[-1]["resource_name"], events[-1]["resource_status"]) == ("s", "CREATE_COMPLETE")
    for index, event in enumerate(events):
        assert heat.get(f"{path}/events?nested_depth=5&marker={event['id']}") == events[index + 1 :]
        assert heat.get(path_of(event, "self"))["resource_status"] == event["resource_status"]


@pytest.mark.parametrize("extra", ["", "&with_count=true", "&sort_keys=stack_name"])
def test_stacks_are_paged_in_either_direction_past_those_that_a_filter_drops(heat, extra):
    for name in "abcde":
        heat.create(hot({}), name=name, tags="other" if name == "c" else "mine")

    def pages(direction):
        marker = ""
        while page := heat.expect("GET", f"{query}&sort_dir={direction}{marker}")["stacks"]:
            yield "".join(each["stack_name"] for each in page)
            marker = f"&marker={page[-1]['id']}"

    query = f"/stacks?tags=mine&limit=3{extra}"
    assert (list(pages("desc")), list(pages("asc"))) == (["edb", "a"], ["abd", "e"])


@pytest.mark.parametrize("extra", ["", "&with_count=true", "&sort_keys=stack_name"])
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_page_begins_after_a_marker_that_has_left_the_list(heat, extra, is_deleted):
    paths = {name: heat.create(hot({}), name=name) for name in "abcd"}
    if is_deleted:
        heat.delete(paths["c"])
    else:
        heat.update(paths["c"], hot({}))
    marker = paths["c"].rpartition("/")[2]
    page = heat.expect("GET", f"/stacks?action=CREATE&marker={marker}{extra}")
    assert [each["stack_name"] for each in page["stacks"]] == ["b", "a"]
    assert page.get("count") == (3 if "count" in extra else None)


def test_a_patch_keeps_what_it_does_not_name(heat):
    template = hot({}, {"both": [param("a"), param("b")]}, ["a", "b"])
    template["parameters"]["b"]["default"] = "usual"
    path = heat.create(template, parameters={"a": "1", "b": "2"}, tags="x,y")
    for change, wanted in [
        ({"parameters": {"a": "3"}}, ["3", "2"]),
        ({"clear_parameters": ["b"]}, ["3", "usual"]),
    ]:
        heat.expect("PATCH", path, change)
        heat.wait(path, "UPDATE_COMPLETE")
        assert (heat.outputs(path)["both"], heat.get(path)["tags"]) == (wanted, ["x", "y"])


def test_hooks_hold_the_cloud_back_until_they_are_cleared(heat, project):
    def networks():
        return sum(each["name"] == "held" for each in project.inventory()["network"].values())

    def clear(hook):
        def cleared():
            return (
                heat.request("POST", f"{path}/resources/n/signal", {"unset_hook": hook}).status
                == 200
            )

        wait_for(
            lambda: any(hook in e["resource_status_reason"] for e in heat.get(f"{path}/events")),
            hook,
        )
        seen = networks()
        wait_for(cleared, hook)
        return seen

    hooks = ["pre-create", "post-create", "pre-delete", "post-delete"]
    environment = {"resource_registry": {"resources": {"n": {"hooks": hooks}}}}
    path = heat.create(
        hot({"n": resource("Net", name="held")}), until=None, environment=environment
    )
    assert [clear("pre-create"), clear("post-create")] == [0, 1]
    heat.wait(path, "CREATE_COMPLETE")
    heat.expect("DELETE", path)
    assert [clear("pre-delete"), clear("post-delete")] == [1, 0]
    heat.wait(path, "DELETE_COMPLETE")


def test_a_killed_service_finishes_unasked_and_gives_its_trust_back(cloud, project, tmp_path):
    def trusts():
        path = f"/OS-TRUST/trusts?trustor_user_id={project.api.user_id}"
        return cloud.admin.get("identity", path)["trusts"]

    slow = resource("TestResource", wait_secs=1)
    with Served(tmp_path, cloud.environment(admin=True)) as served:
        heat = Heat(served, project.api)
        path = heat.create(hot({"slow": slow, "vm": server() | {"depends_on": "slow"}}), until=None)
        served.kill()
        revoking = {"X-Subject-Token": project.api.token}
        project.api.request("identity", "DELETE", "/auth/tokens", headers=revoking)
        project.api.log_in()
        served.start()
        heat.wait(path, "CREATE_COMPLETE")
        assert (len(project.inventory()["server"]), len(trusts())) == (1, 1)
        heat.delete(path)
        assert not project.inventory()["server"]
        wait_for(lambda: not trusts(), "the trust to go")
