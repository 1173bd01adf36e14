"""A guest that polls Swift hears only from its own stack."""

import pytest

from tests.engine.kit import hot, ref, server
from tests.simulation.guests import heat as of_heat

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

KINDS = {
    "server": lambda **given: server(user_data_format="SOFTWARE_CONFIG", **given),
    "deployed": lambda **given: of_heat("DeployedServer", **given),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_deployment_that_could_not_reach_the_guest_is_refused(heat, kind):
    vm = KINDS[kind](software_config_transport="POLL_TEMP_URL")
    server_id = heat.outputs(heat.create(hot({"vm": vm}, {"id": ref("vm")}), "own"))["id"]
    config = heat.expect("POST", "/software_configs", {"config": "run"})["software_config"]
    why = "carries only the deployments of its own stack, own;"

    body = {"server_id": server_id, "config_id": config["id"]}
    reply = heat.request("POST", "/software_deployments", body)
    assert reply.status == 400 and why in reply.text

    given = {"server": server_id, "config": config["id"], "signal_transport": "NO_SIGNAL"}
    other = heat.create(hot({"d": of_heat("SoftwareDeployment", **given)}), "other", None)
    heat.wait(other, "CREATE_FAILED")
    assert why in heat.request("GET", other).text
    assert heat.get("/software_deployments") == []


def test_a_server_that_turns_to_swift_holds_up_no_other_stacks_delete(heat):
    def own(transport):
        vm = KINDS["deployed"](software_config_transport=transport)
        return hot({"vm": vm}, {"id": ref("vm")})

    path = heat.create(own("POLL_SERVER_CFN"), "own")
    given = {"server": heat.outputs(path)["id"], "actions": ["DELETE"]}
    other = heat.create(hot({"d": of_heat("SoftwareDeployment", **given)}), "other")
    assert heat.request("PUT", path, {"template": own("POLL_TEMP_URL")}).status == 202
    heat.wait(path, "UPDATE_COMPLETE")
    assert heat.request("DELETE", other).status == 204
    heat.wait(other, "DELETE_COMPLETE")
    assert "its DELETE action is skipped" in heat.request("GET", f"{other}/events").text
