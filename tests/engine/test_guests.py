"""Wait conditions, deployments and stack users."""

import json

import pytest
from msgspec.structs import replace

from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, hot, ref, resource, server
from tests.simulation.guests import Guests, heat, waiting

DATA = {"data": attr("wait", "data")}
ALL = ["CREATE", "UPDATE", "DELETE"]


@pytest.fixture
def guests(world):
    return Guests(world)


def deployed(value="a", vm=None, **properties):
    slots = {"inputs": [{"name": "v"}], "outputs": [{"name": "result"}]}
    deployment = {"server": ref("vm"), "config": ref("config"), "input_values": {"v": value}}
    resources = {
        "vm": vm or server(user_data_format="SOFTWARE_CONFIG"),
        "config": heat("SoftwareConfig", config="run", **slots),
        "deploy": heat("SoftwareDeployment", **deployment, **properties),
    }
    return hot(resources, {"result": attr("deploy", "result")})


@pytest.mark.parametrize("killed", [False, True])
def test_f17_a_handle_that_an_update_adds_counts_each_signal_once(world, guests, killed):
    world.up(hot({"none": resource("None")}))
    if killed:
        world.clock.after(5, world.kill_all)
    for delay_s, id in ((10, "a"), (11, "a"), (20, "b")):
        guests.signal_in(delay_s, "handle", {"id": id, "data": id.upper()})
    stack = world.up(hot(waiting(count=2), DATA))
    assert stack.operation.running is killed
    assert json.loads(done(world.resume())["data"]) == {"a": "A", "b": "B"}
    assert len([e for e in world.events() if e.status == "SIGNAL_COMPLETE"]) == 3


def test_a_signal_counts_before_the_wait_begins(world, guests):
    resources = waiting() | {"delay": heat("Delay", min_wait=30)}
    resources["wait"]["depends_on"] = "delay"
    guests.signal_in(5, "handle")
    stack = world.up(hot(resources, DATA))
    assert done(stack) == {"data": '{"1": null}'}
    assert 30 <= stack.operation.ended_at - stack.operation.started_at < 31


def test_a_timeout_or_a_failure_fails_one_operation(world, guests):
    template = hot(waiting(count=2, timeout=60))
    guests.signal_in(5, "handle", {"reason": "first"})
    assert "1 of 2 received - first" in world.up(template).operation.reason
    guests.signal_in(5, "handle", {"status": "FAILURE", "reason": "no disk"})
    assert "no disk" in world.up(template).operation.reason
    guests.signal_in(5, "handle")
    done(world.up(template))


def test_a_cancel_does_not_wait_for_guests(world, guests):
    world.clock.after(5, world.start_cancel, False)
    operation = world.up(hot(waiting(timeout=3000))).operation
    assert (operation.status, operation.ended_at - operation.started_at < 10) == (
        "CREATE_FAILED",
        True,
    )


def test_a_new_address_replaces_no_server(world, guests):
    vm = server(user_data=attr("handle", "curl_cli"), user_data_format="SOFTWARE_CONFIG")
    template = hot({"handle": heat("WaitConditionHandle"), "vm": vm})
    world.up(template)
    world.site = replace(world.site, heat_url="http://new/v1/p", cfn_url="http://new/v1")
    done(world.up(template))
    assert world.writes == []


def test_a_server_booted_with_no_address_is_kept_and_refuses_deployments(world):
    template = hot({"vm": server(user_data_format="SOFTWARE_CONFIG")})
    done(world.up(template))
    Guests(world)
    done(world.up(template))
    assert world.writes == []
    assert "does not poll" in world.up(deployed()).operation.reason


def test_a_deployment_runs_once_on_each_of_its_actions(world, guests):
    for value in "aab":
        guests.run_agents(answer=lambda inputs: {"result": inputs["v"] * 2})
        assert done(world.up(deployed(value, actions=ALL))) == {"result": value * 2}
    guests.run_agents()
    assert world.down().deleted
    assert guests.actions() == ALL


