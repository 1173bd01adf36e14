"""Call every route of every service as someone who must be refused.

A 404 or an empty list proves nothing by itself. So a route passes only if no call gets through, and
either one of them gets a 403 or an admin reads something by the same calls. A new route that fails
for want of an object or a body needs an entry in `furnishings` or `BODIES`.
"""

import json
import re
import sys
from itertools import product

import pytest

from heatproof.cloud.core import _SERVICES
from tests.cloud.people import Crowd

SERVICES = ("identity", "image", "network", "volume", "compute", "placement")
# What OpenStack's defaults leave to anyone in a project, as patterns for "METHOD /service/path".
OPEN_TO_ALL = (
    r"(GET|DELETE) /identity/v3/auth/\w+",
    r"GET /identity/v3/(regions.*|domains/{id}|projects/{id}(/tags.*)?)",
    r"GET /image/v2/(schemas|info)/.*",
    r"GET /network/v2.0(/extensions.*|/availability_zones|/qos/rule-types|/floatingip.pools)?",
    r"GET /network/v2.0/quotas/.*",
    r"GET /volume/v3(/limits|/os-availability-zone|/extensions|/resource_filters)?",
    r"GET /compute/v2.1/(flavors(/detail|/{id})?|os-availability-zone|limits|.*/defaults)",
    r"\w+ /compute/v2.1/os-keypairs.*",
)
EMPTY_HERE = ("GET /image/v2/images/{id}/tasks", "GET /network/v2.0/agents")
EMPTY_HERE += ("GET /network/v2.0/service-providers",)
UNSEEN = [f"{verb} /network/v2.0/segments/{{id}}" for verb in ("PUT", "DELETE")]  # But by admins.
READING_ACTIONS = {"os-show_image_metadata"}
# By the last part of a path, or by the name of an action.
BODIES = {
    "tags": {"tags": ["a"]},
    **{name: {"tenant": "a"} for name in ("addTenantAccess", "removeTenantAccess")},
    **{name: {"project": "a" * 32} for name in ("addProjectAccess", "removeProjectAccess")},
    "members": {"member": "a", "status": "accepted"},
    "import": {"method": {"name": "glance-direct"}},
    "os-complete": None,
    "os-extend": {"new_size": 2},
    "os-set_bootable": {"bootable": True},
    "os-update_readonly_flag": {"readonly": True},
}


def furnishings(world, ids):
    """One of each thing. `ids` has those of the earlier ones, by the last part of their path."""
    outside, volume = world.id_of("networks", "public"), world.volume()
    world.settle()
    server = world.boot()
    yield "volume", "/snapshots", "snapshot", {"volume_id": volume}
    yield "volume", "/backups", "backup", {"volume_id": volume}
    yield "volume", "/os-volume-transfer", "transfer", {"volume_id": world.volume()}
    attachment = {"volume_uuid": world.volume(), "instance_uuid": server}
    yield "volume", "/attachments", "attachment", attachment
    trust = {"trustor_user_id": world.user, "trustee_user_id": world.user, "impersonation": True}
    yield "identity", "/OS-TRUST/trusts", "trust", trust
    yield "identity", "/credentials", "credential", {"user_id": world.user, "type": "a", "blob": ""}
    yield "network", "/networks", "network", {}
    subnet = {"network_id": ids["networks"], "ip_version": 4, "cidr": "10.8.0.0/24"}
    yield "network", "/subnets", "subnet", subnet
    yield "network", "/ports", "port", {"network_id": ids["networks"]}
    yield "network", "/floatingips", "floatingip", {"floating_network_id": outside}
    forwarding = {"internal_port_id": world.port(), "internal_port": 1, "external_port": 1}
    forwarding["internal_ip_address"] = world.rows("ports")[-1]["fixed_ips"][0]["ip_address"]
    path = f"/floatingips/{ids['floatingips']}/port_forwardings"
    yield "network", path, "port_forwarding", forwarding | {"protocol": "tcp"}
    yield "network", "/security-groups", "security_group", {}
    rule = {"security_group_id": ids["security-groups"], "direction": "ingress"}
    yield "network", "/security-group-rules", "security_group_rule", rule
    yield "network", "/address-groups", "address_group", {}
    yield "network", "/address-scopes", "address_scope", {"ip_version": 4}
    yield "network", "/subnetpools", "subnetpool", {"name": "a", "prefixes": ["10.9.0.0/16"]}
    subport = {"port_id": world.port(), "segmentation_type": "vlan", "segmentation_id": 1}
    yield "network", "/trunks", "trunk", {"port_id": world.port(), "sub_ports": [subport]}
    loan = {"object_type": "security_group", "object_id": ids["security-groups"]}
    loan |= {"action": "access_as_shared", "target_tenant": "a" * 32}
    yield "network", "/rbac-policies", "rbac_policy", loan
    world.token = world.admin
    yield "network", "/segments", "segment", {"network_id": ids["networks"], "network_type": "vlan"}
    yield "network", "/qos/policies", "policy", {"project_id": world.project}
    for kind, fields in {
        "bandwidth_limit_rule": {"max_kbps": 9},
        "dscp_marking_rule": {"dscp_mark": 8},
        "minimum_bandwidth_rule": {"min_kbps": 1},
        "minimum_packet_rate_rule": {"min_kpps": 1},
        "packet_rate_limit_rule": {"max_kpps": 9},
    }.items():
        yield "network", f"/qos/policies/{ids['policies']}/{kind}s", kind, fields


