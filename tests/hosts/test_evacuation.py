"""Reported failures and the design's rules, one by one, on the simulation's world."""

import errno

import pytest

from heatproof.cloud.storage import Storage
from tests.hosts.world import HOSTS, World


class Scene:
    def __init__(self, on_volume=False, **settings):
        self.world = world = World(seed=1)
        root = {"source_type": "image", "destination_type": "volume", "volume_size": 1}
        root |= {"uuid": world.image, "boot_index": 0}
        fields = {"imageRef": "", "block_device_mapping_v2": [root]} if on_volume else {}
        world.version = "2.94"
        self.set(**settings)
        self.id = world.boot(**fields)
        world.run(3)
        [self.copy] = world.machines["host1"].running()
        self.allocations = self.held()

    def set(self, **settings):
        self.world.ask("PATCH", "/settings", {"settings": settings}, "control")

    def fault(self, kind):
        self.world.ask("POST", "/faults", {"fault": {"kind": kind}}, "control")

    def service(self, host, **changes):
        service_id = self.world.cloud.tables["hosts"][host]["service_id"]
        return self.world.ask("PUT", f"/os-services/{service_id}", changes)

    def act(self, wait_s=3, **action):
        status = self.world.ask("POST", f"/servers/{self.id}/action", action)
        self.world.run(wait_s)
        return status

    def lose_host(self):
        self.world.kill_host("host1")
        self.world.run(1)

    def held(self):
        return {row["id"]: row["resources"] for row in self.world.rows("allocations")}

    def where(self):
        return self.world.server(self.id)["status"], self.world.rows("servers")[0]["host"]

    def moves(self):
        return [row["status"] for row in self.world.rows("migrations")]

    def running_on(self):
        return [name for name in HOSTS if self.world.machines[name].running()]


def test_nova_1713783_a_source_keeps_a_server_that_found_no_host():
    scene = Scene()
    scene.lose_host()
    for host in HOSTS[1:]:
        scene.service(host, status="disabled")
    assert scene.act(evacuate={}) == 200
    assert (scene.moves(), scene.where()) == (["error"], ("ERROR", "host1"))
    assert scene.held() == scene.allocations
    scene.world.start_host("host1")
    scene.world.run(5)
    scene.act(reboot={"type": "HARD"})
    assert scene.where() == ("ACTIVE", "host1")
    assert scene.world.machines["host1"].running() == [scene.copy]


@pytest.mark.parametrize("fault", ["fail-prepare", "fail-start"])
def test_f18_a_failed_start_leaves_the_shared_disk_for_a_retry(fault):
    scene = Scene(on_volume=True)
    volumes = list(scene.copy.volumes)
    scene.lose_host()
    scene.fault(fault)
    scene.act(evacuate={})
    assert (scene.where()[0], scene.running_on()) == ("ERROR", [])
    scene.act(**{"evacuate": {}} if fault == "fail-prepare" else {"reboot": {"type": "HARD"}})
    [guest] = scene.world.machines["host2"].running()
    assert guest.volumes == volumes == [row["id"] for row in scene.world.rows("volumes")]


def test_f19_a_source_that_returns_in_mid_move_keeps_its_disk_until_the_move_succeeds():
    scene = Scene()
    source = scene.world.machines["host1"]
    scene.lose_host()
    scene.set(delay_s=10)
    scene.act(evacuate={})
    scene.world.start_host("host1")
    scene.world.run(5)
    assert (scene.moves(), list(source.held.values())) == (["pre-migrating"], [scene.copy])
    scene.world.run(5)
    assert (scene.moves(), scene.running_on()) == (["completed"], ["host2"])
    assert (source.held, source.shelved) == ({}, [scene.copy])


@pytest.mark.parametrize("fault", ["fail-claim", "fail-prepare"])
def test_f20_a_failed_claim_is_freed_and_a_retry_succeeds(fault):
    scene = Scene()
    scene.lose_host()
    scene.fault(fault)
    scene.act(evacuate={})
    assert (scene.moves(), scene.held()) == (["failed"], scene.allocations)
    assert not scene.world.machines["host2"].held
    scene.act(evacuate={})
    assert (scene.where(), scene.running_on()) == (("ACTIVE", "host2"), ["host2"])


def test_a_silent_source_holds_the_start_back_until_the_operator_gives_their_word():
    scene = Scene(host_timeout_s=5)
    scene.world.kill_host("host1", known=False)
    scene.world.run(7)
    scene.act(60, evacuate={})
    assert (scene.where(), scene.running_on()) == (("REBUILD", "host2"), [])
    scene.service("host1", forced_down=True)
    scene.world.run(2)
    assert scene.running_on() == ["host2"]


