import hashlib
import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from tests.contract.kit import NOWHERE, Client, Reply
from tests.support import wait_for
from tests.support.api import send

RAW = {"disk_format": "raw", "container_format": "bare"}
DATA = bytes(3 << 20)  # More than any other request may carry.


def send_as(client, method, path, content_type, body):
    headers = {"X-Auth-Token": client.api.token, "Content-Type": f"application/{content_type}"}
    return Reply(send(method, client.api.root("image") + path, headers, body))


def upload(client, path, data=b"\0" * 4096):
    return send_as(client, "PUT", f"{path}/file", "octet-stream", data)


def patch(client, path, operation, name, value=None):
    body = json.dumps([{"op": operation, "path": f"/{name}", "value": value}])
    return send_as(client, "PATCH", path, "openstack-images-v2.1-json-patch", body)


@pytest.fixture
def new_image(me):
    """Gives an image's id and path."""
    with ExitStack() as stack:

        def make(**fields):
            image_id = me.glance.post("/images", **fields).gives(201)["id"]
            stack.callback(me.glance.delete, f"/images/{image_id}")
            return image_id, f"/images/{image_id}"

        yield make


def test_images_are_found_by_name_and_paged(me):
    [image] = me.glance.get("/images?name=cirros").gives(200)["images"]
    assert me.glance.get(f"/images/{image['id']}").gives(200)["status"] == "active"
    first = me.glance.get("/images?limit=1").gives(200)
    second = me.glance.get(first["next"].removeprefix("/v2")).gives(200)
    assert first["images"][0]["id"] != second["images"][0]["id"]
    assert me.glance.get(f"/images/{NOWHERE}").gives(404)["code"] == "404 Not Found"
    assert "must be an integer" in me.glance.get("/images?limit=x").gives(400)["message"]


@pytest.mark.parametrize(
    ("fields", "status", "text"),
    [
        ({"disk_format": "zz"}, 400, "does not match schema"),
        ({"min_ram": "1"}, 400, "is not of type"),
        ({"property": 1}, 400, "is not of type"),
        ({"status": "active"}, 403, "is read-only"),
        ({"os_glance_x": "1"}, 403, "is reserved"),
        ({"visibility": "public"}, 403, "publicize_image"),
        ({"owner": "other"}, 403, ""),
    ],
)
def test_refused_images(me, fields, status, text):
    assert text in me.glance.post("/images", **fields).gives(status)["message"]


def test_an_image_from_queued_to_gone(me, new_image):
    image_id, path = new_image(name="own", mark="m1")
    image = me.glance.get(path).gives(200)
    assert (image["status"], image["visibility"], image["size"]) == ("queued", "shared", None)
    upload(me, path).gives(400)
    for name, value in RAW.items():
        patch(me, path, "replace", name, value).gives(200)
    upload(me, path, DATA).gives(204)
    [image] = me.glance.get("/images?mark=m1").gives(200)["images"]
    assert (image["id"], image["status"], image["size"]) == (image_id, "active", len(DATA))
    assert image["os_hash_value"] == hashlib.sha512(DATA).hexdigest()
    upload(me, path).gives(409)
    patch(me, path, "replace", "disk_format", "qcow2").gives(403)
    patch(me, path, "replace", "protected", True).gives(200)
    assert "is protected" in me.glance.delete(path).gives(403)["message"]
    patch(me, path, "replace", "protected", False).gives(200)
    me.glance.delete(path).gives(204)
    me.glance.get(path).gives(404)
    assert "already exists" in me.glance.post("/images", id=image_id).gives(409)["message"]


@pytest.mark.parametrize("disk_format", ["qcow2", "iso"])
def test_data_must_be_in_the_format_that_the_image_names(me, new_image, disk_format):
    _, path = new_image(disk_format=disk_format, container_format="bare")
    upload(me, path).gives(415)
    assert me.glance.get(path).gives(200)["status"] == "queued"


