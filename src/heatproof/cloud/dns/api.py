"""Designate's routes."""

from http import HTTPStatus

from heatproof.cloud import policy
from heatproof.cloud.dns import recordsets, zones
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Router, Service

_ZONE = "/v2/zones/{zone}"
_RECORD_SET = _ZONE + "/recordsets/{id}"


def _rule(name: str) -> policy.Rule:
    return policy.rule(name, "reader" if name.startswith(("get", "find")) else "member")


def _versions(request: Request) -> Reply:
    links = [{"href": f"{request.state.base_url}/dns/v2", "rel": "self"}]
    return 200, {"versions": [{"id": "v2.0", "links": links, "status": "CURRENT"}]}


def _error_body(refusal: Refusal) -> Row:
    kind = refusal.kind if refusal.kind.islower() else HTTPStatus(refusal.status).name.lower()
    body: Row = {"code": refusal.status, "type": kind}
    if kind == "invalid_object":
        return body | {"errors": {"errors": [{"message": refusal.message}]}}
    return body | ({"message": refusal.message} if refusal.message else {})


SERVICE = Service(
    "dns",
    Router([("GET", "/", _versions)]),
    Router(
        [
            ("GET", "/v2/zones", zones.index, _rule("find_zones")),
            ("POST", "/v2/zones", zones.create, _rule("create_zone")),
            ("GET", _ZONE, zones.show, _rule("get_zone")),
            ("PATCH", _ZONE, zones.update, _rule("update_zone")),
            ("DELETE", _ZONE, zones.delete, _rule("delete_zone")),
            ("GET", f"{_ZONE}/nameservers", zones.name_servers, _rule("get_zone_ns_records")),
            ("GET", f"{_ZONE}/recordsets", recordsets.index, _rule("find_recordsets")),
            ("POST", f"{_ZONE}/recordsets", recordsets.create, _rule("create_recordset")),
            ("GET", _RECORD_SET, recordsets.show, _rule("get_recordset")),
            ("PUT", _RECORD_SET, recordsets.update, _rule("update_recordset")),
            ("DELETE", _RECORD_SET, recordsets.delete, _rule("delete_recordset")),
            ("GET", "/v2/recordsets", recordsets.index, _rule("find_recordsets")),
            ("GET", "/v2/recordsets/{id}", recordsets.locate, _rule("get_recordset")),
        ]
    ),
    _error_body,
)
