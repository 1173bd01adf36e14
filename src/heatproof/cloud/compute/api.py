"""Nova's microversions."""

import re

from heatproof.cloud.compute import routes
from heatproof.cloud.tables import Row
from heatproof.cloud.web import (
    Refusal,
    Request,
    Router,
    Service,
    asked_version,
    named_error,
    without_project,
)

NEWEST = 95
_VERSION = re.compile(r"([1-9][0-9]{0,3})\.([0-9]{1,4})")


def _prepare(request: Request, segments: list[str]) -> list[str]:
    old_header = request.headers.get("x-openstack-nova-api-version")
    asked = asked_version(request, "compute") or old_header or "2.1"
    match = _VERSION.fullmatch(f"2.{NEWEST}" if asked == "latest" else asked)
    if match is None:
        raise Refusal(
            400,
            f"API Version String {asked} is of invalid format. Must be of format "
            "MajorNum.MinorNum.",
        )
    request.version = int(match[2])
    if match[1] != "2" or not 1 <= request.version <= NEWEST:
        raise Refusal(
            406,
            f"Version {asked} is not supported by the API. Minimum is 2.1 and maximum is "
            f"2.{NEWEST}.",
        )
    request.reply_headers["OpenStack-API-Version"] = f"compute {match[0]}"
    request.reply_headers["X-OpenStack-Nova-API-Version"] = match[0]
    return without_project(request, segments)


def _version(request: Request) -> Row:
    links = [{"rel": "self", "href": f"{request.state.base_url}/compute/v2.1/"}]
    version = {"id": "v2.1", "status": "CURRENT", "version": f"2.{NEWEST}", "min_version": "2.1"}
    return {**version, "updated": "2013-07-23T11:33:21Z", "links": links}


SERVICE = Service(
    "compute",
    open_routes=Router(
        [
            ("GET", "/", lambda request: (200, {"versions": [_version(request)]})),
            ("GET", "/v2.1", lambda request: (200, {"version": _version(request)})),
        ]
    ),
    routes=Router(routes.ALL),
    error_body=named_error,
    prepare=_prepare,
)
