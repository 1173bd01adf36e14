"""Nested stacks, groups and chains."""

import pytest

from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, goal, hot, param, ref, resource, server, writes

NODE = hot(
    {"net": resource("Net", name=param("label"))},
    {"name": attr("net", "name"), "id": ref("net")},
    parameters=["label"],
)
LABEL = {"label": "inner"}


def group(count, policy=None, member=None, **properties):
    member = member or resource("Net", name="n%index%")
    written = resource("ResourceGroup", count=count, resource_def=member, **properties)
    return {"group": written | ({"update_policy": policy} if policy else {})}


def names(world):
    return sorted(each["name"] for each in world.picture().values())


@pytest.mark.parametrize(("nest", "path", "inside"), [
    (resource("node.yaml", **LABEL), ["name"], "nest/net"),
    (resource("node.yaml", **LABEL), ["resource.net.name"], "nest/net"),
    (resource("Stack", template={"get_file": "node.yaml"}, parameters=LABEL),
     ["outputs", "name"], "nest/net"),
    (resource("AWS::CloudFormation::Stack", TemplateURL="node.yaml", Parameters=LABEL),
     ["Outputs.name"], "nest/net"),
    (resource("ResourceGroup", resource_def=resource("node.yaml", **LABEL)),
     ["resource.0.name"], "nest/0/net"),
    (resource("ResourceChain", resources=["node.yaml"], resource_properties=LABEL),
     ["resource.0.name"], "nest/0/net"),
])  # fmt: skip
def test_each_form_takes_parameters_and_gives_outputs(world, nest, path, inside):
    outputs = done(world.up(goal({"nest": nest}, {"name": attr("nest", *path)}, node=NODE)))
    assert outputs == {"name": "inner"}
    assert {key: each["name"] for key, each in world.picture().items()} == {inside: "inner"}
    done(world.down())
    assert world.picture() == {}


def test_a_groups_attributes_gather_its_members(world):
    asked = {"refs": attr("group", "refs"), "map": attr("group", "refs_map")}
    asked |= {"all": attr("group", "name"), "by": attr("group", "attributes", "name")}
    outputs = done(world.up(goal(group(2), asked)))
    ids = [world.picture()[f"group/{index}"]["id"] for index in "01"]
    assert outputs == {
        "refs": ids,
        "map": dict(zip("01", ids, strict=True)),
        "all": ["n0", "n1"],
        "by": {"0": "n0", "1": "n1"},
    }


def test_a_group_grows_and_shrinks_at_its_end(world):
    world.up(goal(group(2)))
    done(world.up(goal(group(3))))
    assert (writes(world), names(world)) == (["POST /networks"], ["n0", "n1", "n2"])
    done(world.up(goal(group(1))))
    assert (writes(world), names(world)) == (2 * ["DELETE /networks/ID"], ["n0"])


@pytest.mark.parametrize("by_id", [False, True])
def test_a_removed_member_stays_removed_until_the_mode_is_update(world, by_id):
    world.up(goal(group(3)))
    removal = [{"resource_list": [world.picture()["group/1"]["id"] if by_id else "1"]}]
    for _ in range(2):  # The second time, the id names nothing.
        done(world.up(goal(group(2, removal_policies=removal))))
        assert names(world) == ["n0", "n2"]
    done(world.up(goal(group(3))))
    assert names(world) == ["n0", "n2", "n3"]
    done(world.up(goal(group(3, removal_policies_mode="update"))))
    assert names(world) == ["n0", "n1", "n2"]


@pytest.mark.parametrize("by_id", [False, True])
def test_a_member_that_a_failed_operation_built_can_be_removed(world, by_id):
    failure = resource("TestResource", fail=True) | {"depends_on": "group"}
    world.up(goal(group(3) | {"failure": failure}))
    before = world.picture()
    removal = [{"resource_list": [before["group/0"]["id"] if by_id else "0"]}]
    done(world.up(goal(group(2, removal_policies=removal))))
    assert world.picture() == {name: before[name] for name in ("group/1", "group/2")}


def test_a_removal_that_names_no_member_holds_no_index_back(world):
    world.up(goal(group(2)))
    done(world.up(goal(group(4, removal_policies=[{"resource_list": ["2"]}]))))
    assert (writes(world), names(world)) == (2 * ["POST /networks"], ["n0", "n1", "n2", "n3"])