def test_properties_and_tags(me, new_image):
    image_id, path = new_image(a="1")
    patch(me, path, "replace", "b", "2").gives(409)
    assert patch(me, path, "add", "b", "2").gives(200)["b"] == "2"
    assert "a" not in patch(me, path, "remove", "a").gives(200)
    patch(me, path, "remove", "name").gives(403)
    patch(me, path, "replace", "size", 1).gives(403)
    me.glance.send("PATCH", path, []).gives(415)
    me.glance.send("PUT", f"{path}/tags/x").gives(204)
    assert [row["id"] for row in me.glance.get("/images?tag=x").gives(200)["images"]] == [image_id]
    patch(me, path, "replace", "os_hidden", True).gives(200)
    assert me.glance.get("/images?tag=x").gives(200)["images"] == []
    me.glance.delete(f"{path}/tags/x").gives(204)
    me.glance.delete(f"{path}/tags/x").gives(404)


def test_an_image_is_its_projects_own(me, bare, new_image):
    other, (image_id, path) = Client(bare.api), new_image(name="secret", **RAW)
    upload(me, path).gives(204)
    other.glance.get(path).gives(404)
    other.boot(imageRef=image_id).refused(400, "badRequest", "Can not find requested image")
    volume = {"size": 1, "imageRef": image_id}
    other.cinder.post("/volumes", volume=volume).refused(400, "badRequest", "Invalid image")
    patch(me, path, "replace", "visibility", "community").gives(200)
    other.glance.get(path).gives(200)
    assert other.glance.get("/images?name=secret").gives(200)["images"] == []
    assert other.glance.get("/images?name=secret&visibility=community").gives(200)["images"]
    other.glance.delete(path).gives(403)
    patch(other, path, "replace", "name", "taken").gives(403)


def test_what_an_image_needs_before_it_is_used(me, new_image):
    image_id, path = new_image(min_ram=1024, min_disk=2, **RAW)

    def refused_for(server_reason, volume_reason):
        me.boot(imageRef=image_id).refused(400, "badRequest", server_reason)
        volume = {"size": 1, "imageRef": image_id}
        me.cinder.post("/volumes", volume=volume).refused(400, "badRequest", volume_reason)

    refused_for("is not active", "is not active")
    upload(me, path).gives(204)
    refused_for("memory is too small", "minDisk size 2GB")
    patch(me, path, "replace", "min_ram", 0).gives(200)
    refused_for("disk is smaller than the minimum", "minDisk size 2GB")
    server = me.server(imageRef=image_id, flavorRef="2")
    me.glance.delete(path).gives(204)
    assert me.nova.get(server).gives(200)["image"]["id"] == image_id


def names(client, query):
    return [row["name"] for row in client.glance.get(f"/images?{query}").gives(200)["images"]]


def test_download_whole_and_in_part(me, new_image):
    _, path = new_image(**RAW)
    data = bytes(range(256)) * 8

    def download(span=None):
        return me.glance.send("GET", f"{path}/file", headers=span and {"Range": span}).response

    assert download().status == 204
    me.glance.send("POST", f"{path}/actions/deactivate").gives(403)
    upload(me, path, data).gives(204)
    whole = download()
    assert (whole.body, whole.headers["content-md5"]) == (data, hashlib.md5(data).hexdigest())
    part = download("bytes=2-5")
    assert (part.status, part.body) == (206, data[2:6])
    assert part.headers["content-range"] == "bytes 2-5/2048"
    assert download("bytes=-3").body == data[-3:]
    assert [download(span).status for span in ("bytes=2048-", "bytes=0-1,4-5")] == [416, 400]
    me.glance.send("POST", f"{path}/actions/deactivate").gives(204)
    assert download().status == 403
    me.glance.send("POST", f"{path}/actions/reactivate").gives(204)
    assert download().body == data


def test_a_raw_image_may_hold_anything(me, new_image):
    header = b"QFI\xfb\0\0\0\2" + bytes(15) + b"\x10" + (1 << 20).to_bytes(8)
    upload(me, new_image(**RAW)[1], header.ljust(4096, b"\0")).gives(204)


