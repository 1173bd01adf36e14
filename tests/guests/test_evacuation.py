"""What a guest wrote is still there after its host has failed."""

import pytest

from tests.guests.lab import HOSTS
from tests.support import wait_for

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


def await_migrations(lab, guest, *statuses):
    def found():
        rows = lab.admin.list("compute", "/os-migrations", instance_uuid=guest.id)
        return [row["status"] for row in sorted(rows, key=lambda row: row["id"])]

    wait_for(lambda: found() == list(statuses), f"migrations that are {statuses}")


def test_a_local_disk_survives_a_failed_evacuation_and_a_good_one(lab):
    guest = lab.boot("write_once")
    note, source = guest.hear("wrote"), guest.host
    others = [host for host in HOSTS if host != source]
    lab.command("host", "kill", source)
    assert guest.pids == []
    for host in others:
        lab.set_service(host, status="disabled")
    guest.act("evacuate", {})
    await_migrations(lab, guest, "error")
    assert "No valid host" in guest.settle("ERROR")["fault"]["message"]
    assert guest.host == source
    assert lab.command("host", "start", source)["disks"] == [guest.id]
    guest.act("reboot", {"type": "HARD"})
    guest.await_status("ACTIVE")
    assert guest.hear("found") == note

    for host in others:
        lab.set_service(host, status="enabled")
    lab.command("host", "kill", source)
    guest.act("evacuate", {})
    await_migrations(lab, guest, "error", "done")
    assert guest.hear("wrote") != note
    lab.command("host", "start", source)
    await_migrations(lab, guest, "error", "completed")
    guest.act("os-stop")
    guest.settle("SHUTOFF")
    assert guest.said("power") == ["button"]
    lab.api.delete("image", f"/images/{lab.image}")
    del lab.image
    lab.command("quarantine", "restore", guest.id)
    guest.act("os-start")
    assert guest.hear("found", times=2) == note  # The old console came back with the disk.
    guest.delete()


def test_a_root_volume_moves_and_never_has_two_writers(lab):
    volume = lab.volume(imageRef=lab.upload(lab.parts / "disk.qcow2", "qcow2"))
    guest = lab.boot("write_once", root_volume=volume)
    note, first = guest.hear("wrote"), guest.host
    guest.await_devices("disks", f"vda:{volume[:20]}:1:0")
    assert "by-bios" in guest.hear("command line")
    lab.command("host", "kill", first)
    guest.act("evacuate", {})
    await_migrations(lab, guest, "done")
    assert guest.hear("found") == note
    second, old = guest.host, guest.pids
    assert second != first

    lab.command("host", "isolate", second)
    lab.set_service(second, forced_down=True)
    guest.act("evacuate", {})
    assert f"Volume {volume} is locked" in guest.settle("ERROR")["fault"]["message"]
    assert guest.pids == old

    lab.command("host", "rejoin", second)
    guest.await_status("ACTIVE")
    assert guest.hear("found") == note
    [new] = guest.pids
    assert [new] != old
    running = [host["host"] for host in lab.command("host", "list") if guest.id in host["guests"]]
    assert running == [guest.host] != [second]
