"""Scaling groups and their policies, judged by the servers in the cloud."""

import json

import pytest
from msgspec.structs import replace

from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Document
from heatproof.model.stacks import Action
from heatproof.resources.catalogue import CATALOGUE
from tests.engine.kit import attr, done, goal, hot, ref, resource, server, writes
from tests.simulation.guests import Guests, waiting
from tests.simulation.serving import act, mark_unhealthy, post_signal, row_of, signal
from tests.simulation.world import World, goal_of


def group(member=None, **properties):
    given = {"min_size": 1, "max_size": 6, "desired_capacity": 2, **properties}
    return resource("OS::Heat::AutoScalingGroup", resource=member or server(), **given)


def policy(adjustment, kind="change_in_capacity", of="web", **more):
    given = {"auto_scaling_group_id": ref(of), "scaling_adjustment": adjustment, **more}
    return resource("OS::Heat::ScalingPolicy", adjustment_type=kind, **given)


def site(web=None, **more):
    resources = {"web": web or group(), "up": policy(1), "down": policy(-1), **more}
    return hot(resources, {"size": attr("web", "current_size")})


def servers(world):
    """By resource. One that the stack does not know has its id for a name."""
    return {name: each for name, each in world.picture().items() if "flavor" in each}


def ids(world):
    return {name: each["id"] for name, each in servers(world).items()}


def told(world):
    return [event.reason for event in world.events() if event.status.startswith("SIGNAL")]


def test_signals_add_members_and_remove_the_oldest(world):
    world.up(site())
    first = ids(world)
    stack = signal(world, "up", {"previous": "ok", "current": "alarm", "reason": "{busy}"})
    assert (done(stack), stack.shown.status) == ({"size": 3}, "CREATE_COMPLETE")
    assert writes(world) == ["POST /ports", "POST /servers"]
    assert told(world) == ["alarm state changed from ok to alarm ({busy}): web goes from 2 to 3"]
    assert row_of(world, "web").status == "UPDATE_COMPLETE"
    signal(world, "down")
    assert (sorted(ids(world)), ids(world)["web/1"]) == (["web/1", "web/2"], first["web/1"])
    signal(world, "down")
    signal(world, "down")
    assert (list(ids(world)), len(told(world))) == (["web/2"], 3)
    world.down()
    assert world.picture() == {}


@pytest.mark.parametrize(
    ("kind", "adjustment", "least", "size", "new_size"),
    [
        ("change_in_capacity", -3, 0, 5, 2),
        ("exact_capacity", 3, 0, 5, 3),
        ("percent_change_in_capacity", 50, 0, 5, 7),
        ("percent_change_in_capacity", -50, 0, 5, 3),
        ("percent_change_in_capacity", 1, 0, 5, 6),
        ("percent_change_in_capacity", -1, 0, 5, 4),
        ("percent_change_in_capacity", 10, 3, 5, 8),
        ("percent_change_in_capacity", -10, 3, 5, 2),
        ("percent_change_in_capacity", 50, 0, 0, 0),
    ],
)
def test_adjustments(kind, adjustment, least, size, new_size):
    given = {"adjustment_type": kind, "scaling_adjustment": adjustment}
    given["min_adjustment_step"] = least
    assert CATALOGUE["OS::Heat::ScalingPolicy"].adjusted(given, size) == new_size


def test_a_failed_member_goes_first(world):
    world.up(site(group(desired_capacity=3)))
    mark_unhealthy(world, "web/2")
    world.up(site(group(desired_capacity=2)))
    assert sorted(ids(world)) == ["web/0", "web/1"]


def test_the_size_outlives_updates_that_do_not_ask_for_another(world):
    world.up(site())
    signal(world, "up")
    before = ids(world)
    world.up(site(other=resource("Net")))
    assert ids(world) == before
    world.up(site(group(desired_capacity=5)), cancel_at_write=2)
    assert (world.stack.shown.status, ids(world)) == ("ROLLBACK_COMPLETE", before)
    assert done(world.up(site(group(max_size=2)))) == {"size": 2}
    assert done(world.up(site(group(desired_capacity=4)))) == {"size": 4}
    assert len(ids(world)) == 4


