"""What the objects of the network service have in common."""

from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Mistakes, id_of
from heatproof.resources.collections import PORTS, Collection
from heatproof.resources.comparing import SAME, Pair, loosely
from heatproof.resources.records import RecordType
from heatproof.resources.world import Refusal, Waiting, World
from heatproof.template.schema import UPDATE, Boolean, List, Map, String

NAME = String(on_change=UPDATE)
TAGS = List(String(), on_change=UPDATE)
VALUE_SPECS = Map(default={}, on_change=UPDATE, doc="Further fields for the request.")
ADMIN_STATE_UP = Boolean(default=True, on_change=UPDATE)
QOS_POLICY = String(on_change=UPDATE, refers_to="QoS policy")


class NeutronType(RecordType):
    set_after_create: ClassVar[tuple[str, ...]] = ("tags", "description", "value_specs")

    def mistakes(self, properties: Properties) -> Mistakes:
        specs = properties.get("value_specs")
        if isinstance(specs, dict):
            for key in specs:
                if key in ("shared", "tenant_id") or key in (self.properties or ()):
                    yield "value_specs", f"{key} is not allowed in value_specs"

    def is_field(self, key: str) -> bool:
        return key not in ("tags", "value_specs", *self.not_sent)

    def fields(self, row: Object, world: World) -> Properties:
        return {**super().fields(row, world), **row.properties.get("value_specs", {})}

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        return world.search(self.home(row), **mark)

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        status = body.get("status") or ""
        if status in ("BUILD", "ALLOCATING") or status.startswith("PENDING"):
            raise Waiting(f"{self.collection.noun} {row.id} ({status})")

    def failure(self, row: Object, body: Json) -> str | None:
        failed = body.get("status") in ("ERROR", "DEGRADED")
        return f"{self.collection.noun} {row.id} is in {body['status']}" if failed else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return super().update(row, body, world) or self._update_tags(row, body)

    def compared(self, row: Object) -> list[str]:
        names = super().compared(row)
        if "value_specs" in row.changed:
            specs = [each.get("value_specs", {}) for each in (row.properties, *row.past)]
            for name in dict.fromkeys(name for each in specs for name in each):
                if name == "description" or any(s.get(name) != specs[0].get(name) for s in specs):
                    names.append(name)
        return names

    def settled(self, row: Object) -> tuple[str, ...]:
        return tuple(key for key in row.changed if key not in ("tags", *self.not_sent))

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs, given = super().compare(row, body, world), row.properties
        if "tags" in given and "tags" in body:
            pairs["tags"] = Pair(sorted(set(given["tags"])), sorted(body["tags"]))
        if any("target_tenant" in each.properties for each in world.rows(("needs", id_of(row)))):
            pairs |= dict.fromkeys(("shared", "router_external"), SAME)  # An RBAC policy decides.
        return pairs | {"value_specs": self._compare_specs(row, body)}

    def _compare_specs(self, row: Object, body: Json) -> Pair:
        shown, specs = self.unmarked(row, body), row.properties.get("value_specs", {})
        found = {key: loosely(want, shown.get(key, want)).found for key, want in specs.items()}
        if not (fields := {key: want for key, want in specs.items() if found[key] != want}):
            return SAME
        home = self.home(row)
        does = f"set {', '.join(fields)} of {home.noun} {row.id}"
        return Pair(specs, found, Write(home.put(id_of(row), fields), does))

    def _update_tags(self, row: Object, body: Json) -> Write | None:
        tags = row.properties.get("tags", [])
        if "tags" not in row.changed or set(tags) == set(body.get("tags", ())):
            return None
        path = self.collection.url(id_of(row), "/tags")
        request = Request("network", "PUT", path, {"tags": list(dict.fromkeys(tags))})
        return Write(request, f"tag {self.collection.noun} {row.id}", settles=("tags",))


class InnerType(NeutronType):
    """An object in a collection under another object, which `parent` names."""

    parent: ClassVar[tuple[str, Collection]]

    def home(self, row: Object) -> Collection:
        key, outer = self.parent
        if row.external:
            raise Refusal(f"external_id cannot name a {self.collection.noun}: it has no {key}")
        return replace(self.collection, path=outer.url(row.properties[key], self.collection.path))

    def is_field(self, key: str) -> bool:
        return key != self.parent[0] and super().is_field(key)

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        return world.search(self.home(row))


def place_on_agents(
    row: Object,
    world: World,
    keys: tuple[str, ...],
    agents_path: str,
    hosted_path: str,
    id_field: str,
) -> Write | None:
    """Moves a network or router to the agents that `keys` name. It takes an administrator."""
    if not any(key in keys for key in row.changed):
        return None
    given: Json = next((row.properties[key] for key in keys if row.properties.get(key)), [])
    wanted = [given] if isinstance(given, str) else given
    hosting = [each["id"] for each in world.fetch(Read("network", agents_path))["agents"]]
    for agent in hosting:
        if agent not in wanted:
            request = Request("network", "DELETE", f"/agents/{agent}/{hosted_path}/{row.id}")
            return Write(request, f"take {row.id} off agent {agent}")
    for agent in wanted:
        if agent not in hosting:
            path = f"/agents/{quote(agent, safe='')}/{hosted_path}"
            return Write(Request("network", "POST", path, {id_field: row.id}), f"use agent {agent}")
    return None


def ports_in_the_way(ports: list[Json]) -> str | None:
    ports = [port for port in ports if port["device_owner"] != "network:dhcp"]
    named = [
        f"port {port['id']}" + (f" of {port['device_id']}" if port["device_id"] else "")
        for port in ports[:3]
    ]
    more = f" and {len(ports) - 3} more" if len(ports) > 3 else ""
    return f"it is used by {', '.join(named)}{more}" if ports else None


def ports_where(world: World, field: str, value: str) -> list[Json]:
    return [port for port in world.search(PORTS, **{field: value}) if port[field] == value]
