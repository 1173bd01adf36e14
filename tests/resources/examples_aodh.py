"""Aodh's alarms. None is ever set off here, so none of their URLs is called."""

from tests.engine.kit import ref
from tests.resources.example_kit import Example, family
from tests.resources.examples_octavia import POOLS

HOOK = "http://alarms.test/hook"
NIGHTLY = {"time_constraints": [{"name": "night", "start": "0 23 * * *", "duration": 3600}]}
GNOCCHI = {"aggregation_method": "mean", "threshold": 50}
GNOCCHI_DEFAULTS = {"comparison_operator": "eq", "evaluation_periods": 1, "granularity": 60}
METRICS = {"type": "gnocchi_aggregation_by_metrics_threshold", "metrics": ["m"], **GNOCCHI}
TRAIT = {"field": "traits.state", "op": "eq", "type": "string", "value": "error"}


def alarm(create, update, rule, beside=None):
    """Each also changes what all alarms have, and drops a description."""
    create = {**create, "description": "first", "alarm_actions": [HOOK]}
    update = {**update, "description": None, "severity": "critical", "ok_actions": [HOOK]}
    shows = {"rule": rule, "severity": "critical", "ok_actions": [HOOK], "alarm_actions": [HOOK]}
    return Example(create, update, NIGHTLY, ("alarms", shows), beside or {})


def gnocchi(**watched):
    create = {**GNOCCHI, **watched, "granularity": 300}
    rule = {**GNOCCHI_DEFAULTS, **GNOCCHI, **watched, "threshold": 80}
    return alarm(create, {"threshold": 80, "granularity": None}, rule)


# fmt: off
EXAMPLES = family("OS::Aodh", {
    "Alarm": alarm(
        {"meter_name": "cpu_util", "threshold": 50, "statistic": "max"},
        {"matching_metadata": {"metadata.metering.stack": "a"}, "statistic": None},
        {
            "meter_name": "cpu_util", "threshold": 50, "statistic": "avg", "period": 60,
            "comparison_operator": "eq", "evaluation_periods": 1,
            "query": [{"field": "metadata.user_metadata.stack", "op": "eq", "value": "a"}],
        },
    ),
    "CompositeAlarm": alarm(
        {"composite_rule": {"operator": "or", "rules": [METRICS | {"granularity": 300}] * 2}},
        {"composite_rule": {"operator": "or", "rules": [METRICS] * 2}},
        {"or": [GNOCCHI_DEFAULTS | METRICS] * 2},
    ),
    "EventAlarm": alarm(
        {"event_type": "compute.instance.update"}, {"event_type": None, "query": [TRAIT]},
        {"event_type": "*", "query": [TRAIT]},
    ),
    "GnocchiAggregationByMetricsAlarm": gnocchi(metrics=["a", "b"]),
    "GnocchiAggregationByResourcesAlarm": gnocchi(
        metric="cpu", resource_type="instance", query='{"=": {"server_group": "a"}}'
    ),
    "GnocchiResourcesAlarm": gnocchi(metric="cpu", resource_type="instance", resource_id="a"),
    "LBMemberHealthAlarm": alarm(
        {"pool": ref("a"), "stack": "s", "autoscaling_group_id": "g"}, {"pool": ref("b")},
        {"pool_id": "<b>", "stack_id": "s", "autoscaling_group_id": "g"}, POOLS,
    ),
    "PrometheusAlarm": alarm(
        {"query": "up", "threshold": 1, "comparison_operator": "lt"},
        {"threshold": 2, "comparison_operator": None},
        {"query": "up", "threshold": 2, "comparison_operator": "eq"},
    ),
})
# fmt: on
