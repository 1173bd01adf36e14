"""What only a virtual clock can show: every state, every race, and replay."""

import json
import sqlite3
from contextlib import closing

import pytest
from cryptography.hazmat.primitives import serialization

from heatproof.cloud.disk import UnreadableState
from heatproof.cloud.web import REPLY_AFTER
from tests.cloud.world import World

TASK = "OS-EXT-STS:task_state"


@pytest.fixture
def world():
    world = World()
    world.cloud.settings.delay_s = 10
    return world


def new_root(world, **fields):
    mapping = {"boot_index": 0, "source_type": "image", "destination_type": "volume"}
    mapping |= {"uuid": world.image, "volume_size": 1, **fields}
    return {"imageRef": "", "block_device_mapping_v2": [mapping]}


def test_a_seed_replays_every_reply():
    def run(seed):
        world = World(seed)
        server_id = world.boot(networks=[{"uuid": world.network}], **new_root(world))
        world.history("compute", f"/servers/{server_id}")
        return world.replies

    assert run(1) == run(1) != run(2)


def test_a_server_from_build_to_delete(world):
    path = f"/servers/{world.boot()}"
    assert world.history("compute", path, TASK) == [
        "scheduling",
        "block_device_mapping",
        "spawning",
        None,
    ]
    [row] = world.rows("servers")
    assert (row["host"], row["epoch"]) == ("host1", 1)
    world.call("compute", "DELETE", path)
    assert world.history("compute", path, TASK) == ["deleting", "gone"]
    assert world.rows("resource_providers")[0]["used"]["MEMORY_MB"] == 0


@pytest.mark.parametrize("steps", range(4))
def test_a_delete_at_any_step_of_a_build_leaves_nothing(world, steps):
    before = len(world.rows("ports"))
    server_id = world.boot(networks=[{"uuid": world.network}], **new_root(world))
    for _ in range(steps):
        world.step()
    world.call("compute", "DELETE", f"/servers/{server_id}")
    world.settle()
    assert world.rows("servers") == world.rows("volume_attachments") == []
    assert len(world.rows("ports")) == before
    assert all(volume["status"] == "available" for volume in world.rows("volumes"))


def test_a_volume_through_attach_and_detach(world):
    attachments, volume_id = f"/servers/{world.boot()}/os-volume_attachments", world.volume()
    path = f"/volumes/{volume_id}"
    assert world.history("volume", path) == ["creating", "available"]
    world.call("compute", "POST", attachments, {"volumeAttachment": {"volumeId": volume_id}})
    assert world.send("compute", "DELETE", f"{attachments}/{volume_id}").status == 400
    assert world.history("volume", path) == ["reserved", "attaching", "in-use"]
    world.call("compute", "DELETE", f"{attachments}/{volume_id}")
    assert world.history("volume", path) == ["detaching", "available"]
    world.call("volume", "DELETE", path)
    assert world.send("volume", "DELETE", path).status == 400
    assert world.history("volume", path) == ["deleting", "gone"]


def test_detaches_take_their_turn_and_hold_the_port_until_done(world):
    ports = [world.port(), world.port()]
    server_id, other_id = world.boot(networks=[{"port": port} for port in ports]), world.boot()
    world.settle()
    for port in ports:
        world.call("compute", "DELETE", f"/servers/{server_id}/os-interface/{port}")
    attach = {"interfaceAttachment": {"port_id": ports[0]}}
    assert world.send("compute", "POST", f"/servers/{other_id}/os-interface", attach).status == 409
    world.now += 11
    holders = [world.call("network", "GET", f"/ports/{port}")["device_id"] for port in ports]
    assert holders == ["", server_id]


def test_an_attach_waits_for_the_detach_of_the_same_port(world):
    port_id = world.port()
    server_id = world.boot(networks=[{"port": port_id}])
    world.settle()
    interfaces = f"/servers/{server_id}/os-interface"
    world.call("compute", "DELETE", f"{interfaces}/{port_id}")
    reply = world.send("compute", "POST", interfaces, {"interfaceAttachment": {"port_id": port_id}})
    assert float(reply.headers[REPLY_AFTER]) == pytest.approx(20, abs=0.1)
    assert world.history("network", f"/ports/{port_id}", "device_id") == [server_id]


