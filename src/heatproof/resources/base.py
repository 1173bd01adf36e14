"""The questions that the planner puts to a resource type.

Every answer is a function of a ledger row and of observations. A type never sends, sleeps or
retries. It names the next write that would bring the cloud closer to the row, and is asked again
once that write has ended, however it ended. So recovery needs no code of its own here.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from random import Random
from typing import ClassVar
from uuid import NAMESPACE_URL, uuid5

from msgspec import Struct

from heatproof.model.messages import Signal
from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.collections import Collection
from heatproof.resources.comparing import Pair, Stray
from heatproof.resources.references import referenced_ids
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import OnChange, Property

Mistakes = Iterable[tuple[str | None, str]]
RESTORING = "$restore"  # In `Object.changed`, until a write that settles it has been accepted.
# In the `Object.data` of an imported resource: the attributes that Heat gave it, the name and id of
# the nested stack that it was, and that it had no object.
INHERITED, AS_IN_HEAT, ABSENT = "inherited", "as_in_heat", "absent"


@dataclass(frozen=True)
class Attribute:
    """With no `read`, it is the field of the same name.

    `follows` lists the only properties whose update can change it; None means that any can. One
    that is read from the objects that this one uses lists their properties in `indirect`.
    """

    doc: str = ""
    read: Callable[[Object, Json, World], Json] | None = None
    follows: tuple[str, ...] | None = None
    secret: bool = False
    indirect: tuple[str, ...] | None = None


def attributes(*fields: str, **special: Attribute) -> dict[str, Attribute]:
    shown = Attribute("The object as the cloud shows it.", lambda row, body, world: body)
    return {**dict.fromkeys(fields, Attribute()), "show": shown, **special}


class Signalled(Struct, frozen=True):
    """What a signal comes to. `note` becomes an event."""

    rows: list[Object] = []
    note: str = ""
    failed: bool = False
    rebuild: tuple[str, ...] = ()  # Resources to bring in line, even if the stack is at rest.


class Release(Enum):
    BY_DELETING = "the object cannot let go, and has to be deleted"


def mark_text(row: Object) -> str:
    return f"heatproof:{row.mark}"


def mark_as_id(row: Object) -> str:
    """For a service that lets the caller choose the id, so that no create can be doubled."""
    return str(uuid5(NAMESPACE_URL, mark_text(row)))


def without_mark(body: Json) -> Json:
    """Another network object, to be shown inside an attribute."""
    marked = body and re.fullmatch(r"heatproof:[a-z2-7]{12}", body.get("description") or "")
    return {**body, "description": ""} if marked else body


def at_most_one(properties: Properties, *names: str) -> Mistakes:
    given = [name for name in names if properties.get(name) not in (None, "", [], False)]
    if len(given) > 1:
        yield given[1], f"{given[0]} and {given[1]} cannot both be given"


def exactly_one(properties: Properties, *names: str) -> Mistakes:
    yield from at_most_one(properties, *names)
    if not any(properties.get(name) for name in names):
        yield None, f"one of {', '.join(names)} is required"


class ResourceType:
    """The defaults describe an object that exists in the ledger alone."""

    name: ClassVar[str]
    properties: ClassVar[Mapping[str, Property] | None] = {}
    attributes: ClassVar[Mapping[str, Attribute] | None] = attributes()
    usual_attributes: ClassVar[tuple[str, ...]] = ()  # To list, if it accepts any name.
    deletion_policies: ClassVar[tuple[str, ...]] = ("Delete", "Retain")

    collection: ClassVar[Collection | None] = None
    is_link: ClassVar[bool] = False  # It joins two objects, and can be undone and made again.
    detachable: ClassVar[bool] = False  # It can be deleted from under the objects that use it.
    takes_users_along: ClassVar[bool] = False  # Deleting it may delete what is in it.
    # Its delete can hit nothing else however old the last read is, so that read may be made early.
    is_read_ahead_of_delete: ClassVar[bool] = False
    replace_if_failed: ClassVar[bool] = True  # One that failed before it was built always is.
    name_limit: ClassVar[int] = 255
    set_after_create: ClassVar[tuple[str, ...]] = ()  # Properties that the create cannot carry.
    secret_data: ClassVar[tuple[str, ...]] = ()  # Keys of `Object.data`.
    reference_is_secret: ClassVar[bool] = False
    id_is_name: ClassVar[bool] = False
    uses_metadata: ClassVar[bool] = False  # It is given the resource's `metadata` in its data.
    may_be_external: ClassVar[bool] = False  # With a `collection`, it always may.
    takes_signals: ClassVar[bool] = False
    signalled_when_suspended: ClassVar[bool] = False
    retainable: ClassVar[bool] = True  # As a part, it stays if its main object does.
    restored_properties: ClassVar[tuple[str, ...]] = ()  # A restore stands in for their update.

    @property
    def noun(self) -> str:
        return self.collection.noun if self.collection else self.name

    # The template

    def mistakes(self, properties: Properties) -> Mistakes:
        return ()

    def secrets_among(self, given: Properties) -> Iterable[str]:
        """The properties that are secret by what they hold. `given` is as it was written."""
        return ()

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        """With `awaits`, the orderings that hold without `depends_on`.

        Both see properties before anything is built, with `Unknown(id_of=...)` for references.
        Every resource provides `("resource", its name)`.
        """
        return ()

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return ()

    def derived_id(self, properties: Properties) -> str | None:
        """The id, if the properties decide it."""
        return None

    def physical_id(self, row: Object) -> str | None:
        return row.id

    def aliases(self, row: Object) -> tuple[str, ...]:
        """Ids by which the API has to find the row."""
        return ()

    def metadata(self, row: Object, world: World) -> Json:
        """What the API shows, and a guest polls."""
        return row.metadata or {}

    def reference(self, row: Object) -> Json:
        """The value of `get_resource`."""
        return self.physical_id(row)

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        """`key` is the first step of the path that will be taken into the value, if any."""
        if self.attributes is None or name not in self.attributes:
            return None
        read, body = self.attributes[name].read, self.unmarked(row, body)
        return read(row, body, world) if read else body.get(name)

    def unmarked(self, row: Object, body: Json) -> Json:
        return body

    # Creating

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        """Secrets to store before anything is sent."""
        return {}

    def create(self, row: Object, world: World) -> Write | None:
        return None

    def created_id(self, row: Object, reply: Json) -> str:
        """The id, from the reply to `create` (None if there was nothing to send)."""
        return self.derived_id(row.properties) or row.default_name

    def find(self, row: Object, world: World) -> list[str]:
        """Ids of all the objects that this row's creates have made."""
        return []

    def is_marked(self, row: Object) -> bool:
        """Whether `find` goes by a mark. If not, it is trusted only while the operation runs."""
        return False

    # Reading

    def read(self, row: Object, world: World) -> Json:
        """The object, or None if it is not there."""
        return {}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        """Raises `Waiting` while the object is between states."""

    def failure(self, row: Object, body: Json) -> str | None:
        return None

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """Data to record when the object is built."""
        return {}

    # Updating

    def effect(self, key: str, want: Properties, body: Json) -> OnChange:
        """What it takes to give the object this property of `want`."""
        declared = (self.properties or {}).get(key)
        return declared.on_change if declared else OnChange.UPDATE

    def why_forbidden(self, key: str, want: Properties, body: Json) -> str:
        return f"{key} cannot be changed"

    def why_stuck(self, row: Object, want: Properties) -> str | None:
        """Why what this object has now rules out an update that the type otherwise allows."""
        return None

    def always_replaced(self, want: Properties) -> bool:
        return False

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        """The next write towards `row.properties`.

        Links are compared every time. Other properties are compared if they are in `row.changed`.
        """
        return None

    def repair(self, row: Object, body: Json, world: World) -> Write | None:
        """A write towards `row.properties` that a failed object would accept."""
        return None

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        """What updating these properties destroys for good."""
        return ()

    def update_erases(self, want: Properties, keys: Iterable[str]) -> str | None:
        """Of that, the loss of the object's data, which protection forbids."""
        return None

    # Drift

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """The properties that it can read back. For the others, `update` is asked."""
        return {}

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        return ()

    # Actions and signals

    def act(self, action: Action, row: Object, body: Json, world: World) -> Write | None:
        """The next write towards being suspended, resumed or snapshotted. A check only raises."""
        if action is Action.CHECK and (failure := self.failure(row, body)):
            raise Refusal(failure)
        return None

    def needs_address(self, properties: Properties) -> bool | None:
        """True if guests have to reach the stack, and None if they are only told where they can."""
        return False

    def signal_mistake(self, row: Object, details: Json) -> str | None:
        """What the sender is told, in place of the signal being stored."""
        return None

    def signal(self, row: Object, signal: Signal, world: World) -> Signalled:
        """It may use the ledger, and not the cloud."""
        raise Refusal(f"{self.name} takes no signals")

    # Snapshots and adoption

    def copies(self, row: Object, body: Json) -> list[tuple[str, str]]:
        """What a snapshot keeps in the cloud: the type of each copy, and the id of its original."""
        return []

    def restore(self, row: Object, body: Json, copies: list[Object], world: World) -> Write | None:
        """The next write towards holding the copies' data. The last one settles `RESTORING`."""
        return None

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        """The data of a row whose object was made elsewhere, from Heat's `resource_data`."""
        return {key: stated[key] for key in self.secret_data if key in stated}

    def parts_of(self, owner: Object, want: Properties, world: World) -> list[str]:
        """As a part: the ids of the objects that an adopted owner has, and that would serve."""
        return []

    # Objects that the engine adds to the resource

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        """The type and properties of each. They are built before the main object."""
        return []

    def fit(self, row: Object, want: Properties, same_owner: bool) -> int | None:
        """As a part: how well this row would serve, higher being better, or None if it cannot."""
        return 0 if same_owner and row.properties == want else None

    def wire(self, properties: Properties, part_ids: list[str | None]) -> Properties:
        """The main object's properties, given its parts. None is one that policy forbids."""
        return properties

    # Links and exclusive keys

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        """Ids of the objects that cannot be deleted while this one uses them."""
        return referenced_ids(self.properties, properties)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        """What an object with these properties holds. They may be partly unknown."""
        return ()

    def acquired(self, seen: Json) -> Iterable[Claim]:
        """What the cloud gave the object unasked."""
        return ()

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        """What others must let go of first. `body` is None before the create."""
        return self.claims(row.properties, row.id)

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        """Whether an object that holds the claim would still do so with these properties."""
        return any(map(claim.collides, self.claims(want, row.id)))

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        """The next write towards letting go, or None once that has been seen."""
        return Release.BY_DELETING

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        """For a plan: whether `release` will end without deleting the object."""
        return False

    # Deleting

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """The next write towards being gone, or None if forgetting the row is enough."""
        return None

    def undo_links(self, row: Object, world: World) -> Write | None:
        """For an object that has vanished: the next write against the links that outlive it."""
        return None

    def undo_groundwork(self, row: Object, world: World) -> Write | None:
        """For an object that was never made: the next write against those that led up to it."""
        return None

    def await_gone(self, row: Object, world: World) -> str | None:
        """Raises `Waiting` until what goes with the object has gone. Returns what stays."""
        return None

    def blocker(self, row: Object, world: World) -> str | None:
        """After a refused delete: what stands in the way."""
        return None

    def delete_loses(self, row: Object) -> str | None:
        """What deleting the object destroys for good."""
        return None


class CloudType(ResourceType):
    """An object with an id of its own in a REST collection."""

    collection: ClassVar[Collection]

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply[self.collection.member]["id"])

    def is_marked(self, row: Object) -> bool:
        return True

    def read(self, row: Object, world: World) -> Json:
        return world.get(self.collection, id_of(row))

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        request = self.collection.delete(id_of(row))
        return Write(request, f"delete {self.collection.noun} {row.id}", deletes=True)


def id_of(row: Object) -> str:
    assert row.id is not None, "only an object that was created has an id"
    return row.id


def name_of(row: Object) -> str:
    return str(row.properties.get("name") or row.default_name)


def known(*values: Json) -> bool:
    """Whether each value is an id or a name that is settled."""
    return all(isinstance(value, str) and value for value in values)