def test_cooldowns_run_from_the_end_of_a_change(world):
    world.up(site(group(cooldown=60), slow=policy(1, cooldown=600)))
    for wait_s, name, size in [(0, "up", 2), (61, "slow", 3), (100, "up", 3), (501, "up", 4)]:
        world.clock.time += wait_s
        signal(world, name)
        assert len(ids(world)) == size


@pytest.mark.parametrize(("name", "size"), [("up", 3), ("down", 1)])
@pytest.mark.parametrize("write", [1, 2])
def test_f16_a_kill_in_a_resize_leaves_the_group_able_to_scale(world, name, size, write):
    world.up(site())
    assert signal(world, name, kill_at_write=write).operation.running
    world.resume()
    assert len(ids(world)) == size
    signal(world, "up")
    assert len(ids(world)) == size + 1


def test_a_resize_touches_nothing_outside_the_group(world):
    refs = {"list_join": [",", attr("web", "refs")]}
    others = {
        "front": server(user_data=refs) | {"metadata": {"members": attr("web", "refs")}},
        "net": resource("Net"),
        "second": group(server(user_data=refs), desired_capacity=1),
        "more": policy(1, of="second"),
    }
    world.up(site(**others))
    before = ids(world)
    world.api("DELETE", f"/network/v2.0/networks/{world.physical_ids()['net']}")
    for name in ("up", "more"):
        signal(world, name)
        assert writes(world) == ["POST /ports", "POST /servers"]
    after = ids(world)
    assert before.items() < after.items()
    assert row_of(world, "front").metadata == {"members": [after[f"web/{n}"] for n in range(3)]}


def test_a_resize_that_fails_leaves_the_stack_and_its_updates_alone(world):
    world.up(site())
    world.cloud.set_quota("compute", instances=2)
    stack = signal(world, "up")
    assert (stack.shown.status, row_of(world, "web").status) == ("CREATE_COMPLETE", "UPDATE_FAILED")
    assert done(world.up(site())) == {"size": 2}
    signal(world, "up")
    world.cloud.set_quota("compute", instances=-1)
    assert done(signal(world, "up")) == {"size": 3}
    assert len(world.picture()) == 3


@pytest.mark.parametrize("cancels", [False, True])
def test_a_signal_in_an_update_counts_whatever_becomes_of_the_update(world, cancels):
    world.up(site())
    world.when("write", 1, lambda *_: post_signal(world, "up"))
    slow = resource("TestResource", wait_secs=100)
    if cancels:
        world.clock.after(50, world.start_cancel)
    stack = world.up(site(net=resource("Net"), slow=slow))
    assert stack.operation.status == ("ROLLBACK_COMPLETE" if cancels else "UPDATE_COMPLETE")
    assert sorted(ids(world)) == ["web/0", "web/1", "web/2"]


def test_a_stack_whose_update_failed_elsewhere_scales_and_can_still_be_rolled_back(world):
    def template(cidr, **more):
        subnet = resource("Subnet", network=ref("net"), cidr=cidr)
        web = group() | {"depends_on": "subnet"}
        return site(web, net=resource("Net"), subnet=subnet, **more)

    world.up(template("10.5.0.0/24"))
    subnet_id = world.physical_ids()["subnet"]
    bad = resource("TestResource", fail=True) | {"depends_on": "web"}
    world.up(template("10.6.0.0/24", bad=bad))
    assert signal(world, "up").shown.status == "UPDATE_FAILED"
    assert writes(world) == ["POST /ports", "POST /servers"]
    assert done(world.cancel()) == {"size": 3}
    assert (len(ids(world)), world.physical_ids()["subnet"]) == (3, subnet_id)


def test_a_group_that_a_failed_update_has_changed_does_not_scale(world):
    world.up(site())
    bad = resource("TestResource", fail=True) | {"depends_on": "web"}
    world.up(site(group(server(name="new")), bad=bad))
    signal(world, "up")
    assert (writes(world), "update the stack first" in told(world)[0]) == ([], True)


