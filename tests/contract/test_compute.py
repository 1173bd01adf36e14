import pytest

from tests.contract.kit import NOWHERE, Client, held
from tests.support import wait_for
from tests.support.project import PUBLIC_KEY

BAD, BUSY, MISSING = "badRequest", "conflictingRequest", "itemNotFound"


def root(source="volume", **fields):
    mapping = {"boot_index": 0, "source_type": source, "destination_type": "volume", **fields}
    return {"imageRef": "", "block_device_mapping_v2": [mapping]}


def id_of(path):
    return path.rpartition("/")[2]


def act(client, server, name, arguments=None, version="2.95"):
    return client.nova.at(version).post(f"{server}/action", **{name: arguments})


def remove(client, server):
    client.nova.delete(server).gives(204)
    client.nova.goes(server)


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"foo": 1}, "('foo' was unexpected)"),
        ({"name": ""}, "should be non-empty"),
        ({"metadata": {"a": 1}}, "1 is not of type 'string'"),
        ({"tags": ["a,b"]}, "Invalid input for field/attribute"),
        ({"flavorRef": "zz"}, "Flavor zz could not be found."),
        ({"imageRef": NOWHERE}, "Can not find requested image"),
        ({"imageRef": ""}, "Missing imageRef attribute"),
        ({"key_name": "zz"}, "Invalid key_name provided."),
        ({"availability_zone": "zz"}, "availability zone is not available"),
        ({"networks": [{"port": NOWHERE}]}, f"Port id {NOWHERE} could not be found."),
        ({"networks": [{"uuid": NOWHERE}]}, f"Network {NOWHERE} could not be found."),
        (
            {"networks": "auto", "security_groups": [{"name": "zz"}]},
            "Unable to find security_group",
        ),
        ({"hints": {"group": NOWHERE}}, "Instance group"),
        (root(uuid=NOWHERE), "failed to get volume"),
        (root("image", uuid=NOWHERE), "failed to get image"),
    ],
)
def test_refused_servers(me, fields, text):
    me.boot(**fields).refused(400, BAD, text)


def test_microversions(me):
    me.nova.at("2.200").get("/flavors").refused(406, "computeFault", "Minimum is 2.1")
    me.nova.at("x").get("/flavors").refused(400, BAD, "invalid format")
    server = me.server(tags=["t"], description="d", config_drive=True, key_name="sample")
    old, new = (me.nova.at(version).get(server).gives(200) for version in ("2.1", "2.95"))
    assert (old["flavor"]["id"], new["flavor"]["original_name"]) == ("1", "m1.tiny")
    assert new.keys() - old.keys() == {
        *("locked", "locked_reason", "description", "tags", "server_groups"),
        *("trusted_image_certificates", "OS-EXT-SRV-ATTR:hostname"),
    }
    assert (new["tags"], new["config_drive"], new["key_name"]) == (["t"], "True", "sample")


def test_keypairs(me):
    keypair = {"name": "key", "public_key": PUBLIC_KEY}
    made = me.nova.post("/os-keypairs", keypair=keypair).gives(201)
    assert made["fingerprint"] == me.nova.get("/os-keypairs/sample").gives(200)["fingerprint"]
    me.nova.post("/os-keypairs", keypair=keypair).refused(409, BUSY, "already exists")
    me.nova.delete("/os-keypairs/key").gives(204)
    me.nova.get("/os-keypairs/key").refused(404, MISSING)
    me.nova.post("/os-keypairs", keypair=keypair | {"public_key": "x"}).refused(
        400, BAD, "fingerprint"
    )
    me.nova.post("/os-keypairs", keypair={"name": "key"}).refused(400, BAD, "public_key")
    assert (
        "PRIVATE KEY"
        in me.nova.at("2.91")
        .post("/os-keypairs", keypair={"name": "key"})
        .gives(201)["private_key"]
    )


