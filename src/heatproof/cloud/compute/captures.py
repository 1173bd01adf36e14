"""What is taken from a server: its console's log, and images of its disks.

The hosts' folders are on this machine, so both are read before the reply, if the host is up.
"""

import json
import re
from pathlib import Path
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import attachments, common, history, limits, queries
from heatproof.cloud.compute.rules import rule
from heatproof.cloud.image import images
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import snapshots
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

_VOLUME_BACKED = rule("servers:create_image:allow_volume_backed", "member")
_CONSOLE = checks.record({"length": checks.nullable(checks.integer(-1))})
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f]")
_FIELDS = {"name": common.NAME, "metadata": checks.metadata}
_IMAGE = checks.record(_FIELDS, ["name"])
_BACKUP = checks.record(
    _FIELDS | {"backup_type": checks.TEXT, "rotation": checks.integer()},
    ["name", "backup_type", "rotation"],
)
_NOT_INHERITED = (
    *("os_glance", "img_signature", "cache_in_nova", "bittorrent", "backup_type"),
    *("block_device_mapping", "bdm_v2", "root_device_name"),
)


def console(request: Request, server: Row, body: Any) -> Reply:
    length = checks.checked("os-getConsoleOutput", body, _CONSOLE).get("length")
    if not server["host"]:
        raise Refusal(409, f"Instance {server['id']} is not ready")
    common.require_host_up(request.state, server)
    output = request.state.storage.console(server["host"], server["id"], server["epoch"])
    if length is not None and length >= 0:
        output = "\n".join(output.split("\n")[-length:]) if length else ""
    return 200, {"output": _UNPRINTABLE.sub("", output)}


def _root_disk(state: State, server: Row) -> bytes | Path:
    if server["guest"]["driver"] == "qemu":
        raise not_implemented("images of a QEMU guest's own disk. Boot it from a volume instead")
    common.require_host_up(state, server)
    disk = state.storage.root_disk(server["host"], server["id"], server["epoch"])
    if disk is None and state.has_agents:
        raise Refusal(409, f"The server's disk is missing on {server['host']}.")
    return disk or b""


def _make(request: Request, server: Row, fields: Row, data: bytes | Path, **more: str) -> Row:
    state, caller = request.state, request.caller
    if request.version < 39:
        limits.check_metadata(state, caller.project_id, fields.get("metadata", {}))
    base = state.images.get(server["image_id"]) or {"min_ram": 0, "min_disk": 0}
    held = {k: v for k, v in images.properties(base).items() if not k.startswith(_NOT_INHERITED)}
    held |= {name: value for name, value in server["image"].items() if name in common.BOOT_NAMES}
    held |= {"base_image_ref": server["image_id"], "instance_uuid": server["id"]}
    held |= {"user_id": caller.user_id, **fields.get("metadata", {}), **more}
    given = {"name": fields["name"], "visibility": "private", "min_ram": base["min_ram"]}
    given["min_disk"] = max(base["min_disk"], server["flavor"]["disk"])
    image = images.make(state, caller.project_id, given, data)
    # Added afterwards, so that no name in the metadata can set one of the image's own fields.
    properties = {k: v for k, v in held.items() if v is not None and k not in image}
    state.images.update(image, _properties=properties)
    return image


def _snapshot_volumes(request: Request, server: Row, name: str) -> str:
    """The mappings with which a server made from the image gets copies of these volumes."""
    state, mappings = request.state, []
    for attachment in attachments.of(state, server):
        if volume := state.volumes.get(attachment["volume_id"]):
            snapshot = snapshots.take(
                state, request.caller, volume, {"name": f"snapshot for {name}"}
            )
            mappings.append(
                {
                    "source_type": "snapshot",
                    "destination_type": "volume",
                    "snapshot_id": snapshot["id"],
                    "volume_size": volume["size"],
                    "device_name": attachment["device"],
                    **{key: attachment[key] for key in ("boot_index", "delete_on_termination")},
                }
            )
    return json.dumps(mappings)


def _accepted(request: Request, image: Row) -> Reply:
    if request.version >= 45:
        return 202, {"image_id": image["id"]}
    request.reply_headers["Location"] = f"{request.state.base_url}/image/images/{image['id']}"
    return 202, None


def create_image(request: Request, server: Row, body: Any) -> Reply:
    fields = checks.checked("createImage", body, _IMAGE)
    common.require_state(server, "createImage", *common.SETTLED)
    if server["on_volume"]:
        request.enforce(_VOLUME_BACKED, server)
        try:
            mappings = _snapshot_volumes(request, server, fields["name"])
        except Refusal as refusal:  # Cinder says 413 for a full quota.
            raise Refusal(403 if refusal.status == 413 else 400, refusal.message) from None
        more = {"block_device_mapping": mappings, "bdm_v2": "True"}
        more["root_device_name"] = server["root_device_name"]
        image = _make(request, server, fields, b"", **more)
    else:
        data = _root_disk(request.state, server)
        image = _make(request, server, fields, data, image_type="snapshot")
    history.note(request, server, "createImage")
    return _accepted(request, image)


def create_backup(request: Request, server: Row, body: Any) -> Reply:
    state, fields = request.state, checks.checked("createBackup", body, _BACKUP)
    common.require_state(server, "createBackup", *common.SETTLED)
    if server["on_volume"]:
        raise Refusal(400, "Backup is not supported for volume-backed instances.")
    marks = {"image_type": "backup", "backup_type": fields["backup_type"]}
    marks["instance_uuid"] = server["id"]
    image = _make(request, server, fields, _root_disk(state, server), **marks)
    series = [
        row
        for row in state.images.rows.values()
        if row["owner"] == image["owner"] and marks.items() <= images.properties(row).items()
    ]
    for old in queries.newest_first(series)[fields["rotation"] :]:
        if not old["protected"]:
            images.remove(state, old)
    history.note(request, server, "createBackup")
    return _accepted(request, image)
