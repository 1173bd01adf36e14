"""Trunks. A port is in one trunk at a time, as its parent or as a subport."""

from collections.abc import Iterable

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, Release, attributes, id_of, known
from heatproof.resources.collections import TRUNKS
from heatproof.resources.comparing import Pair, those_held
from heatproof.resources.link_sets import listed
from heatproof.resources.neutron.base import NAME, NeutronType
from heatproof.resources.records import ever
from heatproof.resources.world import World
from heatproof.template.schema import FORBID, UPDATE, Boolean, Integer, List, Map, String

_SUBPORT = {
    "port": String(required=True, refers_to="port"),
    "segmentation_type": String(required=True, allowed=("vlan",)),
    "segmentation_id": Integer(required=True, minimum=1, maximum=4094),
}


def _wanted(row: Object) -> list[Json]:
    return [
        {"port_id" if key == "port" else key: value for key, value in each.items()}
        for each in listed(row.properties, "sub_ports")
    ]


def _change(row: Object, verb: str, entries: list[Json]) -> Write:
    path = TRUNKS.url(id_of(row), f"/{verb}_subports")
    request = Request("network", "PUT", path, {"sub_ports": entries})
    return Write(request, f"{verb} subports of trunk {row.id}", releases=verb == "remove")


def _update_subports(row: Object, body: Json) -> Write | None:
    wanted, ours = _wanted(row), [each["port"] for each in ever(row, "sub_ports")]
    fields = ("port_id", "segmentation_type", "segmentation_id")
    held = [{field: each[field] for field in fields} for each in body["sub_ports"]]
    if going := [
        each["port_id"] for each in held if each["port_id"] in ours and each not in wanted
    ]:
        return _change(row, "remove", [{"port_id": each} for each in going])
    coming = [each for each in wanted if each not in held]
    return _change(row, "add", coming) if coming else None


def _enable(row: Object, body: Json) -> Write | None:
    request = TRUNKS.put(id_of(row), {"admin_state_up": True})
    write = Write(request, f"enable trunk {row.id}", remember={"enabled": True})
    return None if body["admin_state_up"] else write


class Trunk(NeutronType):
    name = "OS::Neutron::Trunk"
    collection = TRUNKS
    properties = {
        "name": NAME,
        "port": String(required=True, on_change=FORBID, refers_to="port"),
        "sub_ports": List(Map(_SUBPORT), on_change=UPDATE),
        "description": String(on_change=UPDATE),
        "admin_state_up": Boolean(on_change=UPDATE),
    }
    attributes = attributes(port_id=Attribute(follows=()))
    renamed = {"port": "port_id"}
    not_sent = ("sub_ports",)
    cleared = {"admin_state_up": True}

    def first_fields(self, row: Object, world: World) -> Properties:
        return {**self.fields(row, world), "sub_ports": _wanted(row)}

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        """The subports of a disabled trunk cannot change, so it is enabled meanwhile."""
        if subports := _update_subports(row, body):
            return _enable(row, body) or subports
        if row.properties.get("admin_state_up") is False and row.data.get("enabled"):
            row = replace(row, changed=(*row.changed, "admin_state_up"))
        return super().update(row, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """Neutron does not delete a disabled trunk."""
        return _enable(row, body) or super().delete(row, body, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        held = [{"port": each["port_id"], **each} for each in body["sub_ports"]]
        held = [{key: each[key] for key in _SUBPORT} for each in held]
        wanted = listed(row.properties, "sub_ports")
        subports = those_held(wanted, held)
        if extra := wanted and [each for each in held if each not in wanted]:
            undo = _change(row, "remove", [{"port_id": each["port"]} for each in extra])
            subports = Pair(wanted, [*subports.found, *extra], _enable(row, body) or undo)
        return super().compare(row, body, world) | {"sub_ports": subports}

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        entries = [properties, *listed(properties, "sub_ports")]
        ports = [each.get("port", "") for each in entries if isinstance(each, dict)]
        return [Claim("trunked port", port) for port in ports if known(port)]

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return bool(claim.scope != body["port_id"])

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        if not self.can_release(row, claim, body):
            return Release.BY_DELETING
        held = any(each["port_id"] == claim.scope for each in body["sub_ports"])
        removal = _change(row, "remove", [{"port_id": claim.scope}])
        return _enable(row, body) or removal if held else None
