"""Neutron beyond its core: sharing, pools, QoS, extra routes, and the finer points of lists."""

from contextlib import ExitStack

import pytest

from tests.contract.kit import NOWHERE, Client

BAD = "HTTPBadRequest"
POLICY = "PolicyNotAuthorized"


@pytest.fixture
def make(admin):
    """Creates an object and deletes it afterwards, as purging a project would not."""
    with ExitStack() as stack:

        def create(client, path, **body):
            made = client.neutron.post(path, **body).gives(201)
            stack.callback(admin.neutron.delete, f"{path}/{made['id']}")
            return made

        yield create


def loan(object_type, object_id, target, action="access_as_shared"):
    subject = {"object_type": object_type, "object_id": object_id}
    return {**subject, "target_tenant": target, "action": action}


def test_a_network_lent_to_one_project(me, bare):
    guest = Client(bare.api)
    network_id, subnet = me.network("10.9.0.0/24")
    path, lent = f"/networks/{network_id}", loan("network", network_id, bare.id)
    guest.neutron.get(path).refused(404, "NetworkNotFound")
    me.neutron.post("/rbac-policies", rbac_policy=lent | {"target_tenant": "*"}).refused(
        403, POLICY
    )
    policy = (
        f"/rbac-policies/{me.neutron.post('/rbac-policies', rbac_policy=lent).gives(201)['id']}"
    )
    me.neutron.post("/rbac-policies", rbac_policy=lent).refused(409, "DuplicateRbacPolicy")
    assert [who.neutron.get(path).gives(200)["shared"] for who in (me, guest)] == [False, True]
    assert subnet["id"] in guest.neutron.ids("/subnets?shared=true")
    guest.neutron.put(path, network={"name": "x"}).refused(403, POLICY)
    guest.neutron.get(policy).refused(404, "RbacPolicyNotFound")
    chosen = {"network_id": network_id, "fixed_ips": [{"ip_address": "10.9.0.9"}]}
    guest.neutron.post("/ports", port=chosen).refused(403, POLICY)

    port_id = guest.port(network_id)["id"]
    assert me.neutron.ids(f"/ports?network_id={network_id}") == {port_id}
    me.neutron.put(f"/ports/{port_id}", port={"name": "x"}).refused(403, POLICY)
    me.neutron.delete(policy).refused(409, "RbacPolicyInUse")
    me.neutron.delete(f"/ports/{port_id}").gives(204)
    me.neutron.delete(policy).gives(204)
    guest.neutron.get(f"/subnets/{subnet['id']}").refused(404, "SubnetNotFound")


def test_the_public_network_is_a_loan_to_everyone(cloud, admin):
    [found] = admin.neutron.get(f"/rbac-policies?object_id={cloud.public_network_id}").gives(200)
    assert (found["target_tenant"], found["action"]) == ("*", "access_as_external")


def test_a_pool_hands_out_prefixes(me, make):
    scope = make(me, "/address-scopes", address_scope={"name": "a", "ip_version": 4})
    fields = {"name": "p", "prefixes": ["10.5.0.0/24", "10.5.1.0/24"], "default_prefixlen": 25}
    fields |= {"address_scope_id": scope["id"], "default_quota": 256}
    pool = make(me, "/subnetpools", subnetpool=fields)
    path, network_id = f"/subnetpools/{pool['id']}", make(me, "/networks", network={})["id"]
    assert (pool["prefixes"], pool["min_prefixlen"]) == (["10.5.0.0/23"], "8")
    me.neutron.post("/subnetpools", subnetpool=fields).refused(409, "AddressScopePrefixConflict")

    def allocate(**more):
        subnet = {"network_id": network_id, "ip_version": 4, "subnetpool_id": pool["id"]}
        return me.neutron.post("/subnets", subnet=subnet | more)

    assert allocate().gives(201)["cidr"] == "10.5.0.0/25"
    assert allocate(prefixlen=26).gives(201)["cidr"] == "10.5.0.128/26"
    allocate().refused(409, "SubnetPoolQuotaExceeded")
    allocate(subnetpool_id=None, cidr="10.7.0.0/24").refused(400, "NetworkSubnetPoolAffinityError")
    assert me.neutron.get(f"/networks/{network_id}").gives(200)["ipv4_address_scope"] == scope["id"]
    shrunk = me.neutron.put(path, subnetpool={"prefixes": ["10.5.0.0/24"]})
    shrunk.refused(400, "IllegalSubnetPoolPrefixUpdate")
    left = me.neutron.put(f"{path}/remove_prefixes", prefixes=["10.5.1.0/24"]).gives(200)
    assert left == ["10.5.0.0/24"]
    assert me.neutron.put(f"{path}/add_prefixes", prefixes=["10.5.1.0/24"]).gives(200) == [
        "10.5.0.0/23"
    ]
    me.neutron.delete(path).refused(400, "SubnetPoolDeleteError")
    me.neutron.delete(f"/address-scopes/{scope['id']}").refused(409, "AddressScopeInUse")


