"""What the planner asks of a type that stands for other resources.

Such a resource has a ledger row of its own, and expands into resources of the same graph. Each is
named by its path, such as `web/0/server`.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties, Unknown
from heatproof.resources.base import AS_IN_HEAT, ResourceType
from heatproof.resources.neutron.network import subnets_of
from heatproof.resources.world import World
from heatproof.template.definitions import Resource, StackIdentity, Template
from heatproof.template.expressions import Expression
from heatproof.template.spelling import meaning


class Sibling(NamedTuple):
    """Another resource of the same template, as it is built or as it will be."""

    properties: Properties
    secret: frozenset[str]
    metadata: Json
    secret_metadata: bool


@dataclass(frozen=True)
class Site:
    """Where a composite resource stands, and what else its expansion depends on."""

    definition: Resource
    template: Template
    identity: StackIdentity  # Of the nested stack.
    is_secret: Callable[[Expression], bool]
    metadata: Json
    update_policy: Json
    committed: Properties | None
    rolling_back: bool
    state: Mapping[str, Json]  # The `data` of its row, if it has one.
    path: str
    world: World
    frozen: bool  # It is an operation's scope, and keeps the properties that were committed.
    sibling: Callable[[Json, str], Sibling | None]  # By reference or name, and type.

    @property
    def known_as(self) -> StackIdentity:
        """To its template. Objects that Heat named after a nested stack keep their names."""
        return replace(self.identity, **self.state.get(AS_IN_HEAT, {}))

    def meant(self, value: Json) -> Json:
        """For comparing. What was imported is spelt as Heat's client sent it."""
        return meaning(value) if AS_IN_HEAT in self.state else value

    def secret_keys(self, values: Properties, *path: str) -> frozenset[str]:
        """Which entries of the map at this path in the properties draw on a secret."""
        expression = self.definition.properties
        for key in path:
            expression = expression.part(key)
        return frozenset(key for key in values if self.is_secret(expression.part(key)))


@dataclass(frozen=True)
class Batch:
    """Members that start together, once those of the batch before are built."""

    members: list[str]
    pause_s: float = 0.0
    rolling: bool = False  # What it has replaced is deleted before the next batch starts.


@dataclass(frozen=True)
class Expansion:
    """One that is not `certain` rests on an unknown value, and is only a guess for a plan."""

    template: Template
    certain: bool = True
    batches: list[Batch] = field(default_factory=list)
    stand_ins: Sequence[str] = ()  # New members that a rolling update keeps in place of old ones.


class Inside(Protocol):
    """The resources that a composite has expanded into."""

    identity: StackIdentity
    properties: Properties  # The composite's own, with its wiring.
    outputs: Sequence[str]

    def reference(self, resource: str) -> Json: ...

    def attribute(self, resource: str, name: str | None, path: Sequence[Json]) -> Json: ...

    def output(self, name: str) -> Json: ...

    def is_there(self, resource: str) -> bool:
        """False if this is for an output, and the resource is not built or has failed."""


class Composite(ResourceType):
    shown_in_plans: ClassVar[tuple[str, ...]] = ()  # Other changes show in the resources inside.
    renews_id: ClassVar[bool] = False  # A replacement has an id of its own, besides its path's.

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        """State to keep with the properties, under keys that begin with `$`.

        `member_named` turns a member's name or reference into its name, if it existed before
        this operation. In a group that is new, any name is taken as it is.
        """
        return {}

    def exported_name(self, member: str, members: Sequence[str]) -> str:
        """Which of the members that Heat has exported this one is."""
        return member

    def adopted_wiring(self, members: Sequence[str]) -> Properties:
        """The wiring that keeps these members, when Heat has exported the resource."""
        return {}

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        """None if too little is known even to guess. `want` includes the wiring."""
        return None

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        """What is inside may put ports on any network that it is given."""
        pending: list[Json] = [properties]
        while pending:
            value = pending.pop()
            if isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
            elif isinstance(value, Unknown) and value.id_of:
                yield from subnets_of(value)

    def timeout_s(self, properties: Properties) -> float | None:
        return None

    def after_failure(self, row: Object, world: World) -> Object:
        """Its row, once something inside it has failed."""
        return row

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data["id"])

    def aliases(self, row: Object) -> tuple[str, ...]:
        return tuple(str(row.data[key]) for key in ("id", "path_id") if key in row.data)

    def composed_reference(self, inside: Inside) -> Json:
        return inside.identity.id

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        return None

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return [name for name in self.attributes or () if name != "show"]


def member_attribute(name: str, path: Sequence[Json], inside: Inside) -> Json:
    """The form `resource.NAME`, which gives a reference, or `resource.NAME.ATTRIBUTE`."""
    member, *named = name.split(".", 2)[1:]
    steps = [*named, *path]
    return inside.attribute(member, steps[0], steps[1:]) if steps else inside.reference(member)
