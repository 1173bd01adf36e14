"""What it takes to get from one template to another: no more writes than these, in this order."""

import pytest

from heatproof.engine.executor import Executor
from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, goal, hot, ref, resource, server, writes
from tests.simulation.picture import canonical
from tests.simulation.world import World

DETACH, BOOT, DELETE = "DELETE /servers/ID/os-interface/ID", "POST /servers", "DELETE /servers/ID"
ACTION = "POST /servers/ID/action"
ATTACH_DISK = "POST /servers/ID/os-volume_attachments"
DETACH_DISK = "DELETE /servers/ID/os-volume_attachments/ID"


def net(**properties):
    return {"net": resource("Net", **properties)}


def on_port(**properties):
    port = resource("Port", network="private")
    return {"port": port, "server": server(networks=[{"port": ref("port")}], **properties)}


def attached(name="link", to="a", size=1):
    link = resource("VolumeAttachment", instance_uuid=ref(to), volume_id=ref("volume"))
    return {"a": server(), "b": server(), "volume": resource("Volume", size=size), name: link}


def floating(address, by_association=False):
    port = resource("Port", network="private", fixed_ips=[{"ip_address": address}])
    ip = resource("FloatingIP", floating_network="public")
    if by_association:
        link = resource("FloatingIPAssociation", floatingip_id=ref("ip"), port_id=ref("port"))
        return {"port": port, "ip": ip, "link": link}
    ip["properties"]["port_id"] = ref("port")
    return {"port": port, "ip": ip}


def routed(network):
    return {
        network: resource("Net"),
        "subnet": resource("Subnet", network=ref(network), cidr="10.9.0.0/24"),
        "router": resource("Router"),
        "interface": resource("RouterInterface", router=ref("router"), subnet=ref("subnet")),
    }


def firewall(*ports):
    rules = [{"protocol": "tcp", "port_range_min": n, "port_range_max": n} for n in ports]
    return {"group": resource("SecurityGroup", rules=rules)}


CASES = {
    "nothing changed": (on_port(), on_port(), []),
    "a new name": (net(name="a"), net(name="b"), ["PUT /networks/ID"]),
    "a name for an id": (on_port(flavor="m1.tiny"), on_port(flavor="1"), []),
    "tags": (on_port(tags=["a"]), on_port(tags=["b"]), ["PUT /servers/ID/tags"]),
    "metadata": (on_port(), on_port(metadata={"a": "b"}), ["PUT /servers/ID/metadata"]),
    "resize and confirm": (on_port(), on_port(flavor="m1.small"), [ACTION, ACTION]),
    "rebuild": (on_port(), on_port(image="cirros-alt"), [ACTION]),
    "flavor by replacement": (
        on_port(), on_port(flavor="m1.small", flavor_update_policy="REPLACE"),
        [DETACH, BOOT, DELETE],
    ),
    "user data": (on_port(), on_port(user_data="x"), [DETACH, BOOT, DELETE]),
    "user data by rebuild": (
        on_port(), on_port(user_data="x", user_data_update_policy="REBUILD"), [ACTION]
    ),
    "extend": (attached(), attached(size=2), ["POST /volumes/ID/action"]),
    "a renamed link": (attached(), attached(name="other"), []),
    "a volume that moves": (attached(), attached(to="b"), [DETACH_DISK, ATTACH_DISK]),
    "an address under a floating IP": (
        floating("10.0.0.50"), floating("10.0.0.51"),
        ["PUT /floatingips/ID", "PUT /ports/ID", "PUT /floatingips/ID"],
    ),
    "a binding that becomes a resource": (
        floating("10.0.0.50"), floating("10.0.0.50", by_association=True),
        ["PUT /floatingips/ID", "PUT /floatingips/ID"],
    ),
    "one rule for another": (
        firewall(22, 80), firewall(22, 443),
        ["POST /security-group-rules", "DELETE /security-group-rules/ID"],
    ),
    "the same CIDR on a new network": (
        routed("old"), routed("new"),
        [
            "POST /networks", "POST /subnets", "PUT /routers/ID/remove_router_interface",
            "PUT /routers/ID/add_router_interface", "DELETE /subnets/ID", "DELETE /networks/ID",
        ],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("have", "want", "expected"), CASES.values(), ids=CASES)
def test_an_update_sends_only_what_differs_and_gives_what_a_create_gives(have, want, expected):
    fresh = World()
    done(fresh.up(hot(want)))
    created = canonical(fresh.picture())

    world = World()
    done(world.up(hot(have)))
    done(world.up(hot(want)))
    assert writes(world) == expected
    assert canonical(world.picture()) == created


def test_ignored_user_data_leaves_the_server_alone(world):
    world.up(hot(on_port(user_data="a")))
    before = world.picture()
    done(world.up(hot(on_port(user_data="b", user_data_update_policy="IGNORE"))))
    assert (world.writes, world.picture()) == ([], before)


def test_a_volume_is_not_shrunk(world):
    world.up(hot(attached(size=2)))
    with pytest.raises(HeatproofError, match="has 2 GiB and cannot shrink to 1"):
        world.up(hot(attached(size=1)))
    assert world.writes == []


def test_a_rollback_keeps_an_extended_volume_and_says_so(world):
    world.up(hot(attached()))
    stack = world.up(hot(attached(size=2)), cancel_at_write=1)
    assert stack.operation.status == "ROLLBACK_COMPLETE"
    assert "not undone" in stack.operation.reason
    assert world.picture()["volume"]["size"] == 2


def test_a_volume_that_failed_to_build_is_made_again(world):
    template = hot({"volume": resource("Volume", size=1)})
    world.cloud.fail_volumes()
    assert world.up(template).operation.status == "CREATE_FAILED"
    done(world.up(template))
    assert [each["status"] for each in world.picture().values()] == ["available"]


def independent(size):
    return {f"r{n}": resource("Net") for n in range(size)}


def chained(size):
    links = {f"r{n}": resource("Value", value=attr(f"r{n - 1}", "value")) for n in range(1, size)}
    return {"r0": resource("Value", value="first"), **links}


def gathered(size):
    return independent(size) | {"last": resource("None") | {"depends_on": [*independent(size)]}}


def grouped(size):
    return {"group": resource("ResourceGroup", count=size, resource_def=resource("Net"))}


@pytest.mark.parametrize("shape", [independent, chained, gathered, grouped])
def test_planning_work_grows_linearly(shape, monkeypatch):
    planners, begin = [], Executor.begin
    monkeypatch.setattr(Executor, "begin", lambda self, p: (planners.append(p), begin(self, p)))

    def decisions(size):
        planners.clear()
        world = World()
        done(world.up(goal(shape(size))))
        done(world.down())
        return sum(planner.decisions for planner in planners)

    assert decisions(120) < 4.4 * decisions(30)
