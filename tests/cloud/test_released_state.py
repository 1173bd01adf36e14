"""What a released version stored must open whole.

Each file in `released` is a dump of the database that `populate` left under that format, with work
still under way. `python -m tests.cloud.test_released_state` writes the current format's.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from heatproof.cloud.disk import FORMAT
from heatproof.cloud.identity.bootstrap import ENDPOINTS
from tests.cloud.world import World

RELEASED = Path(__file__).parent / "released"
LATER = 1_800_000_100.0


def populate(world):
    def act(server_id, **action):
        world.call("compute", "POST", f"/servers/{server_id}/action", action)

    networks = [{"uuid": world.network}]
    names = ("plain", "stopping", "resized", "resizing", "deleting", "attaching", "detaching")
    ids = {name: world.boot(name=name, networks=networks) for name in names}
    root = {"source_type": "image", "destination_type": "volume", "volume_size": 1}
    root |= {"uuid": world.image, "boot_index": 0}
    world.boot(name="on-volume", imageRef="", block_device_mapping_v2=[root])
    spare, used = world.volume(name="spare"), world.volume(name="used")
    world.call("compute", "POST", "/os-server-groups", {"server_group": GROUP})
    user_id = world.server(ids["plain"])["user_id"]
    credential = {"application_credential": {"name": "ci", "secret": "s3cret"}}
    world.call("identity", "POST", f"/users/{user_id}/application_credentials", credential)
    image = {"name": "uploaded", "disk_format": "raw", "container_format": "bare", "id": UPLOADED}
    world.call("image", "POST", "/images", image)
    headers = {"X-Auth-Token": world.token, "Content-Type": "application/octet-stream"}
    world.cloud.handle("PUT", f"/image/v2/images/{UPLOADED}/file", headers, b"data")
    world.settle()
    attachments = "/servers/{}/os-volume_attachments".format
    world.call("volume", "POST", "/snapshots", {"snapshot": {"volume_id": spare}})
    world.call("volume", "POST", "/backups", {"backup": {"volume_id": spare}})
    attachment = {"volumeAttachment": {"volumeId": used}}
    world.call("compute", "POST", attachments(ids["detaching"]), attachment)
    act(ids["resized"], resize={"flavorRef": "2"})
    world.settle()
    act(ids["stopping"], **{"os-stop": None})
    act(ids["resizing"], resize={"flavorRef": "2"})
    world.call("compute", "DELETE", f"/servers/{ids['deleting']}")
    attachment = {"volumeAttachment": {"volumeId": spare}}
    world.call("compute", "POST", attachments(ids["attaching"]), attachment)
    world.call("compute", "DELETE", f"{attachments(ids['detaching'])}/{used}")
    world.boot(name="building", networks=networks)


GROUP = {"name": "apart", "policy": "anti-affinity"}
UPLOADED = "11111111-2222-4333-8444-555555555555"


@pytest.fixture(params=sorted(RELEASED.glob("*.sql")), ids=lambda dump: dump.stem)
def world(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "cloud.db")) as database:
        database.executescript(request.param.read_text())
    world = World(seed=2, path=tmp_path / "cloud.db", now=LATER)
    world.settle()
    return world


def test_the_current_format_has_a_dump():
    assert (RELEASED / f"{FORMAT}.sql").exists()


def catalog(world):
    paths = {row["service_id"]: row["url"] for row in world.rows("endpoints")}
    return {row["type"]: paths.get(row["id"]) for row in world.rows("catalog_services")}


def test_it_gains_the_services_of_a_fresh_cloud(world):
    assert catalog(world) == catalog(World()) == {kind: path for kind, _, path in ENDPOINTS}
    assert len(world.rows("endpoints")) == 3 * len(ENDPOINTS)


def test_a_service_that_an_operator_removed_stays_removed(world, tmp_path):
    (service,) = [row for row in world.rows("catalog_services") if row["type"] == "placement"]
    world.send("identity", "DELETE", f"/services/{service['id']}", token=world.log_in("admin"))
    world.cloud.close()
    assert "placement" not in catalog(World(seed=3, path=tmp_path / "cloud.db", now=LATER + 100))


def test_work_under_way_finishes(world):
    servers = {
        row["name"]: row["status"] for row in world.call("compute", "GET", "/servers/detail")
    }
    assert servers == {
        **dict.fromkeys(("plain", "attaching", "detaching", "on-volume", "building"), "ACTIVE"),
        **dict.fromkeys(("resized", "resizing"), "VERIFY_RESIZE"),
        "stopping": "SHUTOFF",
    }
    volumes = {row["name"]: row["status"] for row in world.call("volume", "GET", "/volumes/detail")}
    assert volumes == {"spare": "in-use", "used": "available", "": "in-use"}


def test_everything_can_still_be_listed(world):
    user_id = world.rows("servers")[0]["user_id"]
    for service, path, count in [
        ("identity", f"/users/{user_id}/application_credentials", 1),
        ("image", "/images", 3),
        ("network", "/networks", 2),
        ("network", "/routers", 1),
        ("network", "/ports?device_owner=compute:nova", 7),
        ("volume", "/snapshots/detail", 1),
        ("volume", "/backups/detail", 1),
        ("compute", "/os-server-groups", 1),
        ("compute", "/flavors/detail", 2),
    ]:
        assert len(world.call(service, "GET", path)) == count, path


def test_the_servers_can_be_changed_and_give_their_room_back(world):
    ids = {row["name"]: row["id"] for row in world.rows("servers")}
    assert sum(row["used"]["VCPU"] for row in world.rows("resource_providers")) >= len(ids)
    for name, action in [
        ("resized", {"revertResize": None}),
        ("resizing", {"confirmResize": None}),
        ("plain", {"rebuild": {"imageRef": world.image}}),
    ]:
        world.call("compute", "POST", f"/servers/{ids[name]}/action", action)
        world.settle()
        assert world.server(ids[name])["status"] == "ACTIVE"
    for server_id in ids.values():
        world.call("compute", "DELETE", f"/servers/{server_id}")
    world.settle()
    assert not world.rows("servers") and not world.rows("allocations")
    assert not any(n for row in world.rows("resource_providers") for n in row["used"].values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        made = World(path=Path(folder, "cloud.db"))
        populate(made)
        made.cloud.close()
        with closing(sqlite3.connect(Path(folder, "cloud.db"))) as database:
            lines = [*database.iterdump(), f"PRAGMA user_version = {FORMAT};", ""]
    (RELEASED / f"{FORMAT}.sql").write_text("\n".join(lines))
