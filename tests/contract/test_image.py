import hashlib
import json
from contextlib import ExitStack

import pytest

from tests.contract.kit import NOWHERE, Client, Reply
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


def test_data_must_be_in_the_format_that_the_image_names(me, new_image):
    _, path = new_image(disk_format="qcow2", container_format="bare")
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
