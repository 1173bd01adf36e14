"""Nova's lists, records, images of servers, flavors' access and quotas."""

import uuid

import pytest

from tests.contract.kit import NOWHERE, Client
from tests.contract.test_compute import BAD, BUSY, MISSING, act, id_of, remove
from tests.support import wait_for
from tests.support.project import PUBLIC_KEY


@pytest.fixture(scope="module")
def pair(me):
    """Two servers of one request."""
    reservation = me.boot(name="Pair", min_count=2, return_reservation_id=True).gives(202)
    found = me.nova.get(f"/servers?reservation_id={reservation}").gives(200)
    paths = [f"/servers/{row['id']}" for row in sorted(found, key=lambda row: row["name"])]
    for path in paths:
        me.nova.reaches(path, "ACTIVE")
    return paths


def names(client, query, version="2.95"):
    found = client.nova.at(version).get(f"/servers?{query}").json["servers"]
    return [row["name"] for row in found]


def test_servers_of_one_request(admin, pair):
    shown = [admin.nova.get(path).gives(200) for path in pair]
    assert [
        (row["name"], row["OS-EXT-SRV-ATTR:hostname"], row["OS-EXT-SRV-ATTR:launch_index"])
        for row in shown
    ] == [("Pair-1", "pair-1", 0), ("Pair-2", "pair-2", 1)]
    assert shown[0]["host_status"] == "UP"


def test_filters_order_and_pages(me, pair):
    ordered = "name=^Pair-[12]$&sort_key=display_name&sort_dir=asc"
    assert names(me, ordered) == ["Pair-1", "Pair-2"]
    assert names(me, f"{ordered}&marker={id_of(pair[0])}") == ["Pair-2"]
    assert names(me, "limit=0") == names(me, "locked=true") == []
    assert names(me, "hostname=pair-2") == ["Pair-2"]
    assert "Pair-1" in names(me, "hostname=pair-2&host=nowhere&foo=1", "2.74")
    for query in ("foo=1", "sort_key=vcpus", "name=(", "changes-since=x", f"marker={NOWHERE}"):
        me.nova.get(f"/servers?{query}").refused(400, BAD)
    for query in ("sort_key=host", "status=deleted", "all_tenants=1"):
        me.nova.get(f"/servers?{query}").refused(403, "forbidden")


def test_an_old_update_shows_less(me, pair):
    old, new = (me.nova.at(v).put(pair[0], server={}).gives(200) for v in ("2.74", "2.75"))
    assert new.keys() - old.keys() >= {"key_name", "OS-EXT-STS:vm_state", "config_drive"}
    assert "server_groups" in old.keys() - me.nova.get("/servers/detail").gives(200)[0].keys()


def test_a_deleted_server_is_on_record(me):
    server = me.server(name="brief")
    act(me, server, "lock").gives(202)
    act(me, server, "unlock").gives(202)
    remove(me, server)
    actions = me.nova.get(f"{server}/os-instance-actions").gives(200)
    assert [row["action"] for row in actions] == ["delete", "unlock", "lock", "create"]
    locking = me.nova.get(f"{server}/os-instance-actions/{actions[2]['request_id']}").gives(200)
    [event] = locking["events"]
    assert (event["event"], event["result"]) == ("api_lock", "Success")
    assert event.keys() == {"event", "start_time", "finish_time", "result", "hostId"}
    me.nova.at("2.20").get(f"{server}/os-instance-actions").refused(404, MISSING)
    [gone] = me.nova.get("/servers/detail?name=brief&changes-since=2020-01-01T00:00:00Z").gives(200)
    assert (gone["status"], gone["OS-EXT-STS:vm_state"]) == ("DELETED", "deleted")


def test_the_console_and_a_snapshot(home, me, pair):
    assert act(me, pair[0], "os-getConsoleOutput", {}).gives(200)
    image_id = act(me, pair[0], "createImage", {"name": "s", "metadata": {"a": "b"}}).gives(202)
    path = f"/images/{image_id}"
    image = me.glance.get(path).gives(200)
    if home.cloud.name == "local":  # The reference cloud's driver uploads nothing.
        assert id_of(pair[0]) in me.glance.get(f"{path}/file").response.text
    assert (image["a"], image["image_type"], image["visibility"]) == ("b", "snapshot", "private")
    assert (image["instance_uuid"], image["base_image_ref"]) == (id_of(pair[0]), me.image())
    me.glance.delete(path).gives(204)


def test_a_reset_and_the_way_back(me, admin, pair):
    act(me, pair[1], "os-resetState", {"state": "error"}).refused(403, "forbidden")
    act(admin, pair[1], "os-resetState", {"state": "error"}).gives(202)
    act(me, pair[1], "reboot", {"type": "SOFT"}).refused(409, BUSY, "vm_state error")
    act(me, pair[1], "reboot", {"type": "HARD"}).gives(202)
    wait_for(lambda: me.nova.get(pair[1]).gives(200)["status"] == "ACTIVE", "the reboot")


