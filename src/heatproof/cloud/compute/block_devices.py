"""The block device mappings of a new server, in their old and new forms."""

import json
from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import attachments, common
from heatproof.cloud.image import images
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import types
from heatproof.cloud.web import Refusal, Request


def _boot_index(value: Any) -> int | None:
    return None if value in (None, "") else checks.integer(-checks.MAX_INT)(value)


_OLD_FIELDS = {
    **dict.fromkeys(("virtual_name", "device_name", "connection_info"), checks.TEXT),
    **dict.fromkeys(("volume_id", "snapshot_id"), checks.uuid),
    "volume_size": checks.integer(1),
    "delete_on_termination": checks.boolean,
    "no_device": checks.anything,
}
_NEW_FIELDS = {
    **_OLD_FIELDS,
    **dict.fromkeys(("uuid", "image_id", "guest_format", "device_type", "disk_bus"), checks.TEXT),
    "source_type": checks.one_of("volume", "image", "snapshot", "blank"),
    "destination_type": checks.one_of("local", "volume"),
    "boot_index": _boot_index,
    "tag": common.TAG,
    "volume_type": checks.OPTIONAL_TEXT,
}


def _invalid(reason: str) -> Refusal:
    return Refusal(400, f"Block Device Mapping is Invalid: {reason}")


def _from_old(mapping: Row) -> Row:
    source = next((kind for kind in ("snapshot", "volume") if f"{kind}_id" in mapping), "blank")
    is_root = mapping.get("device_name", "").removeprefix("/dev/") == "vda"
    return mapping | {
        "source_type": source,
        "destination_type": "local" if source == "blank" else "volume",
        "uuid": mapping.get(f"{source}_id"),
        "boot_index": 0 if is_root else -1,
    }


def _of_image(image: Row) -> list[Row]:
    """Those of an image that stands for a server's volumes. Its owner may have written anything."""
    properties = images.properties(image)
    try:
        listed = json.loads(properties.get("block_device_mapping", "[]"))
        given = [{k: v for k, v in mapping.items() if v is not None} for mapping in listed]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise _invalid(f"The mappings of image {image['id']} cannot be read.") from None
    check = checks.array(checks.record(_NEW_FIELDS, extra=True))
    mappings = checks.checked("block_device_mapping", given, check)
    if "bdm_v2" not in properties:
        return [_from_old(mapping) for mapping in mappings]
    return [{"uuid": m.get(f"{m.get('source_type')}_id"), **m} for m in mappings]


def _replaces(mapping: Row, other: Row) -> bool:
    names = {each.get("device_name", "").removeprefix("/dev/") for each in (mapping, other)}
    if (mapping.get("source_type"), mapping.get("destination_type")) == ("image", "local"):
        return False
    is_root = mapping.get("boot_index") == other.get("boot_index") == 0
    return is_root or (len(names) == 1 and "" not in names)


def _check_local(mappings: list[Row], flavor: Row) -> None:
    blank = [m for m in mappings if (m["source_type"], m["destination_type"]) == ("blank", "local")]
    swap_mb = sum(m.get("volume_size", 0) for m in blank if m.get("guest_format") == "swap")
    other_gb = sum(m.get("volume_size", 0) for m in blank if m.get("guest_format") != "swap")
    if swap_mb > flavor["swap"]:
        raise Refusal(400, "Swap drive requested is larger than instance type allows.")
    if other_gb > flavor["OS-FLV-EXT-DATA:ephemeral"]:
        raise Refusal(400, "Ephemeral disks requested are larger than the instance type allows.")


