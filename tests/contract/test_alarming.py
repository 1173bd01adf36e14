"""Aodh. The reference cloud has none, so `make test-peers` is where these meet a real one."""

import json

import pytest

from tests.contract.kit import NOWHERE, Service

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

HOOK = "http://alarms.test/hook"  # No state that has it as an action is ever set.
EVENT = {"name": "a", "type": "event", "event_rule": {"event_type": "compute.*"}}
BY_RESOURCES = "gnocchi_aggregation_by_resources_threshold"
GNOCCHI = {"metric": "cpu", "resource_type": "instance", "query": '{"=": {"a": "b"}}'}
GNOCCHI |= {"threshold": 1, "aggregation_method": "mean"}


@pytest.fixture
def aodh(bare):
    return Service(bare.api, "alarming")


def of_type(kind, **rule):
    return {"name": "a", "type": kind, f"{kind}_rule": rule}


def fault(reply, status):
    return reply.gives(status)["faultstring"]


def test_an_alarm_is_written_whole(aodh, bare):
    made = aodh.post("/alarms", **EVENT, severity="critical", state="ok").gives(201)
    path = f"/alarms/{made['alarm_id']}"
    assert made["description"] == "Alarm when compute.* event occurred."
    assert (made["project_id"], made["repeat_actions"]) == (bare.id, False)
    assert aodh.get(path).gives(200)["event_rule"] == {"event_type": "compute.*", "query": []}
    changed = aodh.put(path, **EVENT).gives(200)
    assert (changed["severity"], changed["state"]) == ("low", "insufficient data")
    aodh.put(path, **changed).gives(200)
    aodh.delete(path).gives(204)
    assert fault(aodh.get(path), 404) == f"Alarm {made['alarm_id']} not found"


def test_a_list_is_bare_and_of_one_project(aodh, home):
    ids = [aodh.post("/alarms", **EVENT | {"name": n}).gives(201)["alarm_id"] for n in "aab"]
    found = aodh.get("/alarms?q.field=name&q.op=eq&q.value=a").json
    assert {each["alarm_id"] for each in found} == set(ids[:2])
    aodh.get("/alarms?q.field=colour&q.op=eq&q.value=a").gives(400)
    stranger = Service(home.api, "alarming")
    assert stranger.get("/alarms").json == []
    stranger.get(f"/alarms/{ids[0]}").gives(404)
    stranger.send("PUT", f"/alarms/{ids[0]}/state", "ok").gives(404)


def test_a_state_is_set_and_remembered(aodh):
    path = f"/alarms/{aodh.post('/alarms', **EVENT).gives(201)['alarm_id']}"
    assert aodh.send("PUT", f"{path}/state", "alarm").response.text == '"alarm"'
    assert aodh.send("PUT", f"{path}/state", "panic").response.status == 400
    assert aodh.get(path).gives(200)["state_reason"] == "Manually set via API"
    history = aodh.get(f"{path}/history").json
    assert sorted(each["type"] for each in history) == ["creation", "state transition"]
    aodh.send("PUT", f"/alarms/{NOWHERE}/state", "ok").gives(404)


def test_a_members_query_is_narrowed_to_their_project(aodh, bare):
    rule = aodh.post("/alarms", **of_type(BY_RESOURCES, **GNOCCHI)).gives(201)
    rule = rule[f"{BY_RESOURCES}_rule"]
    own = {"=": {"created_by_project_id": bare.id}}
    assert json.loads(rule["query"]) == {"and": [own, {"=": {"a": "b"}}]}
    assert (rule["granularity"], rule["comparison_operator"]) == (60, "eq")


def test_a_trusted_action_has_a_trust_for_as_long_as_it_lasts(aodh, bare):
    def trusts():
        return bare.api.get("identity", f"/OS-TRUST/trusts?trustor_user_id={bare.user_id}")[
            "trusts"
        ]

    made = aodh.post("/alarms", **EVENT, ok_actions=[f"trust+{HOOK}"] * 2).gives(201)
    assert (made["ok_actions"], len(trusts())) == ([f"trust+{HOOK}"], 1)
    aodh.delete(f"/alarms/{made['alarm_id']}").gives(204)
    assert trusts() == []


NIGHT = {"name": "night", "start": "0 23 * * *", "duration": 60}


@pytest.mark.parametrize(
    ("alarm", "text"),
    [
        ({"name": "a", "type": "event"}, "event_rule must be set"),
        (EVENT | {"prometheus_rule": {"query": "up", "threshold": 1}}, "at the same time"),
        (EVENT | {"colour": "red"}, "Unknown attribute"),
        (EVENT | {"severity": "dire"}, "severity"),
        (EVENT | {"ok_actions": ["up"]}, "Unsupported action up"),
        (EVENT | {"ok_actions": ["trust+http://a@alarms.test"]}, "cannot contain a trust ID"),
        (EVENT | {"time_constraints": [NIGHT, NIGHT]}, "must be unique"),
        (EVENT | {"time_constraints": [NIGHT | {"timezone": "Mars/Base"}]}, "is not valid"),
        (of_type("prometheus", query="up"), "Mandatory field missing"),
        (of_type(BY_RESOURCES, **GNOCCHI | {"query": "{"}), "query"),
        (of_type(BY_RESOURCES, **GNOCCHI | {"aggregation_method": "x"}), "aggregation_method"),
        (of_type("composite", xor=[]), 'combined with "and" or "or"'),
    ],
)
def test_a_bad_alarm_is_refused(home, alarm, text):
    assert text in fault(Service(home.api, "alarming").post("/alarms", **alarm), 400)
