"""Servers, in cases that need a virtual clock, a policy file or the whole cloud to themselves."""

import json
import re
from random import Random

import pytest

from heatproof.cloud.compute import routes
from heatproof.cloud.compute.patterns import Pattern
from heatproof.cloud.web import Refusal
from tests.cloud.test_compute_operators import Nova, built
from tests.cloud.test_malformed import spoiled
from tests.cloud.world import World


@pytest.fixture
def world():
    return World()


@pytest.fixture
def admin(world):
    return Nova(world, "admin")


@pytest.fixture
def demo(world):
    return Nova(world, "demo")


def set_policy(world, admin, rules):
    reply = world.send(
        "control", "PATCH", "/settings", {"settings": {"policy": rules}}, admin.token
    )
    assert reply.status == 200, reply.body


def flavor(admin, name, specs):
    admin.call("POST", "/flavors", {"flavor": {"id": name, "name": name, **SIZES}})
    admin.call("POST", f"/flavors/{name}/os-extra_specs", {"extra_specs": specs})
    return name


SIZES = {"ram": 64, "vcpus": 1, "disk": 1}


def test_patterns_match_as_re_does():
    random = Random(1)
    parts = [*"abB.^$|()()*+?", "[^a]", "[]b]", r"\b", r"\d", "{2}", "{1,2}", "{,1}", "(?:", "(?!"]
    compared = 0
    for _ in range(4000):
        source = "".join(random.choices(parts, k=random.randint(1, 7)))
        try:
            pattern = Pattern("name", source)
        except Refusal:
            continue
        for text in ("a", "ab", "aab1", "b a", "]bba"):
            assert pattern.search(text) == bool(re.search(source, text, re.I)), (source, text)
            compared += 1
    assert compared > 3000


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("(a%2B)%2Bb", 200),
        ("(a|aa)*b", 200),
        (".*" * 200 + "b", 200),
        ("((a?){999}){999}b", 400),
        ("(" * 200 + ")" * 200, 400),
        (r"(a*)*\1b", 501),
    ],
)
def test_no_pattern_holds_the_cloud(world, demo, source, status):
    built(world, name="a" * 255)
    answered, body = demo.send("GET", f"/servers?name={source}")
    assert (answered, body.get("servers", [])) == (status, [])


def test_a_hard_reboot_cuts_a_soft_one_short(world, demo):
    server_id = built(world)
    statuses = [demo.act(server_id, "reboot", {"type": t})[0] for t in ("SOFT", "SOFT", "HARD")]
    assert statuses == [202, 409, 202]
    assert world.history("compute", f"/servers/{server_id}") == ["HARD_REBOOT", "ACTIVE"]
    actions = demo.get(f"/servers/{server_id}/os-instance-actions")
    assert [row["message"] for row in actions] == [None, "Error", None]


def test_a_reset_ends_a_resize_and_frees_its_claim(world, admin, demo):
    server_id = built(world)
    demo.act(server_id, "resize", {"flavorRef": "2"})
    world.settle()
    assert admin.act(server_id, "os-resetState", {"state": "error"})[0] == 202
    assert [row["id"] for row in world.rows("allocations")] == [server_id]
    assert demo.act(server_id, "reboot", {"type": "HARD"})[0] == 202
    assert world.history("compute", f"/servers/{server_id}")[-1] == "ACTIVE"


def test_zones_follow_aggregates(world, admin, demo):
    def aggregate(name):
        fields = {"name": name, "availability_zone": name}
        return admin.call("POST", "/os-aggregates", {"aggregate": fields})

    def change(made, action):
        path = f"/os-aggregates/{made['id']}/action"
        return admin.send("POST", path, {action: {"host": "host3"}})[0]

    east, west = aggregate("east"), aggregate("west")
    assert [change(east, "add_host"), change(west, "add_host")] == [200, 409]
    assert world.rows("resource_providers")[2]["aggregates"] == [east["uuid"]]
    assert [zone["zoneName"] for zone in demo.get("/os-availability-zone")] == ["east", "nova"]
    server_id = built(world, availability_zone="east")
    assert admin.get(f"/servers/{server_id}")["OS-EXT-SRV-ATTR:host"] == "host3"
    assert change(east, "remove_host") == 409
    demo.call("DELETE", f"/servers/{server_id}")
    world.settle()
    assert change(east, "remove_host") == 200
    assert world.rows("resource_providers")[2]["aggregates"] == []


@pytest.mark.parametrize(
    ("fields", "host"),
    [
        ({"availability_zone": "nova:host2"}, "host2"),
        ({"availability_zone": "::host3"}, "host3"),
        ({"availability_zone": "nova:host2:host3"}, None),
        ({"hypervisor_hostname": "host3"}, "host3"),
    ],
)
def test_only_an_admin_names_the_host(world, admin, demo, fields, host):
    server = {"name": "vm", "flavorRef": "1", "imageRef": world.image, "networks": "none", **fields}
    assert demo.send("POST", "/servers", {"server": server})[0] == 403
    admin.call("POST", "/servers", {"server": server})
    world.settle()
    assert world.rows("servers")[0]["host"] == host


@pytest.mark.parametrize(
    ("specs", "status"),
    [
        ({"hw:cpu_policy": "shared", "mine": 1}, "ACTIVE"),
        ({"hw:cpu_policy": "dedicated"}, "ERROR"),
        ({"resources1:VGPU": "1"}, "ERROR"),
        ({"trait:COMPUTE_NODE": "forbidden"}, "ERROR"),
    ],
)
def test_a_flavors_properties_choose_hosts(world, admin, specs, status):
    assert world.server(built(world, flavorRef=flavor(admin, "f", specs)))["status"] == status