@pytest.mark.parametrize(("policy", "hosts"), [("affinity", 1), ("anti-affinity", 2)])
def test_server_groups_place_their_members(me, policy, hosts):
    group = me.nova.post("/os-server-groups", server_group={"name": "g", "policy": policy}).gives(
        200
    )
    servers = [me.nova.get(me.server(hints={"group": group["id"]})).gives(200) for _ in range(2)]
    assert len({server["hostId"] for server in servers}) == hosts
    shown = me.nova.at("2.15").get(f"/os-server-groups/{group['id']}").gives(200)
    assert (shown["policies"], set(shown["members"])) == ([policy], {s["id"] for s in servers})


@pytest.mark.quick
def test_nothing_is_attached_or_detached_during_a_build(home, me):
    port_id, volume_id = me.port(home.network["id"])["id"], me.volume()
    with held(home):
        server = f"/servers/{me.boot(networks=[{'port': port_id}]).gives(202)['id']}"
        for reply in (
            me.nova.delete(f"{server}/os-interface/{port_id}"),
            me.nova.post(f"{server}/os-interface", interfaceAttachment={"port_id": port_id}),
            me.nova.post(
                f"{server}/os-volume_attachments", volumeAttachment={"volumeId": volume_id}
            ),
            me.nova.put(f"{server}/tags", tags=["a"]),
        ):
            reply.refused(409, BUSY, "while it is in vm_state building")
    me.nova.passes_through(server, "BUILD", "ACTIVE")


def test_a_server_is_deleted_during_its_build(home, me):
    port_id = me.port(home.network["id"])["id"]
    with held(home):
        server = f"/servers/{me.boot(networks=[{'port': port_id}]).gives(202)['id']}"
        me.nova.delete(server).gives(204)
    me.nova.goes(server)
    assert me.neutron.get(f"/ports/{port_id}").gives(200)["device_id"] == ""


def test_given_ports_are_handed_back_and_made_ones_deleted(home, me):
    given = me.port(home.network["id"])["id"]
    server = me.server(
        networks=[{"port": given}, {"uuid": home.network["id"], "fixed_ip": "10.0.0.77"}]
    )
    [made] = me.neutron.ids(f"/ports?device_id={id_of(server)}") - {given}
    assert "10.0.0.77" in [
        a["addr"] for a in me.nova.get(server).gives(200)["addresses"]["private"]
    ]
    me.neutron.delete(f"/ports/{given}").refused(403, "PolicyNotAuthorized")
    me.boot(networks=[{"port": given}]).refused(409, BUSY, f"Port {given} is still in use.")
    taken = me.boot(networks=[{"uuid": home.network["id"], "fixed_ip": "10.0.0.77"}])
    taken.refused(400, BAD, "already in use")
    remove(me, server)
    port = me.neutron.get(f"/ports/{given}").gives(200)
    assert (port["device_id"], port["device_owner"]) == ("", "")
    me.neutron.get(f"/ports/{made}").refused(404, "PortNotFound")


def test_interfaces(home, me):
    server, given = me.server(), me.port(home.network["id"])["id"]
    interfaces = f"{server}/os-interface"
    for port_id in (given, NOWHERE):  # Neither is attached, and both are accepted all the same.
        me.nova.delete(f"{interfaces}/{port_id}").gives(202)
    me.nova.post(interfaces, interfaceAttachment={"port_id": NOWHERE}).refused(404, MISSING)
    made = me.nova.post(interfaces, interfaceAttachment={"net_id": home.network["id"]}).gives(200)[
        "port_id"
    ]
    me.nova.post(interfaces, interfaceAttachment={"port_id": given}).gives(200)
    me.nova.post(interfaces, interfaceAttachment={"port_id": given}).refused(409, BUSY, "in use")
    assert {row["port_id"] for row in me.nova.get(interfaces).gives(200)} == {given, made}
    for port_id in (given, made):
        me.nova.delete(f"{interfaces}/{port_id}").gives(202)
    me.neutron.goes(f"/ports/{made}")
    wait_for(lambda: not me.neutron.get(f"/ports/{given}").gives(200)["device_id"], "the detach")


