"""What a volume can be made from: an image, a snapshot, another volume or a backup."""

import json
from contextlib import suppress

from heatproof.cloud.image import images
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume.common import GIB, find, invalid_input
from heatproof.cloud.web import Caller, Refusal, not_implemented

NAMES = ("imageRef", "snapshot_id", "source_volid", "backup_id")
_NEED_CONVERTING = ("vhd", "vhdx", "vmdk", "vdi", "ploop")


def image_fields(image: Row) -> Row:
    copied = ("checksum", "container_format", "disk_format", "min_disk", "min_ram", "size")
    metadata = {"image_id": image["id"], "image_name": image["name"]}
    metadata |= {name: str(image[name]) for name in copied if image[name] is not None}
    return {"bootable": True, "volume_image_metadata": images.properties(image) | metadata}


def inherited(source: Row) -> Row:
    """The fields that go with the data."""
    if source["_kind"] == "images":
        return image_fields(source)
    return {name: source[name] for name in ("bootable", "volume_image_metadata")}


def _find_image(state: State, caller: Caller, reference: str) -> Row:
    found = [
        row
        for row in state.images.rows.values()
        if reference in (row["id"], row["name"]) and images.get(state, caller, row["id"])
    ]
    if not found:
        raise Refusal(400, "Invalid image identifier or unable to access requested image.")
    if len(found) > 1:
        raise Refusal(
            409, f"Multiple matches found for '{reference}', use an ID to be more specific."
        )
    return found[0]


def _root_snapshot(image: Row) -> str | None:
    """The image of a server that boots from a volume has no data, and names snapshots."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        for mapping in json.loads(images.properties(image)["block_device_mapping"]):
            if (mapping.get("source_type"), mapping.get("boot_index")) == ("snapshot", 0):
                return str(mapping["snapshot_id"])
    return None


def _check_image(state: State, image: Row, size: int | None) -> None:
    if image["status"] != "active":
        raise invalid_input(f"Image {image['id']} is not active.")
    images.require_data(state, image, 400)
    if image["disk_format"] in _NEED_CONVERTING or image["container_format"] == "compressed":
        raise not_implemented(
            f"making a volume from a {image['container_format']} {image['disk_format']} image"
        )
    if size is None:
        return
    if size < image["min_disk"]:
        raise invalid_input(
            f"Volume size {size}GB cannot be smaller than the image minDisk size "
            f"{image['min_disk']}GB."
        )
    needed = -(-max(image["size"], image["virtual_size"] or 0) // GIB)
    if size < needed:
        raise invalid_input(f"The image needs {needed}GB, which is larger than {size}GB.")


def choose(state: State, caller: Caller, fields: Row) -> Row | None:
    """The row that these fields of a new volume name, once it is known to fit."""
    if sum(bool(fields.get(name)) for name in NAMES) > 1:
        raise invalid_input("May specify only one of backup, imageRef, snapshot, source volume")
    snapshot_id, size = fields.get("snapshot_id"), fields.get("size")
    if fields.get("imageRef"):
        image = _find_image(state, caller, fields["imageRef"])
        if not (snapshot_id := _root_snapshot(image)):
            _check_image(state, image, size)
            return image
    if snapshot_id:
        source = find(state.snapshots, caller, snapshot_id)
    elif fields.get("source_volid"):
        source = find(state.volumes, caller, fields["source_volid"])
    elif fields.get("backup_id"):
        source = find(state.backups, caller, fields["backup_id"])
    else:
        return None
    label = source["_kind"][:-1]
    usable = ["available", "in-use"] if label == "volume" else ["available"]
    if source["status"] not in usable:
        raise Refusal(
            400,
            f"Invalid {label}: Originating {label} status must be one of "
            f"'{', '.join(usable)}' values",
        )
    if size and size < source["size"]:
        raise invalid_input(
            f"Volume size '{size}'GB cannot be smaller than the {label} size "
            f"{source['size']}GB. They must be >= original {label} size."
        )
    return source