@pytest.fixture(scope="module")
def world():
    world, ids, pairs = Crowd(), {}, []
    world.make("role", name="guest")
    world.tokens = {role: world.newcomer(role, role) for role in ("reader", "guest")}
    world.bodies = BODIES | {"os-reimage": {"image_id": world.image}}
    world.send("image", "POST", "/images", {"name": "mine", "visibility": "shared"})
    image = world.rows("images")[-1]["id"]
    world.send("image", "POST", f"/images/{image}/members", {"member": image})
    for service, path, kind, fields in furnishings(world, ids):
        world.settle()
        *_, parent, name = path.split("/")
        world.bodies[name] = {kind: fields}
        ids[name] = world.call(service, "POST", path, {kind: fields})["id"]
        pairs.append((parent if parent in ids.values() else ids[name], ids[name]))
        if service == "network":
            world.send(service, "PUT", f"{path}/{ids[name]}/tags/{ids[name]}")
    world.settle()
    for kind in world.cloud.tables:
        rows = [row for row in world.rows(kind) if row.get("name") not in world.tokens]
        pairs += [(row["id"], row["id"]) for row in rows[-1:]]
    router = world.id_of("routers", "router1")
    world.call("network", "PUT", f"/routers/{router}/tags/{router}")
    world.pairs = list(dict.fromkeys(pairs))
    return world


def calls(world, service, method, path):
    """The path with each pair of ids, and each body that may get as far as the policy."""
    name = re.sub(r"/\{\w*\}", "", path).rpartition("/")[2]
    bodies = [world.bodies.get(name, {})]
    if path.endswith("/action"):
        modules = (m for n, m in sys.modules.items() if n.startswith(f"heatproof.cloud.{service}"))
        actions = {a for module in modules for a in getattr(module, "_ACTIONS", ())} | BODIES.keys()
        bodies = [{a: world.bodies.get(a, {})} for a in sorted(actions - READING_ACTIONS)]
    elif method == "PATCH" and service == "image":
        bodies = [[{"op": "replace", "path": "/name", "value": "a"}]]
    elif method in ("POST", "PUT"):
        kind = next(iter(bodies[0]), name.replace("-", "_").removesuffix("s"))
        bodies.append({kind: {}})
    for (first, later), body in product(world.pairs if "{" in path else [("", "")], bodies):
        url = re.sub(r"\{\w*\}", later, re.sub(r"\{\w*\}", first, path, count=1))
        yield f"/{service}{url}", body


def shows_something(reply):
    body = json.loads(reply.body) if reply.body.startswith(b"{") else {"status": reply.status}
    for kind in ("networks", "subnets"):  # Anyone may see an external network.
        body[kind] = [row for row in body.get(kind, ()) if "'name': 'public" not in str(row)]
    return reply.status < 400 and any(v for k, v in body.items() if not k.endswith("links"))


def unguarded(world, role, service, methods):
    found = []
    for route in _SERVICES[service].routes.routes:
        method, name = route[0], f"{route[0]} /{service}{route[1]}"
        if method not in methods or any(re.fullmatch(each, name) for each in OPEN_TO_ALL):
            continue
        made = list(calls(world, service, method, route[1]))
        made = made[:1] if len(route) == 4 else made  # Its rule comes before its handler.
        replies = [world.ask(world.tokens[role], method, *call) for call in made]
        statuses = {reply.status for reply in replies}
        if method == "GET":
            leaks = any(map(shows_something, replies))
            hides = any(shows_something(world.ask(world.admin, method, *call)) for call in made)
        else:
            leaks, hides = min(statuses) < 400, name in UNSEEN and 404 in statuses
        if leaks or not (403 in statuses or hides or name in EMPTY_HERE):
            found.append((name, "gets through" if leaks else "is not reached", sorted(statuses)))
    return found


@pytest.mark.parametrize("service", SERVICES)
def test_a_reader_cannot_write(world, service):
    assert unguarded(world, "reader", service, ("POST", "PUT", "PATCH", "DELETE")) == []


@pytest.mark.parametrize("service", SERVICES)
def test_a_user_with_no_known_role_cannot_read(world, service):
    assert unguarded(world, "guest", service, ("GET", "HEAD")) == []


@pytest.mark.parametrize("service", SERVICES[1:])
def test_a_token_without_a_scope_gets_nothing(world, service):
    token = world.newcomer(f"unscoped-{service}")
    for method, path, *_ in _SERVICES[service].routes.routes:
        assert world.ask(token, method, f"/{service}{path}").status in (401, 403), (method, path)
