"""Nova's routes and microversions."""

import re

from heatproof.cloud import policy
from heatproof.cloud.compute import (
    actions,
    attachments,
    boot,
    flavors,
    groups,
    interfaces,
    keypairs,
    limits,
    servers,
    services,
)
from heatproof.cloud.state import ZONE
from heatproof.cloud.tables import Row
from heatproof.cloud.web import (
    Refusal,
    Reply,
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


def list_zones(request: Request) -> Reply:
    zone = {"zoneName": ZONE, "zoneState": {"available": True}, "hosts": None}
    return 200, {"availabilityZoneInfo": [zone]}


def detail_zones(request: Request) -> Reply:
    request.require_admin("os_compute_api:os-availability-zone:detail")
    service = {"available": True, "active": True, "updated_at": f"{request.state.stamp()}.000000"}
    hosts = {name: {"nova-compute": service} for name in request.state.hosts.rows}
    zone = {"zoneName": ZONE, "zoneState": {"available": True}, "hosts": hosts}
    return 200, {"availabilityZoneInfo": [zone]}


_SERVER = "/v2.1/servers/{id}"

SERVICE = Service(
    "compute",
    open_routes=Router(
        [
            ("GET", "/", lambda request: (200, {"versions": [_version(request)]})),
            ("GET", "/v2.1", lambda request: (200, {"version": _version(request)})),
        ]
    ),
    routes=Router(
        [
            ("GET", "/v2.1/servers", servers.index),
            ("POST", "/v2.1/servers", boot.create),
            ("GET", "/v2.1/servers/detail", servers.detail),
            ("GET", _SERVER, servers.show),
            ("PUT", _SERVER, servers.update),
            ("DELETE", _SERVER, servers.delete),
            ("POST", _SERVER + "/action", actions.act),
            ("GET", _SERVER + "/ips", servers.show_addresses),
            ("GET", _SERVER + "/metadata", servers.show_metadata),
            ("PUT", _SERVER + "/metadata", servers.write_metadata),
            ("POST", _SERVER + "/metadata", servers.write_metadata),
            ("PUT", _SERVER + "/metadata/{key}", servers.write_metadata_item),
            ("DELETE", _SERVER + "/metadata/{key}", servers.delete_metadata_item),
            ("GET", _SERVER + "/tags", servers.show_tags),
            ("PUT", _SERVER + "/tags", servers.replace_tags),
            ("DELETE", _SERVER + "/tags", servers.clear_tags),
            ("PUT", _SERVER + "/tags/{tag}", servers.add_tag),
            ("DELETE", _SERVER + "/tags/{tag}", servers.remove_tag),
            ("GET", _SERVER + "/os-interface", interfaces.index),
            ("POST", _SERVER + "/os-interface", interfaces.attach),
            ("GET", _SERVER + "/os-interface/{port}", interfaces.show),
            ("DELETE", _SERVER + "/os-interface/{port}", interfaces.detach),
            ("GET", _SERVER + "/os-volume_attachments", attachments.index),
            ("POST", _SERVER + "/os-volume_attachments", attachments.attach),
            ("GET", _SERVER + "/os-volume_attachments/{volume}", attachments.show),
            ("PUT", _SERVER + "/os-volume_attachments/{volume}", attachments.update),
            ("DELETE", _SERVER + "/os-volume_attachments/{volume}", attachments.detach),
            ("GET", "/v2.1/flavors", flavors.index),
            ("POST", "/v2.1/flavors", flavors.create),
            ("GET", "/v2.1/flavors/detail", flavors.detail),
            ("GET", "/v2.1/flavors/{id}", flavors.show),
            ("DELETE", "/v2.1/flavors/{id}", flavors.delete),
            ("GET", "/v2.1/flavors/{id}/os-extra_specs", flavors.show_extra_specs),
            ("POST", "/v2.1/flavors/{id}/os-extra_specs", flavors.set_extra_specs),
            ("DELETE", "/v2.1/flavors/{id}/os-extra_specs/{key}", flavors.delete_extra_spec),
            ("GET", "/v2.1/os-keypairs", keypairs.index),
            ("POST", "/v2.1/os-keypairs", keypairs.create),
            ("GET", "/v2.1/os-keypairs/{name}", keypairs.show),
            ("DELETE", "/v2.1/os-keypairs/{name}", keypairs.delete),
            ("GET", "/v2.1/os-server-groups", groups.index),
            ("POST", "/v2.1/os-server-groups", groups.create),
            ("GET", "/v2.1/os-server-groups/{id}", groups.show),
            ("DELETE", "/v2.1/os-server-groups/{id}", groups.delete),
            ("GET", "/v2.1/os-availability-zone", list_zones),
            ("GET", "/v2.1/os-availability-zone/detail", detail_zones),
            (
                "GET",
                "/v2.1/os-services",
                services.index,
                policy.rule("os_compute_api:os-services:list", "admin"),
            ),
            (
                "PUT",
                "/v2.1/os-services/{id}",
                services.update,
                policy.rule("os_compute_api:os-services:update", "admin"),
            ),
            ("GET", "/v2.1/limits", limits.show_limits),
            ("GET", "/v2.1/os-quota-sets/{project}", limits.show),
            ("GET", "/v2.1/os-quota-sets/{project}/detail", limits.detail),
            ("PUT", "/v2.1/os-quota-sets/{project}", limits.change),
            ("DELETE", "/v2.1/os-quota-sets/{project}", limits.reset),
        ]
    ),
    error_body=named_error,
    prepare=_prepare,
)
