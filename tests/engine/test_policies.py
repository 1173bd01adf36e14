"""What may and may not be deleted: deletion policies, external objects, and blockers."""

import pytest
from msgspec.structs import replace

from heatproof.model.errors import HeatproofError
from heatproof.model.goal import Document
from tests.engine.kit import done, goal, hot, ref, resource, server, writes


def volumes(world):
    return world.cloud.tables["volumes"]


def booted_from_volume(**properties):
    disk = {"volume_id": ref("root"), "boot_index": 0, "delete_on_termination": True}
    return hot({
        "root": resource("Volume", size=1, image="cirros"),
        "server": server(image=None, block_device_mapping_v2=[disk], **properties),
    })  # fmt: skip


def test_snapshot_backs_a_volume_up_once_whatever_write_is_killed(world):
    template = hot({"data": resource("Volume", size=1) | {"deletion_policy": "Snapshot"}})
    for round, write in enumerate((1, 2), start=1):
        world.up(template)
        [volume_id] = volumes(world)
        world.down(kill_at_write=write)
        done(world.resume())
        backups = list(world.cloud.tables["backups"].values())
        assert (len(backups), backups[-1]["volume_id"]) == (round, volume_id)
        assert not volumes(world)


def test_a_replaced_object_is_retained_too(world):
    def template(image):
        volume = resource("Volume", size=1, image=image)
        return hot({"data": volume | {"deletion_policy": "Retain"}})

    world.up(template("cirros"))
    done(world.up(template("cirros-alt")))
    done(world.down())
    assert len(volumes(world)) == 2


def test_an_external_object_is_read_and_never_written(world):
    _, made = world.api("POST", "/network/v2.0/networks", {"network": {"name": "theirs"}})
    id = made["network"]["id"]
    resources = {
        "net": resource("Net", name="ours") | {"external_id": id},
        "subnet": resource("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
    }
    outputs = done(world.up(hot(resources, {"name": {"get_attr": ["net", "name"]}})))
    assert (outputs, writes(world)) == ({"name": "theirs"}, ["POST /subnets"])
    done(world.down())
    assert writes(world) == ["DELETE /subnets/ID"]
    assert world.cloud.tables["networks"][id]["name"] == "theirs"


@pytest.mark.parametrize(
    "successor", [resource("Volume", size=1, image="cirros"), resource("None")]
)
def test_a_restricted_replacement_is_refused(world, successor):
    def guarded(data):
        rules = "resource_registry: {resources: {data: {restricted_actions: replace}}}"
        return replace(goal({"data": data}), environments=(Document("env.yaml", rules),))

    world.up(guarded(resource("Volume", size=1)))
    with pytest.raises(HeatproofError, match="replace is in the environment's restricted_actions"):
        world.up(guarded(successor))
    assert world.writes == []


def test_a_root_volume_is_handed_over_and_goes_with_the_new_server(world):
    world.up(booted_from_volume())
    before = world.picture()
    done(world.up(booted_from_volume(user_data="new")))
    after = world.picture()
    assert after["root"]["id"] == before["root"]["id"]
    assert after["server"]["id"] != before["server"]["id"]
    assert after["server"]["volumes"] == {"root": True}


@pytest.mark.parametrize("write", [1, 2, 3, 4])
def test_a_cancelled_hand_over_keeps_the_root_volume(world, write):
    world.up(booted_from_volume())
    root = world.picture()["root"]["id"]
    stack = world.up(booted_from_volume(user_data="new"), cancel_at_write=write)
    assert stack.operation.status == "ROLLBACK_COMPLETE"
    after = world.picture()
    assert (sorted(after), after["root"]["id"]) == (["root", "server"], root)
    assert (after["server"]["user_data"], after["server"]["volumes"]) == ("", {"root": True})


def test_a_retained_root_volume_outlives_its_server(world):
    world.up(booted_from_volume())
    done(world.down(retain=["root"]))
    assert [each["status"] for each in world.picture().values()] == ["available"]


def test_a_blocked_delete_names_the_blocker_and_can_be_retried_or_retained(world):
    world.up(hot({"a": resource("Net"), "b": resource("Net"), "c": resource("Net")}))
    ids, ports = world.physical_ids(), {}
    for name in "ab":
        body = {"port": {"network_id": ids[name]}}
        ports[name] = world.api("POST", "/network/v2.0/ports", body)[1]["port"]["id"]

    stack = world.down()
    assert stack.operation.status == "DELETE_FAILED"
    assert ports[stack.operation.reason[0]] in stack.operation.reason
    assert ids["c"] not in world.cloud.tables["networks"]

    world.api("DELETE", f"/network/v2.0/ports/{ports['a']}")
    done(world.down(retain=["b"]))
    assert {each["id"] for each in world.picture().values()} == {ids["b"], ports["b"]}
