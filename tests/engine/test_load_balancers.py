"""One change to a load balancer at a time, whoever else is changing it and whatever fails."""

import pytest

from heatproof.model.errors import HeatproofError
from heatproof.rig.bench import give_site
from tests.engine.kit import attr, done, goal, hot, ref, resource, server
from tests.resources.example_kit import of
from tests.resources.examples_octavia import balancer, listener, pool
from tests.simulation import serving
from tests.simulation.balancers import LBAAS, Neighbour, held
from tests.simulation.world import World


def member(**given):
    return of("Octavia", "PoolMember", **{"pool": ref("pool"), "protocol_port": 80} | given)


def site(count=2, lb=None, http=None, **of_pool):
    members = member(address="10.0.1.%index%")
    return {
        "lb": balancer(**lb or {}),
        "http": listener(**http or {}),
        "pool": pool(listener=ref("http"), **of_pool),
        "members": resource("ResourceGroup", count=count, resource_def=members),
    }


def ids(world):
    tables = world.cloud.tables
    return {kind: sorted(tables[kind]) for kind in held(world)} | {
        "default": [row["default_pool_id"] for row in tables["lb_listeners"].values()]
    }


def refusals(world):
    return [str(write) for write in world.writes if write.status >= 400]


@pytest.mark.exhaustive
def test_fifty_members_take_turns_with_no_refusal_and_little_asking():
    world = World(delay_s=8)  # The last one's turn comes after more than five minutes.
    done(world.up(hot(site(50))))
    assert (held(world)["lb_members"], refusals(world), len(world.writes)) == (50, [], 53)
    assert world.wire.requests < 53 * 50
    world.cloud.settings.delay_s = 0
    done(world.down())
    assert (held(world), refusals(world)) == ({}, [])


@pytest.mark.exhaustive
def test_two_load_balancers_change_side_by_side():
    def takes_s(count):
        world = World(delay_s=10)
        began = world.clock.time
        done(
            world.up(goal({f"n{n}": resource("site.yaml") for n in range(count)}, site=hot(site())))
        )
        return world.clock.time - began

    assert takes_s(2) < 1.3 * takes_s(1)


@pytest.mark.exhaustive
def test_someone_who_keeps_it_busy_for_ten_minutes_fails_nothing():
    world = World(delay_s=7)
    done(world.up(hot(site(1))))
    Neighbour(world).keep_busy(changes=90)
    done(world.up(hot(site(3))))
    assert refusals(world) and held(world)["lb_members"] == 3


@pytest.mark.exhaustive
def test_a_scaling_group_adds_and_removes_members(world):
    joined = member(pool={"get_param": "pool"}, address=attr("vm", "first_address"))
    node = hot({"vm": server(), "it": joined}, parameters=["pool"])
    resources = site(0) | {
        "web": resource(
            "OS::Heat::AutoScalingGroup", min_size=1, max_size=9,
            resource=resource("node.yaml", pool=ref("pool")),
        ),
        **{
            name: resource(
                "OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("web"),
                adjustment_type="exact_capacity", scaling_adjustment=size,
            )
            for name, size in (("up", 4), ("down", 2))
        },
    }  # fmt: skip
    give_site(world)
    done(world.up(goal(resources, node=node)))
    for name, size in (("up", 4), ("down", 2)):
        done(serving.signal(world, name))
        assert (held(world)["lb_members"], refusals(world)) == (size, [])


def test_the_vip_takes_a_floating_ip_and_holds_its_subnet(world):
    ip = resource("FloatingIP", floating_network="public", port_id=attr("lb", "vip_port_id"))
    outputs = done(world.up(hot({"lb": balancer(), "ip": ip}, {"vip": attr("lb", "vip_address")})))
    [bound] = world.cloud.tables["floatingips"].values()
    assert bound["fixed_ip_address"] == outputs["vip"]
    [lb] = world.cloud.tables["load_balancers"].values()
    assert world.api("DELETE", f"/network/v2.0/subnets/{lb['vip_subnet_id']}")[0] == 409
    done(world.down())
    assert lb["vip_port_id"] not in world.cloud.tables["ports"]


@pytest.mark.parametrize("write", [1, 2, 3])
def test_a_cancel_gives_a_listener_its_old_pool_back(world, write):
    done(world.up(hot(site())))
    before = ids(world)
    stack = world.up(hot(site(protocol="PROXY")), cancel_at_write=write)
    assert (stack.operation.status, ids(world)) == ("ROLLBACK_COMPLETE", before)


