"""An image that Glance fetches from a URL.

The id is made from the mark, which goes in a property if the id is given.
"""

from urllib.parse import quote

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType, Mistakes, id_of, known, mark_as_id, name_of
from heatproof.resources.collections import IMAGES
from heatproof.resources.comparing import Pair, its_keys, named, those_held
from heatproof.resources.records import ever, map_changes, texts
from heatproof.resources.world import Waiting, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String

_MARK_KEY = "heatproof_mark"
_AMAZON = ("ami", "ari", "aki")
_DISKS = (*_AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop")
_UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_NOT_FIELDS = ("location", "active", "members", "extra_properties")


def _fields(row: Object) -> Properties:
    given = {k: v for k, v in row.properties.items() if k not in _NOT_FIELDS and v != ""}
    tags = sorted({*map(str, given.get("tags", ()))})
    return {
        **texts(row.properties["extra_properties"]),
        **given,
        "name": name_of(row),
        "tags": tags,
    }


def _patch(row: Object, values: Properties, removed: list[str]) -> Request:
    def path(name: str) -> str:
        return "/" + name.replace("~", "~0").replace("/", "~1")

    # In Glance's JSON patch, "add" also replaces.
    changes = [{"op": "add", "path": path(name), "value": value} for name, value in values.items()]
    changes += [{"op": "remove", "path": path(name)} for name in removed]
    return Request("image", "PATCH", IMAGES.url(id_of(row)), changes)


class WebImage(CloudType):
    name = "OS::Glance::WebImage"
    collection = IMAGES
    properties = {
        "name": String(),
        "id": String(),
        "location": String(required=True, doc="The URL that Glance fetches."),
        "disk_format": String(required=True, allowed=_DISKS),
        "container_format": String(
            required=True, allowed=(*_AMAZON, "bare", "ovf", "ova", "docker")
        ),
        **dict.fromkeys(("min_disk", "min_ram"), Integer(default=0, minimum=0)),
        **dict.fromkeys(
            ("architecture", "os_distro", "os_version", "owner"), String(on_change=UPDATE)
        ),
        **dict.fromkeys(("kernel_id", "ramdisk_id"), String(pattern=_UUID, on_change=UPDATE)),
        "active": Boolean(default=True, on_change=UPDATE),
        "extra_properties": Map(default={}, on_change=UPDATE),
        "members": List(String(), on_change=UPDATE),
        "protected": Boolean(default=False, on_change=UPDATE, doc="It then cannot be deleted."),
        "tags": List(on_change=UPDATE),
        "visibility": String(
            default="private",
            allowed=("public", "private", "community", "shared"),
            on_change=UPDATE,
        ),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        container, disk = properties["container_format"], properties["disk_format"]
        if container in _AMAZON and known(disk) and disk != container:
            yield "disk_format", f"the container format {container} needs the same disk format"
        visibility = properties["visibility"]
        if properties.get("members") and known(visibility) and visibility != "shared":
            yield "members", "only an image whose visibility is shared has members"

    def derived_id(self, properties: Properties) -> str | None:
        return properties["id"] if known(properties.get("id")) else None

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply["id"])

    def create(self, row: Object, world: World) -> Write | None:
        fields = _fields(row)
        fields |= {_MARK_KEY: row.mark} if "id" in fields else {"id": mark_as_id(row)}
        return Write(
            Request("image", "POST", IMAGES.path, fields), "create the image", creates=True
        )

    def find(self, row: Object, world: World) -> list[str]:
        chosen = row.properties.get("id")
        body = world.get(IMAGES, chosen or mark_as_id(row))
        return [body["id"]] if body and (not chosen or body.get(_MARK_KEY) == row.mark) else []

    def unmarked(self, row: Object, body: Json) -> Json:
        return {key: value for key, value in body.items() if key != _MARK_KEY}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        busy = body["status"] == "queued" and body.get("os_glance_importing_to_stores")
        if busy or body["status"] in ("saving", "uploading", "importing"):
            raise Waiting(f"Glance to fetch image {row.id}")

    def failure(self, row: Object, body: Json) -> str | None:
        gave_up = body["status"] == "queued" and body.get("os_glance_failed_import")
        failed = gave_up or body["status"] == "killed"
        return f"Glance could not fetch image {row.id} from its location" if failed else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        id = id_of(row)
        if body["status"] == "queued":
            method = {"name": "web-download", "uri": row.properties["location"]}
            request = Request("image", "POST", IMAGES.url(id, "/import"), {"method": method})
            return Write(request, f"have Glance fetch image {id}", takes_s=30.0)
        if row.properties["active"] != (body["status"] == "active") and (
            "active" in row.changed or row.seen is None
        ):
            verb = "reactivate" if row.properties["active"] else "deactivate"
            request = Request("image", "POST", IMAGES.url(id, f"/actions/{verb}"))
            return Write(request, f"{verb} image {id}")
        # Members come first, since only a shared image's can be changed.
        members = _update_members(row, world) if body["visibility"] == "shared" else None
        return members or _update_fields(row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        given, have = row.properties, {**body, "tags": sorted(body["tags"])}
        pairs = {k: Pair(want, have.get(k)) for k, want in _fields(row).items() if k in given}
        pairs["active"] = Pair(given["active"], body["status"] == "active")
        pairs["extra_properties"] = its_keys(texts(given["extra_properties"]), body)
        if given.get("members") and body["visibility"] == "shared":
            pairs["members"] = those_held(given["members"], _members(row, world))
        return pairs | named(row, body["name"])

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """Protection stops no rollback, and does not hold for an image that was never built."""
        if body["protected"] and (row.surplus or world.rolling_back or row.seen is None):
            does = f"lift the protection of image {row.id}"
            return Write(_patch(row, {"protected": False}, []), does, deletes=True)
        return super().delete(row, body, world)

    def delete_loses(self, row: Object) -> str | None:
        return "the image's data is lost"


def _update_fields(row: Object, body: Json, world: World) -> Write | None:
    want, have = {"owner": world.project_id, **_fields(row)}, {**body, "tags": sorted(body["tags"])}
    values, removed = map_changes(row, "extra_properties", body)
    for key in row.changed:
        if key in want and want[key] != have.get(key):
            values[key] = want[key]
        elif key not in (*want, *_NOT_FIELDS) and key in have:
            removed.append(key)
    if not values and not removed:
        return None
    return Write(_patch(row, values, removed), f"change image {row.id}")


def _members(row: Object, world: World) -> list[str]:
    listed = world.fetch(Read("image", IMAGES.url(id_of(row), "/members"))) or {}
    return [each["member_id"] for each in listed.get("members", ())]


def _update_members(row: Object, world: World) -> Write | None:
    path, want = IMAGES.url(id_of(row), "/members"), row.properties.get("members", [])
    have = _members(row, world)
    for member in ever(row, "members"):
        if member in want and member not in have:
            request = Request("image", "POST", path, {"member": member})
            return Write(request, f"share image {row.id} with {member}")
        if member in have and member not in want:
            request = Request("image", "DELETE", f"{path}/{quote(member, safe='')}")
            return Write(request, f"stop sharing image {row.id} with {member}")
    return None