@pytest.mark.parametrize("member", ["OS::Trove::Instance", "My::Unmapped", "node.yaml"])
def test_a_count_of_zero_switches_off_what_could_not_be_built(world, member):
    done(world.up(goal(group(0, member=resource(member)), node=NODE)))
    with pytest.raises(HeatproofError, match=member):
        world.up(goal(group(1, member=resource(member)), node=NODE))


def test_null_gives_a_nested_parameter_its_empty_value(world):
    inner = hot({}, {"given": param("label")}, parameters=["label"])
    resources = {"off": resource("None"), "nest": resource("inner.yaml", label=attr("off", "any"))}
    assert done(world.up(goal(resources, {"given": attr("nest", "given")}, inner=inner))) == {
        "given": ""
    }


def test_a_name_that_is_made_on_another_level_resolves(world):
    subnet = resource("Subnet", network="n0", cidr="10.9.0.0/24") | {"depends_on": "group"}
    done(world.up(goal(group(1) | {"subnet": subnet})))
    assert world.picture()["subnet"]["network"] == "group/0"


def test_a_change_further_down_rolls_too(world):
    rolling = group(2, {"rolling_update": {"max_batch_size": 1}}, resource("member.yaml"))
    member = hot({"server": server(user_data={"get_file": "script.yaml"})})
    for script in ("old", "new"):
        done(world.up(goal(rolling, member=member, script=script)))
    on_servers = [each for each in writes(world) if "/servers" in each]
    assert on_servers == 2 * ["POST /servers", "DELETE /servers/ID"]


def test_a_cancel_takes_a_removal_back(world):
    world.up(goal(group(2)))
    before = world.picture()
    world.up(goal(group(2, removal_policies=[{"resource_list": ["0"]}])), cancel_at_write=1)
    assert world.picture() == before
    done(world.up(goal(group(2))))
    assert world.picture() == before


