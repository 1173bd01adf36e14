import pytest

from tests.contract.kit import NOWHERE, Client

BAD = "HTTPBadRequest"
POLICY = "PolicyNotAuthorized"
PAIRS = [{"ip_address": "192.0.2.1"}]


def pools(*ranges):
    return {"allocation_pools": [{"start": f"10.9.0.{a}", "end": f"10.9.0.{b}"} for a, b in ranges]}


def at(address):
    return {"fixed_ips": [{"ip_address": address}]}


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"foo": 1}, (400, BAD, "Unrecognized attribute(s) 'foo'")),
        ({"tags": ["a"]}, (400, BAD, "Attribute 'tags' not allowed in POST")),
        ({"name": 1}, (400, BAD, "Invalid input for name. Reason: '1' is not a valid string.")),
        ({"description": "x" * 256}, (400, BAD, "exceeds maximum length of 255")),
        ({"admin_state_up": "x"}, (400, "InvalidInput", "cannot be converted to boolean")),
        ({"tenant_id": "x"}, (400, BAD, "other than the authenticated project")),
        ({"shared": True}, (403, POLICY, "rule:create_network:shared")),
        ({"mtu": 9000}, (400, "InvalidInput", "maximum is 1450")),
        ({"dns_domain": "x"}, (400, BAD, "not a FQDN")),
        ({"availability_zone_hints": ["nova"]}, (404, "AvailabilityZoneNotFound")),
        ({"qos_policy_id": NOWHERE}, (404, "QosPolicyNotFound")),
    ],
)
def test_refused_networks(me, fields, refusal):
    me.neutron.post("/networks", network=fields).refused(*refusal)


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"cidr": "10.0.1.0/24"}, (400, "InvalidInput", "overlaps with another subnet")),
        ({"cidr": "x"}, (400, "InvalidInput", "not in a CIDR format")),
        ({"cidr": "10.9.0.0/31"}, (400, "InvalidInput", "incompatible with DHCP")),
        ({"ip_version": 6}, (400, "InvalidInput", "does not match the ip_version")),
        ({"gateway_ip": "10.9.0.0"}, (400, "InvalidInput", "Gateway is not valid")),
        ({"dns_nameservers": ["x"]}, (400, BAD, "not a valid nameserver")),
        (pools((1, 9)), (409, "GatewayConflictWithAllocationPools")),
        (pools((2, 255)), (400, "OutOfBoundsAllocationPool")),
        (pools((9, 2)), (400, "InvalidAllocationPool")),
        (pools((2, 9), (5, 19)), (409, "OverlappingAllocationPools")),
        ({"network_id": NOWHERE}, (404, "NetworkNotFound")),
    ],
)
def test_refused_subnets(home, me, fields, refusal):
    subnet = {"network_id": home.network["id"], "ip_version": 4, "cidr": "10.9.0.0/24"}
    me.neutron.post("/subnets", subnet=subnet | fields).refused(*refusal)


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        (at("10.0.0.1"), (409, "IpAddressAlreadyAllocated")),
        (at("10.99.0.1"), (400, "InvalidIpForNetwork")),
        ({"fixed_ips": [{}]}, (400, "InvalidInput", "requires subnet_id or ip_address")),
        ({"fixed_ips": [{"subnet_id": NOWHERE}]}, (404, "SubnetNotFound")),
        ({"fixed_ips": [{"ip_address": "10.0.0.9"}] * 2}, (400, BAD, "Duplicate IP address")),
        ({"network_id": "x"}, (400, BAD, "not a valid UUID")),
        ({"security_groups": [NOWHERE]}, (404, "SecurityGroupNotFound")),
        ({"binding:vnic_type": "x"}, (400, BAD, "not in valid_values")),
        ({"binding:host_id": "x"}, (403, POLICY)),
        (
            {"port_security_enabled": False, "allowed_address_pairs": PAIRS},
            (409, "AddressPairAndPortSecurityRequired"),
        ),
    ],
)
def test_refused_ports(home, me, fields, refusal):
    me.neutron.post("/ports", port={"network_id": home.network["id"], **fields}).refused(*refusal)


