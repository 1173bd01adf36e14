"""What all alarms share. Each has a generated name, which is its mark, and is written whole."""

from collections.abc import Hashable, Iterable, Mapping
from typing import ClassVar
from urllib.parse import urlencode, urlsplit

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.stacks import Action
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType, id_of
from heatproof.resources.collections import ALARMS
from heatproof.resources.comparing import SAME, Pair, loosely
from heatproof.resources.heat import signals
from heatproof.resources.heat.scaling_policy import Policy
from heatproof.resources.records import agrees
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, Property, String

_STATES = ("alarm", "ok", "insufficient_data")
_ACTIONS = tuple(f"{state}_actions" for state in _STATES)
_FOLDED = {*(f"{state}_queues" for state in _STATES), "matching_metadata"}  # Into other fields.
_TIME_CONSTRAINT = {
    "name": String(required=True),
    "start": String(required=True, format="cron_expression"),
    "description": String(),
    "duration": Integer(required=True, minimum=0, doc="In seconds."),
    "timezone": String(format="timezone"),
}
COMMON: dict[str, Property] = {
    **dict.fromkeys(
        _ACTIONS,
        List(
            on_change=UPDATE, doc="URLs to call, or the names of this template's scaling policies."
        ),
    ),
    **{
        f"{state}_queues": List(String(), default=[], on_change=UPDATE, doc="Zaqar's queues.")
        for state in _STATES
    },
    "description": String(on_change=UPDATE),
    "enabled": Boolean(default=True, on_change=UPDATE),
    "repeat_actions": Boolean(default=True, on_change=UPDATE),
    "severity": String(default="low", allowed=("low", "moderate", "critical"), on_change=UPDATE),
    "time_constraints": List(Map(_TIME_CONSTRAINT), default=[]),
}


def _named_actions(properties: Properties) -> list[str]:
    lists = (each for key in _ACTIONS if isinstance(each := properties.get(key), list))
    return [name for each in lists for name in each if _is_name(name)]


def _is_name(action: Json) -> bool:
    return isinstance(action, str) and bool(action) and ":" not in action


def _url(action: Json, row: Object, world: World) -> str:
    if not _is_name(action):
        return str(action)
    for other in world.rows(("resource", "/".join([*row.ancestors[-1:], action]))):
        if other.id and isinstance(world.kind(other), Policy) and not world.leaving(other):
            return signals.signed_url(other, world)
    raise Refusal(f"the action {action!r} is neither a URL nor a scaling policy of this template")


def _spelt_alike(urls: Iterable[str]) -> set[object]:
    """Aodh drops repeats, keeps no order, and puts each URL together anew."""
    try:
        return set(map(urlsplit, urls))
    except ValueError:
        return set(urls)


class Alarm(CloudType):
    collection = ALARMS
    alarm_type: ClassVar[str]
    rule_defaults: ClassVar[Mapping[str, Json]] = {}  # What Aodh gives a rule that leaves them out.

    def rule(self, properties: Properties) -> Properties:
        return {key: value for key, value in properties.items() if key not in COMMON}

    def has_rule(self, want: Properties, have: Properties) -> bool:
        return agrees({**self.rule_defaults, **want}, have)

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return [("resource", name) for name in _named_actions(properties)]

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return ()  # What it watches can be deleted from under it.

    def _fields(self, row: Object, world: World) -> Properties:
        given = row.properties
        fields = {key: given[key] for key in COMMON if key in given and "_queues" not in key}
        for state in _STATES:
            urls = [_url(each, row, world) for each in given.get(f"{state}_actions", ()) if each]
            queues = (urlencode({"queue_name": each}) for each in given.get(f"{state}_queues", ()))
            fields[f"{state}_actions"] = [*urls, *(f"trust+zaqar://?{each}" for each in queues)]
        return fields | {"type": self.alarm_type, f"{self.alarm_type}_rule": self.rule(given)}

    def create(self, row: Object, world: World) -> Write | None:
        fields = self._fields(row, world) | {"name": row.default_name}
        request = Request(ALARMS.service, "POST", ALARMS.path, fields)
        return Write(request, "create the alarm", creates=True)

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply["alarm_id"])

    def find(self, row: Object, world: World) -> list[str]:
        query = {"q.field": "name", "q.op": "eq", "q.value": row.default_name}
        hits = world.search(ALARMS, **query)
        return [hit["alarm_id"] for hit in hits if hit["name"] == row.default_name]

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        if not row.changed and not _named_actions(row.properties):
            return None
        fields = self._fields(row, world)
        # A policy that is named can be replaced without any change to these properties.
        differing = [
            key for key in _ACTIONS if _spelt_alike(fields[key]) != _spelt_alike(body[key] or ())
        ]
        for key in ("enabled", "repeat_actions", "severity", "description"):
            if key in row.changed and self._differs(key, row, body):
                differing.append(key)
        rule = f"{self.alarm_type}_rule"
        if set(row.changed) - COMMON.keys() and not self.has_rule(fields[rule], body.get(rule, {})):
            differing.append("rule")
        does = f"set {', '.join(differing)} of alarm {row.id}"
        return self._put(row, body, fields, does) if differing else None

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        fields, name = self._fields(row, world), f"{self.alarm_type}_rule"
        want, have = fields[name], body.get(name, {})
        pairs = {key: loosely(fields[key], body.get(key)) for key in COMMON if fields.get(key)}
        pairs |= {key: Pair(fields[key], body[key]) for key in ("enabled", "repeat_actions")}
        if row.status.startswith(Action.SUSPEND):
            pairs["enabled"] = SAME
        for key in _ACTIONS:  # Only their number, since a URL may hold a signature.
            same = _spelt_alike(fields[key]) == _spelt_alike(body[key] or ())
            counts = f"{len(fields[key])} of the template's", f"{len(body[key] or ())}, not those"
            pairs[key] = SAME if same else Pair(*counts)
        for key in filter(row.properties.__contains__, want):
            same = self.has_rule(want, {**self.rule_defaults, **want, key: have.get(key)})
            pairs[key] = SAME if same else Pair(want[key], have.get(key))
        return dict.fromkeys(sorted(row.properties.keys() & _FOLDED), SAME) | pairs

    def _differs(self, key: str, row: Object, body: Json) -> bool:
        """Aodh makes up a description for an alarm that has none."""
        want, have = row.properties.get(key), body.get(key)
        if want in (None, ""):
            return any(have == each.get(key) for each in row.past)
        return bool(want != have)

    def _put(self, row: Object, body: Json, fields: Properties, does: str) -> Write:
        whole = fields | {"name": body["name"], "state": body["state"]}
        request = Request(ALARMS.service, "PUT", ALARMS.url(id_of(row)), whole)
        return Write(request, does, settles=row.changed)

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        wanted = {Action.SUSPEND: False, Action.RESUME: row.properties.get("enabled", True)}
        if (enabled := wanted.get(action, body["enabled"])) == body["enabled"]:
            return None
        does = f"{'enable' if enabled else 'disable'} alarm {row.id}"
        return self._put(row, body, self._fields(row, world) | {"enabled": enabled}, does)