@pytest.mark.exhaustive
def test_a_default_pool_may_be_named_from_either_end(world):
    from_listener = {
        "lb": balancer(),
        "http": listener(default_pool=ref("pool")),
        "pool": pool(loadbalancer=ref("lb")),
    }
    for resources in (site(0), from_listener, site(0)):
        done(world.up(hot(resources)))
        assert ids(world)["default"] == ids(world)["lb_pools"] != []


@pytest.mark.parametrize(
    "changes",
    [{"lb": {"vip_address": "10.0.0.77", "provider": "octavia"}}, {"http": {"protocol": "TCP"}}],
    ids=["address", "port"],
)
@pytest.mark.exhaustive
def test_what_holds_an_address_or_a_port_goes_first_and_the_plan_says_so(world, changes):
    fixed = {"lb": {"vip_address": "10.0.0.77"}}
    done(world.up(hot(site(**fixed))))
    before = held(world)
    done(world.up(hot(site(**fixed | changes))))
    assert (held(world), refusals(world)) == (before, [])
    assert any("cannot be undone" in event.reason for event in world.events())
    assert world.plan.irreversible


@pytest.mark.exhaustive
def test_policies_end_up_in_the_order_of_their_positions(world):
    def policies(order):
        given = {"listener": ref("http"), "action": "REJECT"}
        return {
            name: of("Octavia", "L7Policy", name=name, position=10 * order.index(name) + 1, **given)
            for name in "abc"
        }

    for order in ("cba", "bac", "acb"):
        done(world.up(hot(site(0) | policies(order))))
        rows = sorted(world.cloud.tables["lb_policies"].values(), key=lambda row: row["position"])
        assert "".join(row["name"] for row in rows) == order


def test_a_failed_member_fails_the_stack_and_is_replaced_by_the_next_update(world):
    done(world.up(hot(site(0))))
    world.cloud.fail_balancer_work()
    assert "is in ERROR" in world.up(hot(site(1))).operation.reason
    done(world.up(hot(site(1))))
    [row] = world.cloud.tables["lb_members"].values()
    assert row["provisioning_status"] == "ACTIVE"


def break_it(world, kind, member):
    [id] = world.cloud.tables[kind]
    world.cloud.fail_balancer_work()
    assert world.api("PUT", f"{LBAAS}/{member}s/{id}", {member: {}})[0] == 200
    world.settle()


@pytest.mark.parametrize("broken", [("load_balancers", "loadbalancer"), ("lb_pools", "pool")])
@pytest.mark.parametrize("then", ["up", "down"])
def test_what_is_in_error_is_deleted_with_its_parts(world, broken, then):
    done(world.up(hot(site())))
    before, old = held(world), ids(world)
    break_it(world, *broken)
    done(world.up(hot(site())) if then == "up" else world.down())
    assert held(world) == (before if then == "up" else {})
    assert not {*old["lb_members"]} & world.cloud.tables["lb_members"].keys()


def test_another_owners_member_is_not_deleted_with_the_pool(world):
    done(world.up(hot(site())))
    [pool_id] = world.cloud.tables["lb_pools"]
    path, given = f"{LBAAS}/pools/{pool_id}/members", {"address": "10.0.2.1", "protocol_port": 80}
    theirs = world.api("POST", path, {"member": given})[1]["member"]["id"]
    assert f"pool member {theirs} would go with it" in world.down().operation.reason
    assert [*world.cloud.tables["lb_members"]] == [theirs]
    world.api("DELETE", f"{path}/{theirs}")
    done(world.down())
    assert held(world) == {}


def test_members_of_a_pool_from_elsewhere_take_turns_too(world):
    outside = {
        name: each | {"deletion_policy": "Retain"} for name, each in site(0, name="p").items()
    }
    done(world.up(hot(outside)))
    done(world.down())
    members = member(pool="p", address="10.0.1.%index%")
    done(world.up(hot({"members": resource("ResourceGroup", count=5, resource_def=members)})))
    assert (held(world)["lb_members"], refusals(world)) == (5, [])
    break_it(world, "load_balancers", "loadbalancer")
    assert "is in ERROR, and takes no change" in world.down().operation.reason


def test_a_cloud_without_octavia_is_found_out_before_anything_is_built():
    world = World(user="admin")
    [id] = (
        k for k, row in world.cloud.tables["catalog_services"].items() if row["name"] == "octavia"
    )
    assert world.api("DELETE", f"/identity/v3/services/{id}")[0] == 204
    with pytest.raises(HeatproofError, match="lb: the cloud has no public load-balancer endpoint"):
        world.up(hot({"net": resource("Net"), "lb": balancer()}))
    assert world.wire.writes == []