def test_batches_are_created_with_a_pause_between_them(world):
    done(world.up(goal(group(5, {"batch_create": {"max_batch_size": 2, "pause_time": 30}}))))
    first = min(write.landed_at for write in world.writes)
    assert [int((write.landed_at - first) // 30) for write in world.writes] == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(("min_in_service", "fewest", "most"), [(0, 3, 4), (3, 3, 5)])
def test_a_rolling_update_replaces_one_batch_at_a_time(world, min_in_service, fewest, most):
    policy = {"rolling_update": {"max_batch_size": 1, "min_in_service": min_in_service}}
    world.up(goal(group(3, policy, server(user_data="old"))))
    servers, sizes = world.cloud.tables["servers"], set()
    world.on_step = lambda _: sizes.add(len(servers))
    done(world.up(goal(group(3, policy, server(user_data="new")))))
    assert (min(sizes), max(sizes)) == (fewest, most)
    found = {name: each["user_data"] for name, each in world.picture().items()}
    assert found == {f"group/{index}": "new" for index in range(3)}


def test_a_rolling_update_stops_at_the_batch_that_fails(world):
    policy = {"rolling_update": {"max_batch_size": 1}}
    world.up(goal(group(3, policy, server(user_data="old"))))
    before = {each["id"] for each in world.picture().values()}
    world.cloud.fail_builds()
    stack = world.up(goal(group(3, policy, server(user_data="new"))))
    assert stack.operation.status == "UPDATE_FAILED"
    assert writes(world).count("POST /servers") == 1
    assert before <= set(world.cloud.tables["servers"])


@pytest.mark.parametrize(("concurrent", "seconds"), [(False, 30), (True, 10)])
def test_a_chain_runs_in_order_unless_concurrent(world, concurrent, seconds):
    steps = 3 * ["OS::Heat::TestResource"]
    given = {"concurrent": concurrent, "resource_properties": {"wait_secs": 10}}
    began = world.clock.time
    done(world.up(goal({"chain": resource("ResourceChain", resources=steps, **given)})))
    assert world.events()[-1].at - began == pytest.approx(seconds, abs=1)


def test_a_count_may_depend_on_a_resource(world):
    def sized(count):
        return goal({"size": resource("Value", value=count), **group(attr("size", "value"))})

    done(world.up(sized(2)))
    done(world.up(sized(3)))
    assert names(world) == ["n0", "n1", "n2"]


def test_a_port_moves_to_a_server_on_another_level(world):
    port = {"port": resource("Port", network="private")}
    world.up(goal({**port, "server": server(networks=[{"port": ref("port")}])}))
    before = world.picture()["port"]
    inner = hot({"server": server(networks=[{"port": param("port")}])}, parameters=["port"])
    done(world.up(goal({**port, "nest": resource("inner.yaml", port=ref("port"))}, inner=inner)))
    assert world.picture()["port"] == before | {"server": "nest/server"}
    assert sorted(world.picture()) == ["nest/server", "port"]


@pytest.mark.parametrize("roll_back", [True, False])
def test_f15_no_level_starts_new_work_after_a_cancel(world, roll_back):
    steps = {"a": resource("Net"), "b": resource("Router"), "c": resource("SecurityGroup")}
    steps["b"]["depends_on"], steps["c"]["depends_on"] = "a", "b"
    files = {"middle": hot({"inner": resource("inner.yaml")}), "inner": hot(steps)}
    world.up(goal({}))
    world.when("write", 1, lambda *_: world.start_cancel(roll_back))
    stack = world.up(goal({"outer": resource("middle.yaml")}, **files))
    if roll_back:
        assert writes(world) == ["POST /networks", "DELETE /networks/ID"]
        assert (stack.operation.status, world.picture()) == ("ROLLBACK_COMPLETE", {})
    else:
        assert writes(world) == ["POST /networks"]
        assert (stack.operation.status, [*world.picture()]) == ("UPDATE_FAILED", ["outer/inner/a"])
    assert not [row for row in world.ledger() if row.status.endswith("IN_PROGRESS")]


def test_a_move_is_finished_on_every_level_after_a_cancel_without_rollback(world):
    inner = hot({"server": server(networks=[{"port": param("port")}])}, parameters=["port"])

    def on_port(**given):
        port = resource("Port", network="private", fixed_ips=[{"ip_address": "10.0.0.9"}], **given)
        return goal({"port": port, "nest": resource("inner.yaml", port=ref("port"))}, inner=inner)

    world.up(on_port())
    world.when("write", 1, lambda *_: world.start_cancel(roll_back=False))
    stack = world.up(on_port(mac_address="fa:16:3f:00:00:01"))
    assert stack.operation.status == "UPDATE_FAILED"
    port = world.picture()["port"]
    assert (port["addresses"], port["server"]) == (["10.0.0.9"], "nest/server")


def test_a_failure_is_reported_with_its_path(world):
    inner = hot({"broken": resource("TestResource", fail=True)})
    stack = world.up(goal(group(1, member=resource("inner.yaml")), inner=inner))
    assert stack.operation.reason.startswith("group/0/broken: ")
    assert {row.status for row in world.ledger()} == {"CREATE_FAILED"}


def test_a_nested_stack_has_a_timeout_of_its_own(world):
    inner = hot({"slow": resource("TestResource", wait_secs=90)})
    nest = resource("Stack", template={"get_file": "inner.yaml"}, timeout=1)
    stack = world.up(goal({"nest": nest}, inner=inner))
    assert stack.operation.status == "CREATE_FAILED"
    assert "timed out after 1 minutes" in stack.operation.reason


def test_retaining_a_nested_stack_retains_all_in_it(world):
    nests = {name: resource("node.yaml", label=name) for name in ("policy", "flag", "neither")}
    nests["policy"]["deletion_policy"] = "Retain"
    world.up(goal(nests, node=NODE))
    done(world.down(retain=["flag"]))
    assert names(world) == ["flag", "policy"]


def test_another_region_is_refused_before_anything_is_built(world):
    nest = resource("Stack", template={"get_file": "node.yaml"}, parameters=LABEL)
    nest["properties"]["context"] = {"region_name": "elsewhere"}
    with pytest.raises(HeatproofError, match="another region"):
        world.up(goal({"net": resource("Net"), "nest": nest}, node=NODE))
    assert world.writes == []
