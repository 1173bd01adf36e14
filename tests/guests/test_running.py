"""Four guests, booted once: three on one network, and one on another with the same addresses."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.guests.lab import HOSTS
from tests.support import wait_for
from tests.support.project import PUBLIC_KEY

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

NEIGHBOURS = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
STRANGER = "192.0.2.14"
NAME = "wéb, 1=$(x)"
ROOT = "vda::1:0"  # Name, serial, GiB, and whether it is read-only.


def new_network(lab):
    network = lab.api.create("network", "/networks", name="net")
    subnet = {"cidr": "192.0.2.0/24", "ip_version": 4, "dns_nameservers": ["192.0.2.53"]}
    lab.api.create("network", "/subnets", network_id=network["id"], **subnet)
    return network["id"]


@pytest.fixture(scope="module")
def guests(lab):
    lab.api.create("compute", "/os-keypairs", name="key", public_key=PUBLIC_KEY)
    apart = lab.api.create("compute", "/os-server-groups", name="g", policies=["anti-affinity"])

    def boot(network, address, **fields):
        script = f"say script ran; ping_rounds {' '.join(NEIGHBOURS)} {STRANGER} &"
        return lab.boot(script, networks=[{"uuid": network, "fixed_ip": address}], **fields)

    network = new_network(lab)
    fields = {"name": NAME, "key_name": "key", "metadata": {"colour": 'r,"ed'}}
    servers = [boot(network, each, hints={"group": apart["id"]}, **fields) for each in NEIGHBOURS]
    servers.append(boot(new_network(lab), STRANGER))
    for server in servers:
        server.hear("ready")
    return servers


def await_round(server, answering):
    """One that begins after now, in which just these addresses answer."""
    before = len(server.said("round")) + 1
    server.await_lines(
        "round", lambda lines: answering in [line.split()[2:] for line in lines[before:]]
    )


def mac_of(lab, server):
    [port] = lab.api.list("network", "/ports", device_id=server.id)
    return port["mac_address"]


def test_user_data_and_metadata_arrive(lab, guests):
    guest = guests[0]
    assert guest.said("script") == ["ran"]
    assert guest.said("label") == ["/dev/sr0"]
    assert guest.hear("command line").endswith(" odd=a,b,,c")
    meta = json.loads(guest.hear("meta data"))
    assert (meta["uuid"], meta["name"], meta["project_id"]) == (guest.id, NAME, lab.api.project_id)
    assert (meta["meta"], meta["public_keys"]) == ({"colour": 'r,"ed'}, {"key": PUBLIC_KEY})
    data = json.loads(guest.hear("network data"))
    [link], [network] = data["links"], data["networks"]
    assert link["ethernet_mac_address"] == mac_of(lab, guest) == guest.hear("cards")
    assert (network["link"], network["ip_address"]) == (link["id"], NEIGHBOURS[0])
    assert network["routes"][0]["gateway"] == "192.0.2.1"
    assert data["services"] == [{"type": "dns", "address": "192.0.2.53"}]


def test_guests_reach_their_own_network_and_no_other(guests):
    *neighbours, stranger = guests
    assert sorted(guest.host for guest in neighbours) == list(HOSTS)
    for guest in neighbours:
        await_round(guest, NEIGHBOURS)
        assert not any(STRANGER in line for line in guest.said("round"))
    await_round(stranger, [STRANGER])
    assert {line.partition(": ")[2] for line in stranger.said("round")} == {STRANGER}


def test_a_volume_is_plugged_grown_and_unplugged(lab, guests):
    guest, volume = guests[0], lab.volume()
    guest.attach(volume)
    guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:1:0")
    lab.await_volume(volume, "in-use")
    lab.api.post("volume", f"/volumes/{volume}/action", {"os-extend": {"new_size": 3}})
    guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:3:0")
    lab.await_volume(volume, "in-use")
    guest.detach(volume)
    lab.await_volume(volume, "available")
    guest.await_devices("disks", ROOT)

    flag = {"os-update_readonly_flag": {"readonly": True}}
    lab.api.post("volume", f"/volumes/{volume}/action", flag)
    guest.attach(volume)
    guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:3:1")


def test_two_guests_share_a_multiattach_volume(lab, guests):
    kind = {"name": "shared", "extra_specs": {"multiattach": "<is> True"}}
    lab.admin.post("volume", "/types", {"volume_type": kind})
    volume = lab.volume(volume_type="shared")
    for guest in guests[1:3]:
        guest.attach(volume)
        guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:1:0")
        lab.await_volume(volume, "in-use")
    lab.api.post("volume", f"/volumes/{volume}/action", {"os-extend": {"new_size": 2}})
    for guest in guests[1:3]:
        guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:2:0")


def test_a_port_is_plugged_and_unplugged(lab, guests):
    guest = guests[3]
    first = mac_of(lab, guest)
    port = lab.api.create("network", "/ports", network_id=new_network(lab))
    for _ in range(2):
        body = {"interfaceAttachment": {"port_id": port["id"]}}
        lab.api.post("compute", f"{guest.path}/os-interface", body)
        guest.await_devices("cards", first, port["mac_address"])
        assert len(switches(lab)) == 3
        lab.api.delete("compute", f"{guest.path}/os-interface/{port['id']}")
        guest.await_devices("cards", first)
        wait_for(lambda: len(switches(lab)) == 2, "the idle switch to end")


def switches(lab):
    return [words for words in lab.processes().values() if "switch.py" in " ".join(words)]


def test_a_paused_guest_falls_silent_and_keeps_its_volume(lab, guests):
    guest, volume = guests[2], lab.volume()
    guest.attach(volume)
    lab.await_volume(volume, "in-use")
    guest.act("pause")
    guest.settle("PAUSED")
    await_round(guests[0], NEIGHBOURS[:2])
    guest.detach(volume)
    lab.await_volume(volume, "in-use")
    guest.act("unpause")
    await_round(guests[0], NEIGHBOURS)
    assert len(guest.said("boot")) == 1


def test_guests_outlive_the_control_plane_and_their_agents(lab, guests):
    before = [(guest.pids, guest.said("boot")) for guest in guests]
    hosts = {host["host"]: host for host in lab.command("host", "list")}
    [log] = Path(hosts[guests[0].host]["folder"]).glob(f"copies/{guests[0].id}.*/console.log")

    def good_rounds():
        return len(re.findall(f"answered: {' '.join(NEIGHBOURS)}", log.read_text()))

    for pid in (lab.command("status")["pid"], *(host["agent_pid"] for host in hosts.values())):
        os.kill(pid, signal.SIGKILL)
    enough = good_rounds() + 2
    wait_for(lambda: good_rounds() >= enough, "pings with no control plane")
    lab.command("up")

    guest, volume = guests[3], lab.volume()
    agent = wait_for(lambda: lab.command("host", "show", guest.host)["agent_pid"], "an agent")
    os.kill(agent, signal.SIGKILL)
    guest.attach(volume)
    guest.await_devices("disks", ROOT, f"vdb:{volume[:20]}:1:0")
    await_round(guests[0], NEIGHBOURS)
    assert [(guest.pids, guest.said("boot")) for guest in guests] == before


def test_a_purge_leaves_nothing(lab, guests):
    assert all(guest.pids for guest in guests)
    lab.command("down", "--purge")
    assert lab.processes() == {}
    assert {path.name for path in lab.cli.home.glob("cloud/*")} <= {"alive.lock", "control.lock"}
