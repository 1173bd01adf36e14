"""How a resource type describes its properties, and what a template needs to know of a type."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Protocol, runtime_checkable

from heatproof.model.values import Json, Properties


class OnChange(StrEnum):
    UPDATE = "update"
    REPLACE = "replace"
    FORBID = "forbid"


UPDATE, REPLACE, FORBID = OnChange.UPDATE, OnChange.REPLACE, OnChange.FORBID


@dataclass(frozen=True, kw_only=True)
class Property:
    """One property, or one part of a property.

    `minimum` and `maximum` bound a number, or the length of anything else. `format` names one of
    Heat's custom constraints that needs no cloud, such as `net_cidr`. `refers_to` names the kind
    of cloud object whose name or id the value is. `old_names` are deprecated spellings.
    """

    kind: ClassVar[str] = "any"

    doc: str = ""
    default: Json = None
    if_null: Json = None  # What an explicit null stands for, where that differs from no value.
    required: bool = False
    on_change: OnChange = REPLACE
    allowed: tuple[Json, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    pattern: str | None = None
    format: str | None = None
    refers_to: str | None = None
    old_names: tuple[str, ...] = ()
    secret: bool = False


class Anything(Property):
    """Any JSON value, passed on as it is."""


class String(Property):
    kind = "string"


class Integer(Property):
    kind = "integer"


class Number(Property):
    kind = "number"


class Boolean(Property):
    kind = "boolean"


@dataclass(frozen=True)
class List(Property):
    kind = "list"

    item: Property | None = None


@dataclass(frozen=True)
class Map(Property):
    """With no `fields`, any keys are allowed."""

    kind = "map"

    fields: Mapping[str, Property] | None = None


class TypeSchema(Protocol):
    """A resource type as a template sees it. `None` for properties or attributes means "any"."""

    @property
    def name(self) -> str: ...

    @property
    def properties(self) -> Mapping[str, Property] | None: ...

    @property
    def attributes(self) -> Mapping[str, object] | None: ...

    @property
    def deletion_policies(self) -> tuple[str, ...]: ...

    def mistakes(self, properties: Properties) -> Iterable[tuple[str | None, str]]:
        """Faults that span properties, as (property to point at, message).

        The properties have passed their own checks. Any part of them may be `Unknown`.
        """


Catalogue = Mapping[str, TypeSchema]


@runtime_checkable
class Pluggable(Protocol):
    """A catalogue that plug-ins add to."""

    def why_unusable(self, name: str) -> str | None:
        """For a type that a plug-in offers and that does not work."""