def test_the_choice_of_a_network(bare):
    me = Client(bare.api)
    me.boot(networks="auto").refused(400, BAD, "Unable to automatically allocate")
    network_id, _ = me.network("10.9.0.0/24")
    assert list(me.nova.get(me.server(networks="auto")).gives(200)["addresses"]) == ["net"]
    me.boot(networks=[{"uuid": me.network()}]).refused(400, BAD, "requires a subnet")
    absent = {"name": "vm", "flavorRef": "1", "imageRef": me.image()}
    me.nova.at("2.1").post("/servers", server=absent).refused(
        409, BUSY, "Multiple possible networks"
    )
    unaddressed = me.port(network_id, fixed_ips=[])["id"]
    me.boot(networks=[{"port": unaddressed}]).refused(400, BAD, "requires a FixedIP")


def test_a_failed_build_gives_back_what_it_held(home, me):
    port_id, volume_id = me.port(home.network["id"])["id"], me.volume(imageRef=me.image())
    networks = [{"port": port_id}, {"uuid": home.network["id"], "fixed_ip": "192.0.2.1"}]
    server = me.server("ERROR", networks=networks, **root(uuid=volume_id))
    assert (
        "192.0.2.1 is not a valid ip address" in me.nova.get(server).gives(200)["fault"]["message"]
    )
    assert me.neutron.get(f"/ports/{port_id}").gives(200)["device_id"] == ""
    me.cinder.reaches(f"/volumes/{volume_id}", "available")
    me.nova.delete(f"{server}/os-interface/{port_id}").refused(409, BUSY, "vm_state error")
    act(me, server, "rebuild", {"imageRef": me.image()}).refused(409, BUSY)
    remove(me, server)


def test_volumes_on_a_server(me):
    server, volume_id = me.server(), me.volume()
    volume, attachments = f"/volumes/{volume_id}", f"{server}/os-volume_attachments"
    me.nova.post(attachments, volumeAttachment={"volumeId": volume_id}).gives(200)
    me.cinder.passes_through(volume, "reserved", "attaching", "in-use")
    me.nova.post(attachments, volumeAttachment={"volumeId": volume_id}).refused(
        400, BAD, "already attached"
    )
    [attachment] = me.cinder.get(volume).gives(200)["attachments"]
    assert (attachment["server_id"], attachment["device"]) == (id_of(server), "/dev/sdb")
    same_device = {"volumeId": me.volume(), "device": "/dev/vdb"}
    me.nova.post(attachments, volumeAttachment=same_device).refused(409, BUSY, "is in use")
    me.cinder.delete(volume).refused(400, BAD, "Volume status must be available")
    extend = {"os-extend": {"new_size": 2}}
    me.cinder.post(f"{volume}/action", **extend).refused(400, BAD, "currently in-use")
    me.cinder.at("3.42").post(f"{volume}/action", **extend).gives(202)
    me.cinder.passes_through(volume, "extending", "in-use")
    me.nova.delete(f"{attachments}/{volume_id}").gives(202)
    me.cinder.passes_through(volume, "detaching", "available")
    me.nova.goes(f"{attachments}/{volume_id}")
    me.nova.delete(f"{attachments}/{volume_id}").refused(404, MISSING)


def test_a_root_volume(me):
    me.boot(**root(uuid=me.volume())).refused(400, BAD, "is not bootable")
    volume_id = me.volume(imageRef=me.image())
    server = (
        f"/servers/{me.boot(**root(uuid=volume_id, delete_on_termination=True)).gives(202)['id']}"
    )
    me.boot(**root(uuid=volume_id)).refused(400, BAD, "Invalid volume")
    assert me.nova.reaches(server, "ACTIVE")["image"] == ""
    attachment = f"{server}/os-volume_attachments/{volume_id}"
    me.nova.delete(attachment).refused(400, BAD, "Cannot detach a root device volume")
    other_image = {"imageRef": me.image("cirros-alt")}
    act(me, server, "rebuild", other_image, "2.92").refused(400, BAD, "volume-backed server")
    keep = {"volumeId": volume_id, "delete_on_termination": False}
    me.nova.at("2.84").put(attachment, volumeAttachment=keep).refused(400, BAD)
    me.nova.at("2.85").put(attachment, volumeAttachment=keep).gives(202)
    remove(me, server)
    me.cinder.reaches(f"/volumes/{volume_id}", "available")


