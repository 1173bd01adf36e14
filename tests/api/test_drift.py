"""Drift through Heat's API: `check`, `converge`, and the service's schedule."""

import pytest

from tests.engine.kit import hot, resource
from tests.support import wait_for
from tests.support.service import Heat, Served

TEMPLATE = hot({"net": resource("Net", name="mine")})


def rename(heat, path):
    """Returns a way to read the name."""
    network = f"/networks/{heat.resources(path, 'physical_resource_id')['net']}"
    heat.api.put("network", network, {"network": {"name": "other"}})
    return lambda: heat.api.get("network", network)["network"]["name"]


def test_check_notices_and_converge_repairs(heat):
    body = {"stack_name": "s", "template": TEMPLATE, "converge": True}
    assert heat.request("POST", "/stacks", body).status == 400
    path = heat.create(TEMPLATE)
    name = rename(heat, path)
    assert heat.request("PATCH", path, {"converge": "perhaps"}).status == 400
    heat.update(path, TEMPLATE)
    assert name() == "other"
    preview = heat.expect("PATCH", f"{path}/preview", {"converge": True})["resource_changes"]
    assert [each["resource_name"] for each in preview["updated"]] == ["net"]
    heat.update(path, TEMPLATE, converge=True)
    assert name() == "mine"
    rename(heat, path)
    heat.act(path, "check", "CHECK_FAILED")


@pytest.mark.exhaustive
def test_the_service_repairs_a_tagged_stack_on_its_schedule(cloud, project, tmp_path):
    config = "[drift]\ncheck_every_s = 1"
    with Served(tmp_path, cloud.environment(admin=True), config=config) as served:
        heat = Heat(served, project.api)
        plain, tagged = heat.create(TEMPLATE), heat.create(TEMPLATE, "t", tags="heatproof:repair")
        plain_name, tagged_name = rename(heat, plain), rename(heat, tagged)

        def reasons(path):
            return [each["resource_status_reason"] for each in heat.get(f"{path}/events")]

        wait_for(lambda: reasons(tagged)[-1].endswith("No drift"), "the repair")
        wait_for(lambda: "Drift in net (name)" in reasons(plain), "the check")
        assert (plain_name(), tagged_name()) == ("other", "mine")
        assert heat.get(plain)["stack_status"] == "CREATE_COMPLETE"
        heat.delete(plain)
        heat.delete(tagged)
