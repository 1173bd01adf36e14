"""An alarm in the local cloud calls the service, and a group grows and shrinks."""

import pytest

from tests.api.test_scaling import await_size
from tests.engine.kit import attr, hot, ref, resource
from tests.support.api import send


def policy(by):
    return resource(
        "OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("web"),
        adjustment_type="change_in_capacity", scaling_adjustment=by,
    )  # fmt: skip


@pytest.mark.local
def test_an_alarm_scales_a_group_by_either_url(heat, project):
    trusted = {"list_join": ["", ["trust+", attr("down", "signal_url")]]}
    resources = {
        "web": resource(
            "OS::Heat::AutoScalingGroup", min_size=1, max_size=9, resource=resource("Net")
        ),
        "up": policy(2),
        "down": policy(-1),
        "alarm": resource(
            "OS::Ceilometer::Alarm", meter_name="cpu_util", threshold=80,
            alarm_actions=[attr("up", "alarm_url")], ok_actions=[trusted],
        ),
    }  # fmt: skip
    before = len(project.inventory()["network"])
    path = heat.create(hot(resources, {"id": ref("alarm"), "size": attr("web", "current_size")}))
    cloud = project.environment["OS_AUTH_URL"].removesuffix("/identity/v3")
    url = f"{cloud}/alarming/v2/alarms/{heat.outputs(path)['id']}/state"
    for state, size in (("alarm", 3), ("ok", 2)):
        assert send("PUT", url, {"X-Auth-Token": project.api.token}, f'"{state}"').status == 200
        await_size(heat, path, size)
        assert len(project.inventory()["network"]) == before + size