def read(request: Request, fields: Row, flavor: Row, image: Row | None) -> list[Row]:
    """The mappings that are volumes, in the new form, with the root disk first."""
    old, new = fields.get("block_device_mapping"), fields.get("block_device_mapping_v2")
    has_image = image is not None
    if old and new:
        raise Refusal(
            400, "Using different block_device_mapping syntaxes is not allowed in the same request."
        )
    if old:
        check = checks.array(checks.record(_OLD_FIELDS))
        mappings = [_from_old(m) for m in checks.checked("block_device_mapping", old, check)]
    else:
        since = {"tag": 32 if request.version == 32 else 42, "volume_type": 67}
        check = common.versioned(_NEW_FIELDS, since, request.version)
        mappings = checks.checked("block_device_mapping_v2", new or [], checks.array(check))
    inherited = _of_image(image) if image else []
    mappings += [m for m in inherited if not any(_replaces(own, m) for own in mappings)]
    mappings = [mapping for mapping in mappings if not mapping.get("no_device")]
    if not (has_image or mappings):
        raise Refusal(400, "Missing imageRef attribute")
    for mapping in mappings:
        _check_one(request, mapping)
    _check_local(mappings, flavor)
    if has_image:  # It is the root disk, unless a mapping for the same image says so itself.
        mappings = [
            m for m in mappings if (m["source_type"], m["destination_type"]) != ("image", "local")
        ]
    order = sorted(m["boot_index"] for m in mappings if (m.get("boot_index") or 0) > 0)
    roots = sum(mapping.get("boot_index") == 0 for mapping in mappings)
    if roots > 1 or not (roots or has_image) or order != list(range(1, len(order) + 1)):
        raise _invalid(
            "Boot sequence for the instance and image/block device mapping combination is not "
            "valid."
        )
    volumes = [mapping for mapping in mappings if mapping["destination_type"] == "volume"]
    if not has_image and not any(mapping.get("boot_index") == 0 for mapping in volumes):
        raise _invalid("Mapping image to local is not supported.")
    return sorted(volumes, key=lambda m: (m.get("boot_index") != 0, not m.get("device")))


def _check_one(request: Request, mapping: Row) -> None:
    state, source = request.state, mapping.get("source_type")
    if source is None:
        raise _invalid("Invalid source_type field.")
    if source != "blank" and not mapping.get("uuid"):
        raise _invalid("Missing device UUID.")
    mapping.setdefault(
        "destination_type", "volume" if source in ("volume", "snapshot") else "local"
    )
    if mapping["destination_type"] != "volume":
        return
    if name := mapping.get("device_name"):
        mapping["device"] = "/dev/" + name.removeprefix("/dev/")
        attachments.split_device(mapping["device"])
    if source != "blank":
        if source == "image":
            row = images.get(state, request.caller, mapping["uuid"])
        else:
            row = state.tables[f"{source}s"].get(mapping["uuid"])
        if row is None or not (source == "image" or request.caller.owns(row)):
            raise _invalid(f"failed to get {source} {mapping['uuid']}.")
        if source == "volume" and mapping.get("boot_index") == 0 and not row["bootable"]:
            raise Refusal(400, f"Block Device {row['id']} is not bootable.")
    if source in ("image", "blank") and not mapping.get("volume_size"):
        if source == "image":
            message = "Images with destination_type 'volume' need to have a non-zero size specified"
        else:
            message = "Blank volumes (source: 'blank', dest: 'volume') need to have non-zero size"
        raise Refusal(400, message)
    if mapping.get("volume_type"):
        try:
            types.find(state, mapping["volume_type"])
        except Refusal:
            raise Refusal(
                400, f"Volume type {mapping['volume_type']} could not be found."
            ) from None


def apply(request: Request, server: Row, mappings: list[Row]) -> list[Row]:
    """Reserve the volumes that exist. Returns the mappings whose volumes the build must make."""
    state, to_make = request.state, []
    for mapping in mappings:
        if mapping["source_type"] == "volume":
            volume = state.volumes[mapping["uuid"]]
            attachments.check_multiattach(request, volume)
            attachments.reserve(state, attachments.add(state, server, volume, mapping), volume)
            continue
        fields = {"name": "", "description": "", "size": mapping.get("volume_size")}
        fields["volume_type"] = mapping.get("volume_type")
        if source := {"image": "imageRef", "snapshot": "snapshot_id"}.get(mapping["source_type"]):
            fields[source] = mapping["uuid"]
        to_make.append(mapping | {"volume": fields})
    return to_make
