from urllib.parse import quote

import pytest

from tests.contract.kit import NOWHERE, Client


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"size": None}, (400, "badRequest")),
        ({"size": 0}, (400, "badRequest", "0 is less than the minimum of 1")),
        ({"size": "x"}, (400, "badRequest", "field/attribute size")),
        ({"metadata": {"a": 1}}, (400, "badRequest", "1 is not of type 'string'")),
        ({"imageRef": NOWHERE}, (400, "badRequest", "Invalid image identifier")),
        ({"volume_type": "zz"}, (404, "itemNotFound", "Volume type with name zz")),
        ({"availability_zone": "zz"}, (400, "badRequest", "Availability zone 'zz' is invalid.")),
        ({"snapshot_id": NOWHERE}, (404, "itemNotFound", "Snapshot")),
        ({"source_volid": NOWHERE}, (404, "itemNotFound", "Volume")),
        ({"backup_id": NOWHERE}, (404, "itemNotFound", "Backup")),
        ({"multiattach": True}, (400, "badRequest", "multiattach parameter has been removed")),
        ({"foo": 1}, (400, "badRequest", "('foo' was unexpected)")),
    ],
)
def test_refused_volumes(me, fields, refusal):
    me.cinder.at("3.53").post("/volumes", volume={"size": 1, **fields}).refused(*refusal)


def test_a_volume_from_an_image(home, me):
    volume = me.cinder.post("/volumes", volume={"size": 1, "imageRef": me.image()}).gives(202)
    assert (volume["status"], volume["bootable"]) == ("creating", "false")
    path = f"/volumes/{volume['id']}"
    volume = me.cinder.reaches(path, "available")
    assert (volume["bootable"], volume["volume_image_metadata"]["image_name"]) == ("true", "cirros")
    assert me.cinder.get(f"/{home.id}{path}").gives(200)["id"] == volume["id"]
    me.cinder.get(f"/{'0' * 32}{path}").refused(400, "badRequest", "Malformed request url")
    me.cinder.delete(path).gives(202)
    me.cinder.goes(path)


def test_names_and_metadata(me):
    volume_id = me.volume(name="data", metadata={"mark": "m1", "b": "2"})
    path = f"/volumes/{volume_id}"
    marked = "/volumes?metadata=" + quote('{"mark": "m1"}')
    assert me.cinder.ids(marked) == me.cinder.ids("/volumes/detail?name=data") == {volume_id}
    me.cinder.delete(f"{path}/metadata/b").gives(200)
    me.cinder.delete(f"{path}/metadata/b").refused(404, "itemNotFound", "no metadata with key b")
    assert me.cinder.put(f"{path}/metadata", metadata={"c": "3"}).gives(200) == {"c": "3"}
    assert me.cinder.ids(marked) == set()
    assert me.cinder.put(path, volume={"name": "renamed"}).gives(200)["name"] == "renamed"
    assert volume_id in me.cinder.ids("/volumes?description=ignored")
    me.cinder.at("3.31").get("/volumes?description=refused").refused(400, "badRequest")


def test_actions(me):
    path = f"/volumes/{me.volume()}"

    def act(name, **fields):
        return me.cinder.post(f"{path}/action", **{name: fields})

    act("os-extend", new_size=1).refused(400, "badRequest", "must be greater than current size")
    act("os-extend", new_size=2).gives(202)
    me.cinder.passes_through(path, "extending", "available")
    act("os-set_bootable", bootable=True).gives(200)
    act("os-update_readonly_flag", readonly=True).gives(202)
    volume = me.cinder.get(path).gives(200)
    assert (volume["size"], volume["bootable"]) == (2, "true")
    assert volume["metadata"] == {"readonly": "True"}
    act("os-retype", new_type="__DEFAULT__").refused(400, "badRequest", "has to be different")
    act("os-force_delete").refused(403, "forbidden")
    act("os-reset_status", status="error").refused(403, "forbidden")
    act("zz").refused(400, "badRequest", "There is no such action: zz")


def test_snapshots_pin_their_volume(me):
    volume_id = me.volume(size=2)
    snapshot = me.cinder.post("/snapshots", snapshot={"volume_id": volume_id}).gives(202)
    path = f"/snapshots/{snapshot['id']}"
    me.cinder.passes_through(path, "creating", "available")
    small = {"snapshot_id": snapshot["id"], "size": 1}
    me.cinder.post("/volumes", volume=small).refused(400, "badRequest", "cannot be smaller")
    for source in ({"snapshot_id": snapshot["id"]}, {"source_volid": volume_id}):
        assert me.cinder.get(f"/volumes/{me.volume(size=None, **source)}").gives(200)["size"] == 2
    me.cinder.delete(f"/volumes/{volume_id}").refused(400, "badRequest", "have snapshots")
    me.cinder.delete(f"/volumes/{volume_id}?cascade=true").gives(202)
    me.cinder.goes(f"/volumes/{volume_id}")
    me.cinder.goes(path)


def test_a_multiattach_type(home, me, admin):
    fields = {"name": home.name, "extra_specs": {"multiattach": "<is> True"}}
    me.cinder.post("/types", volume_type=fields).refused(403, "forbidden")
    type_path = f"/types/{admin.cinder.post('/types', volume_type=fields).gives(200)['id']}"
    volume_id = me.volume(volume_type=home.name)
    path = f"/volumes/{volume_id}"
    assert me.cinder.reaches(path, "available")["multiattach"] is True
    admin.cinder.delete(type_path).refused(400, "badRequest", "still in use")
    servers = [me.server(), me.server()]
    for server in servers:
        me.nova.post(
            f"{server}/os-volume_attachments", volumeAttachment={"volumeId": volume_id}
        ).gives(200)
        volume = me.cinder.reaches(path, "in-use")
    assert len(volume["attachments"]) == 2
    for server, status in zip(servers, ("in-use", "available"), strict=True):
        me.nova.delete(server).gives(204)
        me.nova.goes(server)
        me.cinder.reaches(path, status)
    me.cinder.delete(path).gives(202)
    me.cinder.goes(path)
    admin.cinder.delete(type_path).gives(202)


def test_quota(bare):
    me = Client(bare.api)
    bare.set_quota("volume", volumes=1, gigabytes=3)
    me.cinder.post("/volumes", volume={"size": 4}).refused(413, "overLimit", "quota is 3G")
    me.volume()
    reply = me.cinder.post("/volumes", volume={"size": 1})
    reply.refused(413, "overLimit", "Maximum number of volumes allowed (1)")
    assert reply.response.headers["retry-after"] == "0"
    limits = me.cinder.get("/limits").gives(200)["absolute"]
    assert (limits["maxTotalVolumeGigabytes"], limits["totalGigabytesUsed"]) == (3, 1)