def ports(protocol, low, high):
    return {"protocol": protocol, "port_range_min": low, "port_range_max": high}


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"direction": "egress"}, (409, "SecurityGroupRuleExists")),
        (
            {"direction": "egress", "remote_ip_prefix": "0.0.0.0/0"},
            (409, "SecurityGroupRuleExists"),
        ),
        (ports(None, 1, 2), (400, "SecurityGroupProtocolRequiredWithPorts")),
        (ports("tcp", 3, 2), (400, "SecurityGroupInvalidPortRange")),
        (ports("tcp", 0, 2), (400, "SecurityGroupInvalidPortValue")),
        (ports("icmp", None, 2), (400, "SecurityGroupMissingIcmpType")),
        (ports("icmp", 300, None), (400, "SecurityGroupInvalidIcmpValue")),
        (ports("gre", 1, 2), (400, "SecurityGroupInvalidProtocolForPort")),
        ({"protocol": "zz"}, (400, "SecurityGroupRuleInvalidProtocol")),
        ({"remote_ip_prefix": "::/0"}, (400, "SecurityGroupRuleParameterConflict")),
        ({"remote_ip_prefix": "x"}, (400, "InvalidCIDR")),
        ({"remote_group_id": NOWHERE}, (404, "SecurityGroupNotFound")),
    ],
)
def test_refused_rules(me, fields, refusal):
    [group_id] = me.neutron.ids("/security-groups?name=default")
    rule = {"security_group_id": group_id, "direction": "ingress", **fields}
    me.neutron.post("/security-group-rules", security_group_rule=rule).refused(*refusal)


def test_the_public_network_is_not_a_members_to_change(cloud, me):
    public = cloud.public_network_id
    me.neutron.put(f"/networks/{public}", network={"name": "x"}).refused(403, POLICY)
    me.neutron.post("/ports", port={"network_id": public}).refused(403, POLICY)
    floating_ip = {"floating_network_id": public, "floating_ip_address": "172.24.0.99"}
    me.neutron.post("/floatingips", floatingip=floating_ip).refused(403, POLICY)
    gateway = {"network_id": public, "enable_snat": True}
    me.neutron.post("/routers", router={"external_gateway_info": gateway}).refused(403, POLICY)


@pytest.mark.quick
def test_a_subnet_hands_out_its_pool_and_no_more(me):
    network_id, subnet = me.network("10.9.0.0/24", **pools((7, 8)))
    assert subnet["gateway_ip"] == "10.9.0.1"
    first, second = me.port(network_id), me.port(network_id)
    taken = {port["fixed_ips"][0]["ip_address"] for port in (first, second)}
    assert taken == {"10.9.0.7", "10.9.0.8"}
    me.neutron.post("/ports", port={"network_id": network_id}).refused(
        409, "IpAddressGenerationFailure"
    )
    me.neutron.delete(f"/subnets/{subnet['id']}").refused(409, "SubnetInUse")
    me.neutron.delete(f"/networks/{network_id}").refused(409, "NetworkInUse")
    me.neutron.put(f"/subnets/{subnet['id']}", subnet={"cidr": "10.8.0.0/24"}).refused(400, BAD)
    for port in (first, second):
        me.neutron.delete(f"/ports/{port['id']}").gives(204)
    me.neutron.delete(f"/networks/{network_id}").gives(204)
    me.neutron.get(f"/subnets/{subnet['id']}").refused(404, "SubnetNotFound")


def test_slaac_addresses_follow_the_mac(me):
    network_id, _ = me.network("fd00::/64", ipv6_address_mode="slaac", ipv6_ra_mode="slaac")
    port = me.port(network_id, mac_address="fa:16:3e:00:00:01")
    assert port["fixed_ips"][0]["ip_address"] == "fd00::f816:3eff:fe00:1"
    twin = {"network_id": network_id, "mac_address": port["mac_address"]}
    me.neutron.post("/ports", port=twin).refused(409, "MacAddressInUse")
    chosen = {"network_id": network_id, **at("fd00::5")}
    me.neutron.post("/ports", port=chosen).refused(400, "AllocationOnAutoAddressSubnet")


@pytest.mark.quick
def test_an_address_moves_between_ports_and_back(me):
    network_id, _ = me.network("10.9.0.0/24")
    old = f"/ports/{me.port(network_id, **at('10.9.0.5'))['id']}"
    assert me.neutron.put(old, port={"fixed_ips": []}).gives(200)["fixed_ips"] == []
    new = f"/ports/{me.port(network_id, **at('10.9.0.5'))['id']}"
    me.neutron.put(old, port=at("10.9.0.5") | {"name": "x"}).refused(
        409, "IpAddressAlreadyAllocated"
    )
    assert me.neutron.get(old).gives(200)["name"] == ""
    me.neutron.delete(new).gives(204)
    [fixed_ip] = me.neutron.put(old, port=at("10.9.0.5")).gives(200)["fixed_ips"]
    assert fixed_ip["ip_address"] == "10.9.0.5"


