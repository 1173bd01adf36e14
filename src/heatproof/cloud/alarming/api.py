"""Aodh's routes."""

from heatproof.cloud import policy, wsme
from heatproof.cloud.alarming import alarms, listing
from heatproof.cloud.web import Reply, Request, Router, Service


def _rule(name: str, role: str) -> policy.Rule:
    return policy.rule(f"telemetry:{name}", role, "RBAC Authorization Failed")


def _versions(request: Request) -> Reply:
    links = [{"href": f"{request.state.base_url}/alarming/v2", "rel": "self"}]
    version = {"id": "v2", "links": links, "status": "stable", "updated": "2013-02-13T00:00:00Z"}
    return 200, {"versions": {"values": [version]}}


_ONE = "/v2/alarms/{id}"
SERVICE = Service(
    "alarming",
    Router([("GET", "/", _versions)]),
    Router(
        [
            ("GET", "/v2/alarms", listing.index, _rule("get_alarms", "reader")),
            ("POST", "/v2/alarms", alarms.create, _rule("create_alarm", "member")),
            ("GET", _ONE, alarms.show, _rule("get_alarm", "reader")),
            ("PUT", _ONE, alarms.update, _rule("change_alarm", "member")),
            ("DELETE", _ONE, alarms.delete, _rule("delete_alarm", "member")),
            ("GET", f"{_ONE}/state", alarms.show_state, _rule("get_alarm_state", "reader")),
            ("PUT", f"{_ONE}/state", alarms.set_state, _rule("change_alarm_state", "member")),
            ("GET", f"{_ONE}/history", listing.history, _rule("alarm_history", "reader")),
            ("POST", "/v2/query/alarms", listing.query, _rule("query_alarm", "reader")),
        ]
    ),
    lambda refusal: {"error_message": wsme.fault(refusal)},
)