@pytest.mark.parametrize("path", ["", "web"])
def test_a_suspended_group_does_not_scale(world, path):
    world.up(site())
    act(world, Action.SUSPEND, path)
    signal(world, "up")
    assert [each["vm_state"] for each in servers(world).values()] == ["suspended"] * 2
    act(world, Action.RESUME, path)
    signal(world, "up")
    assert [each["vm_state"] for each in servers(world).values()] == ["active"] * 3


def test_a_group_in_a_nested_stack_scales(world):
    world.up(goal({"a": resource("in.yaml")}, {"n": attr("a", "size")}, **{"in": site()}))
    assert done(signal(world, "a/up")) == {"n": 3}
    assert (len(ids(world)), row_of(world, "a").status) == (3, "CREATE_COMPLETE")


def test_a_rolling_update_keeps_enough_in_service_and_pauses():
    def template(text):
        rolling = {"min_in_service": 3, "max_batch_size": 2, "pause_time": 100}
        member = server(image=text)
        return site(group(member, desired_capacity=4, rolling_updates=rolling))

    def count(_):
        rows = world.cloud.tables["servers"].values()
        serving.append(sum(r["vm_state"] == "active" and not r["task_state"] for r in rows))

    world, serving = World(delay_s=1.0), []
    world.up(template("cirros"))
    world.on_step, began = count, world.clock.time
    done(world.up(template("cirros-alt")))
    assert (min(serving), 200 < world.clock.time - began < 300) == (3, True)
    images = {name: each["image"] for name, each in servers(world).items()}
    assert images == {f"web/{n}": "cirros-alt" for n in (1, 2, 3, 4)}


def instances(text="one", rolling=None, **properties):
    given = {"AvailabilityZones": ["nova"], "MinSize": 2, "MaxSize": 4, **properties}
    launch = {"ImageId": "cirros", "InstanceType": "m1.tiny", "UserData": text}
    adjust = {"AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": 1}
    web = resource("AWS::AutoScaling::AutoScalingGroup", LaunchConfigurationName=ref("lc"), **given)
    resources = {
        "lc": resource("AWS::AutoScaling::LaunchConfiguration", **launch),
        "web": web | ({"update_policy": {"AutoScalingRollingUpdate": rolling}} if rolling else {}),
        "up": resource("AWS::AutoScaling::ScalingPolicy", AutoScalingGroupName="web", **adjust),
    }
    return hot(resources, {"addresses": attr("web", "InstanceList")})


def test_without_an_update_policy_a_launch_configuration_is_only_for_new_instances(world):
    world.up(instances())
    before = ids(world)
    world.up(instances("two"))
    assert writes(world) == []
    addresses = done(signal(world, "up"))["addresses"].split(",")
    assert (len(set(addresses)), before.items() < ids(world).items()) == (3, True)
    assert ["two" in each["user_data"] for each in servers(world).values()].count(True) == 1
    group_id = world.physical_ids()["web"]
    assert servers(world)["web/2"]["metadata"]["metering.groupname"] == group_id
    done(world.up(instances("three", {"MaxBatchSize": 2, "PauseTime": "PT1M"})))
    assert ["three" in each["user_data"] for each in servers(world).values()] == [True] * 3


def test_a_group_that_is_replaced_has_a_new_id_and_new_members(world):
    world.up(instances())
    before, group_id = ids(world), world.physical_ids()["web"]
    world.up(instances(AvailabilityZones=["other"]), cancel_at_write=1)
    assert (ids(world), world.physical_ids()["web"]) == (before, group_id)
    world.up(instances(AvailabilityZones=["other"]))
    signal(world, "up")
    assert sorted(ids(world)) == ["web/2", "web/3", "web/4"]
    assert world.physical_ids()["web"] != group_id


