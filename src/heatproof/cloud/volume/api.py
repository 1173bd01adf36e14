"""Cinder's microversions, and the sum of its routes."""

import re

from heatproof.cloud import paging
from heatproof.cloud.state import ZONE
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import (
    actions,
    attachments,
    backups,
    common,
    encryption,
    limits,
    listing,
    metadata,
    qos,
    snapshots,
    transfers,
    type_settings,
    types,
    volumes,
)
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

NEWEST = 71
_UPDATED = "2023-08-31T00:00:00Z"
_EXTENSIONS = {
    "backups": "Backups",
    "encryption": "VolumeTypeEncryption",
    "os-admin-actions": "AdminActions",
    "os-availability-zone": "AvailabilityZones",
    "os-extended-snapshot-attributes": "ExtendedSnapshotAttributes",
    "os-quota-sets": "Quotas",
    "os-types-extra-specs": "TypesExtraSpecs",
    "os-types-manage": "TypesManage",
    "os-used-limits": "UsedLimits",
    "os-vol-host-attr": "VolumeHostAttribute",
    "os-vol-image-meta": "VolumeImageMetadata",
    "os-vol-mig-status-attr": "VolumeMigStatusAttribute",
    "os-vol-tenant-attr": "VolumeTenantAttribute",
    "os-volume-actions": "VolumeActions",
    "os-volume-transfer": "VolumeTransfer",
    "os-volume-type-access": "VolumeTypeAccess",
    "qos-specs": "Qos_specs_manage",
}


def _prepare(request: Request, segments: list[str]) -> list[str]:
    asked = asked_version(request, "volume") or "3.0"
    match = re.fullmatch(r"3\.([0-9]{1,3})", f"3.{NEWEST}" if asked == "latest" else asked)
    if match is None or int(match[1]) > NEWEST:
        raise Refusal(400, common.INCORRECT)
    request.version = int(match[1])
    request.reply_headers["OpenStack-API-Version"] = f"volume {match[0]}"
    request.reply_headers["Vary"] = "OpenStack-API-Version"
    segments = paging.refuse_empty_id(request, without_project(request, segments))
    if segments[1:2] == ["volume-transfers"]:  # The newer name of the same routes.
        request.require_version(55)
        return [segments[0], "os-volume-transfer", *segments[2:]]
    return segments


def _versions(request: Request) -> Row:
    version = {"id": "v3.0", "status": "CURRENT", "version": f"3.{NEWEST}", "min_version": "3.0"}
    version["updated"] = _UPDATED
    links = [{"rel": "self", "href": f"{request.state.base_url}/volume/v3/"}]
    media = {"base": "application/json", "type": "application/vnd.openstack.volume+json;version=3"}
    return {"versions": [{**version, "links": links, "media-types": [media]}]}


def list_zones(request: Request) -> Reply:
    return 200, {"availabilityZoneInfo": [{"zoneName": ZONE, "zoneState": {"available": True}}]}


def list_extensions(request: Request) -> Reply:
    return 200, {
        "extensions": [
            {"alias": alias, "name": name, "description": name, "updated": _UPDATED, "links": []}
            for alias, name in _EXTENSIONS.items()
        ]
    }


SERVICE = Service(
    "volume",
    open_routes=Router([("GET", "/", lambda request: (300, _versions(request)))]),
    routes=Router(
        [
            *volumes.ROUTES,
            ("POST", "/v3/volumes/{id}/action", actions.act),
            *attachments.ROUTES,
            *snapshots.ROUTES,
            *metadata.ROUTES,
            *backups.ROUTES,
            *transfers.ROUTES,
            *types.ROUTES,
            *type_settings.ROUTES,
            *encryption.ROUTES,
            *qos.ROUTES,
            *limits.ROUTES,
            # Cinder has no rule for these: any token may read them.
            ("GET", "/v3", lambda request: (200, _versions(request))),
            ("GET", "/v3/os-availability-zone", list_zones),
            ("GET", "/v3/extensions", list_extensions),
            ("GET", "/v3/resource_filters", listing.show_filters),
        ]
    ),
    error_body=named_error,
    prepare=_prepare,
)
