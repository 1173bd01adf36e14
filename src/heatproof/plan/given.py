"""A resource's properties, checked once for each value that they take.

A resource is decided on many times in an operation, and its properties seldom change in between.
"""

from collections.abc import Mapping

import msgspec

from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType
from heatproof.resources.references import convert_references, references
from heatproof.template.properties import PropertyError, normalise
from heatproof.template.schema import Map, Property


class Given:
    """Raises `PropertyError` if the evaluated properties do not suit the type."""

    def __init__(self, kind: ResourceType, evaluated: Json) -> None:
        self.evaluated = evaluated
        self._schema, self._checked = kind.properties, normalise(kind, evaluated)
        _require_references(self._schema, self._checked, None)
        _require_text(self._checked)
        self.references = references(self._schema, self._checked)
        self._last: tuple[list[Json], Properties] | None = None

    def with_ids(self, ids: list[Json]) -> Properties:
        """The properties, with one of `ids` in the place of each of `references`."""
        if self._last is None or self._last[0] != ids:
            each = iter(ids)
            self._last = ids, convert_references(self._schema, self._checked, lambda *_: next(each))
        return self._last[1]


def _require_references(
    schema: Mapping[str, Property] | None, given: Json, top: str | None
) -> None:
    """An empty name means none. Offline it may be a placeholder, so it is refused only here."""
    for key, declared in (schema or {}).items() if isinstance(given, dict) else ():
        if declared.required and declared.refers_to and given.get(key) == "":
            raise PropertyError(
                top or key, f"{key} is empty, and has to name a {declared.refers_to}"
            )
        if isinstance(declared, Map):
            _require_references(declared.fields, given.get(key), top or key)


def _require_text(properties: Properties) -> None:
    """JSON can spell half a character, which could be neither stored nor sent."""
    for key, value in properties.items():
        try:
            msgspec.json.encode(value, enc_hook=str)
        except UnicodeError:
            raise PropertyError(key, f"{key} holds half of a UTF-16 surrogate pair") from None