def test_a_group_copies_a_server_that_may_then_go(world):
    def template(server_id, **more):
        given = {"AvailabilityZones": [], "MinSize": 1, "MaxSize": 3, "InstanceId": server_id}
        web = resource("AWS::AutoScaling::AutoScalingGroup", **given)
        return hot({"web": web, "up": policy(1), **more})

    done(world.up(template(ref("model"), model=server(flavor="m1.small"))))
    done(world.up(template(ids(world)["model"])))
    signal(world, "up")
    assert [each["flavor"] for each in servers(world).values()] == ["m1.small"] * 2


def test_an_instance_is_updated_in_place_and_rolled_back(world):
    def template(flavor, tag, **network):
        volumes = [{"Device": "/dev/vdb", "VolumeId": ref("disk")}]
        given = {"ImageId": "cirros", "InstanceType": flavor, "Volumes": volumes, **network}
        vm = resource("AWS::EC2::Instance", Tags=[{"Key": "k", "Value": tag}], **given)
        port = resource("Port", network="private")
        resources = {"vm": vm, "disk": resource("Volume", size=1), "port": port}
        return hot(resources, {"ip": attr("vm", "PublicIp")})

    world.up(template("m1.tiny", "a", SubnetId="private-subnet"))
    before, second = world.picture(), template("m1.small", "b", NetworkInterfaces=[ref("port")])
    assert before["disk"]["servers"] == ["vm"]
    world.up(second, cancel_at_write=4)
    assert world.picture() == before
    outputs, seen = done(world.up(second)), world.picture()
    vm = seen["vm"]
    assert (vm["id"], vm["flavor"], vm["metadata"]) == (before["vm"]["id"], "m1.small", {"k": "b"})
    assert (vm["own_ports"], [outputs["ip"]]) == ([], seen["port"]["addresses"])
    world.down()
    assert world.picture() == {}


def test_hooks_on_the_group_do_not_hold_a_resize(world):
    hooks = {"resource_registry": {"resources": {"web": {"hooks": "pre-update"}}}}
    environment = Document("env.yaml", json.dumps(hooks))
    world.up(replace(goal(site()["resources"]), environments=(environment,)))
    signal(world, "up")
    assert len(ids(world)) == 3


def test_generated_secrets_stay_secret_in_a_groups_attributes(world):
    outputs = {"list": attr("web", "outputs_list", "value"), "n": attr("web", "current_size")}
    outputs["first"] = attr("web", "resource.0.value")
    world.up(hot({"web": group(resource("RandomString")), "down": policy(-1)}, outputs))
    shown = signal(world, "down").outputs
    assert [shown[name].secret for name in outputs] == [True, False, True]
    assert shown["list"].value == [shown["first"].value] == [row_of(world, "web/1").data["value"]]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (site(group(min_size=7)), "can not be greater than max_size"),
        (site(group(desired_capacity=7)), "must be between"),
        (site(group({"properties": {}})), "needs a type"),
        (site(p=policy(1, min_adjustment_step=1)), "needs adjustment_type"),
        (site(p=policy(1.5)), "whole number"),
        (instances(LoadBalancerNames=["lb"]), "which is no AWS::ElasticLoadBalancing"),
        (instances(rolling={"PauseTime": "5"}), "PauseTime must match"),
    ],
)
def test_mistakes_are_refused_before_anything_is_built(world, template, message):
    with pytest.raises(HeatproofError, match=message):
        world.up(template)
    assert world.picture() == {}


def test_members_with_guests_come_and_go(world):
    guests = Guests(world)
    member = hot(waiting(signal_transport="HEAT_SIGNAL"))
    template = site(group(resource("member.yaml"), min_size=0, desired_capacity=1))
    guests.signal_in(5, "web/0/handle")
    done(world.up(goal_of(template, files={"member.yaml": member})))
    guests.signal_in(5, "web/1/handle")
    assert done(signal(world, "up")) == {"size": 2}
    for users, projects in ((1, 1), (0, 0)):
        done(signal(world, "down"))
        assert (len(guests.made("users")), len(guests.made("projects"))) == (users, projects)