def test_filters_and_order(me, new_image):
    for name, size in (("b", 300), ("a,1", 100), ("c", 200)):
        upload(me, new_image(name=name, mark="f", tags=["t", name[0]], **RAW)[1], b"x" * size)
    for query, found in {
        "sort=size:asc": ["a,1", "c", "b"],
        "sort_key=name": ["c", "b", "a,1"],
        "sort_key=status&sort_key=name&sort_dir=asc": ["a,1", "b", "c"],
        "size_min=150&size_max=250": ["c"],
        "tag=t&tag=b": ["b"],
        "sort=name:asc&name=" + quote('in:"a,1",c'): ["a,1", "c"],
        "name=eq:b&created_at=gt:2001-01-01T00:00:00Z": ["b"],
        "updated_at=lte:2001-01-01T00:00:00Z": [],
        "protected=true": [],
        "limit=0": [],
    }.items():
        assert names(me, f"mark=f&{query}") == found, query
    for query in (
        *("sort=owner", "sort=name&sort_dir=asc", "sort_dir=up", "size_min=x", "name=gt:a"),
        *("created_at=gt:x", "visibility=x", "member_status=x", "os_hidden=x", "marker=x"),
    ):
        me.glance.get(f"/images?{query}").gives(400)


def test_sharing(me, bare, new_image):
    other, (_, path) = Client(bare.api), new_image(name="gift", **RAW)
    member = f"{path}/members/{bare.id}"
    for project_id in (bare.id, "third"):
        assert (
            me.glance.post(f"{path}/members", member=project_id).gives(200)["status"] == "pending"
        )
    me.glance.post(f"{path}/members", member=bare.id).gives(409)
    other.glance.get(path).gives(200)
    assert names(other, "name=gift") == []
    assert names(other, "name=gift&visibility=shared&member_status=pending") == ["gift"]
    me.glance.put(member, status="accepted").gives(403)
    other.glance.put(member, status="maybe").gives(400)
    other.glance.put(member, status="accepted").gives(200)
    assert names(other, "name=gift") == ["gift"]
    seen = other.glance.get(f"{path}/members").gives(200)["members"]
    assert [row["member_id"] for row in seen] == [bare.id]
    other.glance.delete(member).gives(403)
    other.glance.delete(path).gives(403)
    patch(me, path, "replace", "visibility", "private").gives(200)
    other.glance.get(path).gives(404)
    me.glance.get(f"{path}/members").gives(403)
    patch(me, path, "replace", "visibility", "shared").gives(200)
    me.glance.delete(member).gives(204)
    other.glance.get(path).gives(404)


def test_staging_and_import(me, new_image):
    _, path = new_image(**RAW)
    direct = {"name": "glance-direct"}
    assert "glance-direct" in me.glance.get("/info/import").gives(200)["value"]
    me.glance.post(f"{path}/import", method=direct).gives(409)
    send_as(me, "PUT", f"{path}/stage", "octet-stream", DATA).gives(204)
    assert me.glance.get(path).gives(200)["status"] == "uploading"
    me.glance.get(f"{path}/file").gives(204)
    me.glance.post(f"{path}/import", method={"name": "zz"}).gives(400)
    me.glance.post(f"{path}/import", method=direct).gives(202)
    wait_for(lambda: me.glance.get(path).json["status"] == "active", "the import")
    assert me.glance.get(f"{path}/file").response.body == DATA


def test_limits_and_schemas(me):
    many = [str(n) for n in range(129)]
    me.glance.post("/images", **dict.fromkeys(many, "x")).gives(413)
    me.glance.post("/images", tags=many).gives(413)
    fields = me.glance.get("/schemas/image").gives(200)["properties"]
    assert "qcow2" in fields["disk_format"]["enum"] and fields["size"]["readOnly"]
    assert me.glance.get("/schemas/members").gives(200)["name"] == "members"
