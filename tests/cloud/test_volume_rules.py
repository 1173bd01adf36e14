"""Policy and malformed input, over Glance's and Cinder's routes."""

import json
import re

import pytest

from heatproof.cloud.image import api as image_api
from heatproof.cloud.volume import api as volume_api
from tests.cloud.test_malformed import JUNK
from tests.cloud.world import World

UNRULED = r"/schemas/|/info/|^/v3$|availability-zone|extensions|resource_filters|/limits"


def furnished():
    """A world, and the id of one object in each collection."""
    world = World()
    world.token = world.log_in("admin")
    volume, offered = world.volume(metadata={"key": "v"}), world.volume()
    world.settle()

    def make(path, name, /, **fields):
        made = world.call("volume", "POST", f"/{path}", {name: fields})
        world.settle()
        return made["id"]

    return world, {
        "images": json.loads(world.send("image", "POST", "/images", {}).body)["id"],
        "volumes": volume,
        "snapshots": make("snapshots", "snapshot", volume_id=volume),
        "backups": make("backups", "backup", volume_id=volume),
        "os-volume-transfer": make("os-volume-transfer", "transfer", volume_id=offered),
        "types": make("types", "volume_type", name="other"),
        "attachments": make("attachments", "attachment", volume_uuid=ready_volume(world)),
    }


def ready_volume(world):
    volume = world.volume()
    world.settle()
    return volume


def good_requests(ids):
    volume, image = ids["volumes"], f"/images/{ids['images']}"
    actions = {
        "os-attach": {"instance_uuid": volume, "mountpoint": "/dev/vdb", "mode": "rw"},
        "os-detach": {"attachment_id": volume},
        "os-volume_upload_image": {"image_name": "a", "visibility": "shared", "protected": False},
        "os-reimage": {"image_id": ids["images"]},
        "os-set_image_metadata": {"metadata": {"a": "b"}},
        "os-retype": {"new_type": "other"},
        "os-reset_status": {"status": "available", "attach_status": "detached"},
        "revert": {"snapshot_id": ids["snapshots"]},
        "os-extend": {"new_size": 2},
    }
    kind = f"/types/{ids['types']}"
    return [
        *(("volume", "POST", f"/volumes/{volume}/action", {k: v}) for k, v in actions.items()),
        ("volume", "PUT", f"/volumes/{volume}/metadata/a", {"meta": {"a": "b"}}),
        ("volume", "POST", "/snapshots", {"snapshot": {"volume_id": volume}}),
        ("volume", "POST", "/attachments", {"attachment": {"volume_uuid": volume, "mode": "ro"}}),
        ("volume", "POST", "/os-volume-transfer", {"transfer": {"volume_id": volume, "name": "a"}}),
        ("volume", "PUT", kind, {"volume_type": {"name": "b", "is_public": False}}),
        ("volume", "POST", f"{kind}/action", {"addProjectAccess": {"project": "a"}}),
        ("volume", "PUT", "/os-quota-sets/a", {"quota_set": {"volumes": 1}}),
        ("image", "POST", f"{image}/members", {"member": "a"}),
        ("image", "PUT", f"{image}/members/a", {"status": "accepted"}),
        ("image", "POST", f"{image}/import", {"method": {"name": "glance-direct"}, "stores": []}),
    ]


def spoiled(value):
    yield from (junk for junk in JUNK if junk != "9" * 5000)
    for key in value if isinstance(value, dict) else ():
        yield from (value | {key: variant} for variant in spoiled(value[key]))


def test_spoiled_bodies():
    world, ids = furnished()
    for service, method, path, body in good_requests(ids):
        for variant in (*spoiled(body), body):
            assert world.send(service, method, path, variant).status != 500
            world.settle()


@pytest.mark.parametrize("user", ["demo", "admin"])
def test_spoiled_filters(user):
    world, ids = furnished()
    world.token = world.log_in(user)
    names = ("metadata", "extra_specs", "created_at", "size_min", "name", "_serial", "sort_key")
    for path in ids:
        for name in names:
            for value in ("", 'in:"', "in:", "gt:", "gt:0001-01-01T00:00%2B23:00", "{1:[]}", "id"):
                service, query = "image" if path == "images" else "volume", f"{name}={value}"
                reply = world.send(service, "GET", f"/{path}?{query}")
                assert reply.status in (200, 400), (path, query)


def test_nothing_is_done_when_every_rule_refuses(monkeypatch):
    world, ids = furnished()
    monkeypatch.setattr("heatproof.cloud.policy.allows", lambda *arguments: False)
    before = world.snapshot()
    for service, api in (("image", image_api), ("volume", volume_api)):
        for method, pattern, *_ in api.SERVICE.routes.routes:
            if not re.search(UNRULED, pattern):
                path = re.sub(r"{\w+}", ids.get(pattern.split("/")[2], "a"), pattern[3:], count=1)
                assert world.send(service, method, path, {}).status in (400, 403, 404, 415), path
    for service, method, path, body in good_requests(ids):
        assert world.send(service, method, path, body).status in (403, 404), (path, body)
    assert world.snapshot() == before


def test_a_policy_gives_and_takes():
    world = World()
    volume = ready_volume(world)
    image = json.loads(world.send("image", "POST", "/images", {}).body)["id"]

    def statuses():
        reset = {"os-reset_status": {"status": "available"}}
        return [
            world.send(*request).status
            for request in (
                ("volume", "POST", f"/volumes/{volume}/action", reset),
                ("image", "POST", "/images", {"visibility": "public"}),
                ("volume", "GET", f"/volumes/{volume}/metadata"),
                ("image", "GET", f"/images/{image}/file"),
                ("image", "GET", f"/images/{world.image}/file"),
            )
        ]

    assert statuses() == [403, 403, 200, 204, 200]
    world.cloud.settings.policy = {
        "volume_extension:volume_admin_actions:reset_status": "rule:admin_or_owner",
        "publicize_image": "role:member",
        "volume:get_volume_metadata": "!",
        "download_image": "project_id:%(project_id)s",
    }
    assert statuses() == [202, 201, 403, 204, 403]