@pytest.mark.parametrize("goes_too", [True, False])
def test_a_volume_that_nova_makes(me, goes_too):
    me.boot(**root("image", uuid=me.image())).refused(400, BAD, "need to have a non-zero size")
    server = me.server(
        **root("image", uuid=me.image(), volume_size=1, delete_on_termination=goes_too)
    )
    [attached] = me.nova.get(server).gives(200)["os-extended-volumes:volumes_attached"]
    volume = f"/volumes/{attached['id']}"
    assert me.cinder.reaches(volume, "in-use")["name"] == ""
    remove(me, server)
    if goes_too:
        me.cinder.goes(volume)
    else:
        me.cinder.reaches(volume, "available")


def test_the_old_form_of_mapping(me):
    volume_id = me.volume(imageRef=me.image())
    mapping = [{"device_name": "vda", "volume_id": volume_id}]
    server = me.server(imageRef="", block_device_mapping=mapping)
    me.nova.delete(f"{server}/os-volume_attachments/{volume_id}").refused(400, BAD, "root device")


def test_resize(me):
    server = me.server()
    act(me, server, "resize", {"flavorRef": "1"}).refused(400, BAD, "must change flavor")
    act(me, server, "confirmResize").refused(409, BUSY, "vm_state active")
    for ending, status, flavor in (
        ("revertResize", 202, "m1.tiny"),
        ("confirmResize", 204, "m1.small"),
    ):
        act(me, server, "resize", {"flavorRef": "2"}).gives(202)
        me.nova.passes_through(server, "RESIZE", "VERIFY_RESIZE")
        me.nova.reaches(server, "VERIFY_RESIZE")
        act(me, server, "resize", {"flavorRef": "1"}).refused(409, BUSY, "vm_state resized")
        act(me, server, ending).gives(status)
        assert me.nova.reaches(server, "ACTIVE")["flavor"]["original_name"] == flavor


def test_rebuild(me):
    server, image_id = me.server(metadata={"a": "1"}), me.image("cirros-alt")
    rebuild = {"imageRef": image_id, "user_data": "aGk="}
    act(me, server, "rebuild", rebuild, "2.56").refused(400, BAD, "user_data")
    act(me, server, "rebuild", {"imageRef": NOWHERE}).refused(400, BAD, "Cannot find image")
    reply = act(me, server, "rebuild", rebuild, "2.57").gives(202)
    assert (reply["status"], reply["user_data"]) == ("REBUILD", "aGk=")
    rebuilt = me.nova.reaches(server, "ACTIVE")
    assert (rebuilt["image"]["id"], rebuilt["metadata"]) == (image_id, {"a": "1"})


def test_power_locks_and_security_groups(home, me):
    server = me.server(networks=[{"uuid": home.network["id"]}])
    act(me, server, "changePassword", {"adminPass": "x"}).gives(202)
    me.nova.reaches(server, "ACTIVE")
    act(me, server, "os-start").refused(409, BUSY, "Cannot 'start'")
    for action, status in (("os-stop", "SHUTOFF"), ("os-start", "ACTIVE")):
        act(me, server, action).gives(202)
        me.nova.reaches(server, status)
    me.neutron.post("/security-groups", security_group={"name": "web"}).gives(201)
    act(me, server, "addSecurityGroup", {"name": "web"}).gives(202)
    act(me, server, "addSecurityGroup", {"name": "web"}).refused(400, BAD, "Duplicate")
    act(me, server, "removeSecurityGroup", {"name": "default"}).gives(202)
    act(me, server, "removeSecurityGroup", {"name": "default"}).refused(
        404, MISSING, "not associated"
    )
    assert me.nova.get(server).gives(200)["security_groups"] == [{"name": "web"}]
    act(me, server, "lock").gives(202)
    me.nova.delete(server).refused(409, BUSY, "is locked")
    act(me, server, "unlock").gives(202)
    act(me, server, "zz").refused(400, BAD, "There is no such action: zz")
    act(me, server, "forceDelete").gives(202)
    me.nova.goes(server)


