"""Scaling through the service: webhooks, and a kill in a resize."""

import pytest

from tests.engine.kit import attr, hot, ref, resource, server
from tests.support import wait_for
from tests.support.api import send
from tests.support.service import Heat, Served


def site(member):
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=9, resource=member)
    given = {"AutoScalingGroupName": ref("web"), "AdjustmentType": "ChangeInCapacity"}
    resources = {
        "web": group,
        "up": resource(
            "OS::Heat::ScalingPolicy",
            auto_scaling_group_id=ref("web"),
            adjustment_type="change_in_capacity",
            scaling_adjustment=1,
        ),
        "aws": resource("AWS::AutoScaling::ScalingPolicy", ScalingAdjustment=2, **given),
    }
    urls = {name: attr("up", name) for name in ("alarm_url", "signal_url")}
    return hot(resources, {**urls, "ref": ref("aws"), "size": attr("web", "current_size")})


def await_size(heat, path, size):
    def is_there():
        # In this order, since a signal may arrive between the two, and the size shows it first.
        has_size = heat.outputs(path)["size"] == size
        return has_size and not heat.get(f"{path}/resources/web/metadata")["scaling_in_progress"]

    wait_for(is_there, f"{size} members")


def test_webhooks_scale_a_group(heat, project):
    path = heat.create(site(server()))
    urls = heat.outputs(path)
    assert send("POST", urls["signal_url"], {}).status == 401
    assert send("POST", urls["alarm_url"].replace("/up?", "/aws?"), {}).status == 403
    assert send("POST", urls["alarm_url"], {}, '{"current": "alarm"}').status == 200
    assert send("POST", urls["ref"], {}).status == 200
    heat.expect("POST", urls["signal_url"][urls["signal_url"].index("/stacks/") :])
    await_size(heat, path, 5)
    assert len(project.inventory()["server"]) == 5
    assert heat.get(path)["stack_status"] == "CREATE_COMPLETE"


@pytest.mark.exhaustive
def test_f16_a_killed_service_finishes_a_resize_and_the_next_signal_acts(cloud, project, tmp_path):
    with Served(tmp_path, cloud.environment(admin=True)) as served:
        heat = Heat(served, project.api)
        path = heat.create(site(resource("TestResource", action_wait_secs={"create": 1})))
        heat.expect("POST", f"{path}/resources/up/signal")
        served.kill()
        served.start()
        await_size(heat, path, 2)
        heat.expect("POST", f"{path}/resources/up/signal")
        await_size(heat, path, 3)
        heat.delete(path)
