"""A template as the planner sees it: checked, with its parameters bound and conditions decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote

from heatproof.model.values import Json
from heatproof.template.expressions import (
    Constant,
    Expression,
    IsSecretAttribute,
    MapOf,
    any_attribute_is_secret,
)
from heatproof.template.nodes import Node
from heatproof.template.problems import Nesting, Problem, Span
from heatproof.template.properties import current_name
from heatproof.template.schema import TypeSchema


@dataclass(frozen=True)
class StackIdentity:
    name: str
    id: str
    project_id: str
    region: str | None

    @property
    def arn(self) -> str:
        project, name, id_ = (
            quote(part, safe="") for part in (self.project_id, self.name, self.id)
        )
        return f"arn:openstack:heat::{project}:stacks/{name}/{id_}"


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """`type` is in HOT's spelling. `span` is where the value was given, or else the definition."""

    name: str
    type: str
    value: Json = field(repr=False)
    span: Span
    given: bool  # Its value is not a default.
    hidden: bool
    immutable: bool
    cloud_constraints: tuple[str, ...]
    label: str
    description: str
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Output:
    value: Expression
    description: str


@dataclass(kw_only=True, slots=True, eq=False)
class Resource:
    """`type` is a key of the catalogue or, if `is_template`, of the goal's files.

    An `undecided` resource has a condition that rests on an unknown parameter.
    """

    name: str
    type: str
    written_type: str
    is_template: bool
    span: Span
    properties: Expression
    metadata: Expression
    update_policy: Expression
    depends_on: tuple[str, ...]
    deletion_policy: str
    external_id: str | None
    restricted_actions: frozenset[str]
    hooks: tuple[str, ...]
    undecided: bool
    schema: TypeSchema | None = field(repr=False)
    written_properties: Node | None = field(repr=False)

    def span_of(self, property_name: str | None) -> Span:
        """Where a property is written, under any of its names. Failing that, the resource."""
        node = self.written_properties
        if node and isinstance(node.value, dict):
            fields = self.schema.properties if self.schema else None
            for written, item in node.value.items():
                if property_name in (written, current_name(fields, written)):
                    return item.label  # type: ignore[no-any-return]
        return self.span

    def secret_properties(self, is_secret_attribute: IsSecretAttribute) -> frozenset[str]:
        """The properties whose values draw on a hidden parameter or on a secret attribute."""
        fields = self.schema.properties if self.schema else None
        if isinstance(self.properties, MapOf):
            return frozenset(
                current_name(fields, written)
                for written, value in self.properties.entries.items()
                if value.is_secret(is_secret_attribute)
            )
        if not self.properties.is_secret(is_secret_attribute):
            return frozenset()
        known = self.properties.known
        written_names = known if isinstance(known, dict) else fields or ()
        return frozenset(current_name(fields, written) for written in written_names)


@dataclass(frozen=True)
class Member:
    """A resource that a group defines. Its properties are values already."""

    name: str
    written_type: str
    properties: Mapping[str, Json]
    secret: frozenset[str]
    metadata: Json = None
    after: tuple[str, ...] = ()
    secret_metadata: bool | None = None  # If not given, it is as the group's `resource_def` says.
    deletion_policy: str = "Delete"
    update_policy: Json = None


class Level(Protocol):
    """What a template needs in order to load the ones below it."""

    files: Mapping[str, str]

    def resolve_type(self, written_type: str, resource_name: str) -> str: ...

    def of_members(self, group: Resource, members: Sequence[Member]) -> "Template": ...

    def nested(
        self,
        source: str | dict[str, Json],
        parameters: Mapping[str, Json],
        resource: str,
        stack: StackIdentity | None,
        secret: frozenset[str],
        facade: Mapping[str, Json] | None,
        as_properties: bool,
    ) -> "Template": ...


@dataclass(kw_only=True, eq=False)
class Template:
    """`resources` come after what they depend on, and otherwise as written.

    It is `undecided` if a condition or a resource's name rests on an unknown parameter. Its shape
    is then only a guess: load it again once the parameter is known.
    """

    description: str
    parameters: dict[str, Parameter]
    resources: dict[str, Resource]
    outputs: dict[str, Output]
    undecided: bool
    warnings: list[Problem] = field(default_factory=list)
    source: str = field(default="", repr=False)  # Empty for the members of a group.
    pseudo_parameters: Mapping[str, Json] = field(default_factory=dict)
    types_used: set[str] = field(default_factory=set)  # At every level that has been read.
    stated: Mapping[str, Json] = field(default_factory=dict, repr=False)  # Values, as given.
    # In the root: what the check found nested in it. A group has one member, and is itself None.
    below: dict[tuple[Nesting, ...], "Template | None"] = field(default_factory=dict, repr=False)
    level: Level = field(repr=False)

    def resolve_type(self, written_type: str, resource_name: str) -> str:
        """The type of the members of the group `resource_name`, after the registry's mappings.

        It is a key of the goal's files or of the catalogue. Raises `InvalidTemplate` if neither.
        """
        return self.level.resolve_type(written_type, resource_name)

    def member_source(self, written_type: str, resource_name: str) -> str:
        """The text of the members' template or, if they have none, the name of their type."""
        key = self.resolve_type(written_type, resource_name)
        return self.level.files.get(key, key)

    def of_members(self, group: Resource, members: Sequence[Member]) -> "Template":
        """The template that a group's members make up. Raises `InvalidTemplate`."""
        return self.level.of_members(group, members)

    def nested(
        self,
        source: str | dict[str, Json],
        parameters: Mapping[str, Json],
        *,
        resource: str,
        stack: StackIdentity | None,
        secret: frozenset[str] = frozenset(),
        facade: Mapping[str, Json] | None = None,
    ) -> "Template":
        """The template that `resource` nests. Raises `InvalidTemplate`.

        `source` is a key of the goal's files, or a template itself as text or as a map. The
        parameters named in `secret` become hidden. `facade` holds the resource's evaluated
        `metadata`, `update_policy` and `deletion_policy`, for `resource_facade`. A part given as
        a `Constant` says itself whether it is secret. Any other is, if it may draw on a secret.
        """
        parts = dict(facade or {})
        if holder := self.resources.get(resource):
            for name in parts.keys() & {"metadata", "update_policy"}:
                if not isinstance(parts[name], Constant):
                    secret_part = getattr(holder, name).is_secret(any_attribute_is_secret)
                    parts[name] = Constant(parts[name], secret_part)
        as_properties = holder is None or holder.is_template
        return self.level.nested(source, parameters, resource, stack, secret, parts, as_properties)
