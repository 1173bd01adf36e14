"""A volume as a client sees it."""

from heatproof.cloud import policy
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import attachments, common
from heatproof.cloud.web import Request

SEES_IMAGE_METADATA = policy.rule("volume_extension:volume_image_metadata:show", "reader")
_SEES_PROJECT = policy.rule("volume_extension:volume_tenant_attribute", "reader")
_SEES_HOST = policy.rule("volume_extension:volume_host_attribute", "admin")
_SEES_MIGRATION = policy.rule("volume_extension:volume_mig_status_attribute", "admin")
_HOST = "local@files#files"
_SHOWN = (
    *("id", "status", "size", "availability_zone", "created_at", "updated_at", "name"),
    *("description", "volume_type", "snapshot_id", "source_volid", "metadata", "user_id"),
    "multiattach",
)


def summary(request: Request, row: Row) -> Row:
    return {"id": row["id"], "name": row["name"], "links": common.links_of(request, row)}


def _attachment(request: Request, row: Row) -> Row:
    return {name: row[name] for name in ("volume_id", "device", "attached_at")} | {
        "id": row["volume_id"],
        "attachment_id": row["id"],
        "server_id": attachments.instance(row),
        "host_name": row.get("host_name") if request.caller.is_admin else None,
    }


def basic(request: Request, volume: Row) -> Row:
    result = {name: volume[name] for name in _SHOWN} | {
        "links": common.links_of(request, volume),
        "bootable": str(volume["bootable"]).lower(),
        "encrypted": volume.get("_encrypted", False),
        "replication_status": None,
        "consistencygroup_id": None,
        "attachments": [
            _attachment(request, row)
            for row in request.state.volume_attachments.where("volume_id", volume["id"])
            if row["status"] == "attached"
        ],
    }
    if volume["readonly"] is not None:
        result["metadata"] = volume["metadata"] | {"readonly": str(volume["readonly"])}
    if request.caller.is_admin:
        result["migration_status"] = None
        result |= common.since(request, (21, {"provider_id": None}), (61, {"cluster_name": None}))
    return result | common.since(
        request,
        (13, {"group_id": None}),
        (48, {"shared_targets": True, "service_uuid": None}),
        (63, {"volume_type_id": volume["volume_type_id"]}),
        (65, {"consumes_quota": True}),
    )


def detail(request: Request, volume: Row) -> Row:
    """With what Cinder's extensions add to a read."""
    result = basic(request, volume)
    if request.allows(_SEES_PROJECT, volume):
        result["os-vol-tenant-attr:tenant_id"] = volume["project_id"]
    if request.allows(_SEES_HOST, volume):
        result["os-vol-host-attr:host"] = _HOST
    if request.allows(_SEES_MIGRATION, volume):
        result |= {f"os-vol-mig-status-attr:{name}": None for name in ("migstat", "name_id")}
    if volume["volume_image_metadata"] and request.allows(SEES_IMAGE_METADATA, volume):
        result["volume_image_metadata"] = volume["volume_image_metadata"]
    return result