def test_a_failed_update_is_rolled_back_on_the_guest(world, guests):
    def answer(inputs):
        return {"deploy_status_code": 3 if inputs["v"] == "bad" else 0}

    for value in ("good", "bad"):
        guests.run_agents(answer=answer)
        stack = world.up(deployed(value), rollback_on_failure=True)
    assert stack.operation.status == "ROLLBACK_COMPLETE"
    assert "non-zero status code: 3" in stack.operation.reason
    assert [each["v"] for each in guests.applied] == ["good", "bad", "good"]


def test_a_deployment_that_timed_out_is_made_again(world, guests):
    assert world.up(deployed(), timeout_s=30).operation.status == "CREATE_FAILED"
    first = guests.row("deploy").id
    guests.run_agents()
    done(world.up(deployed()))
    assert guests.row("deploy").id != first


@pytest.mark.parametrize("why", ["is gone", "has no ports"])
def test_a_delete_action_that_no_guest_can_run_is_skipped(world, guests, why):
    guests.run_agents()
    world.up(deployed(actions=ALL))
    [port] = [row.id for row in world.ledger() if row.type == "OS::Neutron::Port"]
    path = f"/compute/v2.1/servers/{guests.row('vm').id}"
    path += "" if why == "is gone" else f"/os-interface/{port}"
    assert world.api("DELETE", path)[0] < 300
    world.settle()
    assert world.down().deleted
    assert [e for e in world.events() if "skipped" in e.reason and e.reason.endswith(why)]


def test_a_structured_group_fills_in_inputs_and_replaces_on_a_fixed_one(world, guests):
    def template(value):
        inputs = [{"name": "v", "replace_on_change": True}]
        config = heat("StructuredConfig", config={"x": [{"get_input": "v"}]}, inputs=inputs)
        given = {"config": ref("config"), "input_values": {"v": value}}
        group = heat("StructuredDeploymentGroup", servers={"one": ref("machine")}, **given)
        resources = {"machine": heat("DeployedServer"), "config": config, "group": group}
        return hot(resources, {"out": attr("group", "deploy_stdouts")})

    for value in "ab":
        guests.run_agents(answer=lambda inputs: {"deploy_stdout": inputs["v"]})
        assert done(world.up(template(value))) == {"out": {"one": value}}
    assert guests.actions() == ["CREATE", "CREATE"]
    assert [each["config"] for each in guests.applied] == [{"x": ["a"]}, {"x": ["b"]}]


def test_a_component_says_which_actions_run(world, guests):
    template = deployed()
    configs = [{"actions": ["DELETE"], "tool": "script", "config": "bye"}]
    template["resources"]["config"] = heat("SoftwareComponent", configs=configs)
    done(world.up(template))
    guests.run_agents()
    assert world.down().deleted
    assert [(e["deploy_action"], e["config"]) for e in guests.applied] == [
        ("DELETE", {"configs": configs})
    ]


def with_users(names):
    handle = heat("WaitConditionHandle", signal_transport="HEAT_SIGNAL")
    return hot({name: {**handle, "deletion_policy": "Retain"} for name in names})


@pytest.mark.parametrize("write", range(1, 6))
def test_f4_a_kill_after_any_keystone_write_leaks_no_user(world, guests, write):
    world.up(with_users("ab"), kill_at_write=write)
    done(world.resume())
    assert (len(guests.made("users")), len(guests.made("projects"))) == (2, 1)
    world.down(kill_at_write=write)
    assert world.down().deleted
    assert guests.made("users") == guests.made("projects") == set()


def test_the_project_stays_until_its_last_user_goes(world, guests):
    world.up(with_users("ab"))
    project = guests.made("projects")
    done(world.up(with_users("bc")))
    assert (len(guests.made("users")), guests.made("projects")) == (2, project)
    done(world.up(with_users("")))
    assert guests.made("users") == guests.made("projects") == set()


@pytest.mark.parametrize(
    ("transport", "reason"),
    [("ZAQAR_SIGNAL", "Zaqar"), ("HEAT_SIGNAL", "stack domain")],
)
def test_a_transport_that_is_not_available_is_refused(world, guests, transport, reason):
    world.site = replace(world.site, domain_id="")
    with pytest.raises(HeatproofError, match=reason):
        world.up(hot(waiting(signal_transport=transport)))


def test_no_template_can_name_a_stack_user(world, guests):
    with pytest.raises(HeatproofError, match="stack user"):
        world.up(hot({"user": {"type": "stack user"}}))
