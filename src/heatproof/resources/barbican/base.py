"""What Barbican's types share. Nothing of theirs can be changed, not even a name.

So one that the template names has no room for a mark. It is then known by its name and content,
among those that did not exist beforehand.
"""

import re
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType, name_of
from heatproof.resources.collections import SECRETS
from heatproof.resources.world import Waiting, World


def payload_of(reference: str, world: World) -> str | None:
    """In base64, if it is not text."""
    types = (world.get(SECRETS, reference) or {}).get("content_types")
    if not types:
        return None
    path, accept = SECRETS.url(reference, "/payload"), (("Accept", types["default"]),)
    reply = world.fetch(Read(SECRETS.service, path, headers=accept, plain=True))
    return str(reply["text"]) if reply else None


class BarbicanType(CloudType):
    reference_field: ClassVar[str]

    def fields(self, row: Object) -> Properties:
        return {**row.properties, "name": name_of(row)}

    def is_as_asked(self, row: Object, found: Json, world: World) -> bool:
        return True

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply[self.reference_field])

    def is_marked(self, row: Object) -> bool:
        return not row.properties.get("name")

    def _namesakes(self, row: Object, world: World) -> list[Json]:
        """The filter is a pattern, and is decoded twice. Only a list of secrets pages with it."""
        name = name_of(row).strip()
        can_filter = self.collection is SECRETS and re.fullmatch(r"[\w .-]+", name)
        listed = world.search(self.collection, **({"name": name} if can_filter else {}))
        return [
            each for each in listed if (each.get("meta", each).get("name") or "").strip() == name
        ]

    def create(self, row: Object, world: World) -> Write | None:
        before = row.data.get("before", [])
        if not self.is_marked(row) and not row.doubt_until:
            before = [each[self.reference_field] for each in self._namesakes(row, world)]
        request, does = self.collection.post(self.fields(row)), f"create the {self.noun}"
        return Write(request, does, remember={"before": before}, creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [
            each[self.reference_field]
            for each in self._namesakes(row, world)
            if each[self.reference_field] not in row.data.get("before", ())
            and (self.is_marked(row) or self.is_as_asked(row, each, world))
        ]

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if body["status"] == "PENDING":
            raise Waiting(f"Barbican to finish the {self.noun}")

    def failure(self, row: Object, body: Json) -> str | None:
        why = " ".join(
            str(body[key]) for key in ("error_status_code", "error_reason") if key in body
        )
        return f"the {self.noun} failed: {why}" if body["status"] == "ERROR" else None
