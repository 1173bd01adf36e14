"""Cinder beyond what an orchestrator calls."""

import pytest

from tests.contract.kit import NOWHERE, Client


def act(client, path, name, **fields):
    return client.cinder.post(f"{path}/action", **{name: fields})


@pytest.fixture(scope="module")
def path(me):
    return f"/volumes/{me.volume()}"


def snapshot_of(client, volume_id, **fields):
    made = client.cinder.post("/snapshots", snapshot={"volume_id": volume_id, **fields}).gives(202)
    client.cinder.reaches(f"/snapshots/{made['id']}", "available")
    return made["id"]


def test_items_of_metadata(me, path):
    item = f"{path}/metadata/a"
    me.cinder.get(item).refused(404, "itemNotFound")
    me.cinder.put(item, meta={"b": "1"}).refused(400, "badRequest")
    assert me.cinder.put(item, meta={"a": "1"}).gives(200) == {"a": "1"}
    assert me.cinder.get(item).json == {"meta": {"a": "1"}}
    assert act(me, path, "os-set_image_metadata", metadata={"k": "v"}).gives(200) == {"k": "v"}
    assert me.cinder.get(path).gives(200)["volume_image_metadata"] == {"k": "v"}
    act(me, path, "os-unset_image_metadata", key="k").gives(200)
    act(me, path, "os-unset_image_metadata", key="k").refused(404, "itemNotFound")


def test_attaching_without_nova(me, path):
    def status():
        return me.cinder.get(path).gives(200)["status"]

    act(me, path, "os-reserve").gives(202)
    act(me, path, "os-reserve").refused(400, "badRequest", "to reserve")
    assert status() == "attaching"
    act(me, path, "os-unreserve").gives(202)
    act(me, path, "os-attach", instance_uuid=NOWHERE, mountpoint="/dev/vdb").gives(202)
    [attachment] = me.cinder.reaches(path, "in-use")["attachments"]
    assert (attachment["server_id"], attachment["device"]) == (NOWHERE, "/dev/vdb")
    act(me, path, "os-detach").gives(202)
    me.cinder.reaches(path, "available")
    cinder, fields = me.cinder.at("3.54"), {"volume_uuid": path[-36:], "instance_uuid": NOWHERE}
    made = cinder.post("/attachments", attachment=fields).gives(200)
    assert status() == made["status"] == "reserved"
    cinder.delete(f"/attachments/{made['id']}").gives(200)
    assert status() == "available"


def test_lists(bare):
    me = Client(bare.api)
    b, a = me.volume(name="b", size=2), me.volume(name="a")
    cinder = me.cinder.at("3.60")
    first = cinder.get("/volumes?sort=name:asc&limit=1&with_count=true").gives(200)
    assert (first["volumes"][0]["id"], first["count"]) == (a, 2)
    assert f"marker={a}" in first["volumes_links"][0]["href"]
    assert cinder.ids(f"/volumes?sort=name:asc&marker={a}") == cinder.ids("/volumes?size=2") == {b}
    assert cinder.ids("/volumes?created_at=gt:2001-01-01T00:00:00&bootable=false") == {a, b}
    assert cinder.ids("/volumes?created_at=lt:2001-01-01T00:00:00") == set()
    assert cinder.ids("/volumes?limit=0") == set()
    for query in ("sort=name&sort_dir=asc", "sort=zz", "created_at=x", "bootable=x", "name~=a"):
        cinder.get(f"/volumes?{query}").refused(400, "badRequest")
    assert cinder.get("/volumes/summary").gives(200)["total_size"] == 3
    admin = Client(bare.admin).cinder.at("3.60")
    assert admin.ids(f"/volumes?all_tenants=1&project_id={bare.id}&name~=b") == {b}


def test_changing_a_snapshot_and_reverting_to_it(me, admin):
    volume_id = me.volume()
    snapshot_id = snapshot_of(me, volume_id, metadata={"a": "1"})
    path, volume = f"/snapshots/{snapshot_id}", f"/volumes/{volume_id}"
    assert me.cinder.put(path, snapshot={"name": "new"}).gives(200)["name"] == "new"
    me.cinder.post(f"{path}/metadata", metadata={"b": "2"}).gives(200)
    assert me.cinder.get(f"{path}/metadata").gives(200) == {"a": "1", "b": "2"}
    act(me, volume, "revert", snapshot_id=snapshot_id).refused(404, "itemNotFound")
    cinder = me.cinder.at("3.40")
    cinder.post(f"{volume}/action", revert={"snapshot_id": NOWHERE}).refused(400, "badRequest")
    cinder.post(f"{volume}/action", revert={"snapshot_id": snapshot_id}).gives(202)
    cinder.reaches(path, "available")
    act(me, path, "os-reset_status", status="error").refused(403, "forbidden")
    act(admin, path, "os-reset_status", status="creating").gives(202)
    me.cinder.delete(path).refused(400, "badRequest")
    act(admin, path, "os-force_delete").gives(202)
    me.cinder.goes(path)


def test_a_transfer(me, bare):
    other, volume_id = Client(bare.api), me.volume()
    snapshot_id, path = snapshot_of(me, volume_id), f"/volumes/{volume_id}"
    made = me.cinder.post("/os-volume-transfer", transfer={"volume_id": volume_id}).gives(202)
    transfer = f"/os-volume-transfer/{made['id']}"
    assert "auth_key" not in me.cinder.get(transfer).gives(200)
    me.cinder.delete(path).refused(400, "badRequest")
    other.cinder.get(transfer).refused(404, "itemNotFound")
    other.cinder.post(f"{transfer}/accept", accept={"auth_key": "x"}).refused(400, "badRequest")
    other.cinder.post(f"{transfer}/accept", accept={"auth_key": made["auth_key"]}).gives(202)
    other.cinder.reaches(path, "available")
    assert other.cinder.ids("/snapshots") == {snapshot_id}
    me.cinder.get(path).refused(404, "itemNotFound")


def test_a_private_type_with_specs_and_a_quota(bare):
    me, admin = Client(bare.api), Client(bare.admin)
    fields = {"name": bare.name, "os-volume-type-access:is_public": False}
    type_id = admin.cinder.post("/types", volume_type=fields).gives(200)["id"]
    path, default = f"/types/{type_id}", f"/default-types/{bare.id}"
    try:
        me.cinder.get(path).refused(404, "itemNotFound")
        act(admin, path, "addProjectAccess", project=bare.id).gives(202)
        act(admin, path, "addProjectAccess", project=bare.id).gives(409)
        assert type_id in me.cinder.ids("/types")
        specs = {"multiattach": "<is> False", "secret": "1"}
        admin.cinder.post(f"{path}/extra_specs", extra_specs=specs).gives(200)
        assert me.cinder.get(f"{path}/extra_specs").gives(200) == {"multiattach": "<is> False"}
        admin.cinder.delete(f"{path}/extra_specs/secret").gives(202)
        admin.cinder.get(f"{path}/extra_specs/secret").refused(404, "itemNotFound")
        admin.cinder.at("3.62").put(default, default_type={"volume_type": type_id}).gives(200)
        assert me.cinder.get("/types/default").gives(200)["id"] == type_id
        admin.cinder.delete(path).refused(400, "badRequest")
        bare.set_quota("volume", **{f"volumes_{bare.name}": 0})
        me.cinder.post("/volumes", volume={"size": 1}).refused(413, "overLimit", bare.name)
    finally:
        admin.cinder.at("3.62").delete(default)
        admin.cinder.delete(path).gives(202)
