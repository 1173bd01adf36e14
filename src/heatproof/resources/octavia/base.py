"""What a load balancer and its parts share.

Octavia takes one change to a load balancer at a time. So each write names the load balancer as
its `turn`, and whoever has written waits until that is at rest again. Nobody else reads its
status, which keeps the work linear however many members are waiting. A change by someone else
shows as a refused write, which is then waited out in the same way.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import id_of, mark_text
from heatproof.resources.collections import (
    L7_POLICIES,
    L7_RULES,
    LISTENERS,
    LOAD_BALANCERS,
    MEMBERS,
    MONITORS,
    POOLS,
    Collection,
)
from heatproof.resources.records import RecordType
from heatproof.resources.world import Obstacle, Refusal, Waiting, World
from heatproof.template.schema import UPDATE, Boolean, String

NAME = String(on_change=UPDATE)
DESCRIPTION = String(default="", on_change=UPDATE)
ADMIN_STATE_UP = Boolean(default=True, on_change=UPDATE)
STATUS = "provisioning_status"
# For each kind: the fields that list what Octavia deletes with it.
_INSIDE = {
    LOAD_BALANCERS: {"listeners": LISTENERS, "pools": POOLS},
    LISTENERS: {"l7policies": L7_POLICIES},
    POOLS: {"members": MEMBERS, "healthmonitor_id": MONITORS},
    L7_POLICIES: {"rules": L7_RULES},
}


class Balanced(RecordType):
    """Its mark is its generated name or, if it has none, a tag."""

    # The properties that may name what it is in, best first.
    parents: ClassVar[tuple[tuple[str, Collection], ...]] = ()
    has_name: ClassVar[bool] = True
    set_after_create = ()

    def fields(self, row: Object, world: World) -> Properties:
        """Octavia takes an empty text for a mistake, where a template means "none"."""
        fields = super().fields(row, world)
        return {name: each for name, each in fields.items() if each != "" or name == "description"}

    # Taking turns

    def balancer_id(self, row: Object, world: World) -> str | None:
        """None if what it is in has gone."""
        if "balancer" in row.data:
            return str(row.data["balancer"])
        for key, collection in self.parents:
            if id := row.properties.get(key):
                return _balancer_of(collection, id, world)
        return None

    def _await_balancer(self, row: Object, world: World) -> Json:
        id = self.balancer_id(row, world)
        balancer = world.get(LOAD_BALANCERS, id) if id else None
        if balancer and balancer[STATUS].startswith("PENDING"):
            raise Waiting(f"load balancer {id} ({balancer[STATUS]})")
        return balancer

    def _broken(self, row: Object, world: World) -> tuple[Collection, str] | None:
        """What is in ERROR and so refuses all changes to it. Waits while anything is pending."""
        if row.intent is None:
            return None
        balancer = self._await_balancer(row, world)
        if balancer is None or balancer["id"] == row.id:
            return None
        if balancer[STATUS] == "ERROR":
            return LOAD_BALANCERS, balancer["id"]
        key, outer = self.parents[0]
        if row.intent.outcome is Outcome.BUSY and outer in (POOLS, L7_POLICIES):
            body = world.get(outer, row.properties[key])
            return (outer, body["id"]) if body and body[STATUS] == "ERROR" else None
        return None

    def in_turn(self, write: Write, row: Object, world: World) -> Write:
        broken = self._broken(row, world)
        if broken and row.intent and row.intent.outcome is Outcome.BUSY:
            collection, id = broken
            why = f"{collection.noun} {id} is in ERROR, and takes no change to its parts"
            outer = world.ours(id)
            if write.deletes and outer and world.leaving(outer) and not world.retained(outer):
                raise Obstacle(outer, why)
            raise Refusal(f"could not {write.does}: {why}")
        turn = self.balancer_id(row, world)
        return replace(
            write, turn=turn, remember=write.remember | ({"balancer": turn} if turn else {})
        )

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        id = self.balancer_id(row, world)
        return super().learn(row, body, world) | ({"balancer": id} if id else {})

    # Creating and reading

    def create(self, row: Object, world: World) -> Write | None:
        fields = self.first_fields(row, world)
        if self.has_name:
            fields.setdefault("name", row.default_name)
        field = "name" if fields.get("name") == row.default_name else "tags"
        if field == "tags":
            fields["tags"] = [mark_text(row)]
        write = Write(
            self.home(row).post(fields), f"create the {self.collection.noun}",
            remember={"marked_by": field}, creates=True,
        )  # fmt: skip
        return self.in_turn(write, row, world)

    def find(self, row: Object, world: World) -> list[str]:
        if row.data.get("marked_by") == "tags":
            hits = world.search(self.home(row), tags=mark_text(row))
            return [hit["id"] for hit in hits if mark_text(row) in hit["tags"]]
        hits = world.search(self.home(row), name=row.default_name)
        return [hit["id"] for hit in hits if hit["name"] == row.default_name]

    def read(self, row: Object, world: World) -> Json:
        body = super().read(row, world)
        return None if body and body[STATUS] == "DELETED" else body

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**body, "tags": [tag for tag in body.get("tags") or () if tag != mark_text(row)]}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        """It is also PENDING_UPDATE while a part of it changes, which is no reason to wait."""
        status, is_own = body[STATUS], row.intent is not None or row.seen is None
        balancer = self._await_balancer(row, world) if is_own else None
        if status.startswith("PENDING") and (is_own or status != "PENDING_UPDATE"):
            if balancer and balancer[STATUS] == "ERROR":
                raise Refusal(f"load balancer {balancer['id']} is in ERROR")
            raise Waiting(f"{self.collection.noun} {row.id} ({status})")

    def failure(self, row: Object, body: Json) -> str | None:
        return f"{self.collection.noun} {row.id} is in ERROR" if body[STATUS] == "ERROR" else None

    # Changing

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        write = super().update(row, body, world)
        return write and self.in_turn(write, row, world)

    def repair(self, row: Object, body: Json, world: World) -> Write | None:
        """A part that failed takes another change, and is well again if that succeeds."""
        return self.update(row, body, world) if self.parents else None

    # Deleting

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        noun, id = self.collection.noun, id_of(row)
        if body[STATUS] == "PENDING_DELETE" and not self._broken(row, world):
            raise Waiting(f"{noun} {id} (PENDING_DELETE)")
        request, is_empty = self.home(row).delete(id), True
        for collection, inner_id in _inside(self.collection, body, world):
            inner = world.ours(inner_id)
            if inner is None or inner.state is State.RETAINED or world.retained(inner):
                whose = "is to be retained" if inner else "is not this stack's"
                why = f"{collection.noun} {inner_id} would go with it, and {whose}"
                raise Refusal(f"could not delete {noun} {id}: {why}")
            is_empty &= not inner.alive
        if self.collection is LOAD_BALANCERS and not is_empty:
            request = self.collection.delete(id, "?cascade=true")
        return self.in_turn(Write(request, f"delete {noun} {id}", deletes=True), row, world)

    def await_gone(self, row: Object, world: World) -> str | None:
        if row.intent:
            self._await_balancer(row, world)
        return None


class Inner(Balanced):
    """One whose path starts with that of its parent."""

    def home(self, row: Object) -> Collection:
        [(key, outer)] = self.parents
        if row.external:
            raise Refusal(f"external_id cannot name a {self.collection.noun}: it has no {key}")
        return replace(self.collection, path=outer.url(row.properties[key], self.collection.path))

    def is_field(self, key: str) -> bool:
        return key != self.parents[0][0]


def _balancer_of(collection: Collection, id: str, world: World) -> str | None:
    if collection is LOAD_BALANCERS:
        return id
    if (row := world.ours(id)) and "balancer" in row.data:
        return str(row.data["balancer"])
    body = (world.fetch(collection.item(id)) or {}).get(collection.member)
    if body and collection is L7_POLICIES:
        return _balancer_of(LISTENERS, body["listener_id"], world)
    return str(body["loadbalancers"][0]["id"]) if body and body["loadbalancers"] else None


def _inside(collection: Collection, body: Json, world: World) -> Iterator[tuple[Collection, str]]:
    for field, inner in _INSIDE.get(collection, {}).items():
        listed = body.get(field) or []
        for id in [listed] if isinstance(listed, str) else [each["id"] for each in listed]:
            yield inner, id
            if inner in _INSIDE and (inner_body := world.get(inner, id)):
                yield from _inside(inner, inner_body, world)
