"""Template values: JSON, in which any part may be a value that is not known yet."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Json: TypeAlias = Any
Properties: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that is settled later in the operation.

    `id_of` names the resource when the value is exactly the id of an object still to be made.
    Such a value is sure to differ from every id that exists now.
    """

    id_of: str | None = None


UNKNOWN = Unknown()


def is_known(value: Json) -> bool:
    """Whether no part of the value is unknown."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return not isinstance(value, Unknown)
