"""Flavors. The id is made from the mark, which goes in the description if the id is given."""

from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import (
    Attribute,
    CloudType,
    attributes,
    id_of,
    known,
    mark_as_id,
    mark_text,
    name_of,
    without_mark,
)
from heatproof.resources.collections import FLAVORS
from heatproof.resources.comparing import Pair, its_keys, those_held
from heatproof.resources.records import ever, map_changes, texts
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, Number, String

_FULL = replace(FLAVORS, microversion="2.61")  # With the description and the extra specs.
_PUBLIC = "os-flavor-access:is_public"
_FIELDS = {
    **{key: key for key in ("ram", "vcpus", "disk", "swap", "rxtx_factor")},
    "ephemeral": "OS-FLV-EXT-DATA:ephemeral",
    "is_public": _PUBLIC,
}


class Flavor(CloudType):
    name = "OS::Nova::Flavor"
    collection = FLAVORS
    properties = {
        "name": String(),
        "flavorid": String(),
        **dict.fromkeys(("ram", "vcpus"), Integer(required=True)),
        **dict.fromkeys(("disk", "ephemeral", "swap"), Integer(default=0)),
        "rxtx_factor": Number(default=1.0),
        "is_public": Boolean(default=True),
        "extra_specs": Map(on_change=UPDATE),
        "tenants": List(
            String(refers_to="project"),
            default=[],
            on_change=UPDATE,
            doc="Who may use a private flavor. Without it, the stack's project.",
        ),
    }
    attributes = attributes(
        "extra_specs", is_public=Attribute(read=lambda row, body, _: body[_PUBLIC], follows=())
    )
    set_after_create = ("extra_specs",)

    def derived_id(self, properties: Properties) -> str | None:
        return _chosen_id(properties)

    def create(self, row: Object, world: World) -> Write | None:
        fields = {field: row.properties[key] for key, field in _FIELDS.items()}
        fields |= {"name": name_of(row), "id": mark_as_id(row)}
        if chosen := _chosen_id(row.properties):
            fields |= {"id": chosen, "description": mark_text(row)}
        return Write(FLAVORS.post(fields, _FULL.microversion), "create the flavor", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        chosen = _chosen_id(row.properties)
        body = world.get(_FULL, chosen or mark_as_id(row))
        return (
            [body["id"]] if body and (not chosen or body["description"] == mark_text(row)) else []
        )

    def read(self, row: Object, world: World) -> Json:
        """An id can be used again, but a flavor's sizes never change."""
        body = world.get(_FULL, id_of(row))
        sizes = () if row.external or not body else ("ram", "vcpus", "disk")
        return body if all(body[key] == row.properties[key] for key in sizes) else None

    def unmarked(self, row: Object, body: Json) -> Json:
        return without_mark(body)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        differing, stale = map_changes(row, "extra_specs", body["extra_specs"])
        path, does = FLAVORS.url(id_of(row), "/os-extra_specs"), f"change flavor {row.id}'s specs"
        if differing:
            return Write(Request("compute", "POST", path, {"extra_specs": differing}), does)
        if stale:
            return Write(Request("compute", "DELETE", f"{path}/{quote(stale[0], safe='')}"), does)
        return None if body[_PUBLIC] else _update_access(row, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        want = row.properties["tenants"] or [world.project_id]
        return {
            "extra_specs": its_keys(texts(row.properties.get("extra_specs")), body["extra_specs"]),
            "tenants": those_held(want, want if body[_PUBLIC] else _tenants(row, world)),
        }

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        keys = {"flavor name": properties.get("name"), "flavor id": _chosen_id(properties)}
        return [Claim(kind, str(value)) for kind, value in keys.items() if known(value)]


def _chosen_id(properties: Properties) -> str | None:
    given = properties.get("flavorid")
    return given if known(given) and given != "auto" else None


def _tenants(row: Object, world: World) -> list[str]:
    listed = world.fetch(Read("compute", FLAVORS.url(id_of(row), "/os-flavor-access"))) or {}
    return [each["tenant_id"] for each in listed.get("flavor_access", ())]


def _update_access(row: Object, world: World) -> Write | None:
    id, have = id_of(row), _tenants(row, world)
    want = row.properties["tenants"] or [world.project_id]
    had = [*ever(row, "tenants"), *(world.project_id for each in row.past if not each["tenants"])]
    for project in [*want, *had]:
        if (project in want) != (project in have):
            verb = "add" if project in want else "remove"
            request = FLAVORS.action(id, f"{verb}TenantAccess", {"tenant": project})
            return Write(request, f"{verb} project {project}'s access to flavor {id}")
    return None
