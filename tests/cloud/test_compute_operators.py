"""What Nova shows an operator, in cases that cannot be staged on a shared real cloud."""

import json

import pytest

from tests.cloud.world import World


class Nova:
    def __init__(self, world, name):
        self.world, self.token = world, world.log_in(name)

    def send(self, method, path, body=None, at=95):
        headers = {"X-Auth-Token": self.token, "OpenStack-API-Version": f"compute 2.{at}"}
        encoded = json.dumps(body).encode()
        reply = self.world.cloud.handle(method, f"/compute/v2.1{path}", headers, encoded)
        return reply.status, json.loads(reply.body or "null")

    def call(self, method, path, body=None, at=95):
        status, reply = self.send(method, path, body, at)
        assert status < 300, reply
        return reply and next(iter(reply.values()))

    def get(self, path, at=95):
        return self.call("GET", path, at=at)

    def names(self, query, at=95):
        return [row["name"] for row in self.get(f"/servers?{query}", at)]

    def act(self, server_id, name, body=None, at=95):
        return self.send("POST", f"/servers/{server_id}/action", {name: body}, at)

    def change_service(self, host, **changes):
        [service] = self.get(f"/os-services?host={host}")
        return self.send("PUT", f"/os-services/{service['id']}", changes)[0]


@pytest.fixture
def world():
    return World()


@pytest.fixture
def admin(world):
    return Nova(world, "admin")


@pytest.fixture
def demo(world):
    return Nova(world, "demo")


def built(world, **fields):
    server_id = world.boot(**fields)
    world.settle()
    return server_id


def test_an_evacuation_is_on_record(world, admin, demo):
    server_id = built(world)
    assert admin.change_service("host1", forced_down=True) == 200
    assert admin.get(f"/servers/{server_id}")["host_status"] == "DOWN"
    assert "host_status" not in demo.get(f"/servers/{server_id}")
    assert admin.act(server_id, "evacuate", {})[0] == 200
    assert [row["status"] for row in admin.get("/os-migrations")] == ["accepted"]
    world.settle()
    [move] = admin.get(f"/os-migrations?host=host2&instance_uuid={server_id}")
    assert (move["source_compute"], move["migration_type"]) == ("host1", "evacuation")
    for query in ("status=accepted", "source_compute=host2", f"marker={move['uuid']}"):
        assert admin.get(f"/os-migrations?{query}") == []
    assert not admin.get("/os-migrations", at=22)[0].keys() & {"uuid", "migration_type", "user_id"}
    assert demo.send("GET", "/os-migrations")[0] == 403
    assert admin.names("all_tenants&host=host2&node=host2") == ["vm"]
    assert admin.names("all_tenants&host=host1") == admin.names("host=host2") == []


def test_a_deleted_server_keeps_its_history(world, admin, demo):
    world.cloud.fail_builds(text="No luck.")
    server_id, _ = built(world, name="gone"), built(world, name="kept")
    demo.call("DELETE", f"/servers/{server_id}")
    world.settle()
    path = f"/servers/{server_id}/os-instance-actions"
    deletion, creation = demo.get(path)
    assert (deletion["action"], deletion["message"]) == ("delete", None)
    [event] = admin.get(f"{path}/{creation['request_id']}")["events"]
    assert (event["result"], event["details"]) == ("Error", "No luck.")
    [event] = demo.get(f"{path}/{creation['request_id']}")["events"]
    assert not event.keys() & {"details", "host", "traceback"}
    assert demo.send("GET", path, at=20)[0] == 404
    assert admin.names("all_tenants&deleted=true") == ["gone"]
    assert demo.names("deleted=true") == ["kept"]
    shown = demo.get("/servers/detail?changes-since=2020-01-01T00:00:00Z")
    assert [row["status"] for row in shown] == ["ACTIVE", "DELETED"]
    assert demo.names("changes-before=2020-01-01T00:00:00Z") == []


def test_a_disabled_host_is_marked_in_placement_and_gets_no_server(world, admin):
    body = {"host": "host1", "binary": "nova-compute", "disabled_reason": "disk"}
    assert admin.call("PUT", "/os-services/disable-log-reason", body, at=52)["status"] == "disabled"
    assert "COMPUTE_STATUS_DISABLED" in world.rows("resource_providers")[0]["traits"]
    built(world)
    held = admin.get("/os-hypervisors/detail?with_servers=true", at=87)
    assert [(row["status"], row["vcpus_used"], len(row["servers"])) for row in held] == [
        ("disabled", 0, 0),
        ("enabled", 1, 1),
        ("enabled", 0, 0),
    ]
    assert [row["id"] for row in held] == [row["id"] for row in world.rows("resource_providers")]
    assert admin.get("/os-hypervisors/statistics", at=87)["count"] == 2
    assert admin.change_service("host1", status="enabled") == 200
    assert "COMPUTE_STATUS_DISABLED" not in world.rows("resource_providers")[0]["traits"]


def test_only_an_empty_hosts_service_is_deleted(world, admin):
    built(world)
    assert [admin.send("DELETE", f"/os-services/{n}", at=1)[0] for n in (1, 2, 2)] == [
        409,
        204,
        404,
    ]
    assert [row["name"] for row in world.rows("resource_providers")] == ["host1", "host3"]
    assert [row["id"] for row in admin.get("/os-hypervisors", at=1)] == [1, 3]
    built(world)
    assert world.rows("servers")[1]["host"] == "host3"
