"""The kinds of alarm, which differ only in their rule."""

import json
import re

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources.aodh.base import COMMON, Alarm
from heatproof.resources.comparing import Pair
from heatproof.resources.records import agrees
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Integer, List, Map, Number, Property, String

_OPERATORS = ("le", "ge", "eq", "lt", "gt", "ne")
_NEEDED = String(required=True, on_change=UPDATE)
_COMPARED: dict[str, Property] = {
    "comparison_operator": String(allowed=_OPERATORS, on_change=UPDATE),
    "threshold": Number(required=True, on_change=UPDATE),
}
_GNOCCHI = {
    **COMMON,
    **_COMPARED,
    "aggregation_method": String(on_change=UPDATE),
    "evaluation_periods": Integer(on_change=UPDATE),
    "granularity": Integer(on_change=UPDATE, doc="In seconds."),
}
_TYPES = ("integer", "float", "string", "boolean", "datetime")
_FACTOR = {
    "field": String(),
    "op": String(allowed=_OPERATORS),
    "type": String(default="string", allowed=_TYPES),
    "value": String(),
}
_QUERY = List(Map(_FACTOR), on_change=UPDATE)
# The meters whose samples carry a server's metadata under another prefix than all others.
_NOVA_METER = re.compile(
    r"instance|cpu|cpu_util|vcpus|memory(\.usage|\.resident)?|disk\.(root|ephemeral)\.size"
    r"|(disk\.(device\.)?(read|write)\.(requests|bytes)"
    r"|network\.(incoming|outgoing)\.(bytes|packets))(\.rate)?"
)


class ThresholdAlarm(Alarm):
    name = "OS::Aodh::Alarm"
    alarm_type = "threshold"
    properties = {
        **COMMON,
        **_COMPARED,
        "evaluation_periods": Integer(on_change=UPDATE),
        "matching_metadata": Map(default={}, on_change=UPDATE),
        "meter_name": String(required=True),
        "period": Integer(on_change=UPDATE, doc="In seconds."),
        "query": _QUERY,
        "statistic": String(allowed=("count", "avg", "sum", "min", "max"), on_change=UPDATE),
    }
    rule_defaults = {
        "comparison_operator": "eq", "evaluation_periods": 1, "period": 60, "statistic": "avg",
    }  # fmt: skip

    def rule(self, properties: Properties) -> Properties:
        rule = super().rule(properties)
        prefix = "user_metadata" if _NOVA_METER.fullmatch(rule["meter_name"]) else "metering"
        query = list(rule.get("query", ()))
        for key, value in rule.pop("matching_metadata", {}).items():
            bare = re.sub(r"^(metadata\.)?(metering\.|user_metadata\.)?", "", str(key))
            query.append({"field": f"metadata.{prefix}.{bare}", "op": "eq", "value": str(value)})
        return rule | {"query": query}

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """Aodh keeps `matching_metadata` at the end of the query."""
        want = row.properties["matching_metadata"]
        have = {each["field"]: each["value"] for each in body["threshold_rule"].get("query") or ()}
        factors = self.rule(row.properties)["query"][-len(want) :] if want else []
        found = {key: have.get(each["field"]) for key, each in zip(want, factors, strict=True)}
        pair = Pair({key: str(each) for key, each in want.items()}, found)
        return super().compare(row, body, world) | {"matching_metadata": pair}


class EventAlarm(Alarm):
    name = "OS::Aodh::EventAlarm"
    alarm_type = "event"
    properties = {**COMMON, "event_type": String(default="*", on_change=UPDATE), "query": _QUERY}
    rule_defaults = {"query": []}

    def rule(self, properties: Properties) -> Properties:
        return {"event_type": properties["event_type"] or "*", "query": properties.get("query", [])}


class _GnocchiAlarm(Alarm):
    rule_defaults = {"comparison_operator": "eq", "evaluation_periods": 1, "granularity": 60}


class GnocchiResourcesAlarm(_GnocchiAlarm):
    name = "OS::Aodh::GnocchiResourcesAlarm"
    alarm_type = "gnocchi_resources_threshold"
    properties = _GNOCCHI | dict.fromkeys(("metric", "resource_id", "resource_type"), _NEEDED)


class GnocchiAggregationByMetricsAlarm(_GnocchiAlarm):
    name = "OS::Aodh::GnocchiAggregationByMetricsAlarm"
    alarm_type = "gnocchi_aggregation_by_metrics_threshold"
    properties = _GNOCCHI | {"metrics": List(required=True, on_change=UPDATE)}


class GnocchiAggregationByResourcesAlarm(_GnocchiAlarm):
    name = "OS::Aodh::GnocchiAggregationByResourcesAlarm"
    alarm_type = "gnocchi_aggregation_by_resources_threshold"
    properties = _GNOCCHI | dict.fromkeys(("metric", "query", "resource_type"), _NEEDED)

    def has_rule(self, want: Properties, have: Properties) -> bool:
        """Aodh stores a member's query as the second half of one that names their project."""
        asked, stored = _parsed(want["query"]), _parsed(have.get("query"))
        halves = stored.get("and") if isinstance(stored, dict) else None
        narrowed = isinstance(halves, list) and "created_by_project_id" in str(halves[:1])
        same = asked == stored or (narrowed and stored["and"][1:] == [asked])
        return same and super().has_rule(want, have | {"query": want["query"]})


def _parsed(text: Json) -> Json:
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return text


class PrometheusAlarm(Alarm):
    name = "OS::Aodh::PrometheusAlarm"
    alarm_type = "prometheus"
    properties = {**COMMON, **_COMPARED, "query": _NEEDED}
    rule_defaults = {"comparison_operator": "eq"}


class CompositeAlarm(Alarm):
    name = "OS::Aodh::CompositeAlarm"
    alarm_type = "composite"
    _RULE = {
        "operator": String(required=True, allowed=("or", "and")),
        "rules": List(required=True, minimum=2),
    }
    properties = {**COMMON, "composite_rule": Map(_RULE, required=True, on_change=UPDATE)}

    def rule(self, properties: Properties) -> Properties:
        given = properties["composite_rule"]
        return {given["operator"]: given["rules"]}

    def has_rule(self, want: Properties, have: Properties) -> bool:
        if want.keys() not in ({"and"}, {"or"}):
            kind = _BY_TYPE.get(str(want.get("type")))
            return agrees({**(kind.rule_defaults if kind else {}), **want}, have)
        [(operator, parts)] = want.items()
        stored = have.get(operator, ())
        comparable = isinstance(parts, list) and all(isinstance(each, dict) for each in parts)
        return comparable and len(parts) == len(stored) and all(map(self.has_rule, parts, stored))


class LBMemberHealthAlarm(Alarm):
    name = "OS::Aodh::LBMemberHealthAlarm"
    alarm_type = "loadbalancer_member_health"
    properties = {
        **COMMON,
        "autoscaling_group_id": _NEEDED,
        "pool": String(required=True, on_change=UPDATE, refers_to="pool"),
        "stack": String(required=True),
    }

    def rule(self, properties: Properties) -> Properties:
        rule = super().rule(properties)
        return {f"{key.removesuffix('_id')}_id": value for key, value in rule.items()}


ALARM_TYPES = (
    CompositeAlarm, EventAlarm, GnocchiAggregationByMetricsAlarm,
    GnocchiAggregationByResourcesAlarm, GnocchiResourcesAlarm, LBMemberHealthAlarm, PrometheusAlarm,
    ThresholdAlarm,
)  # fmt: skip
_BY_TYPE = {kind.alarm_type: kind for kind in ALARM_TYPES}
