"""Volumes. The mark is the generated name, or a metadata key if the template names the volume."""

import json
from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources import links
from heatproof.resources.base import (
    RESTORING,
    Attribute,
    CloudType,
    Mistakes,
    at_most_one,
    attributes,
    id_of,
    name_of,
)
from heatproof.resources.collections import BACKUPS, SERVERS, SNAPSHOTS, VOLUME_TYPES, VOLUMES
from heatproof.resources.comparing import SAME, Pair, Stray, named
from heatproof.resources.copies import VolumeBackup
from heatproof.resources.world import Refusal, Waiting, World, require
from heatproof.template.schema import FORBID, UPDATE, Boolean, Integer, Map, OnChange, String

_MARK_KEY = "heatproof_mark"
_CINDERS_OWN_KEYS = ("readonly", "attached_mode")
_SOURCES = {
    "image": "imageRef",
    "snapshot_id": "snapshot_id",
    "source_volid": "source_volid",
    "backup_id": "backup_id",
}


def _as_text(field: str) -> Attribute:
    return Attribute("As text, as Heat gives it.", lambda _, body, __: str(body.get(field)))


def _field(field: str) -> Attribute:
    return Attribute(read=lambda _, body, __: body.get(field))


def _metadata(properties: Properties) -> dict[str, str]:
    metadata = properties["metadata"].items()
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in metadata}


