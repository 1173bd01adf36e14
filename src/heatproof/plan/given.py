"""A resource's properties, checked once for each value that they take.

A resource is decided on many times in an operation, and its properties seldom change in between.
"""

from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType
from heatproof.resources.references import convert_references, references
from heatproof.template.properties import normalise


class Given:
    """Raises `PropertyError` if the evaluated properties do not suit the type."""

    def __init__(self, kind: ResourceType, evaluated: Json) -> None:
        self.evaluated = evaluated
        self._schema, self._checked = kind.properties, normalise(kind, evaluated)
        self.references = references(self._schema, self._checked)
        self._last: tuple[list[Json], Properties] | None = None

    def with_ids(self, ids: list[Json]) -> Properties:
        """The properties, with one of `ids` in the place of each of `references`."""
        if self._last is None or self._last[0] != ids:
            each = iter(ids)
            self._last = ids, convert_references(self._schema, self._checked, lambda *_: next(each))
        return self._last[1]
