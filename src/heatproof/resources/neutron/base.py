"""What the objects of the network service have in common.

The mark goes in `description`, unless the template sets that and the generated name is in use.
"""

from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType, Mistakes, id_of, mark_text, name_of
from heatproof.resources.collections import PORTS
from heatproof.resources.world import Waiting, World
from heatproof.template.schema import UPDATE, Boolean, List, Map, String

NAME = String(on_change=UPDATE)
TAGS = List(String(), on_change=UPDATE)
VALUE_SPECS = Map(default={}, on_change=UPDATE, doc="Further fields for the request.")
ADMIN_STATE_UP = Boolean(default=True, on_change=UPDATE)
QOS_POLICY = String(on_change=UPDATE, refers_to="QoS policy")


class NeutronType(CloudType):
    renamed: ClassVar[Mapping[str, str]] = {}  # The API's name for a property, where it differs.
    not_sent: ClassVar[tuple[str, ...]] = ()  # Properties that are not fields of the object.
    cleared: ClassVar[Mapping[str, Json]] = {}  # What a field is set to when it is left out again.
    set_after_create: ClassVar[tuple[str, ...]] = ("tags", "description", "value_specs")

    def mistakes(self, properties: Properties) -> Mistakes:
        specs = properties.get("value_specs")
        if isinstance(specs, dict):
            for key in specs:
                if key in ("shared", "tenant_id") or key in (self.properties or ()):
                    yield "value_specs", f"{key} is not allowed in value_specs"

    def fields(self, row: Object, world: World) -> Properties:
        """The object's fields, as the template has them."""
        fields = {
            self.renamed.get(key, key): value
            for key, value in row.properties.items()
            if key not in ("tags", "value_specs", *self.not_sent)
        }
        if "name" in (self.properties or ()):
            fields["name"] = name_of(row)
        return {**fields, **row.properties.get("value_specs", {})}

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        """What the field would be had the template never set it."""
        return {"description": "", **self.cleared}.get(field, body.get(field))

    def create(self, row: Object, world: World) -> Write | None:
        fields = self.fields(row, world)
        by_name = "description" in fields and fields.get("name") == row.default_name
        if not by_name:
            fields["description"] = mark_text(row)
        remember = {"marked_by": "name" if by_name else "description"}
        does = f"create the {self.collection.noun}"
        return Write(self.collection.post(fields), does, remember=remember, creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        field = row.data.get("marked_by", "description")
        mark = row.default_name if field == "name" else mark_text(row)
        hits = world.search(self.collection, **{field: mark})
        return [hit["id"] for hit in hits if hit.get(field) == mark]

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**body, "description": ""} if body.get("description") == mark_text(row) else body

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        status = body.get("status") or ""
        if status in ("BUILD", "ALLOCATING") or status.startswith("PENDING"):
            raise Waiting(f"{self.collection.noun} {row.id} ({status})")

    def failure(self, row: Object, body: Json) -> str | None:
        failed = body.get("status") in ("ERROR", "DEGRADED")
        return f"{self.collection.noun} {row.id} is in {body['status']}" if failed else None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return self._update_fields(row, body, world) or self._update_tags(row, body)

    def compared(self, row: Object) -> list[str]:
        """The fields that the changed properties stand for."""
        skipped = ("tags", "value_specs", *self.not_sent)
        names = [self.renamed.get(key, key) for key in row.changed if key not in skipped]
        if "value_specs" in row.changed:
            specs = [each.get("value_specs", {}) for each in (row.properties, *row.past)]
            for name in dict.fromkeys(name for each in specs for name in each):
                if name == "description" or any(s.get(name) != specs[0].get(name) for s in specs):
                    names.append(name)
        return names

    def _update_fields(self, row: Object, body: Json, world: World) -> Write | None:
        keys = tuple(key for key in row.changed if key not in ("tags", *self.not_sent))
        names = self.compared(row)
        if not names:
            return None
        fields, shown, differing = self.fields(row, world), self.unmarked(row, body), {}
        for name in names:
            if name in fields:
                value = fields[name]
            elif world.rolling_back and row.committed:
                value = self.unmarked(row, row.committed.seen).get(name)
            else:
                value = self.default(name, row, shown, world)
            if not agrees(value, shown.get(name)):
                differing[name] = value
        if not differing:
            return None
        request = self.collection.put(id_of(row), differing)
        does = f"set {', '.join(differing)} of {self.collection.noun} {row.id}"
        return Write(request, does, settles=keys, shows=self.collection.item(id_of(row)))

    def _update_tags(self, row: Object, body: Json) -> Write | None:
        tags = row.properties.get("tags", [])
        if "tags" not in row.changed or set(tags) == set(body.get("tags", ())):
            return None
        path = self.collection.url(id_of(row), "/tags")
        request = Request("network", "PUT", path, {"tags": list(dict.fromkeys(tags))})
        return Write(request, f"tag {self.collection.noun} {row.id}", settles=("tags",))


def agrees(want: Json, have: Json) -> bool:
    """Whether the cloud's value is the wanted one, apart from parts that the cloud filled in."""
    if isinstance(want, dict) and isinstance(have, dict):
        return bool(want) == bool(have) and all(agrees(v, have.get(k)) for k, v in want.items())
    if isinstance(want, list) and isinstance(have, list):
        if want and isinstance(want[0], dict):  # Neutron keeps no order among these.
            return len(want) == len(have) and all(any(agrees(w, h) for h in have) for w in want)
        return want == have
    return bool(want == have or (want in (None, "", [], {}) and have in (None, "", [], {})))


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
