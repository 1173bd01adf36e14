"""What each type of alarm watches, and when."""

import json
import re
import zoneinfo
from datetime import datetime
from typing import Any

from heatproof.cloud import checks, wsme
from heatproof.cloud.checks import Check, Invalid
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

TEXT = checks.text(65535)
_DEEPEST = 20
_OPERATOR = checks.one_of("lt", "le", "eq", "ne", "ge", "gt")
_CONVERTERS: dict[str, Check] = {
    "integer": int,
    "float": float,
    "string": str,
    "boolean": checks.boolean,
    "datetime": datetime.fromisoformat,
}
_METHOD = re.compile(r"(rate:)?(mean|sum|last|max|min|std|median|first|count|[1-9]\d?pct)")
_CRON = re.compile(r"@[a-z]+|[\w*?,/#-]+(\s+[\w*?,/#-]+){4,6}")


def _rule(fields: dict[str, Check], **defaults: Any) -> Check:
    """A field with no default is required."""
    record = wsme.record(fields, [name for name in fields if name not in defaults])
    known = {name: value for name, value in defaults.items() if value is not None}
    return lambda value: wsme.filled(known, record(value))


_FACTOR = _rule({"field": TEXT, "op": _OPERATOR, "value": TEXT, "type": TEXT}, op="eq", type="")


def _factor(value: Any) -> Row:
    factor: Row = _FACTOR(value)
    if (kind := factor["type"] or "string") not in _CONVERTERS:
        raise Refusal(400, f"The data type {kind} is not supported.")
    try:
        _CONVERTERS[kind](factor["value"])
    except (ValueError, Invalid):
        message = f"Unable to convert the value {factor['value']} to the expected data type {kind}."
        raise Refusal(400, message) from None
    return factor


def _trait(value: Any) -> Row:
    factor = _factor(value)
    if factor["type"] == "datetime" or not re.fullmatch(r"[a-zA-Z.',0-9_-]*", factor["field"]):
        raise Refusal(400, f"Query value or traits invalid: {factor['field']}")
    return factor


def _method(value: Any) -> Any:
    if not _METHOD.fullmatch(TEXT(value)):
        raise Refusal(400, f"aggregation_method should be one of Gnocchi's, not {value}")
    return value


def _search(value: Any) -> Any:
    try:
        json.loads(TEXT(value))
    except (ValueError, RecursionError):
        raise Invalid("It is not JSON.") from None
    return value


_COMPARED = {"comparison_operator": _OPERATOR, "threshold": wsme.number}
_PERIODS = checks.integer(1, 100)


def _gnocchi(**fields: Check) -> Check:
    fields |= {"aggregation_method": _method, "granularity": checks.integer(1, 365 * 24 * 3600)}
    fields |= _COMPARED | {"evaluation_periods": _PERIODS}
    return _rule(fields, comparison_operator="eq", evaluation_periods=1, granularity=60)


_THRESHOLDS = {
    "gnocchi_aggregation_by_metrics_threshold": _gnocchi(metrics=checks.array(TEXT)),
    "gnocchi_aggregation_by_resources_threshold": _gnocchi(
        metric=TEXT, query=_search, resource_type=TEXT
    ),
    "gnocchi_resources_threshold": _gnocchi(metric=TEXT, resource_id=TEXT, resource_type=TEXT),
    "prometheus": _rule(
        _COMPARED | {"query": TEXT, "scope_to_project": TEXT},
        comparison_operator="eq", scope_to_project=None,
    ),
    # Aodh has since dropped this one, which OS::Aodh::Alarm and AWS::CloudWatch::Alarm make.
    "threshold": _rule(
        _COMPARED
        | {"meter_name": TEXT, "query": checks.array(_factor), "period": checks.integer(1)}
        | {"statistic": checks.one_of("max", "min", "avg", "sum", "count")}
        | {"evaluation_periods": checks.integer(1), "exclude_outliers": checks.boolean},
        comparison_operator="eq", evaluation_periods=1, period=60, statistic="avg", query=[],
        exclude_outliers=False,
    ),
}  # fmt: skip


def _composite(value: Any, depth: int = 0) -> Row:
    if isinstance(value, dict) and len(value) != 1:
        kind = value.get("type")
        if not kind:
            raise Refusal(400, "type must be set in every rule")
        if not isinstance(kind, str) or kind not in _THRESHOLDS:
            raise Refusal(400, f"Unsupported sub-rule type :{kind} in composite rule")
        return {**_THRESHOLDS[kind]({k: v for k, v in value.items() if k != "type"}), "type": kind}
    if isinstance(value, dict) and depth < _DEEPEST:
        [(operator, parts)] = value.items()
        if operator not in ("and", "or"):
            raise Refusal(400, 'Threshold rules should be combined with "and" or "or"')
        if isinstance(parts, list):
            return {operator: [_composite(part, depth + 1) for part in parts]}
    raise Refusal(400, 'Invalid input composite rule: it should be a list under "and" or "or".')


RULES: dict[str, Check] = {
    **_THRESHOLDS,
    "composite": _composite,
    "event": _rule({"event_type": TEXT, "query": checks.array(_trait)}, event_type="*", query=[]),
    "loadbalancer_member_health": _rule(
        dict.fromkeys(("pool_id", "stack_id", "autoscaling_group_id"), TEXT)
    ),
}
_TIME = _rule(
    dict.fromkeys(("name", "description", "start", "timezone"), TEXT)
    | {"duration": checks.integer()},
    description="", timezone="",
)  # fmt: skip


def time_constraint(value: Any) -> Row:
    given: Row = _TIME(value)
    start, zone = given["start"], given["timezone"]
    if not _CRON.fullmatch(start.strip()):
        raise wsme.invalid("start", start, "It is not a cron expression.")
    try:
        if zone:
            zoneinfo.ZoneInfo(zone)
    except (LookupError, ValueError, OSError):
        raise Refusal(400, f"Timezone {zone} is not valid") from None
    usual = f"Time constraint at {start} lasting for {given['duration']} seconds"
    return given | {"description": given["description"] or usual}