def test_the_narrowest_quota_counts(world, admin, demo):
    shown = world.server(built(world))
    project = f"/os-quota-sets/{shown['tenant_id']}"
    admin.call("PUT", "/os-quota-class-sets/default", {"quota_class_set": {"instances": 5}})
    admin.call("PUT", project, {"quota_set": {"cores": 9}})
    user = f"{project}?user_id={shown['user_id']}"
    assert admin.send("PUT", user, {"quota_set": {"instances": 6}})[0] == 400
    admin.call("PUT", user, {"quota_set": {"instances": 3}})
    world.boot(name="many", max_count=9)
    assert demo.names("") == ["many-2", "many-1", "vm"]
    assert [demo.get(path)["instances"] for path in (project, user)] == [5, 3]
    admin.call("DELETE", project)
    assert (demo.get(user)["instances"], demo.get(user)["cores"]) == (5, -1)


def test_an_image_of_a_servers_volumes_boots(world, demo):
    root = {"source_type": "image", "destination_type": "volume", "volume_size": 2}
    root |= {"uuid": world.image, "boot_index": 0}
    server_id = built(world, imageRef="", block_device_mapping_v2=[root])
    _, made = demo.act(server_id, "createImage", {"name": "copy", "metadata": {"owner": "x"}})
    world.settle()
    copy = world.server(built(world, imageRef=made["image_id"]))
    [attached] = copy["os-extended-volumes:volumes_attached"]
    volume = world.call("volume", "GET", f"/volumes/{attached['id']}")
    assert (copy["status"], volume["snapshot_id"]) == ("ACTIVE", world.rows("snapshots")[0]["id"])
    image = json.loads(world.send("image", "GET", f"/images/{made['image_id']}").body)
    assert image["owner"] == copy["tenant_id"]


def test_a_policy_file_gives_and_takes(world, admin, demo):
    server_id = built(world)
    rules = {"os-hypervisors:list": "role:member", "servers:stop": "role:admin"}
    rules |= {"os-keypairs:index": "!", "os-extended-server-attributes": "@"}
    set_policy(world, admin, {f"os_compute_api:{name}": text for name, text in rules.items()})
    assert len(demo.get("/os-hypervisors")) == 3
    assert demo.get(f"/servers/{server_id}")["OS-EXT-SRV-ATTR:host"] == "host1"
    assert (demo.act(server_id, "os-stop")[0], demo.send("GET", "/os-keypairs")[0]) == (403, 403)


@pytest.mark.parametrize("version", [1, 95])
def test_spoiled_queries_and_paths(world, admin, version):
    world.token = admin.token
    server_id = built(world)
    names = (
        *("limit", "marker", "sort_key", "sort_dir", "changes-since", "ip", "locked", "deleted"),
        *("user_id", "is_public", "with_servers", "created_at", "hypervisor_hostname_pattern"),
    )
    values = ("", "-1", "(", "%00", "0001-01-01T00:00:00%2B01:00", "9" * 5000)
    for method, path, *_ in routes.ALL:
        path = path.removeprefix("/v2.1").replace("/servers/{id}", f"/servers/{server_id}")
        if method == "GET" and "{" not in path:
            for query in (f"{name}={value}" for name in names for value in values):
                assert admin.send("GET", f"{path}?{query}", at=version)[0] < 500, (path, query)
        elif "{" in path:
            for value in ("x", "-1", "9" * 5000):
                assert admin.send(method, re.sub("{.*?}", value, path), {}, version)[0] < 500


def test_spoiled_bodies(world, admin):
    server = f"/servers/{built(world)}/action"
    zone = {"name": "a", "availability_zone": "z"}
    aggregate = f"/os-aggregates/{admin.call('POST', '/os-aggregates', {'aggregate': zone})['id']}"
    boot = {"name": "a", "flavorRef": "1", "imageRef": world.image, "host": "host1", "max_count": 2}
    for method, path, body in [
        ("POST", server, {"os-getConsoleOutput": {"length": 1}}),
        ("POST", server, {"createImage": {"name": "a", "metadata": {"a": "b"}}}),
        ("POST", server, {"createBackup": {"name": "a", "backup_type": "b", "rotation": 1}}),
        ("POST", server, {"os-resetState": {"state": "active"}}),
        ("POST", "/servers", {"server": boot | {"networks": "none"}}),
        ("PUT", aggregate, {"aggregate": zone}),
        ("POST", f"{aggregate}/action", {"add_host": {"host": "host2"}}),
        ("POST", f"{aggregate}/action", {"set_metadata": {"metadata": {"a": "b"}}}),
        ("POST", "/flavors", {"flavor": {"id": "f", "name": "f", "rxtx_factor": 2, **SIZES}}),
        ("POST", "/flavors/1/action", {"addTenantAccess": {"tenant": "x"}}),
        ("PUT", "/flavors/1/os-extra_specs/a", {"a": "b"}),
        ("PUT", "/os-quota-class-sets/other", {"quota_class_set": {"cores": 1}}),
    ]:
        for variant in spoiled(body):
            assert admin.send(method, path, variant)[0] < 500, (path, variant)
            world.settle()