def test_two_boots_on_one_port_are_both_accepted(world):
    port_id = world.port()
    first, second = (world.boot(networks=[{"port": port_id}]) for _ in range(2))
    world.settle()
    assert (world.server(first)["status"], world.server(second)["status"]) == ("ACTIVE", "ERROR")
    assert world.cloud.tables["ports"][port_id]["device_id"] == first


def test_a_failed_build_deletes_the_volume_that_was_to_go_with_the_server(world):
    world.cloud.fail_builds(1, "x" * 70_000)
    failed = world.boot(**new_root(world, delete_on_termination=True))
    world.settle()
    spared = world.boot()
    world.settle()
    assert world.server(failed)["fault"]["message"] == "x" * 70_000
    assert (world.server(spared)["status"], world.rows("volumes")) == ("ACTIVE", [])


def test_a_failed_volume_fails_the_build_that_needs_it(world):
    world.cloud.fail_volumes(1)
    server_id = world.boot(**new_root(world))
    world.settle()
    assert "did not finish being created" in world.server(server_id)["fault"]["message"]
    assert [volume["status"] for volume in world.rows("volumes")] == ["error"]


def test_a_soft_deleted_server_keeps_its_port_and_volume(world):
    world.cloud.settings.soft_delete = True
    port_id = world.port()
    path = f"/servers/{world.boot(networks=[{'port': port_id}], **new_root(world))}"
    world.settle()
    world.call("compute", "DELETE", path)
    assert world.history("compute", path) == ["ACTIVE", "SOFT_DELETED"]
    assert world.call("compute", "GET", "/servers") == []
    assert world.rows("volumes")[0]["status"] == "in-use"
    assert world.cloud.tables["ports"][port_id]["device_id"]
    world.call("compute", "POST", f"{path}/action", {"forceDelete": None})
    assert world.history("compute", path) == ["SOFT_DELETED", "gone"]
    assert world.rows("volumes")[0]["status"] == "available"


def test_a_soft_deleted_server_can_be_restored(world):
    world.cloud.settings.soft_delete = True
    path = f"/servers/{world.boot()}"
    world.settle()
    world.call("compute", "DELETE", path)
    world.settle()
    world.call("compute", "POST", f"{path}/action", {"restore": None})
    assert world.history("compute", path) == ["SOFT_DELETED", "ACTIVE"]


def test_a_rebuild_reimages_the_root_volume(world):
    server_id = world.boot(**new_root(world))
    world.settle()
    other = world.rows("images")[1]["id"]
    world.call("compute", "POST", f"/servers/{server_id}/action", {"rebuild": {"imageRef": other}})
    assert world.history("compute", f"/servers/{server_id}") == ["REBUILD", "ACTIVE"]
    assert world.rows("volumes")[0]["volume_image_metadata"]["image_id"] == other


def test_anti_affinity_runs_out_of_hosts(world):
    body = {"server_group": {"name": "g", "policy": "anti-affinity"}}
    hints = {"group": world.call("compute", "POST", "/os-server-groups", body)["id"]}
    *_, last = [world.boot(hints) for _ in range(4)]
    world.settle()
    assert [row["host"] for row in world.rows("servers")] == ["host1", "host2", "host3", None]
    assert "No valid host" in world.server(last)["fault"]["message"]


def test_there_is_room_for_a_thousand_small_servers(world):
    for _ in range(1000):
        world.boot(flavorRef="2", networks=[{"uuid": world.network}])
    world.settle()
    assert {row["vm_state"] for row in world.rows("servers")} == {"active"}
    assert len({port["fixed_ips"][0]["ip_address"] for port in world.rows("ports")}) == 1002


