"""Export, abandon and adopt, and snapshots, through the API."""

import json

import pytest

from tests.api.test_guests import log_in
from tests.engine.kit import attr, hot, param, ref, resource, server
from tests.support import wait_for
from tests.support.service import Heat, Served

PASSWORD = "open-sesame-42"
INNER = hot({"word": resource("RandomString")}, {"word": attr("word", "value")})
NETWORKS = [{"network": ref("net")}, {"network": ref("net"), "fixed_ip": "10.7.0.9"}]
TEMPLATE = hot(
    {
        "net": resource("Net"),
        "subnet": resource("Subnet", network=ref("net"), cidr="10.7.0.0/24"),
        "router": resource("Router"),
        "interface": resource("RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "key": resource("KeyPair", name=param("name"), save_private_key=True),
        "vm": server(name="vm", networks=NETWORKS, key_name=ref("key"), admin_pass=param("pass")),
        "disk": resource("Volume", size=1),
        "link": resource("VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("disk")),
        "group": resource(
            "ResourceGroup",
            count=2,
            resource_def=resource("inner.yaml"),
            removal_policies=[{"resource_list": param("gone")}],
        ),
    },
    {
        "words": attr("group", "attributes", "word"),
        "private": attr("key", "private_key"),
        "addresses": attr("vm", "networks"),
    },
    ["name"],
)
TEMPLATE["parameters"] |= {
    "pass": {"type": "string", "hidden": True},
    "gone": {"type": "comma_delimited_list", "default": ""},
}


def adopt(heat, data, until="ADOPT_COMPLETE", **fields):
    return heat.create(None, "t", until, adopt_stack_data=json.dumps(data), **fields)


def as_from_heat(data):
    if not isinstance(data, dict):
        return data
    return {key: as_from_heat(each) for key, each in data.items() if key != "heatproof"}


@pytest.mark.parametrize("foreign", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_round_trip_changes_nothing(heat, project, foreign):
    """The fixture then deletes the stack, and finds nothing left."""
    parameters = {"name": f"key-{project.api.project_id}", "pass": PASSWORD}
    given = {"files": {"inner.yaml": INNER}, "parameters": parameters}
    path = heat.create(TEMPLATE, **given | {"parameters": parameters | {"gone": "0"}})
    heat.update(path, TEMPLATE, **given)
    outputs, before = heat.outputs(path), project.inventory().exact()
    assert sorted(outputs["words"]) == ["1", "2"]
    data = heat.expect("DELETE", f"{path}/abandon")
    assert PASSWORD not in json.dumps(data)
    assert heat.get("/stacks") == []
    if foreign:
        body = {"stack_name": "t", "adopt_stack_data": (data := as_from_heat(data))}
        assert "'pass' is hidden" in heat.request("POST", "/stacks", body).json["error"]["message"]
    path = adopt(heat, data, parameters=parameters if foreign else {})
    assert set(heat.resources(path).values()) == {"ADOPT_COMPLETE"}
    assert (heat.outputs(path), project.inventory().exact()) == (outputs, before)
    changes = heat.expect("PATCH", f"{path}/preview", {})["resource_changes"]
    assert [each["resource_name"] for each in changes["updated"]] == ["group"]
    assert changes["added"] == changes["replaced"] == changes["deleted"] == []
    heat.update(path, TEMPLATE, **given)
    assert (heat.outputs(path), project.inventory().exact()) == (outputs, before)


@pytest.mark.parametrize("until", ["ADOPT_FAILED", "ROLLBACK_COMPLETE"])
def test_a_failed_adoption_deletes_nothing(heat, project, until):
    second = resource("Net") | {"depends_on": "a"}
    path = heat.create(hot({"a": resource("Net"), "b": second}))
    data, before = heat.expect("GET", f"{path}/export"), project.inventory().exact()
    data["resources"]["b"]["resource_id"] = "no-such-network"
    failed = adopt(heat, data, until, disable_rollback=until == "ADOPT_FAILED")
    assert "no-such-network is not in the cloud" in heat.get(failed)["stack_status_reason"]
    heat.delete(failed)
    assert project.inventory().exact() == before


@pytest.mark.parametrize(
    "data",
    [
        "{",
        "[]",
        {"resources": {}},
        {"template": 7},
        {"template": hot({}), "resources": [1]},
        {"template": hot({}), "resources": {"a": {"resource_id": {}}}},
        {"template": hot({}), "environment": {"parameters": "x"}},
        {"template": hot({}), "files": "x"},
    ],
)
def test_malformed_data_is_refused(heat, data):
    response = heat.request("POST", "/stacks", {"stack_name": "t", "adopt_stack_data": data})
    assert (response.status, heat.get("/stacks")) == (400, [])


def test_a_snapshot_is_shown_restored_and_deleted_by_abandoning(heat, project):
    path = heat.create(hot({"vm": server()}))
    id = heat.expect("POST", f"{path}/snapshots", {"name": "first"})["id"]
    heat.wait(path, "SNAPSHOT_COMPLETE")
    [shown] = heat.get(f"{path}/snapshots")
    assert (shown["id"], shown["name"], shown["status"]) == (id, "first", "COMPLETE")
    vm = shown["data"]["resources"]["vm"]
    image = vm["resource_data"]["snapshot_image_id"]
    heat.expect("POST", f"{path}/snapshots/{id}/restore")
    heat.wait(path, "RESTORE_COMPLETE")
    assert project.inventory()["server"][vm["resource_id"]]["image"]["id"] == image
    assert heat.get(f"{path}/snapshots/{id}")["status"] == "COMPLETE"
    adopt(heat, heat.expect("DELETE", f"{path}/abandon"))
    assert project.api.request("image", "GET", f"/images/{image}").status == 404


@pytest.mark.exhaustive
def test_the_operators_switches_and_limit(tmp_path, cloud, project):
    config = "[api]\nabandon = false\nadopt = false\n[limits]\nsnapshots_per_stack = 1"
    with Served(tmp_path, cloud.environment(admin=True), config=config) as served:
        heat = Heat(served, project.api)
        path = heat.create(hot({}))
        id = heat.expect("POST", f"{path}/snapshots")["id"]
        heat.wait(path, "SNAPSHOT_COMPLETE")
        refused = [
            heat.request("GET", f"{path}/export"),
            heat.request("DELETE", f"{path}/abandon"),
            heat.request("POST", "/stacks", {"stack_name": "t", "adopt_stack_data": "{}"}),
            heat.request("POST", f"{path}/snapshots"),
        ]
        types = [each.json["error"]["type"] for each in refused]
        assert types == [*["NotSupported"] * 3, "RequestLimitExceeded"]
        heat.expect("DELETE", f"{path}/snapshots/{id}")
        wait_for(lambda: not heat.get(f"{path}/snapshots"), "the snapshot to go")
        heat.expect("POST", f"{path}/snapshots")
        heat.delete(path)


@pytest.mark.exhaustive
@pytest.mark.parametrize("foreign", [False, True])
def test_scaled_groups_keep_their_members(heat, project, foreign):
    launch = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
    instances = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": ref("launch"), "Size": 1}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    resources = {
        "group": resource(
            "OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=resource("Router")
        ),
        "up": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **step),
        "launch": resource("AWS::AutoScaling::LaunchConfiguration", **launch),
        "instances": resource("OS::Heat::InstanceGroup", **instances)
        | {"update_policy": {"RollingUpdate": {"MinInstancesInService": 1}}},
    }
    template = hot(resources, {"routers": attr("group", "refs")})

    def grow(path, size):
        heat.expect("POST", f"{path}/resources/up/signal")
        wait_for(lambda: len(heat.outputs(path)["routers"]) == size, "a new member")
        wait_for(lambda: heat.resources(path)["group"] == "UPDATE_COMPLETE", "the group")

    grow(path := heat.create(template), 2)
    outputs, before = heat.outputs(path), project.inventory().exact()
    data = heat.expect("DELETE", f"{path}/abandon")
    if foreign:
        group = (data := as_from_heat(data))["resources"]["group"]
        group["resources"] = dict(zip("ab", group["resources"].values(), strict=True))
    heat.update(path := adopt(heat, data), template)
    assert (heat.outputs(path), project.inventory().exact()) == (outputs, before)
    grow(path, 3)


@pytest.mark.exhaustive
def test_a_guests_user_goes_with_the_old_stack_and_its_results_stay(heat):
    machine = resource("OS::Heat::DeployedServer", software_config_transport="POLL_SERVER_HEAT")
    resources = {"m": machine, "run": resource("OS::Heat::SoftwareDeployment", server=ref("m"))}
    outputs = {"user": attr("m", "os_collect_config", "heat"), "said": attr("run", "deploy_stdout")}
    path = heat.create(template := hot(resources, outputs), until=None)
    wait_for(lambda: heat.get("/software_deployments"), "the deployment")
    heat.expect("POST", f"{path}/resources/run/signal", {"deploy_stdout": "done"})
    heat.wait(path, "CREATE_COMPLETE")
    old = heat.outputs(path)["user"]
    heat.update(path := adopt(heat, heat.expect("DELETE", f"{path}/abandon")), template)
    new = heat.outputs(path)
    assert (new["said"], log_in(old), bool(log_in(new["user"]))) == ("done", None, True)
