"""Data follows every copy between images, volumes, snapshots and backups."""

import io
import json
import shutil
import subprocess
from random import Random

import pytest

from heatproof.cloud.volume import formats
from tests.cloud.world import World

DATA = Random(1).randbytes(70_000)
GIB = 1 << 30


@pytest.fixture(params=["memory", "folder"])
def world(request, tmp_path):
    return World(path=tmp_path / "cloud.db" if request.param == "folder" else None)


def converted(data, held, wanted, size=GIB):
    target = io.BytesIO()
    formats.convert(io.BytesIO(data), held, target, wanted, size)
    return target.getvalue()


def put(world, image_id, data, where="file"):
    headers = {"X-Auth-Token": world.token, "Content-Type": "application/octet-stream"}
    return world.cloud.handle("PUT", f"/image/v2/images/{image_id}/{where}", headers, data).status


def queued(world, disk_format="raw"):
    fields = {"disk_format": disk_format, "container_format": "bare"}
    return json.loads(world.send("image", "POST", "/images", fields).body)["id"]


def image_of(world, data, disk_format="raw"):
    image_id = queued(world, disk_format)
    assert put(world, image_id, data) == 204
    return image_id


def download(world, image_id):
    body = world.send("image", "GET", f"/images/{image_id}/file").body
    return body if isinstance(body, bytes) else body.read_bytes()


def act(world, volume_id, name, **fields):
    world.settle()
    return world.call("volume", "POST", f"/volumes/{volume_id}/action", {name: fields})


def contents(world, volume_id, disk_format="raw"):
    made = act(world, volume_id, "os-volume_upload_image", image_name="a", disk_format=disk_format)
    world.settle()
    return download(world, made["image_id"])


@pytest.mark.parametrize("disk_format", ["raw", "qcow2"])
def test_data_outlives_each_of_its_sources(world, disk_format):
    def then_delete(made, service, path):
        world.settle()
        world.call(service, "DELETE", path)
        world.settle()
        return made

    def copy(kind, volume_id):
        made = world.call("volume", "POST", f"/{kind}s", {kind: {"volume_id": volume_id}})
        world.settle()
        return made["id"]

    image = image_of(world, converted(DATA, "raw", disk_format), disk_format)
    first = world.volume(imageRef=image)
    world.call("image", "DELETE", f"/images/{image}")  # Before the volume is ready.
    world.settle()
    clone = then_delete(world.volume(source_volid=first), "volume", f"/volumes/{first}")
    third = world.volume(snapshot_id=copy("snapshot", clone), name="third")
    then_delete(third, "volume", f"/volumes/{clone}?cascade=true")
    backup = then_delete(copy("backup", third), "volume", f"/volumes/{third}")
    restored = world.call("volume", "POST", f"/backups/{backup}/restore", {"restore": {}})
    last = then_delete(restored["volume_id"], "volume", f"/backups/{backup}")
    assert world.call("volume", "GET", f"/volumes/{last}")["name"] == "third"
    assert contents(world, last).rstrip(b"\0") == DATA
    assert converted(contents(world, last, "qcow2"), "qcow2", "raw").rstrip(b"\0") == DATA


def test_a_revert_undoes_a_reimage(world):
    volume = world.volume(imageRef=image_of(world, DATA))
    world.settle()
    snapshot = world.call("volume", "POST", "/snapshots", {"snapshot": {"volume_id": volume}})
    other = image_of(world, converted(b"other", "raw", "qcow2"), "qcow2")
    act(world, volume, "os-reimage", image_id=other)
    assert contents(world, volume).rstrip(b"\0") == b"other"
    act(world, volume, "revert", snapshot_id=snapshot["id"])
    assert contents(world, volume) == DATA


def test_what_has_no_data_is_zeros(world):
    assert download(world, world.image) == contents(world, world.volume()) == bytes(4096)


def test_an_image_must_fit_its_volume():
    world = World()
    volume = {
        "size": 1,
        "imageRef": image_of(world, converted(b"", "raw", "qcow2", 2 * GIB), "qcow2"),
    }
    assert b"needs 2GB" in world.send("volume", "POST", "/volumes", {"volume": volume}).body


def test_an_image_that_names_another_file_is_refused():
    world, disk = World(), bytearray(converted(DATA, "raw", "qcow2"))
    disk[8:16] = (512).to_bytes(8)
    assert put(world, queued(world, "qcow2"), bytes(disk)) == 415
    staged = queued(world, "qcow2")
    assert put(world, staged, bytes(disk), "stage") == 204
    world.call("image", "POST", f"/images/{staged}/import", {"method": {"name": "glance-direct"}})
    world.settle()
    [task] = world.call("image", "GET", f"/images/{staged}/tasks")
    assert (task["status"], world.cloud.tables["images"][staged]["status"]) == ("failure", "queued")


def test_lost_data_is_said_to_be_lost_until_it_is_uploaded_again(tmp_path):
    world = World(path=tmp_path / "cloud.db")
    image = image_of(world, DATA)
    world.send("image", "GET", f"/images/{image}/file").body.unlink()  # As under format 1.
    assert world.send("image", "GET", f"/images/{image}/file").status == 410
    refused = world.send("volume", "POST", "/volumes", {"volume": {"size": 1, "imageRef": image}})
    assert b"is lost" in refused.body
    assert [put(world, image, data) for data in (b"other", DATA)] == [409, 204]
    assert download(world, image) == DATA


@pytest.mark.skipif(not shutil.which("qemu-img"), reason="needs qemu-img")
def test_qemu_agrees_about_qcow2(tmp_path):
    def qemu_img(*arguments):
        subprocess.run(["qemu-img", *arguments], cwd=tmp_path, check=True, capture_output=True)

    with (tmp_path / "raw").open("w+b") as raw, (tmp_path / "ours").open("w+b") as ours:
        for offset, piece in ((0, DATA), (GIB - 200_000, b"abc" * 50_000)):
            raw.seek(offset)
            raw.write(piece)
        raw.truncate(GIB)
        formats.convert(raw, "raw", ours, "qcow2", GIB)
    qemu_img("check", "ours")
    qemu_img("compare", "-F", "raw", "ours", "raw")
    qemu_img("convert", "-c", "-O", "qcow2", "ours", "theirs")
    with (tmp_path / "theirs").open("rb") as theirs, (tmp_path / "back").open("w+b") as back:
        formats.convert(theirs, "qcow2", back, "raw", GIB)
    qemu_img("compare", "-f", "raw", "-F", "raw", "back", "raw")
