"""A server's block device mappings, and the care that `delete_on_termination` calls for."""

from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import id_of, known
from heatproof.resources.collections import SERVERS, VOLUMES
from heatproof.resources.nova.server_schema import entries
from heatproof.resources.world import Waiting, World, require

_ATTACHED = "os-extended-volumes:volumes_attached"
_FLAG = "delete_on_termination"
_SOURCES = {"volume_id": "volume", "snapshot_id": "snapshot", "image": "image"}
_PASSED_ON = (
    "boot_index",
    _FLAG,
    "device_name",
    "device_type",
    "disk_bus",
    "volume_size",
    "volume_type",
)


def mapped(properties: Properties) -> list[Json]:
    return entries(properties, "block_device_mapping") or entries(
        properties, "block_device_mapping_v2"
    )


def given_volumes(properties: Properties) -> dict[str, Json]:
    """The mappings of volumes that exist apart from the server."""
    return {disk["volume_id"]: disk for disk in mapped(properties) if known(disk.get("volume_id"))}


def is_root(properties: Properties, disk: Json) -> bool:
    if "block_device_mapping_v2" in properties:
        return any(map(disk.get, _SOURCES)) and disk.get("boot_index", 0) == 0
    return str(disk.get("device_name")).removeprefix("/dev/") == "vda"


def claims(properties: Properties, server_id: str | None) -> Iterable[Claim]:
    return [
        Claim(links.VOLUME, volume_id, server_id or "") for volume_id in given_volumes(properties)
    ]


def handed_over(row: Object, world: World) -> list[str]:
    """Volumes that this server must not take with it until its goal is committed."""

    def predates(volume_id: str) -> bool:
        volume = world.ours(volume_id)
        holders = world.holders(Claim(links.VOLUME, volume_id))
        return bool(volume and volume.committed) or any(other.mark != row.mark for other in holders)

    disks = given_volumes(row.properties)
    return [
        volume_id for volume_id, disk in disks.items() if disk.get(_FLAG) and predates(volume_id)
    ]


def for_boot(properties: Properties, held_back: list[str]) -> Json:
    disks = [
        {**d, _FLAG: False} if d.get("volume_id") in held_back else d for d in mapped(properties)
    ]
    disks = [{key: value for key, value in disk.items() if value != ""} for disk in disks]
    if "block_device_mapping_v2" not in properties or not disks:
        return {"block_device_mapping": disks} if disks else {}
    mappings = [_mapping(disk) for disk in disks]
    if properties.get("image") and not any(is_root(properties, disk) for disk in disks):
        local = {"source_type": "image", "destination_type": "local", "boot_index": 0, _FLAG: True}
        mappings.insert(0, {**local, "uuid": properties["image"]})
    return {"block_device_mapping_v2": mappings}


def _mapping(disk: Json) -> Json:
    given = {key: disk[key] for key in _PASSED_ON if key in disk}
    for key, source in _SOURCES.items():
        if key in disk:
            volume = {"source_type": source, "destination_type": "volume", "uuid": disk[key]}
            return {**volume, "boot_index": 0, _FLAG: False, **given}
    blank = {"source_type": "blank", "destination_type": "local", "boot_index": -1, _FLAG: True}
    if size := disk.get("swap_size") or disk.get("ephemeral_size"):
        blank["volume_size"] = size
    if guest_format := "swap" if disk.get("swap_size") else disk.get("ephemeral_format"):
        blank["guest_format"] = guest_format
    return {**blank, **given}


def flags(server: Json) -> dict[str, bool]:
    return {each["id"]: bool(each.get(_FLAG)) for each in server.get(_ATTACHED) or ()}


def set_flag(row: Object, volume_id: str, value: bool) -> Write:
    path = SERVERS.url(id_of(row), f"/os-volume_attachments/{volume_id}")
    body = {"volumeAttachment": {"volumeId": volume_id, _FLAG: value}}
    does = f"turn {_FLAG} {'on' if value else 'off'} for volume {volume_id}"
    return Write(Request("compute", "PUT", path, body, "2.85"), does)


def release(row: Object, volume_id: str, body: Json, world: World) -> Write | None:
    volume = world.get(VOLUMES, volume_id)
    if volume is None or (volume_id not in flags(body) and row.id not in links.attached_to(volume)):
        return None
    if flags(body).get(volume_id):
        return set_flag(row, volume_id, False)
    if volume["status"] == "available":
        raise Waiting(f"server {row.id} to finish detaching volume {volume_id}", patience_s=120.0)
    return links.detach_volume(body, volume)


def update(row: Object, body: Json, world: World) -> Write | None:
    attached = flags(body)
    for volume_id, disk in given_volumes(row.properties).items():
        volume = require(world, VOLUMES, volume_id)
        links.await_volume(volume)
        if row.id not in links.attached_to(volume):
            if volume_id in attached:
                raise Waiting(f"server {row.id} to settle volume {volume_id}", patience_s=120.0)
            return links.attach_volume(body, volume, disk.get("device_name"))
        committed = row.committed and (world.operation.committed or world.rolling_back)
        if disk.get(_FLAG) and not attached.get(volume_id, True) and committed:
            return set_flag(row, volume_id, True)
    return None


def has_inline_volumes(properties: Properties) -> bool:
    return any(disk.get("snapshot_id") or disk.get("image") for disk in mapped(properties))


def inline_volumes(row: Object, body: Json) -> list[str]:
    """The volumes that Nova made for the server, which only the server leads to."""
    if "nova_volumes" in row.data:
        return list(row.data["nova_volumes"])
    inline, given = has_inline_volumes(row.properties), given_volumes(row.properties)
    return [volume_id for volume_id in flags(body) if inline and volume_id not in given]


def before_delete(row: Object, body: Json, world: World) -> Write | None:
    """Sets each flag so that the server takes with it what it should, and nothing else."""
    undone = row.surplus or (world.rolling_back and row.born_in >= world.operation.number - 1)
    inline = inline_volumes(row, body)
    for volume_id, flag in flags(body).items():
        if volume_id in inline:
            if undone and not flag:
                return set_flag(row, volume_id, True)
        elif flag and (undone or _is_spared(row, volume_id, world)):
            return set_flag(row, volume_id, False)
    return None


def _is_spared(row: Object, volume_id: str, world: World) -> bool:
    if volume := world.ours(volume_id):
        retained = world.retained(volume) or volume.deletion_policy != "Delete"
        return retained or not world.operation.committed or not world.leaving(volume)
    others = world.holders(Claim(links.VOLUME, volume_id))
    return any(
        other.key != row.key and other.alive and not world.leaving(other) for other in others
    )
