"""Neutron's couplings: automatic addresses, gateways, and what is bound through them."""

import re

import pytest

from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, goal, hot, param, ref, resource, server, writes
from tests.simulation.picture import canonical
from tests.simulation.world import World

SLAAC = {"ip_version": 6, "ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
FAILURE = resource("TestResource", fail=True)


def network(cidr="10.9.0.0/24", **subnet):
    return {
        "net": resource("Net"),
        "subnet": resource("Subnet", network=ref("net"), cidr=cidr, **subnet),
    }


def port(address=None):
    fixed = {"fixed_ips": [{"ip_address": address}]} if address else {}
    return {"port": resource("Port", network=ref("net"), **fixed)}


def routed(gateway=True, by="subnet"):
    given = {"external_gateway_info": {"network": "public"}} if gateway else {}
    link = resource("RouterInterface", router=ref("router"), **{by: ref(by)})
    return network() | {"router": resource("Router", **given), "interface": link}


def test_an_automatic_address_comes_and_goes_with_its_subnet(world):
    def prefixes(resources):
        done(world.up(hot(resources)))
        return sorted(address[:4] for address in world.picture()["port"]["addresses"])

    six = {"six": resource("Subnet", network=ref("net"), cidr="fd00::/64", **SLAAC)}
    assert prefixes(network() | six | port()) == ["10.9", "fd00"]
    assert prefixes(network("10.8.0.0/24") | six | port()) == ["10.8", "fd00"]
    assert prefixes(network("10.8.0.0/24") | six | port("10.8.0.7")) == ["10.8", "fd00"]
    assert prefixes(network("10.8.0.0/24") | port("10.8.0.7")) == ["10.8"]


def test_a_plan_tells_of_an_address_that_goes_with_its_subnet(world):
    world.up(hot(network() | port()))
    done(world.up(hot(network("10.8.0.0/24") | port())))
    [entry] = [each for each in world.plan.resources if each.name == "port"]
    assert (entry.action, entry.reason[:19]) == ("update", "its address changes")


def test_a_null_gateway_is_none_and_one_left_out_is_the_usual(world):
    for given, gateway in ({"gateway_ip": None}, None), ({}, "10.9.0.1"):
        done(world.up(hot(network(**given))))
        assert world.picture()["subnet"]["gateway_ip"] == gateway


def test_a_rollback_takes_away_a_gateway_that_a_new_floating_ip_uses(world):
    world.up(hot(routed(gateway=False) | port()))
    before = world.picture()
    ip = resource("FloatingIP", floating_network="public", port_id=ref("port"))
    more = {"ip": ip, "failure": FAILURE | {"depends_on": "ip"}}
    done(world.up(hot(routed() | port() | more), rollback_on_failure=True))
    assert world.picture() == before


def test_an_interface_changes_from_its_subnet_to_a_port_and_back(world):
    world.up(hot(routed()))
    before = canonical(world.picture())
    done(world.up(hot(routed(by="port") | port("10.9.0.1"))))
    ids = world.physical_ids()
    assert world.cloud.tables["ports"][ids["port"]]["device_id"] == ids["router"]
    done(world.up(hot(routed())))
    assert canonical(world.picture()) == before


def test_a_rollback_gives_a_floating_ip_back_to_a_port_outside_the_stack(world):
    def make(noun, **fields):
        return world.api("POST", f"/network/v2.0/{noun}s", {noun: fields})[1][noun]["id"]

    networks = {each["name"]: id for id, each in world.cloud.tables["networks"].items()}
    theirs = make("port", network_id=networks["private"])
    ip = make("floatingip", floating_network_id=networks["public"], port_id=theirs)
    resources = {
        "port": resource("Port", network="private"),
        "link": resource("FloatingIPAssociation", floatingip_id=ip, port_id=ref("port")),
        "failure": FAILURE | {"depends_on": "link"},
    }
    done(world.up(hot(resources), rollback_on_failure=True))
    assert world.cloud.tables["floatingips"][ip]["port_id"] == theirs


def test_a_rule_and_a_gateway_that_vanished_are_restored(world):
    template = hot(routed() | {"group": resource("SecurityGroup", rules=[{"protocol": "icmp"}])})
    world.up(template)
    before, ids = world.picture(), world.physical_ids()
    rules = world.cloud.tables["security_group_rules"]
    [rule] = [id for id, each in rules.items() if each["protocol"] == "icmp"]
    world.api("DELETE", f"/network/v2.0/security-group-rules/{rule}")
    cleared = {"router": {"external_gateway_info": {}}}
    world.api("PUT", f"/network/v2.0/routers/{ids['router']}", cleared)
    assert world.picture() != before
    done(world.up(template))
    assert world.picture() == before


def test_a_retained_subnet_is_not_deleted_with_its_network(world):
    world.up(hot(network()))
    assert "subnet is to be retained" in world.down(retain=["subnet"]).operation.reason
    assert len(world.picture()) == 2


def test_marks_do_not_show_inside_attributes(world):
    outputs = done(world.up(hot(network() | port(), {"all": attr("port")})))
    assert outputs["all"]["subnets"]
    assert "heatproof:" not in str(outputs)


@pytest.mark.parametrize(("broken", "cause"), [
    (resource("Port", network=""), "network is empty"),
    (resource("Router", external_gateway_info={"network": ""}), "network is empty"),
    (resource("Net", name="\ud800"), "surrogate"),
])  # fmt: skip
def test_a_name_that_is_none_is_refused_before_anything_is_built(world, broken, cause):
    with pytest.raises(HeatproofError, match=cause):
        world.up(hot({"net": resource("Net"), "broken": broken}))
    assert world.writes == []


def test_a_gateway_and_pools_that_are_dropped_are_cleared_as_in_heat(world):
    def subnet(**given):
        subnet = resource("Subnet", network=ref("net"), cidr="10.9.0.0/24", **given)
        return hot({"net": resource("Net"), "subnet": subnet})

    pools = [{"start": "10.9.0.10", "end": "10.9.0.20"}]
    done(world.up(subnet(gateway_ip="10.9.0.5", allocation_pools=pools)))
    done(world.up(subnet()))
    shown = world.picture()["subnet"]
    assert (shown["gateway_ip"], shown["allocation_pools"]) == (None, [])


def test_a_rollback_brings_back_the_usual_gateway_and_pools(world):
    def subnet(**given):
        subnet = resource("Subnet", network=ref("net"), cidr="10.9.0.0/24", **given)
        return {"net": resource("Net"), "subnet": subnet}

    world.up(hot(subnet()))
    before = world.picture()
    pools = [{"start": "10.9.0.10", "end": "10.9.0.20"}]
    broken = {"bad": resource("TestResource", fail=True) | {"depends_on": "subnet"}}
    changed = hot(subnet(gateway_ip="10.9.0.5", allocation_pools=pools) | broken)
    assert world.up(changed, rollback_on_failure=True).operation.status == "ROLLBACK_COMPLETE"
    assert len(world.writes) == 2
    assert world.picture() == before


def test_of_what_is_nested_only_a_floating_ip_waits_for_the_router_interface():
    inner = {"port": resource("Port", network=param("net"))}
    inner["ip"] = resource("FloatingIP", floating_network="public", port_id=ref("port"))
    member = resource("inner.yaml", net=ref("net"))
    resources = routed() | {"group": resource("ResourceGroup", count=1, resource_def=member)}
    resources["slow"] = resource("Volume", size=1)
    resources["interface"]["depends_on"] = "slow"
    world = World(delay_s=30)

    def order():
        return re.findall(r"ports|floatingips|router_interface", " ".join(writes(world)))

    done(world.up(goal(resources, inner=hot(inner, parameters=["net"]))))
    assert order() == ["ports", "router_interface", "floatingips"]
    done(world.down())
    assert order()[0] == "floatingips"


def test_a_router_interface_may_come_after_a_nested_floating_ip(world):
    other = {"net2": resource("Net")}
    other["subnet2"] = resource("Subnet", network=ref("net2"), cidr="10.8.0.0/24")
    other["late"] = resource("RouterInterface", router=ref("router"), subnet=ref("subnet2"))
    other["late"]["depends_on"] = "inner"
    inner = {"ip": resource("FloatingIP", floating_network="public", port_id=param("port"))}
    resources = routed() | port() | other | {"inner": resource("inner.yaml", port=ref("port"))}
    done(world.up(goal(resources, inner=hot(inner, parameters=["port"]))))
    found = re.findall(r"floatingips|router_interface", " ".join(writes(world)))
    assert found == ["router_interface", "floatingips", "router_interface"]


def test_a_server_whose_networks_are_not_known_yet_waits_for_the_router_interface():
    inner = {"ip": resource("FloatingIP", floating_network="public")}
    inner["networks"] = resource("Value", value=[{"port": param("port"), "floating_ip": ref("ip")}])
    inner["vm"] = server(networks=attr("networks", "value"))
    resources = routed() | port() | {"inner": resource("inner.yaml", port=ref("port"))}
    resources["slow"] = resource("Volume", size=1)
    resources["slower"] = resource("Volume", size=1) | {"depends_on": "slow"}
    resources["interface"]["depends_on"] = "slower"
    world = World(delay_s=60)
    done(world.up(goal(resources, inner=hot(inner, parameters=["port"]))))
    found = re.findall(r"PUT /floatingips|router_interface", " ".join(writes(world)))
    assert found == ["router_interface", "PUT /floatingips"]