def test_qos_policies(home, me, admin, make):
    me.neutron.post("/qos/policies", policy={"name": "q"}).refused(403, POLICY)
    policy = make(admin, "/qos/policies", policy={"name": "q", "project_id": home.id})
    path = f"/qos/policies/{policy['id']}"

    def add(kind, **fields):
        return admin.neutron.post(f"{path}/{kind}_rules", **{f"{kind}_rule": fields})

    rule = add("bandwidth_limit", max_kbps=10).gives(201)
    assert rule == {"id": rule["id"], "max_kbps": 10, "max_burst_kbps": 0, "direction": "egress"}
    add("bandwidth_limit", max_kbps=20).refused(409, "QoSRulesConflict")
    add("minimum_bandwidth", min_kbps=20).refused(409, "QoSRuleParameterConflict")
    add("dscp_marking", dscp_mark=9).refused(400, BAD)
    assert me.neutron.get(f"{path}/bandwidth_limit_rules").gives(200) == [rule]
    admin.neutron.delete(f"{path}/bandwidth_limit_rules/{rule['id']}").gives(204)
    assert me.neutron.get(path).gives(200)["rules"] == []
    network = make(me, "/networks", network={"qos_policy_id": policy["id"]})
    port = make(me, "/ports", port={"network_id": network["id"]})
    assert port["qos_network_policy_id"] == policy["id"]
    admin.neutron.delete(path).refused(409, "QosPolicyInUse")


def test_a_rule_can_name_an_address_group(me, make):
    group = make(me, "/address-groups", address_group={"addresses": ["192.0.2.1/32"]})
    path = f"/address-groups/{group['id']}"
    changed = me.neutron.put(f"{path}/add_addresses", addresses=["192.0.2.128/25"]).gives(200)
    assert sorted(changed["addresses"]) == ["192.0.2.1/32", "192.0.2.128/25"]
    me.neutron.put(f"{path}/remove_addresses", addresses=["10.0.0.0/8"]).refused(
        404, "AddressesNotFound"
    )
    rule = {"direction": "ingress", "remote_address_group_id": group["id"]}
    rule["security_group_id"] = make(me, "/security-groups", security_group={})["id"]
    me.neutron.post("/security-group-rules", security_group_rule=rule).gives(201)
    me.neutron.delete(path).refused(409, "AddressGroupInUse")


def test_extra_routes_come_and_go_one_by_one(home, me):
    def change(verb, *numbers):
        routes = [{"destination": f"192.0.{n}.0/24", "nexthop": "10.0.0.9"} for n in numbers]
        path = f"/routers/{home.router['id']}/{verb}_extraroutes"
        return me.neutron.put(path, router={"routes": routes})

    change("add", 1).gives(200)
    assert len(change("add", 1, 2).gives(200)["routes"]) == 2
    change("add", *range(31)).refused(409, "OverQuota", "router_route")
    assert change("remove", 1, 2, 3).gives(200)["routes"] == []