def test_a_private_flavor(home, me, admin):
    name = f"private-{uuid.uuid4().hex}"
    fields = {"id": name, "name": name, "ram": 64, "vcpus": 1, "disk": 0}
    admin.nova.post("/flavors", flavor=fields | {"os-flavor-access:is_public": False}).gives(200)
    path, grant = f"/flavors/{name}", {"tenant": home.id}
    try:
        me.nova.get(path).refused(404, MISSING)
        assert name in admin.nova.ids("/flavors?is_public=none") - admin.nova.ids("/flavors")
        admin.nova.post(f"{path}/action", addTenantAccess=grant).gives(200)
        admin.nova.post(f"{path}/action", addTenantAccess=grant).refused(409, BUSY)
        assert name in me.nova.ids("/flavors")
        me.boot(flavorRef=name).refused(403, "forbidden", "zero disk")
        assert admin.nova.put(path, flavor={"description": "d"}).gives(200)["description"] == "d"
        admin.nova.post(f"{path}/os-extra_specs", extra_specs={"hw:x": "1"}).refused(400, BAD)
        assert admin.nova.post(f"{path}/action", removeTenantAccess=grant).gives(200) == []
    finally:
        admin.nova.delete(path).gives(202)


@pytest.mark.parametrize(
    ("version", "quotas", "limits"), [("2.1", 15, 19), ("2.36", 11, 14), ("2.57", 8, 11)]
)
def test_microversions_drop_quotas(home, me, version, quotas, limits):
    nova = me.nova.at(version)
    for part in ("", "/defaults", "/detail"):
        assert len(nova.get(f"/os-quota-sets/{home.id}{part}").gives(200)) == quotas
    assert len(nova.get("/limits").gives(200)["absolute"]) == limits


def test_keypairs_come_in_pages(bare):
    nova = Client(bare.api).nova
    for name in "ba":
        nova.post("/os-keypairs", keypair={"name": name, "public_key": PUBLIC_KEY}).gives(201)
    pages = [nova.get(f"/os-keypairs?{query}").json for query in ("limit=1", "marker=a")]
    assert [[row["keypair"]["name"] for row in page["keypairs"]] for page in pages] == [
        ["a"],
        ["b"],
    ]
    assert "marker=a" in pages[0]["keypairs_links"][0]["href"]
    nova.get("/os-keypairs?marker=c").refused(400, BAD)


def test_hypervisors_and_their_services(me, admin):
    me.nova.get("/os-hypervisors").refused(403, "forbidden")
    for version, kind in (("2.52", int), ("2.53", str)):
        nova = admin.nova.at(version)
        first = nova.get("/os-hypervisors/detail?limit=1").json["hypervisors"][0]
        query = f"binary=nova-compute&host={first['service']['host']}"
        assert nova.ids(f"/os-services?{query}") == {first["service"]["id"]}
        assert type(first["id"]) is type(first["service"]["id"]) is kind
    assert (
        "vcpus" in first.keys() - admin.nova.get(f"/os-hypervisors/{first['id']}").gives(200).keys()
    )
    admin.nova.get("/os-hypervisors/statistics").refused(404, MISSING)
    admin.nova.get("/os-hypervisors?hypervisor_hostname_pattern=nowhere").refused(404, MISSING)
    admin.nova.put(f"/os-services/{first['service']['id']}").refused(400, BAD, "No updates")


def test_an_aggregate(admin):
    made = admin.nova.post("/os-aggregates", aggregate={"name": uuid.uuid4().hex}).gives(200)
    path = f"/os-aggregates/{made['id']}"
    try:
        assert made["availability_zone"] is None and "hosts" not in made
        admin.nova.post("/os-aggregates", aggregate={"name": made["name"]}).refused(409, BUSY)
        for metadata, left in (({"a": "b", "c": "d"}, 2), ({"a": None}, 1)):
            changed = admin.nova.post(f"{path}/action", set_metadata={"metadata": metadata})
            assert len(changed.gives(200)["metadata"]) == left
        admin.nova.post(f"{path}/action", add_host={"host": "nowhere"}).refused(404, MISSING)
    finally:
        admin.nova.delete(path).gives(200)


def test_an_admins_server_on_a_projects_network(me, admin):
    network_id, _ = me.network("10.9.0.0/24")
    server = admin.server(networks=[{"uuid": network_id}])
    try:
        assert len(admin.nova.get(f"{server}/ips/net").gives(200)) == 1
        [group] = admin.nova.get(f"{server}/os-security-groups").gives(200)
        assert {rule["group"]["name"] for rule in group["rules"]} == {"default"}
    finally:
        remove(admin, server)
