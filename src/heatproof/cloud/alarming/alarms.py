"""Alarms, their state and their history."""

import json
from typing import Any

from heatproof.cloud import checks, wsme
from heatproof.cloud.alarming import actions
from heatproof.cloud.alarming.rules import RULES, TEXT, time_constraint
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Refusal, Reply, Request

_BY_HAND = "Manually set via API"
_STATE = checks.one_of(*actions.BY_STATE)
_IGNORED = ("alarm_id", "timestamp", "state_timestamp", "state_reason", "evaluate_timestamp")
_ALARM = wsme.record(
    {
        **dict.fromkeys(("name", "description", "project_id", "user_id", *_IGNORED), TEXT),
        **dict.fromkeys(("enabled", "repeat_actions"), checks.boolean),
        **dict.fromkeys(actions.BY_STATE.values(), checks.array(TEXT)),
        **{f"{kind}_rule": check for kind, check in RULES.items()},
        "type": checks.one_of(*RULES),
        "state": _STATE,
        "severity": checks.one_of("low", "moderate", "critical"),
        "time_constraints": checks.array(time_constraint),
    },
    required=("name", "type"),
)
_DEFAULTS: Row = {
    **{field: [] for field in (*actions.BY_STATE.values(), "time_constraints")},
    **{"enabled": True, "repeat_actions": False, "state": "insufficient data", "severity": "low"},
}


def view(row: Row) -> Row:
    shown = public(row)
    shown["alarm_id"], shown[f"{row['type']}_rule"] = shown.pop("id"), shown.pop("rule")
    return shown | {"timestamp": row["_updated_at"], "state_timestamp": row["_state_at"]}


def find(request: Request, alarm_id: str) -> Row:
    row = request.state.alarms.get(alarm_id)
    if row is None or not request.caller.owns(row):
        raise Refusal(404, f"Alarm {alarm_id} not found")
    return row


def _given(request: Request, old: Row | None) -> Row:
    """The whole alarm, since an update leaves nothing of the old one."""
    caller = request.caller
    given = wsme.filled(_DEFAULTS, wsme.read("data", request.json(), _ALARM))
    kind, rules = given["type"], [name for name in given if name.endswith("_rule")]
    if f"{kind}_rule" not in rules:
        raise Refusal(400, f"{kind}_rule must be set for {kind} type alarm")
    if len(rules) > 1:
        raise Refusal(400, f"{rules[0]} and {rules[1]} cannot be set at the same time")
    names = [each["name"] for each in given["time_constraints"]]
    if len(set(names)) < len(names):
        raise Refusal(400, "Time constraint names must be unique for a given alarm.")
    for field in actions.BY_STATE.values():
        given[field] = list(dict.fromkeys(given[field]))
        for action in given[field]:
            actions.check(request, action)
    for field, own in (("user_id", caller.user_id), ("project_id", caller.project_id)):
        if not caller.is_admin and not old and given.get(field, own) != own:
            raise Refusal(401, f"Not Authorized to access {field[:-3]} {given[field]}")
        given[field] = given.get(field, old[field] if old else own) if caller.is_admin else own
    given["rule"] = rule = _scoped(request, given, given.pop(rules[0]))
    if not given.get("description"):
        event = f"Alarm when {rule.get('event_type')} event occurred."
        given["description"] = event if kind == "event" else f"{kind} alarm rule"
    given["_trust_id"] = actions.trust_for(request, given, old)
    fields = {name: value for name, value in given.items() if name not in _IGNORED}
    return fields | {"_updated_at": request.state.stamp()}


def _scoped(request: Request, alarm: Row, rule: Row) -> Row:
    """Aodh narrows a search to the alarm's project, and stores it so."""
    project_id = alarm["project_id"]
    if request.caller.is_admin and project_id == request.caller.project_id:
        return rule
    if alarm["type"] == "gnocchi_aggregation_by_resources_threshold":
        own = {"=": {"created_by_project_id": project_id}}
        return rule | {"query": json.dumps({"and": [own, json.loads(rule["query"])]})}
    return rule | {"scope_to_project": project_id} if alarm["type"] == "prometheus" else rule


def _record(request: Request, row: Row, kind: str, detail: Row) -> None:
    state = request.state
    state.alarm_events.add(
        {"id": state.uuid(), "alarm_id": row["id"], "type": kind, "timestamp": state.stamp()}
        | {"user_id": request.caller.user_id, "project_id": request.caller.project_id}
        | {"on_behalf_of": row["project_id"], "detail": json.dumps(public(detail))}
    )


def create(request: Request) -> Reply:
    state = request.state
    fields = _given(request, None) | {"state_reason": "Not evaluated yet"}
    row = state.alarms.add(fields | {"id": state.uuid(), "_state_at": state.stamp()})
    _record(request, row, "creation", fields)
    request.reply_headers["Location"] = f"{request.url}/{row['id']}"
    return 201, view(row)


def show(request: Request, alarm_id: str) -> Reply:
    return 200, view(find(request, alarm_id))


def update(request: Request, alarm_id: str) -> Reply:
    state, row = request.state, find(request, alarm_id)
    fields = _given(request, row)
    if fields["state"] != row["state"]:
        fields |= {"state_reason": _BY_HAND, "_state_at": state.stamp()}
    if changes := public({name: new for name, new in fields.items() if new != row[name]}):
        _record(request, row, "rule change", changes)
    state.alarms.update(row, fields)
    return 200, view(row)


def delete(request: Request, alarm_id: str) -> Reply:
    state, row = request.state, find(request, alarm_id)
    actions.drop_trust(state, row)
    state.alarm_events.remove_where("alarm_id", alarm_id)
    state.alarms.remove(row)
    return 204, None


def show_state(request: Request, alarm_id: str) -> Reply:
    return 200, find(request, alarm_id)["state"]


def set_state(request: Request, alarm_id: str) -> Reply:
    """Aodh calls actions only when its evaluator changes the state. This stands in for that."""
    state, row = request.state, find(request, alarm_id)
    asked: Any = wsme.read("state", request.json_of(str, "state invalid"), _STATE)
    previous, changes = row["state"], {"state": asked, "state_reason": _BY_HAND}
    state.alarms.update(row, changes, _state_at=state.stamp())
    _record(request, row, "state transition", changes)
    actions.notify(state, row, previous)
    return 200, asked
