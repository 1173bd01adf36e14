"""Cinder's routes, microversions and quotas."""

import re

from heatproof.cloud import checks, quotas
from heatproof.cloud.state import ZONE
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import actions, attachments, common, snapshots, types, volumes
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
_QUOTA_SET = checks.record(
    dict.fromkeys(quotas.DEFAULTS["volume"], checks.integer(-1)) | {"tenant_id": checks.TEXT}
)


def _prepare(request: Request, segments: list[str]) -> list[str]:
    asked = asked_version(request, "volume") or "3.0"
    match = re.fullmatch(r"3\.([0-9]{1,3})", f"3.{NEWEST}" if asked == "latest" else asked)
    if match is None or int(match[1]) > NEWEST:
        raise Refusal(400, common.INCORRECT)
    request.version = int(match[1])
    request.reply_headers["OpenStack-API-Version"] = f"volume {match[0]}"
    return without_project(request, segments)


def _versions(request: Request) -> Row:
    links = [{"rel": "self", "href": f"{request.state.base_url}/volume/v3/"}]
    version = {"id": "v3.0", "status": "CURRENT", "version": f"3.{NEWEST}", "min_version": "3.0"}
    return {"versions": [{**version, "updated": "2023-08-31T00:00:00Z", "links": links}]}


def list_zones(request: Request) -> Reply:
    return 200, {"availabilityZoneInfo": [{"zoneName": ZONE, "zoneState": {"available": True}}]}


def show_quota(request: Request, project_id: str) -> Reply:
    if project_id != request.caller.project_id:
        request.require_admin("volume_extension:quotas:show")
    limits: Row = quotas.limits(request.state, "volume", project_id)
    if request.flag("usage"):
        used = common.usage(request.state, project_id)
        limits = {k: {"limit": v, "in_use": used[k], "reserved": 0} for k, v in limits.items()}
    return 200, {"quota_set": {**limits, "id": project_id}}


def show_limits(request: Request) -> Reply:
    state, project_id = request.state, request.caller.project_id
    most, used = quotas.limits(state, "volume", project_id), common.usage(state, project_id)
    absolute = {
        "maxTotalVolumes": most["volumes"],
        "maxTotalSnapshots": most["snapshots"],
        "maxTotalVolumeGigabytes": most["gigabytes"],
        "maxTotalBackups": most["backups"],
        "maxTotalBackupGigabytes": most["backup_gigabytes"],
        "totalVolumesUsed": used["volumes"],
        "totalSnapshotsUsed": used["snapshots"],
        "totalGigabytesUsed": used["gigabytes"],
        "totalBackupsUsed": used["backups"],
        "totalBackupGigabytesUsed": used["backup_gigabytes"],
    }
    return 200, {"limits": {"rate": [], "absolute": absolute}}


def set_quota(request: Request, project_id: str) -> Reply:
    request.require_admin("volume_extension:quotas:update")
    changes = checks.member(request.json(), "quota_set", _QUOTA_SET)
    changes.pop("tenant_id", None)
    quotas.set_limits(request.state, "volume", project_id, changes)
    return 200, {"quota_set": quotas.limits(request.state, "volume", project_id)}


def reset_quota(request: Request, project_id: str) -> Reply:
    request.require_admin("volume_extension:quotas:delete")
    quotas.reset(request.state, "volume", project_id)
    return 200, None


SERVICE = Service(
    "volume",
    open_routes=Router([("GET", "/", lambda request: (300, _versions(request)))]),
    routes=Router(
        [
            ("GET", "/v3", lambda request: (200, _versions(request))),
            ("GET", "/v3/volumes", volumes.index),
            ("POST", "/v3/volumes", volumes.create),
            ("GET", "/v3/volumes/detail", volumes.detail),
            ("GET", "/v3/volumes/{id}", volumes.show),
            ("PUT", "/v3/volumes/{id}", volumes.update),
            ("DELETE", "/v3/volumes/{id}", volumes.delete),
            ("POST", "/v3/volumes/{id}/action", actions.act),
            ("GET", "/v3/volumes/{id}/metadata", volumes.show_metadata),
            ("PUT", "/v3/volumes/{id}/metadata", volumes.write_metadata),
            ("POST", "/v3/volumes/{id}/metadata", volumes.write_metadata),
            ("DELETE", "/v3/volumes/{id}/metadata/{key}", volumes.delete_metadata),
            ("GET", "/v3/attachments", attachments.index),
            ("GET", "/v3/attachments/{id}", attachments.show),
            ("DELETE", "/v3/attachments/{id}", attachments.delete),
            ("GET", "/v3/snapshots", snapshots.list_snapshots),
            ("POST", "/v3/snapshots", snapshots.create_snapshot),
            ("GET", "/v3/snapshots/detail", snapshots.list_snapshots),
            ("GET", "/v3/snapshots/{id}", snapshots.show_snapshot),
            ("DELETE", "/v3/snapshots/{id}", snapshots.delete_snapshot),
            ("GET", "/v3/backups", snapshots.list_backups),
            ("POST", "/v3/backups", snapshots.create_backup),
            ("GET", "/v3/backups/detail", snapshots.detail_backups),
            ("GET", "/v3/backups/{id}", snapshots.show_backup),
            ("DELETE", "/v3/backups/{id}", snapshots.delete_backup),
            ("POST", "/v3/backups/{id}/restore", snapshots.restore_backup),
            ("GET", "/v3/types", types.index),
            ("POST", "/v3/types", types.create),
            ("GET", "/v3/types/{id}", types.show),
            ("DELETE", "/v3/types/{id}", types.delete),
            ("POST", "/v3/types/{id}/extra_specs", types.set_extra_specs),
            ("GET", "/v3/os-availability-zone", list_zones),
            ("GET", "/v3/limits", show_limits),
            ("GET", "/v3/os-quota-sets/{project}", show_quota),
            ("PUT", "/v3/os-quota-sets/{project}", set_quota),
            ("DELETE", "/v3/os-quota-sets/{project}", reset_quota),
        ]
    ),
    error_body=named_error,
    prepare=_prepare,
)