def test_a_backup_outlives_its_volume(world):
    volume_id = world.volume(size=2, imageRef=world.image)
    backup = {"backup": {"volume_id": volume_id, "name": "kept"}}
    assert world.send("volume", "POST", "/backups", backup).status == 400
    world.settle()
    backup_id = world.call("volume", "POST", "/backups", backup)["id"]
    assert world.send("volume", "DELETE", f"/backups/{backup_id}").status == 400
    assert world.history("volume", f"/volumes/{volume_id}") == ["backing-up", "available"]
    world.call("volume", "DELETE", f"/volumes/{volume_id}")
    assert [row["id"] for row in world.call("volume", "GET", "/backups?name=kept")] == [backup_id]
    world.volume(size=None, backup_id=backup_id)
    world.settle()
    world.call("volume", "POST", f"/backups/{backup_id}/restore", {"restore": {}})
    world.settle()
    restored = [(row["status"], row["size"], row["bootable"]) for row in world.rows("volumes")]
    assert restored == [("available", 2, True)] * 2
    world.call("volume", "DELETE", f"/backups/{backup_id}")
    assert world.history("volume", f"/backups/{backup_id}") == ["deleting", "gone"]


def test_a_retype(world):
    fields = {"name": "shared", "extra_specs": {"multiattach": "<is> True"}}
    world.send("volume", "POST", "/types", {"volume_type": fields}, world.log_in("admin"))
    path = f"/volumes/{world.volume()}"
    world.settle()
    world.call("volume", "POST", f"{path}/action", {"os-retype": {"new_type": "shared"}})
    assert world.call("volume", "GET", path)["multiattach"] is True
    assert world.history("volume", path, "volume_type") == ["__DEFAULT__", "shared"]


def test_tokens_expire(world):
    world.now += 3599
    assert world.send("network", "GET", "/ports").status == 200
    world.now += 1
    assert world.send("network", "GET", "/ports").status == 401
    world.token = world.log_in("demo")
    world.cloud.expire_tokens()
    assert world.send("network", "GET", "/ports").status == 401


def test_a_refused_request_changes_nothing(world):
    world.cloud.set_quota("network", port=2)
    before = world.snapshot()
    ports = {"ports": [{"network_id": world.network}] * 2}
    assert world.send("network", "POST", "/ports", ports).status == 409
    assert world.snapshot() == before
    with pytest.raises(ValueError, match="no quota named ports"):
        world.cloud.set_quota("network", ports=2)


def test_a_generated_private_key_matches_its_public_key(world):
    headers, body = {"X-Auth-Token": world.token}, b'{"keypair": {"name": "k"}}'
    reply = world.cloud.handle("POST", "/compute/v2.1/os-keypairs", headers, body)
    keypair = json.loads(reply.body)["keypair"]
    private = serialization.load_ssh_private_key(keypair["private_key"].encode(), None)
    assert private.public_key() == serialization.load_ssh_public_key(keypair["public_key"].encode())


def test_what_is_not_implemented_says_so(world):
    unknown = world.send("network", "GET", "/flavors")
    shelve = world.send("compute", "POST", f"/servers/{world.boot()}/action", {"shelve": None})
    delete = world.send("network", "DELETE", "/flavors/x")
    fetch = world.send("image", "POST", "/images/x/import", {"method": {"name": "copy-image"}})
    replies = (unknown, shelve, delete, fetch)
    assert [reply.status for reply in replies] == [404, 501, 501, 501]
    assert all(b"does not implement" in reply.body for reply in replies)


def test_only_an_admin_controls_the_cloud(world):
    assert world.send("control", "GET", "/faults").status == 403
    assert world.send("control", "GET", "/faults", token="none").status == 401
    assert world.send("control", "GET", "/faults", token=world.log_in("admin")).status == 200


def test_work_under_way_survives_a_restart(tmp_path):
    first = World(path=tmp_path / "db")
    first.cloud.settings.delay_s = 10
    server_id = first.boot(networks=[{"uuid": first.network}], **new_root(first))
    first.step()
    first.cloud.close()
    second = World(seed=2, path=tmp_path / "db", now=first.now)
    assert second.rows("servers") == first.rows("servers")
    assert second.history("compute", f"/servers/{server_id}") == ["BUILD", "ACTIVE"]
    assert second.send("network", "GET", "/ports", token=first.token).status == 200


def test_a_failed_write_is_undone_in_memory(tmp_path):
    world = World(path=tmp_path / "db")
    before = world.snapshot()
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        other.execute(
            "CREATE TRIGGER t BEFORE INSERT ON rows BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    with pytest.raises(sqlite3.Error, match="full"):
        world.boot()
    assert world.snapshot() == before


def test_an_unknown_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(UnreadableState, match="format 99"):
        World(path=tmp_path / "db")