def test_names_tags_and_metadata(me):
    server = me.server(name="web-1", tags=["mark", "x"], metadata={"a": "1"})
    only = {id_of(server)}
    assert me.nova.ids("/servers?name=eb-1") == me.nova.ids(r"/servers?name=^web\-1$") == only
    assert me.nova.ids("/servers/detail?tags=mark,x") == only
    assert me.nova.at("2.25").ids("/servers?tags=other") >= only  # The filter is dropped.
    me.nova.get("/servers?name=(").refused(400, BAD, "is not a 'regex'")
    me.nova.get("/servers?all_tenants=1").refused(403, "forbidden")
    me.nova.put(server, server={"name": "renamed"}).gives(200)
    me.nova.put(f"{server}/tags", tags=["y"]).gives(200)
    assert me.nova.ids("/servers?tags=mark") == me.nova.ids("/servers?name=^web-1$") == set()
    assert me.nova.post(f"{server}/metadata", metadata={"b": "2"}).gives(200) == {
        "a": "1",
        "b": "2",
    }
    assert me.nova.put(f"{server}/metadata", metadata={"c": "3"}).gives(200) == {"c": "3"}
    me.nova.delete(f"{server}/metadata/a").refused(404, MISSING)


def test_quota(bare):
    me = Client(bare.api)
    bare.set_quota("compute", instances=1, ram=1024)
    server = me.server()
    me.boot().refused(
        403, "forbidden", "Quota exceeded for instances: Requested 1, but already used 1 of 1"
    )
    act(me, server, "resize", {"flavorRef": "2"}).refused(
        403, "forbidden", "Quota exceeded for ram"
    )
    details = me.nova.get(f"/os-quota-sets/{bare.id}/detail").gives(200)
    assert details["ram"] == {"limit": 1024, "in_use": 512, "reserved": 0}


def test_a_full_port_quota_refuses_a_boot(bare):
    me = Client(bare.api)
    network_id, _ = me.network("10.9.0.0/24")
    bare.set_quota("network", port=0)
    me.boot(networks=[{"uuid": network_id}]).refused(403, "forbidden", "number of ports exceeded")


def test_only_a_soft_deleted_server_is_restored(me):
    act(me, me.server(), "restore").refused(409, BUSY, "while it is in vm_state active")


def test_flavors_are_an_admins_to_make(home, me, admin):
    fields = {"name": home.name, "ram": 64, "vcpus": 1, "disk": 1}
    me.nova.post("/flavors", flavor=fields).refused(403, "forbidden")
    path = f"/flavors/{admin.nova.post('/flavors', flavor=fields).gives(200)['id']}"
    try:
        admin.nova.post("/flavors", flavor=fields).refused(409, BUSY, "already exists")
        specs = f"{path}/os-extra_specs"
        me.nova.post(specs, extra_specs={"a": "1"}).refused(403, "forbidden")
        admin.nova.post(specs, extra_specs={"a": "1", "b": "2"}).gives(200)
        admin.nova.delete(f"{specs}/b").gives(200)
        admin.nova.delete(f"{specs}/b").refused(404, MISSING, "no extra specs with key b")
        assert me.nova.get(path).gives(200)["extra_specs"] == {"a": "1"}
    finally:
        admin.nova.delete(path).gives(202)
    me.nova.get(path).refused(404, MISSING)


def test_only_an_admin_sees_the_hosts_of_a_zone(me, admin):
    me.nova.get("/os-availability-zone/detail").refused(403, "forbidden")
    zones = admin.nova.get("/os-availability-zone/detail").gives(200)
    [hosts] = [zone["hosts"] for zone in zones if zone["zoneName"] == "nova"]
    assert {host["nova-compute"]["active"] for host in hosts.values()} == {True}