class Volume(CloudType):
    name = "OS::Cinder::Volume"
    collection = VOLUMES
    properties = {
        "name": String(on_change=UPDATE),
        "description": String(on_change=UPDATE),
        "size": Integer(on_change=UPDATE, minimum=1, doc="In GiB. It can only grow."),
        "image": String(refers_to="image", old_names=("imageRef",)),
        "snapshot_id": String(refers_to="snapshot"),
        "source_volid": String(refers_to="source volume"),
        "backup_id": String(refers_to="backup", doc="Restoring another backup makes a new volume."),
        "availability_zone": String(),
        "metadata": Map(default={}, on_change=UPDATE),
        "multiattach": Boolean(default=False, doc="Has no effect, as in Heat: the type decides."),
        "read_only": Boolean(on_change=UPDATE),
        "scheduler_hints": Map(),
        "volume_type": String(on_change=UPDATE, refers_to="volume type"),
    }
    attributes = attributes(
        **{
            field: _as_text(field)
            for field in (
                "attachments",
                "availability_zone",
                "bootable",
                "created_at",
                "encrypted",
                "multiattach",
                "size",
                "snapshot_id",
                "source_volid",
                "status",
                "volume_type",
            )
        },
        attachments_list=_field("attachments"),
        display_description=_field("description"),
        display_name=_field("name"),
        metadata=Attribute("As JSON text.", lambda _, body, __: json.dumps(body["metadata"])),
        metadata_values=_field("metadata"),
    )
    deletion_policies = ("Delete", "Retain", "Snapshot")
    replace_if_failed = False
    set_after_create = ("metadata", "read_only")

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from at_most_one(properties, *_SOURCES)
        if not any(map(properties.get, ("size", "snapshot_id", "source_volid", "backup_id"))):
            yield None, "a volume needs a size, unless it comes from a snapshot, volume or backup"

    def unmarked(self, row: Object, body: Json) -> Json:
        metadata = body.get("metadata") or {}
        return {**body, "metadata": {k: v for k, v in metadata.items() if k != _MARK_KEY}}

    def create(self, row: Object, world: World) -> Write | None:
        given = row.properties
        # A restore replaces the metadata, so such a volume is marked by its name, and renamed.
        name = row.default_name if "backup_id" in given else name_of(row)
        by_metadata = name != row.default_name
        plain = ("size", "description", "availability_zone", "volume_type")
        fields = {key: given[key] for key in plain if given.get(key)}
        fields |= {field: given[key] for key, field in _SOURCES.items() if key in given}
        fields["name"] = name
        fields["metadata"] = {**_metadata(given), **({_MARK_KEY: row.mark} if by_metadata else {})}
        hints = (
            {"OS-SCH-HNT:scheduler_hints": given["scheduler_hints"]}
            if given.get("scheduler_hints")
            else {}
        )
        request = VOLUMES.post(fields, "3.47" if "backup_id" in given else None, **hints)
        return Write(
            request, "create the volume", remember={"by_metadata": by_metadata}, creates=True
        )

    def find(self, row: Object, world: World) -> list[str]:
        if row.data.get("by_metadata"):
            hits = world.search(VOLUMES, metadata=json.dumps({_MARK_KEY: row.mark}))
            return [hit["id"] for hit in hits if hit["metadata"].get(_MARK_KEY) == row.mark]
        hits = world.search(VOLUMES, name=row.default_name)
        return [hit["id"] for hit in hits if hit["name"] == row.default_name]

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        # Once it is built, attaching and detaching are the business of whatever holds the link.
        if row.built_in != world.operation.number or body["status"] == "deleting":
            links.await_volume(body)

    def failure(self, row: Object, body: Json) -> str | None:
        failed = body["status"].startswith("error")
        return f"volume {row.id} is in {body['status']}" if failed else None

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        shrinks = key == "size" and isinstance(want.get(key), int) and want[key] < body["size"]
        return FORBID if shrinks else super().effect(key, want, body)

    def why_forbidden(self, key: str, want: Properties, body: Json) -> str:
        return f"volume {body['id']} has {body['size']} GiB and cannot shrink to {want['size']}"

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        return ["an extended volume cannot shrink again"] if "size" in keys else []

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return _update_labels(row, body) or _update_storage(row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        given, metadata = row.properties, _metadata(row.properties)
        have = {
            key: value
            for key, value in body["metadata"].items()
            if key in metadata or key not in (*_CINDERS_OWN_KEYS, _MARK_KEY, "src_backup_id")
        }
        found = {
            "description": body["description"] or "",
            "size": body["size"],
            "read_only": body["metadata"].get("readonly") == "True",
        }
        pairs = {key: Pair(given[key], found[key]) for key in found if key in given}
        pairs["metadata"] = Pair(metadata, have) if metadata else SAME
        return pairs | named(row, body["name"])

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        return links.misplaced(links.VOLUME, body, links.attached_to(body), world)

    def copies(self, row: Object, body: Json) -> list[tuple[str, str]]:
        return [(VolumeBackup.name, id_of(row))]

    def restore(self, row: Object, body: Json, copies: list[Object], world: World) -> Write | None:
        """Cinder restores only into a detached volume. Whatever holds the link makes it again."""
        path = BACKUPS.url(id_of(copies[0]), "/restore")
        request = Request("volume", "POST", path, {"restore": {"volume_id": row.id}})
        does, loses = f"restore volume {row.id}", "the restore overwrites the volume's data"
        write = Write(request, does, settles=(RESTORING,), loses=loses, erases=True)
        return _detach(row, body, world) or write

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        if write := _detach(row, body, world):
            return write
        links.await_volume(body)
        keep_data = row.deletion_policy == "Snapshot" and row.seen is not None and not row.surplus
        return (_back_up(row, body, world) if keep_data else None) or super().delete(
            row, body, world
        )

    def await_gone(self, row: Object, world: World) -> str | None:
        backed_up = "backup_in" in row.data
        return f"its data is in the backup {row.default_name}" if backed_up else None

    def blocker(self, row: Object, world: World) -> str | None:
        snapshots = world.search(SNAPSHOTS, volume_id=id_of(row))
        ids = [snapshot["id"] for snapshot in snapshots if snapshot["volume_id"] == row.id]
        return f"it has snapshots: {', '.join(ids[:3])}" if ids else None

    def delete_loses(self, row: Object) -> str | None:
        return None if row.deletion_policy == "Snapshot" else "the volume's data is destroyed"


def _update_labels(row: Object, body: Json) -> Write | None:
    volume_id = id_of(row)
    labels = {"name": name_of(row), "description": row.properties.get("description", "")}
    differing = {k: v for k, v in labels.items() if k in row.changed and v != (body[k] or "")}
    if "backup_id" in row.properties and body["name"] == row.default_name != labels["name"]:
        differing["name"] = labels["name"]
    if differing:
        does = f"set {', '.join(differing)} of volume {volume_id}"
        return Write(VOLUMES.put(volume_id, differing), does, settles=tuple(differing))
    metadata = _metadata(row.properties)
    have = {
        k: v for k, v in body["metadata"].items() if k in metadata or k not in _CINDERS_OWN_KEYS
    }
    only_marked = not metadata and list(have) == [_MARK_KEY]
    if "metadata" in row.changed and have != metadata and not only_marked:
        request = Request(
            "volume", "PUT", VOLUMES.url(volume_id, "/metadata"), {"metadata": metadata}
        )
        return Write(request, f"set the metadata of volume {volume_id}", settles=("metadata",))
    if "backup_id" in row.properties and row.seen is None and _MARK_KEY in body["metadata"]:
        request = Request("volume", "DELETE", VOLUMES.url(volume_id, f"/metadata/{_MARK_KEY}"))
        return Write(request, f"take its original's mark off volume {volume_id}")
    return None


def _update_storage(row: Object, body: Json, world: World) -> Write | None:
    volume_id, given = id_of(row), row.properties
    if "size" in row.changed and given.get("size", 0) > body["size"]:
        microversion = "3.42" if body["status"] == "in-use" else None
        request = VOLUMES.action(volume_id, "os-extend", {"new_size": given["size"]}, microversion)
        return Write(
            request, f"extend volume {volume_id}", loses="an extended volume cannot shrink again"
        )
    if "volume_type" in row.changed:
        earlier = (
            row.committed.seen["volume_type"] if world.rolling_back and row.committed else None
        )
        wanted = (
            require(world, VOLUME_TYPES, given["volume_type"])["name"]
            if "volume_type" in given
            else earlier
        )
        if wanted and wanted != body["volume_type"]:
            fields = {"new_type": wanted, "migration_policy": "never"}
            return Write(
                VOLUMES.action(volume_id, "os-retype", fields), f"retype volume {volume_id}"
            )
    read_only = given.get("read_only", False)
    if "read_only" in row.changed and read_only != (body["metadata"].get("readonly") == "True"):
        # Cinder takes this only for a detached volume. Whatever holds the link makes it again.
        request = VOLUMES.action(volume_id, "os-update_readonly_flag", {"readonly": read_only})
        does = f"set read_only of volume {volume_id}"
        return _detach(row, body, world) or Write(request, does, settles=("read_only",))
    return None


def _detach(row: Object, body: Json, world: World) -> Write | None:
    volume_id = id_of(row)
    held = [(each["server_id"], each["attachment_id"]) for each in body["attachments"]]
    if body["status"] in ("reserved", "attaching"):
        query = (("volume_id", volume_id),)
        listed = world.fetch(Read("volume", "/attachments", query, "attachments", "3.27")) or {}
        held = [
            (a["instance"], a["id"])
            for a in listed.get("attachments", ())
            if a["volume_id"] == row.id
        ]
    for server_id, attachment_id in held:
        server = world.get(SERVERS, server_id) if server_id else None
        ours = server_id and links.made_by_us(world, Claim(links.VOLUME, volume_id), server_id)
        if server is None and ours:  # Nova can lose a server and leave its attachment behind.
            request = Request(
                "volume", "DELETE", f"/attachments/{attachment_id}", microversion="3.27"
            )
            return Write(request, f"free volume {volume_id} from deleted server {server_id}")
        if not ours:
            raise Refusal(
                f"volume {volume_id} is attached to server {server_id}, outside this stack"
            )
        return links.detach_volume(server, body)
    return None


def _back_up(row: Object, body: Json, world: World) -> Write | None:
    """`deletion_policy: Snapshot` means a backup, since a snapshot would not outlive its volume."""
    hits = world.search(BACKUPS, volume_id=id_of(row))
    backups = [b for b in hits if b["volume_id"] == row.id and b["name"] == row.default_name]
    attempted = row.data.get("backup_in") == world.operation.number
    fresh = [each for each in backups if attempted and each["id"] not in row.data["older_backups"]]
    for backup in fresh:
        if backup["status"] == "available":
            return None
        if backup["status"] == "creating":
            raise Waiting(f"backup {backup['id']}")
    if fresh:
        raise Refusal(
            f"volume {row.id} was kept: backup {fresh[0]['id']} failed "
            f"({fresh[0].get('fail_reason')})"
        )
    remember = {
        "backup_in": world.operation.number,
        "older_backups": [each["id"] for each in backups],
    }
    request = BACKUPS.post({"volume_id": row.id, "name": row.default_name})
    return Write(
        request, f"back up volume {row.id} before deleting it", remember=remember, takes_s=10.0
    )
