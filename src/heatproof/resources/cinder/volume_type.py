"""Volume types, and their encryption."""

from collections.abc import Iterable
from urllib.parse import quote

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Mistakes, ResourceType, id_of, known
from heatproof.resources.collections import VOLUME_TYPES
from heatproof.resources.comparing import Pair, its_keys, those_held
from heatproof.resources.records import RecordType, ever, map_changes, texts
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String

_ENCRYPTION = ("provider", "control_location", "cipher", "key_size")


class VolumeType(RecordType):
    name = "OS::Cinder::VolumeType"
    collection = VOLUME_TYPES
    properties = {
        "name": String(required=True, on_change=UPDATE),
        "description": String(on_change=UPDATE),
        "is_public": Boolean(default=True, on_change=UPDATE),
        "metadata": Map(on_change=UPDATE, doc="The extra specs."),
        "projects": List(String(refers_to="project"), default=[], on_change=UPDATE),
    }
    not_sent = ("metadata", "projects")
    unique = ("name",)
    keeps_mark = False

    def mistakes(self, properties: Properties) -> Mistakes:
        projects = properties["projects"]
        if isinstance(projects, list) and projects and properties["is_public"] is True:
            yield "projects", "a public volume type has no projects; set is_public to false"

    def first_fields(self, row: Object, world: World) -> Properties:
        fields = self.fields(row, world)
        fields["os-volume-type-access:is_public"] = fields.pop("is_public")
        return {**fields, "extra_specs": texts(row.properties.get("metadata"))}

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        """Access comes first, since only a private type's can be changed."""
        access = None if body["is_public"] else _update_access(row, world)
        return access or super().update(row, body, world) or _update_specs(row, body)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        specs = its_keys(texts(row.properties.get("metadata")), body.get("extra_specs") or {})
        want = row.properties["projects"]
        have = _projects(row, world) if want and not body["is_public"] else want
        pairs = {"metadata": specs, "projects": those_held(want, have)}
        return super().compare(row, body, world) | pairs


def _projects(row: Object, world: World) -> list[str]:
    path = VOLUME_TYPES.url(id_of(row), "/os-volume-type-access")
    listed = world.fetch(Read("volume", path)) or {}
    return [each["project_id"] for each in listed.get("volume_type_access", ())]


def _update_access(row: Object, world: World) -> Write | None:
    id, want, have = id_of(row), row.properties["projects"], _projects(row, world)
    for project in ever(row, "projects"):
        if (project in want) != (project in have):
            verb = "add" if project in want else "remove"
            request = VOLUME_TYPES.action(id, f"{verb}ProjectAccess", {"project": project})
            return Write(request, f"{verb} project {project}'s access to volume type {id}")
    return None


def _update_specs(row: Object, body: Json) -> Write | None:
    differing, stale = map_changes(row, "metadata", body.get("extra_specs") or {})
    path = VOLUME_TYPES.url(id_of(row), "/extra_specs")
    does = f"change the extra specs of volume type {row.id}"
    if differing:
        return Write(Request("volume", "POST", path, {"extra_specs": differing}), does)
    if stale:
        return Write(Request("volume", "DELETE", f"{path}/{quote(stale[0], safe='')}"), does)
    return None


class EncryptedVolumeType(ResourceType):
    """It has no room for a mark. A volume type has one or none, so that is its identity."""

    name = "OS::Cinder::EncryptedVolumeType"
    properties = {
        "volume_type": String(required=True, refers_to="volume type"),
        "provider": String(required=True, on_change=UPDATE),
        "control_location": String(
            default="front-end", allowed=("front-end", "back-end"), on_change=UPDATE
        ),
        "cipher": String(allowed=("aes-xts-plain64", "aes-cbc-essiv"), on_change=UPDATE),
        "key_size": Integer(on_change=UPDATE),
    }
    is_link = True

    def derived_id(self, properties: Properties) -> str | None:
        volume_type = properties.get("volume_type")
        return f"{volume_type}:encryption" if known(volume_type) else None

    def physical_id(self, row: Object) -> str | None:
        return row.id and row.properties["volume_type"]

    def read(self, row: Object, world: World) -> Json:
        return world.fetch(Read("volume", _path(row))) or None

    def create(self, row: Object, world: World) -> Write | None:
        volume_type = row.properties["volume_type"]
        if not row.create_in_doubt and self.read(row, world):
            raise Refusal(f"volume type {volume_type} is encrypted already, and not by this stack")
        request = Request("volume", "POST", _path(row), {"encryption": _differing(row, {})})
        return Write(request, f"encrypt volume type {volume_type}", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        body = self.read(row, world)
        return [self.created_id(row, None)] if body and not _differing(row, body) else []

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        fields = {key: value for key, value in _differing(row, body).items() if key in row.changed}
        request = Request("volume", "PUT", _path(row, "/provider"), {"encryption": fields})
        does = f"change the encryption of volume type {row.properties['volume_type']}"
        return Write(request, does) if fields else None

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        volume_type = properties.get("volume_type", "")
        return [Claim("encryption of volume type", volume_type)] if known(volume_type) else []

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        does = f"remove the encryption of volume type {row.properties['volume_type']}"
        return Write(Request("volume", "DELETE", _path(row, "/provider")), does, deletes=True)


def _path(row: Object, tail: str = "") -> str:
    return VOLUME_TYPES.url(row.properties["volume_type"], f"/encryption{tail}")


def _differing(row: Object, body: Json) -> Properties:
    want = row.properties
    return {key: want.get(key) for key in _ENCRYPTION if want.get(key) != body.get(key)}
