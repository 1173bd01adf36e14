"""What the objects of the identity service have in common."""

from dataclasses import replace
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json
from heatproof.resources.base import id_of, name_of
from heatproof.resources.collections import Collection
from heatproof.resources.records import RecordType
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, Boolean, String

TEXT = String(on_change=UPDATE)
DESCRIPTION = String(default="", on_change=UPDATE)
ENABLED = Boolean(default=True, on_change=UPDATE)
DOMAIN = String(
    default="default", on_change=UPDATE, refers_to="domain", doc="Keystone refuses to change it."
)


class KeystoneType(RecordType):
    keeps_mark = False
    # What Keystone deletes with it, and the field by which each of those names it.
    contents: ClassVar[tuple[tuple[Collection, str], ...]] = ()

    def create(self, row: Object, world: World) -> Write | None:
        write = super().create(row, world)
        return write and replace(write, remember={**write.remember, "named": name_of(row)})

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        """Keystone has no filter for a description."""
        filters = {"name": row.data.get("named") or name_of(row)}
        if domain := row.properties.get("domain"):
            filters["domain_id"] = domain
        return world.search(self.collection, **(filters if self.collection.filters_by_name else {}))

    def refuse_unless_empty(self, row: Object, world: World) -> None:
        for collection, field in self.contents:
            for hit in world.search(collection, **{field: id_of(row)}):
                if hit.get(field) == row.id:
                    raise Refusal(
                        f"deleting {self.collection.noun} {row.id} would delete "
                        f"{collection.noun} {hit['id']} too"
                    )