def test_naming_only_the_subnet_in_an_update_keeps_the_address(me):
    network_id, subnet = me.network("10.9.0.0/24", **pools((7, 7)))
    path = f"/ports/{me.port(network_id, **at('10.9.0.50'))['id']}"
    anywhere = {"subnet_id": subnet["id"]}
    for count, addresses in ((1, {"10.9.0.50"}), (2, {"10.9.0.50", "10.9.0.7"})):
        port = me.neutron.put(path, port={"fixed_ips": [anywhere] * count}).gives(200)
        assert {fixed_ip["ip_address"] for fixed_ip in port["fixed_ips"]} == addresses


def test_a_port_takes_no_address_from_another_network(home, me):
    foreign = {"network_id": me.network(), "fixed_ips": [{"subnet_id": home.subnet["id"]}]}
    me.neutron.post("/ports", port=foreign).refused(400, "InvalidInput", "requires subnets")
    foreign["network_id"], _ = me.network("10.9.0.0/24")
    me.neutron.post("/ports", port=foreign).refused(400, "InvalidInput", "invalid subnet")


def test_port_options(home, me):
    def option(name, value):
        return {"opt_name": name, "opt_value": value, "ip_version": 4}

    port = me.port(
        home.network["id"],
        tags=["dropped"],
        dns_name="ignored",
        allowed_address_pairs=PAIRS,
        extra_dhcp_opts=[option("a", "1"), option("b", "2")],
    )
    path = f"/ports/{port['id']}"
    assert (port["tags"], port["dns_name"], port["status"]) == ([], "", "DOWN")
    assert port["allowed_address_pairs"] == [PAIRS[0] | {"mac_address": port["mac_address"]}]
    assert set(port["security_groups"]) == me.neutron.ids("/security-groups?name=default")
    changed = me.neutron.put(path, port={"extra_dhcp_opts": [option("a", None)]}).gives(200)
    assert changed["extra_dhcp_opts"] == [option("b", "2")]
    me.neutron.put(path, port={"mac_address": "fa:16:3e:00:00:02"}).refused(403, POLICY)
    unguarded = {"port_security_enabled": False, "allowed_address_pairs": []}
    me.neutron.put(path, port=unguarded).refused(409, "PortSecurityPortHasSecurityGroup")
    me.neutron.put(path, port=unguarded | {"security_groups": []}).gives(200)
    stale = me.neutron.send("PUT", path, {"port": {"name": "x"}}, {"If-Match": "revision_number=0"})
    stale.refused(412, "RevisionNumberConstraintFailed")


def test_router_interfaces(me):
    network_id, subnet = me.network("10.9.0.0/24")
    router = f"/routers/{me.neutron.post('/routers', router={}).gives(201)['id']}"
    add, remove = f"{router}/add_router_interface", f"{router}/remove_router_interface"
    port_id = me.neutron.put(add, subnet_id=subnet["id"]).gives(200)["port_id"]
    me.neutron.put(add, subnet_id=subnet["id"]).refused(400, "BadRequest", "already has a port")
    me.neutron.put(add, port_id=port_id).refused(409, "PortInUse")
    me.neutron.put(add, subnet_id=me.network("10.9.0.0/25")[1]["id"]).refused(
        400, "BadRequest", "overlaps"
    )
    me.neutron.delete(f"/ports/{port_id}").refused(409, "ServicePortInUse")
    me.neutron.put(f"/ports/{port_id}", port=at("10.9.0.9")).refused(400, "BadRequest")
    me.neutron.delete(router).refused(409, "RouterInUse")

    route = {"destination": "192.0.2.0/24", "nexthop": "10.9.0.7"}
    me.neutron.put(router, router={"routes": [route | {"nexthop": "10.8.0.7"}]}).refused(
        400, "InvalidRoutes"
    )
    me.neutron.put(router, router={"routes": [route]}).gives(200)
    me.neutron.put(remove, subnet_id=subnet["id"]).refused(409, "RouterInterfaceInUseByRoute")
    me.neutron.put(router, router={"routes": []}).gives(200)
    me.neutron.put(remove, subnet_id=subnet["id"]).gives(200)
    me.neutron.put(remove, subnet_id=subnet["id"]).refused(404, "RouterInterfaceNotFoundForSubnet")

    own = me.port(network_id)["id"]
    me.neutron.put(add, port_id=own).gives(200)
    me.neutron.put(remove, port_id=own).gives(200)
    me.neutron.get(f"/ports/{own}").refused(404, "PortNotFound")
    me.neutron.delete(router).gives(204)


