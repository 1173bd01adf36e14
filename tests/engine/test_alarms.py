"""Alarms, and the calls that the local cloud makes for them. None of those is sent here."""

import json

import pytest

from heatproof.model.stacks import Action
from heatproof.rig.bench import give_site
from tests.engine.kit import attr, done, hot, ref, resource, writes
from tests.simulation import serving
from tests.simulation.guests import heat

HOOK = "http://alarms.test/hook"
QUERY = '{"=": {"server_group": "a"}}'


def alarm(**properties):
    given = {"metric": "cpu", "resource_type": "instance", "query": QUERY, "threshold": 1}
    kind = "OS::Aodh::GnocchiAggregationByResourcesAlarm"
    return resource(kind, **{**given, "aggregation_method": "mean", **properties})


def stored(world):
    [row] = world.cloud.tables["alarms"].values()
    return row


def set_off(world, state="alarm"):
    assert world.api("PUT", f"/alarming/v2/alarms/{stored(world)['id']}/state", state)[0] == 200
    return world.cloud.take_calls()


def test_an_update_keeps_the_state_and_narrows_the_query_once(world):
    done(world.up(hot({"it": alarm()})))
    set_off(world)
    done(world.up(hot({"it": alarm(threshold=2)})))
    assert writes(world) == ["PUT /alarms/ID"]
    row = stored(world)
    assert (row["state"], row["rule"]["threshold"]) == ("alarm", 2)
    assert json.loads(row["rule"]["query"])["and"][1] == json.loads(QUERY)


@pytest.mark.parametrize(("repeats", "calls"), [(True, [1, 1, 0]), (False, [1, 0, 0])])
def test_a_state_calls_its_own_actions(world, repeats, calls):
    done(world.up(hot({"it": alarm(alarm_actions=[HOOK, "", HOOK], repeat_actions=repeats)})))
    assert [len(set_off(world, state)) for state in ("alarm", "alarm", "ok")] == calls
    [call] = set_off(world)
    assert call["url"] == HOOK and "X-Auth-Token" not in call["headers"]
    assert (call["body"]["previous"], call["body"]["current"]) == ("ok", "alarm")


def test_a_trusted_action_has_the_owners_token_for_as_long_as_the_alarm_lasts(world):
    done(world.up(hot({"it": alarm(alarm_actions=[f"trust+{HOOK}"], ok_queues=["q"])})))
    [call] = set_off(world)
    token = world.cloud.tables["tokens"][call["headers"]["X-Auth-Token"]]
    assert (call["url"], token["project_id"]) == (HOOK, world.place.project_id)
    assert stored(world)["ok_actions"] == ["trust+zaqar://?queue_name=q"]
    done(world.down())
    assert not world.cloud.tables["trusts"] and token["id"] not in world.cloud.tables["tokens"]


def test_a_suspended_alarm_calls_nothing(world):
    done(world.up(hot({"it": alarm(alarm_actions=[HOOK])})))
    done(serving.act(world, Action.SUSPEND))
    assert set_off(world) == []
    done(serving.act(world, Action.RESUME))
    assert len(set_off(world)) == 1


def test_an_action_may_name_a_policy_and_follows_its_replacement(world):
    def template(group):
        groups = resource(
            "OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=resource("Net")
        )
        up = resource(
            "OS::Heat::ScalingPolicy", auto_scaling_group_id=ref(group),
            adjustment_type="change_in_capacity", scaling_adjustment=1,
        )  # fmt: skip
        resources = {"it": alarm(alarm_actions=["up"]), "up": up, group: groups}
        return hot(resources, {"url": {"get_attr": ["up", "alarm_url"]}})

    give_site(world)
    urls = []
    for group in "ab":
        urls.append(done(world.up(template(group)))["url"])
        assert stored(world)["alarm_actions"] == urls[-1:]
    assert urls[0] != urls[1]


def test_an_action_that_names_nothing_is_refused(world):
    stack = world.up(hot({"it": alarm(alarm_actions=["up"])}))
    assert "'up' is neither a URL nor a scaling policy" in stack.operation.reason
    assert not world.cloud.tables["alarms"]


@pytest.mark.parametrize(
    ("url", "hidden"),
    [
        (attr("policy", "alarm_url"), "&Signature=******"),
        (ref("handle"), "temp_url_sig=******&"),
        ("http://0123abcd:delete@alarms.test/", "//******:delete@"),
    ],
)
@pytest.mark.exhaustive
def test_an_error_that_quotes_an_action_leaves_out_its_secret(world, url, hidden):
    give_site(world)
    scaling = {"auto_scaling_group_id": ref("group"), "adjustment_type": "exact_capacity"}
    resources = {
        "group": heat("AutoScalingGroup", min_size=0, max_size=1, resource=resource("None")),
        "policy": heat("ScalingPolicy", scaling_adjustment=1, **scaling),
        "handle": heat("SwiftSignalHandle"),
        "it": alarm(alarm_actions=[{"list_join": ["", ["trusts+", url]]}]),
    }
    assert hidden in world.up(hot(resources)).operation.reason
    quoting = [event.reason for event in world.events() if "trusts+" in event.reason]
    assert quoting and all(hidden in reason for reason in quoting)
