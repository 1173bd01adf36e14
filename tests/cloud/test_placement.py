"""Placement as Nova's scheduler and a careless client meet it."""

import pytest

from tests.cloud.people import Crowd
from tests.cloud.test_malformed import spoiled

GENERATION = "resource_provider_generation"
CONSUMER = "11111111-2222-4333-8444-555555555555"


@pytest.fixture
def world():
    return Crowd()


def path_of(provider):
    return f"/placement/resource_providers/{provider['id']}"


def holding(provider_id, **amounts):
    owner = {"project_id": "p", "user_id": "u", "consumer_type": "INSTANCE"}
    return owner | {
        "allocations": {provider_id: {"resources": amounts}},
        "consumer_generation": None,
    }


def test_the_scheduler_obeys_what_an_operator_writes(world):
    gone, full, free = world.rows("resource_providers")
    world.manage("DELETE", path_of(gone))
    world.manage("PUT", f"/placement/allocations/{CONSUMER}", holding(full["id"], VCPU=1000))
    server = world.boot()
    world.settle()
    held = world.manage("GET", f"/placement/allocations/{server}")
    assert (list(held["allocations"]), held["project_id"]) == ([free["id"]], world.project)
    world.manage("GET", "/compute/v2.1/os-hypervisors/detail")
    world.manage("DELETE", f"/placement/allocations/{server}")
    world.call("compute", "DELETE", f"/servers/{server}")
    world.settle()
    assert not any(world.manage("GET", f"{path_of(free)}/usages")["usages"].values())


def test_a_service_reshapes_all_or_nothing(world):
    root = world.rows("resource_providers")[0]
    child = {"name": "cpus", "parent_provider_uuid": root["id"]}
    child = world.manage("POST", "/placement/resource_providers", child)["uuid"]
    world.manage("PUT", f"/placement/allocations/{CONSUMER}", holding(root["id"], VCPU=2))
    inventories = {
        root["id"]: {"inventories": {}, GENERATION: root["generation"]},
        child: {"inventories": {"VCPU": {"total": 4}}, GENERATION: 0},
    }
    body = {"inventories": inventories, "allocations": {}}
    assert world.ask(world.admin, "POST", "/placement/reshaper", body).status == 403
    service, before = world.newcomer("nova", "service"), world.snapshot()
    assert b"inventory.inuse" in world.ask(service, "POST", "/placement/reshaper", body).body
    assert world.snapshot() == before
    body["allocations"] = {CONSUMER: holding(child, VCPU=2) | {"consumer_generation": 1}}
    assert world.ask(service, "POST", "/placement/reshaper", body).status == 204
    assert world.cloud.tables["resource_providers"][child]["used"] == {"VCPU": 2}


def test_spoiled_requests(world):
    first, second, _ = world.rows("resource_providers")
    path, named = path_of(first), {"name": "a", "parent_provider_uuid": second["id"]}
    inventory = {"total": 8, "reserved": 1, "step_size": 1, "allocation_ratio": 1.5}
    for method, url, body in [
        ("POST", "/placement/allocations", {CONSUMER: holding(second["id"], VCPU=1)}),
        ("POST", "/placement/resource_providers", named | {"uuid": CONSUMER}),
        ("PUT", path, named),
        ("PUT", f"{path}/inventories", {"inventories": {"VCPU": inventory}, GENERATION: 0}),
        ("POST", f"{path}/inventories", inventory | {"resource_class": "FPGA"}),
        ("PUT", f"{path}/traits", {"traits": ["COMPUTE_NODE"], GENERATION: 0}),
        ("PUT", f"{path}/aggregates", {"aggregates": [CONSUMER], GENERATION: 0}),
    ]:
        for variant in spoiled(body):
            if isinstance(variant, dict) and variant.get(GENERATION) == 0:
                variant = variant | {GENERATION: first["generation"]}
            assert world.ask(world.admin, method, url, variant).status < 500, (url, variant)
    names = ("resources", "resources1", "required", "member_of", "in_tree", "limit", "same_subtree")
    for name in (*names, "root_required", "group_policy", "uuid"):
        for value in ("", "!", "in:", ",", "VCPU:", "VCPU:-1", "%ff", "9" * 5000):
            for url in ("allocation_candidates?resources=VCPU:1&", "resource_providers?"):
                assert world.ask(world.admin, "GET", f"/placement/{url}{name}={value}").status < 500