def test_a_lease_outranks_the_word_of_the_operator():
    scene = Scene(lease_s=30)
    scene.world.isolated.add("host1")
    scene.service("host1", forced_down=True)
    scene.act(20, evacuate={})
    assert scene.running_on() == ["host1"]
    scene.world.run(20)
    assert scene.running_on() == ["host2"]


def test_with_leases_guests_stop_in_an_outage_and_come_back_after_it():
    scene = Scene(lease_s=5)
    scene.world.kill_control()
    scene.world.run(7)
    assert scene.running_on() == []
    scene.world.start_control()
    scene.world.run(3)
    assert (scene.where(), scene.running_on()) == (("ACTIVE", "host1"), ["host1"])


def test_a_false_word_meets_the_lock_and_the_server_starts_once_the_source_lets_go():
    scene = Scene(on_volume=True)
    scene.world.isolated.add("host1")
    scene.service("host1", forced_down=True)
    scene.act(10, evacuate={})
    assert (scene.where(), scene.running_on()) == (("ERROR", "host2"), ["host1"])
    assert scene.service("host1", forced_down=False) == 400
    scene.world.isolated.clear()
    scene.world.run(3)
    assert (scene.where(), scene.running_on()) == (("ACTIVE", "host2"), ["host2"])


def test_a_host_removes_nothing_that_the_control_plane_does_not_know():
    scene = Scene()
    source, unknown = scene.world.machines["host1"], scene.copy.key._replace(server_id="unknown")
    source.held[unknown] = type(scene.copy)(unknown, 1, True, has_run=True)
    scene.world.run(5)
    assert unknown in source.held


def test_a_host_whose_service_was_deleted_registers_again_when_it_starts():
    scene = Scene()
    scene.world.kill_host("host3")
    scene.world.run(2)
    service_id = scene.world.cloud.tables["hosts"]["host3"]["service_id"]
    assert scene.world.ask("DELETE", f"/os-services/{service_id}") == 204
    scene.world.start_host("host3")
    scene.lose_host()
    scene.act(evacuate={"host": "host3"})
    assert scene.running_on() == ["host3"]


def test_a_rebuild_that_failed_is_not_carried_out_by_a_later_reboot():
    scene = Scene()
    scene.world.machines["host1"].make = lambda *_: (
        scene.world.kill_host("host1") or scene.world.step("host1", "make")
    )
    scene.act(rebuild={"imageRef": scene.world.image})
    del scene.world.machines["host1"].make
    scene.fault("fail-claim")
    scene.act(evacuate={})
    scene.world.start_host("host1")
    scene.act(reboot={"type": "HARD"})
    assert scene.world.machines["host1"].running() == [scene.copy]


def test_a_server_that_is_reset_to_active_is_run_again():
    scene = Scene()
    for state in ("error", "active"):
        scene.act(**{"os-resetState": {"state": state}})
    scene.lose_host()
    scene.world.start_host("host1")
    scene.world.run(3)
    assert scene.running_on() == ["host1"]


def test_a_build_that_meets_a_lock_ends_in_error():
    scene = Scene(on_volume=True)
    world, [volume_id] = scene.world, scene.copy.volumes
    world.isolated.add("host1")
    scene.service("host1", forced_down=True)
    world.judge.doomed.add(scene.id)
    world.ask("DELETE", f"/servers/{scene.id}")
    root = {"source_type": "volume", "uuid": volume_id, "boot_index": 0}
    heir = world.boot(imageRef="", block_device_mapping_v2=[root])
    world.run(5)
    assert world.server(heir)["status"] == "ERROR"
    assert "locked" in world.server(heir)["fault"]["message"]


def test_a_full_disk_fails_the_build_and_nothing_else(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    world = Scene().world
    monkeypatch.setattr(Storage, "copy", refuse)
    root = {"source_type": "image", "destination_type": "volume", "volume_size": 1}
    root |= {"uuid": world.image, "boot_index": 0}
    failed, built = world.boot(imageRef="", block_device_mapping_v2=[root]), world.boot()
    world.run(3)
    assert "No space left" in world.server(failed)["fault"]["message"]
    assert world.server(built)["status"] == "ACTIVE"


def test_a_lost_disk_is_an_error_and_not_a_blank_server():
    scene = Scene()
    scene.world.machines["host1"].held.clear()
    scene.world.run(3)
    assert "disk is missing" in scene.world.server(scene.id)["fault"]["message"]
    assert not scene.world.machines["host1"].held
