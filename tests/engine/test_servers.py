"""Servers in states, and with ports, that the common update does not meet."""

import pytest

from tests.engine.kit import attr, done, hot, ref, resource, server, writes


def failing_after(*names):
    return {"failure": resource("TestResource", fail=True) | {"depends_on": list(names)}}


def with_disk(**properties):
    link = resource("VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("volume"))
    return {"server": server(**properties), "volume": resource("Volume", size=1), "link": link}


def row_of(world, table, name):
    return world.cloud.tables[table][world.picture()[name]["id"]]


def actions(world):
    return [write.body.split(b'"')[1].decode() for write in world.writes if "action" in write.path]


def test_a_resize_is_reverted_by_a_rollback_and_not_resized_back(world):
    world.up(hot(with_disk()))
    before = world.picture()
    bigger = with_disk(flavor="m1.small") | failing_after("server")
    done(world.up(hot(bigger), rollback_on_failure=True))
    assert (actions(world), world.picture()) == (["resize", "revertResize"], before)


def test_a_resize_is_confirmed_when_the_update_fails_without_rollback(world):
    world.up(hot(with_disk()))
    world.up(hot(with_disk(flavor="m1.small") | failing_after("server")))
    after = world.picture()["server"]
    assert (after["vm_state"], after["flavor"]) == ("active", "m1.small")


def test_an_interrupted_resize_does_not_block_a_replacement(world):
    def template(**properties):
        port = resource("Port", network="private")
        return hot({"port": port, "server": server(networks=[{"port": ref("port")}], **properties)})

    world.up(template())
    world.up(template(flavor="m1.small"), kill_at_write=1)
    done(world.up(template(user_data="new")))
    after = world.picture()
    assert (sorted(after), after["server"]["user_data"]) == (["port", "server"], "new")


def test_a_server_in_error_is_replaced_and_its_volume_kept(world):
    world.up(hot(with_disk()))
    before = world.picture()
    row_of(world, "servers", "server")["vm_state"] = "error"
    done(world.up(hot(with_disk())))
    after = world.picture()
    assert (sorted(after), after["volume"]) == (["server", "volume"], before["volume"])
    assert after["server"]["vm_state"] == "active"


def test_a_rollback_leaves_a_server_in_error_as_it_found_it(world):
    world.up(hot({"server": server()}))
    row_of(world, "servers", "server")["vm_state"] = "error"
    before = world.picture()
    template = hot({"server": server(), **failing_after("server")})
    stack = world.up(template, rollback_on_failure=True)
    assert (stack.operation.status, world.picture()) == ("ROLLBACK_COMPLETE", before)
    assert "is in ERROR" in stack.operation.reason


@pytest.mark.parametrize(("table", "name", "state"), [
    ("servers", "server", {"vm_state": "suspended"}),
    ("servers", "server", {"vm_state": "error"}),
    ("volumes", "volume", {"status": "error_extending"}),
])  # fmt: skip
def test_down_works_where_a_detach_would_be_refused(world, table, name, state):
    world.up(hot(with_disk()))
    row_of(world, table, name).update(state)
    done(world.down())
    assert world.picture() == {}


@pytest.mark.parametrize("write", [3, 4, 5])
def test_a_cancel_gives_back_the_address_and_groups_of_a_port_that_nova_made(world, write):
    def template(**more):
        networks = [{"network": ref("net")}] if more else None
        given = {"networks": networks, "security_groups": [ref("group")]}
        return hot({"group": resource("SecurityGroup"), "server": server(**given), **more})

    def port():
        [found] = world.picture()["server"]["own_ports"]
        return found | {"id": None}

    world.up(template())
    before = port()
    subnet = resource("Subnet", network=ref("net"), cidr="10.9.0.0/24")
    done(world.up(template(net=resource("Net"), subnet=subnet), cancel_at_write=write))
    assert port() == before
    assert sorted(world.picture()) == ["group", "server"]


def test_a_port_that_nova_made_is_asked_for_again_if_it_vanishes(world):
    world.up(hot({"server": server(networks=None)}))
    before = world.picture()["server"]
    [port] = before["own_ports"]
    world.api("DELETE", f"/compute/v2.1/servers/{before['id']}/os-interface/{port['id']}")
    world.settle()
    done(world.up(hot({"server": server(networks=None)})))
    assert [p["addresses"] for p in world.picture()["server"]["own_ports"]] == [port["addresses"]]


def reader_of_addresses(**port):
    addresses = {"list_join": [",", attr("first", "networks", "private")]}
    return {
        "port": resource("Port", network="private", **port),
        "first": server(networks=[{"port": ref("port")}]),
        "second": server(user_data=addresses),
    }


def test_a_later_floating_ip_shows_in_outputs_and_replaces_nothing(world):
    world.up(hot(reader_of_addresses()))
    ip = resource("FloatingIP", floating_network="public", port_id=ref("port"))
    shown = {"all": attr("first", "networks", "private")}
    outputs = done(world.up(hot(reader_of_addresses() | {"ip": ip}, shown)))
    assert writes(world) == ["POST /floatingips"]
    picture = world.picture()
    assert outputs["all"] == [*picture["port"]["addresses"], picture["ip"]["address"]]


def test_a_plan_warns_of_a_replacement_that_a_ports_address_may_cause(world):
    world.up(hot(reader_of_addresses()))
    done(world.up(hot(reader_of_addresses(fixed_ips=[{"ip_address": "10.0.0.9"}]))))
    assert {each.name: each.action for each in world.plan.resources}["second"] == "may replace"
    assert world.picture()["second"]["user_data"] == "10.0.0.9"


def test_one_error_after_a_long_suspension_fails_nothing(world):
    def spoil(process, call):
        call.mishap = "5xx before"
        process.freeze(200)

    world.when("read", 1, spoil, lambda call: "/images" in call.path)
    done(world.up(hot({"server": server()})))


def test_the_zones_are_novas(world, monkeypatch):
    monkeypatch.setattr("heatproof.cloud.compute.hosts.ZONE", "east")
    zones = {"Fn::GetAZs": ""}
    template = hot({"net": resource("Net", name={"Fn::Select": [0, zones]})}, {"zones": zones})
    assert done(world.up(template | {"heat_template_version": "2013-05-23"})) == {"zones": ["east"]}
    assert world.picture()["net"]["name"] == "east"


def test_a_server_that_turns_external_keeps_its_port(world):
    world.up(hot({"server": server()}))
    before = world.picture()["server"]
    done(world.up(hot({"server": server() | {"external_id": before["id"]}})))
    assert (world.plan.irreversible, world.picture()["server"]) == ([], before)


def test_a_server_keeps_its_own_port_once_the_template_names_it(world):
    done(world.up(hot({"server": server()})))
    [port] = [row.id for row in world.ledger() if row.owner]
    done(world.up(hot({"server": server(networks=[{"port": port}])})))
    assert world.writes == []
    done(world.up(hot({"server": server(networks=[{"network": "private"}, {"port": port}])})))
    held = [each["device_id"] for each in world.cloud.tables["ports"].values()]
    assert held.count(world.physical_ids()["server"]) == 2
    done(world.down())
    assert world.picture() == {}
