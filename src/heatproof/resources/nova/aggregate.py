"""Host aggregates."""

from collections.abc import Iterable

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import id_of
from heatproof.resources.collections import AGGREGATES
from heatproof.resources.comparing import Pair, its_keys, those_held
from heatproof.resources.records import RecordType, ever, map_changes, texts, unchanged
from heatproof.resources.world import World
from heatproof.template.schema import REPLACE, UPDATE, List, Map, OnChange, String

_ZONE = "availability_zone"
_ZONED = "an aggregate cannot lose its zone again"


def _move(row: Object, verb: str, host: str, *, deletes: bool = False) -> Write:
    request = AGGREGATES.action(id_of(row), f"{verb}_host", {"host": host})
    return Write(request, f"{verb} host {host} of aggregate {row.id}", deletes=deletes)


class HostAggregate(RecordType):
    name = "OS::Nova::HostAggregate"
    collection = AGGREGATES
    properties = {
        "name": String(required=True, on_change=UPDATE),
        _ZONE: String(on_change=UPDATE),
        "hosts": List(String(), on_change=UPDATE),
        "metadata": Map(default={}, on_change=UPDATE),
    }
    not_sent = ("hosts", "metadata")
    set_after_create = ("metadata",)
    unique = ("name",)
    marked_by = "name"

    def fields(self, row: Object, world: World) -> Properties:
        return {name: value for name, value in super().fields(row, world).items() if value}

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        """Nova can rename an aggregate's zone, and cannot take it away."""
        clears = key == _ZONE and body[_ZONE] and not want.get(_ZONE)
        return REPLACE if clears else super().effect(key, want, body)

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        gains = _ZONE in keys and want.get(_ZONE) and not row.properties.get(_ZONE)
        return [_ZONED] if gains else []

    def one_way(self, fields: Properties, body: Json) -> str | None:
        return _ZONED if _ZONE in fields and not body[_ZONE] else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        want = row.properties.get("hosts", [])
        for host in ever(row, "hosts"):
            if host in body["hosts"] and host not in want:
                return _move(row, "remove", host)
        zoned = row if row.properties.get(_ZONE) else unchanged(row, _ZONE)
        if write := super().update(zoned, body, world):
            return write
        differing, stale = map_changes(row, "metadata", body["metadata"])
        if changes := differing | dict.fromkeys(key for key in stale if key != _ZONE):
            request = AGGREGATES.action(id_of(row), "set_metadata", {"metadata": changes})
            return Write(request, f"set the metadata of aggregate {row.id}")
        return next((_move(row, "add", host) for host in want if host not in body["hosts"]), None)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        return super().compare(row, body, world) | {
            "hosts": those_held(row.properties.get("hosts", []), body["hosts"]),
            "metadata": its_keys(texts(row.properties["metadata"]), body["metadata"]),
        }

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        if body["hosts"]:
            return _move(row, "remove", body["hosts"][0], deletes=True)
        return super().delete(row, body, world)