def test_one_router_port_serves_a_networks_ipv6_subnets(me):
    network_id, first = me.network("fd00:1::/64", ipv6_ra_mode="slaac", ipv6_address_mode="slaac")
    router = f"/routers/{me.neutron.post('/routers', router={}).gives(201)['id']}"

    def subnet(cidr, **more):
        fields = {"network_id": network_id, "ip_version": 6, "cidr": cidr, **more}
        return me.neutron.post("/subnets", subnet=fields).gives(201)["id"]

    def plug(subnet_id):
        return me.neutron.put(f"{router}/add_router_interface", subnet_id=subnet_id)

    port_id = plug(first["id"]).gives(200)["port_id"]
    second = subnet("fd00:2::/64")
    assert plug(second).gives(200)["port_id"] == port_id
    plug(subnet("fd00:3::/64", ipv6_address_mode="slaac")).refused(400, "BadRequest")
    me.neutron.put(f"{router}/remove_router_interface", subnet_id=first["id"]).gives(200)
    [kept] = me.neutron.get(f"/ports/{port_id}").gives(200)["fixed_ips"]
    assert kept["subnet_id"] == second


def test_a_slaac_address_follows_a_new_mac(me, admin):
    network_id, _ = me.network("fd00::/64", ipv6_address_mode="slaac", ipv6_ra_mode="slaac")
    path = f"/ports/{me.port(network_id)['id']}"
    port = admin.neutron.put(path, port={"mac_address": "fa:16:3e:00:00:02"}).gives(200)
    assert [each["ip_address"] for each in port["fixed_ips"]] == ["fd00::f816:3eff:fe00:2"]
    admin.neutron.put(path, port={"binding:profile": {"a": "b"}}).refused(403, POLICY)


def test_a_port_cannot_pose_as_part_of_a_strangers_router(home, bare):
    stranger = Client(bare.api)
    port = {"device_owner": "network:router_interface", "device_id": home.router["id"]}
    port["network_id"] = stranger.network()
    stranger.neutron.post("/ports", port=port).gives(409)


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ("sort_key=name", (400, BAD, "sort_keys and sort_dirs")),
        ("sort_key=subnets&sort_dir=asc", (400, BAD, "invalid attribute for sort_keys")),
        ("sort_key=name&sort_dir=up", (400, BAD, "invalid value for sort_dirs")),
        ("changed_since=2020-01-01", (400, BAD, "invalid attribute for filtering")),
        (f"limit=1&marker={NOWHERE}", (404, "NetworkNotFound")),
    ],
)
def test_refused_lists(me, query, refusal):
    me.neutron.get(f"/networks?{query}").refused(*refusal)


def test_tags_can_be_added_and_asked_for(me):
    path = f"/networks/{me.network()}/tags"
    for tag in "ab":
        me.neutron.post(path, tags=[tag]).gives(200)
    assert sorted(me.neutron.get(path).gives(200)) == ["a", "b"]
    me.neutron.get(f"{path}/a").gives(204)
    me.neutron.get(f"{path}/c").refused(404, "TagNotFound")


def test_quota_defaults_and_details(home, admin, bare):
    me, path = Client(bare.api), f"/quotas/{bare.id}"
    me.network()
    admin.neutron.put(path, quota={"network": 0}).refused(400, BAD)
    admin.neutron.put(path, quota={"network": -2}).refused(400, BAD)
    admin.neutron.put(path, quota={"network": 2}).gives(200)
    details = me.neutron.get(f"{path}/details.json").gives(200)
    assert details["network"] == {"limit": 2, "used": 1, "reserved": 0}
    assert me.neutron.get(f"{path}/default").gives(200)["network"] == -1
    assert bare.id in [each["project_id"] for each in admin.neutron.get("/quotas").gives(200)]
    me.neutron.get(f"/quotas/{home.id}").gives(403)
    me.neutron.post("/networks", networks=[{}, {}]).refused(409, "OverQuota")
    assert len(me.neutron.ids(f"/networks?project_id={bare.id}")) == 1
    admin.neutron.delete(path).gives(204)


def test_a_segment_holds_one_network(admin, make):
    vlan = {"provider:network_type": "vlan", "provider:physical_network": "physnet1"}
    network = make(admin, "/networks", network={"segments": [vlan]})
    vlan["provider:segmentation_id"] = network["provider:segmentation_id"]
    assert network["mtu"] == 1500
    admin.neutron.post("/networks", network=vlan).refused(409, "VlanIdInUse")