@pytest.mark.quick
def test_a_floating_ip_pins_what_it_needs(home, me):
    def allocate(port_id):
        fields = {"floating_network_id": home.cloud.public_network_id, "port_id": port_id}
        return me.neutron.post("/floatingips", floatingip=fields)

    unreachable = me.port(me.network("10.9.0.0/24")[0])["id"]
    allocate(unreachable).refused(404, "ExternalGatewayForFloatingIPNotFound")
    port_id, router = me.port(home.network["id"])["id"], f"/routers/{home.router['id']}"
    path = f"/floatingips/{allocate(port_id).gives(201)['id']}"
    allocate(port_id).refused(409, "FloatingIPPortAlreadyAssociated")
    me.neutron.put(f"/ports/{port_id}", port={"fixed_ips": []}).refused(
        400, "BadRequest", "floating ip"
    )
    unplug = me.neutron.put(f"{router}/remove_router_interface", subnet_id=home.subnet["id"])
    unplug.refused(409, "RouterInterfaceInUseByFloatingIP")
    cut_off = me.neutron.put(router, router={"external_gateway_info": {}})
    cut_off.refused(409, "RouterExternalGatewayInUseByFloatingIp")
    assert me.neutron.put(path, floatingip={"description": "x"}).gives(200)["port_id"] == port_id
    assert me.neutron.put(path, floatingip={"port_id": None}).gives(200)["router_id"] is None
    me.neutron.put(path, floatingip={"port_id": port_id}).gives(200)
    me.neutron.delete(f"/ports/{port_id}").gives(204)
    assert me.neutron.get(path).gives(200)["port_id"] is None


def test_security_groups(home, me):
    group = me.neutron.post("/security-groups", security_group={"name": "web"}).gives(201)
    defaults = {(rule["direction"], rule["ethertype"]) for rule in group["security_group_rules"]}
    assert defaults == {("egress", "IPv4"), ("egress", "IPv6")}
    named = me.neutron.post("/security-groups", security_group={"name": "default"})
    named.refused(409, "SecurityGroupDefaultAlreadyExists")

    def add(*rules):
        rules = [{"security_group_id": group["id"], "direction": "ingress", **r} for r in rules]
        return me.neutron.post("/security-group-rules", security_group_rules=rules)

    ssh, everything = add(ports("TCP", "22", 22), ports("udp", 1, 65535)).gives(201)
    assert (ssh["protocol"], ssh["port_range_min"], everything["port_range_min"]) == (
        "tcp",
        22,
        None,
    )
    add({}, {}).refused(409, "DuplicateSecurityGroupRuleInPost")
    add({}, ports("6", 22, 22)).refused(409, "SecurityGroupRuleExists", ssh["id"])
    assert len(me.neutron.ids(f"/security-group-rules?security_group_id={group['id']}")) == 4
    port_id = me.port(home.network["id"], security_groups=[group["id"]])["id"]
    me.neutron.delete(f"/security-groups/{group['id']}").refused(409, "SecurityGroupInUse")
    me.neutron.delete(f"/ports/{port_id}").gives(204)
    me.neutron.delete(f"/security-groups/{group['id']}").gives(204)
    me.neutron.get(f"/security-group-rules/{ssh['id']}").refused(404, "SecurityGroupRuleNotFound")


def test_filters_fields_tags_and_pages(me):
    batch = [{"name": name, "description": "listed"} for name in "abc"]
    a, b, c = (row["id"] for row in me.neutron.post("/networks", networks=batch).gives(201))
    assert me.neutron.ids(f"/networks?id={a}&id={c}&id={NOWHERE}") == {a, c}
    assert me.neutron.get("/networks?name=b&fields=id").gives(200) == [{"id": b}]
    me.neutron.put(f"/networks/{a}/tags", tags=["x", "y"]).gives(200)
    assert me.neutron.ids("/networks?tags=x,y") == {a}
    assert me.neutron.ids("/networks?description=listed&not-tags=x") == {b, c}
    page = me.neutron.get("/networks?description=listed&limit=2").gives(200)
    [following] = [link["href"] for link in page["networks_links"] if link["rel"] == "next"]
    rest = me.neutron.get(following.partition("/v2.0")[2]).gives(200)
    assert [row["id"] for row in page["networks"] + rest["networks"]] == sorted([a, b, c])
    me.neutron.get("/networks?foo=1").refused(400, BAD, "invalid attribute for filtering")


def test_extensions_and_empty_collections(me):
    aliases = {extension["alias"] for extension in me.neutron.get("/extensions").gives(200)}
    assert aliases >= {"router", "security-group", "port-security", "standard-attr-description"}
    assert me.neutron.get("/qos/policies?name=none").gives(200) == []
    assert me.neutron.get("/subnetpools?name=none").gives(200) == []


def test_quota(bare):
    me = Client(bare.api)
    bare.set_quota("network", network=1)
    me.network()
    me.neutron.post("/networks", network={}).refused(409, "OverQuota", "['network']")
    me.neutron.put(f"/quotas/{bare.id}", quota={"network": 9}).refused(403, POLICY)
