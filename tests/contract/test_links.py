"""Moving a port, a floating IP or a volume from one server to the next."""

import pytest

from tests.contract.kit import Client, held
from tests.support import wait_for

BAD, BUSY, MISSING = "badRequest", "conflictingRequest", "itemNotFound"


def id_of(path):
    return path.rpartition("/")[2]


def test_a_port_takes_its_addresses_to_the_next_server(home, me):
    port = me.port(home.network["id"])
    path, attachment = f"/ports/{port['id']}", {"port_id": port["id"]}
    floating_ip = {"floating_network_id": home.cloud.public_network_id, **attachment}
    public = me.neutron.post("/floatingips", floatingip=floating_ip).gives(201)
    old, new = me.server(networks=[{"port": port["id"]}]), me.server()
    me.nova.post(f"{new}/os-interface", interfaceAttachment=attachment).refused(409, BUSY, "in use")
    me.nova.delete(f"{old}/os-interface/{port['id']}").gives(202)
    wait_for(lambda: not me.neutron.get(path).gives(200)["device_id"], "the detach")
    me.nova.post(f"{new}/os-interface", interfaceAttachment=attachment).gives(200)
    me.nova.delete(old).gives(204)
    me.nova.goes(old)
    moved = me.neutron.get(path).gives(200)
    assert (moved["device_id"], moved["fixed_ips"]) == (id_of(new), port["fixed_ips"])
    shown = [entry["addr"] for entry in me.nova.get(new).gives(200)["addresses"]["private"]]
    assert shown == [port["fixed_ips"][0]["ip_address"], public["floating_ip_address"]]


def test_a_released_floating_ip_lets_the_address_change(home, me):
    port_id = me.port(home.network["id"])["id"]
    fields = {"floating_network_id": home.cloud.public_network_id, "port_id": port_id}
    path = f"/floatingips/{me.neutron.post('/floatingips', floatingip=fields).gives(201)['id']}"
    change = {"fixed_ips": [{"ip_address": "10.0.0.99"}]}
    me.neutron.put(f"/ports/{port_id}", port=change).refused(400, "BadRequest", "floating ip")
    me.neutron.put(path, floatingip={"port_id": None}).gives(200)
    me.neutron.put(f"/ports/{port_id}", port=change).gives(200)
    bound = me.neutron.put(path, floatingip={"port_id": port_id}).gives(200)
    assert bound["fixed_ip_address"] == "10.0.0.99"
    other = me.port(home.network["id"])["id"]  # It is taken from its port without a word.
    assert me.neutron.put(path, floatingip={"port_id": other}).gives(200)["port_id"] == other


def test_only_nova_frees_a_volume_that_a_server_holds(me):
    volume_id = me.volume()
    volume, cinder = f"/volumes/{volume_id}", me.cinder.at("3.27")
    disk = {"uuid": volume_id, "source_type": "volume", "destination_type": "volume"}
    image = {"uuid": me.image(), "source_type": "image", "destination_type": "local"}
    server = me.server(block_device_mapping_v2=[image | {"boot_index": 0}, disk])
    me.cinder.delete(volume).refused(400, BAD, "Volume status must be available")
    me.cinder.get("/attachments").refused(404, MISSING)
    [attachment] = cinder.get(f"/attachments?volume_id={volume_id}").gives(200)
    assert (attachment["instance"], attachment["status"]) == (id_of(server), "attached")
    path = f"/attachments/{attachment['id']}"
    assert cinder.get(path).gives(200)["volume_id"] == volume_id
    cinder.delete(path).refused(409, BUSY, "using the Compute API")
    me.nova.delete(server).gives(204)
    me.cinder.reaches(volume, "available")
    assert cinder.get(f"/attachments?volume_id={volume_id}").gives(200) == []
    cinder.get(path).refused(404, MISSING)


def test_another_project_can_take_nothing(home, me, bare):
    other, port_id, volume_id = Client(bare.api), me.port(home.network["id"])["id"], me.volume()
    other.boot(networks=[{"port": port_id}]).refused(400, BAD, "could not be found")
    other.boot(networks=[{"uuid": home.network["id"]}]).refused(400, BAD, "could not be found")
    server = other.server()
    attach = other.nova.post(f"{server}/os-interface", interfaceAttachment={"port_id": port_id})
    attach.refused(404, MISSING)
    volume = {"volumeId": volume_id}
    other.nova.post(f"{server}/os-volume_attachments", volumeAttachment=volume).refused(
        404, MISSING
    )
    other.neutron.delete(f"/ports/{port_id}").refused(404, "PortNotFound")
    other.cinder.delete(f"/volumes/{volume_id}").refused(404, MISSING)
    me.nova.delete(server).refused(404, MISSING)


@pytest.mark.local  # A real delete is over too soon to be seen.
def test_a_server_holds_its_port_until_it_is_gone(home, me):
    networks = [{"port": me.port(home.network["id"])["id"]}]
    server = me.server(networks=networks)
    with held(home):
        me.nova.delete(server).gives(204)
        me.boot(networks=networks).refused(409, BUSY, "still in use")
    me.nova.goes(server)
    me.server(networks=networks)
