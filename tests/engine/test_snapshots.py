"""Snapshots, judged by the images and backups in the cloud."""

import pytest

from heatproof.engine import requests, snapshots
from heatproof.engine.requests import Options
from heatproof.model.stacks import Action, StackSnapshot
from heatproof.rig.wire import MISHAPS
from tests.engine.kit import done, goal, hot, ref, resource, server, writes

LINK = resource("VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("disk"))
RESOURCES = {"vm": server(), "disk": resource("Volume", size=1), "link": LINK}
REBUILD, RESTORE = "POST /servers/ID/action", "POST /backups/ID/restore"


def run(world, ask, **faults):
    """Makes the request, and sees it to its end whatever happens on the way."""

    async def command(process):
        stack = ask(process.setting, world.stack)
        await (process.driver.finish if stack.operation.running else process.driver.sweep)(stack.id)

    world._run(lambda: world._start("ask", command), **faults)
    if "kill_at_write" in faults:
        run(world, lambda _, stack: stack)
    return world.stack


def take(world, id="one", **faults):
    options = Options(snapshot=StackSnapshot(id, None, 0.0))
    return run(world, lambda s, stack: requests.act(s, stack, Action.SNAPSHOT, options), **faults)


def restore(world, **faults):
    def ask(setting, stack):
        snapshot = stack.snapshots[0]
        earlier = setting.store.goal(stack.id, snapshot.goal)
        options = Options(action=Action.RESTORE, snapshot=snapshot)
        return requests.set_goal(setting, stack, earlier, setting.graph(stack, earlier), options)

    return run(world, ask, **faults)


def discard(world, id="one", **faults):
    return run(world, lambda s, stack: snapshots.discard(s.store, stack, id, None), **faults)


def copies(world):
    images = world.api("GET", "/image/v2/images")[1]["images"]
    backups = world.api("GET", "/volume/v3/backups/detail")[1]["backups"]
    made = [each["id"] for each in images if not each["name"].startswith("cirros")]
    return made, [each["id"] for each in backups]


def shown(world, name):
    return world.api("GET", f"/compute/v2.1/servers/{world.physical_ids()[name]}")[1]["server"]


def test_a_restore_puts_the_data_back_into_the_same_objects_and_an_update_leaves_it(world):
    world.up(hot(RESOURCES))
    ids = world.physical_ids()
    done(take(world))
    [image], [_] = copies(world)
    world.up(hot(RESOURCES | {"vm": server(image="cirros-alt"), "net": resource("Net")}))
    for _ in range(2):
        assert restore(world).operation.status == "RESTORE_COMPLETE"
        assert (writes(world).count(REBUILD), writes(world).count(RESTORE)) == (1, 1)
    vm = shown(world, "vm")
    assert (world.physical_ids(), vm["image"]["id"]) == (ids, image)
    assert [each["id"] for each in vm["os-extended-volumes:volumes_attached"]] == [ids["disk"]]
    done(world.up(hot(RESOURCES)))
    assert writes(world) == []
    done(world.down())
    assert (copies(world), world.ledger()) == (([], []), [])


def test_a_copy_outlives_its_resource_and_goes_with_its_own_snapshot(world):
    nested = goal({"inner": resource("inner.yaml")}, inner=hot({"vm": server()}))
    world.up(nested)
    take(world)
    first = copies(world)
    take(world, "two")
    done(world.up(hot({})))
    stack = discard(world, "two")
    assert (stack.operation.status, [each.id for each in stack.snapshots]) == (
        "UPDATE_COMPLETE",
        ["one"],
    )
    assert copies(world) == first
    done(restore(world))
    assert [shown(world, "inner/vm")["image"]["id"]] == first[0]


def test_a_copy_that_cannot_be_deleted_is_named_and_can_be_asked_for_again(world):
    world.up(hot({"vm": server()}))
    take(world)
    [image], _ = copies(world)
    row = world.cloud.tables["images"][image]
    row["protected"] = True
    assert image in discard(world).snapshots[0].failure
    row["protected"] = False
    assert (discard(world).snapshots, copies(world)) == ((), ([], []))


def faults_at(write):
    yield pytest.param({"kill_at_write": write}, id=f"kill at {write}")
    for mishap in MISHAPS:
        marks = () if (mishap, write) == ("lost reply", 1) else pytest.mark.exhaustive
        yield pytest.param({"mishaps": {write: mishap}}, id=f"{mishap} at {write}", marks=marks)


@pytest.mark.parametrize("faults", [each for write in (1, 2, 3) for each in faults_at(write)])
def test_nothing_leaks_or_doubles(world, faults):
    world.up(hot(RESOURCES))
    assert take(world, **faults).operation.status == "SNAPSHOT_COMPLETE"
    world.resume()
    [image], [_] = copies(world)
    assert restore(world, **faults).operation.status == "RESTORE_COMPLETE"
    world.resume()  # The sweep undoes a late detach.
    vm = shown(world, "vm")
    assert (vm["image"]["id"], len(vm["os-extended-volumes:volumes_attached"])) == (image, 1)
    assert (discard(world, **faults).snapshots, copies(world)) == ((), ([], []))


def test_no_backup_is_asked_of_a_cloud_that_has_no_service_for_it(world):
    world.up(hot({"disk": RESOURCES["disk"]}))
    options = Options(snapshot=StackSnapshot("one", None, 0.0, may_back_up=False))
    stack = run(world, lambda s, stack: requests.act(s, stack, Action.SNAPSHOT, options))
    assert (stack.operation.status, writes(world)) == ("SNAPSHOT_FAILED", [])
    assert "no volume backup service" in stack.operation.reason
    done(world.down())


def test_a_copy_that_blocks_the_delete_is_named_and_can_be_retained(world):
    world.up(hot({"vm": server()}))
    take(world)
    [image], _ = copies(world)
    world.cloud.tables["images"][image]["protected"] = True
    assert f"vm@2: could not delete image {image}" in world.down().operation.reason
    done(world.down(retain=["vm@2"]))
    assert copies(world) == ([image], [])
