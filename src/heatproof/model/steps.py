"""What the planner asks the engine to do, and the exclusive holds that order those steps."""

from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import TypeAlias

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.stacks import FailureKind
from heatproof.model.values import Json


@dataclass(frozen=True, slots=True)
class Claim:
    """An exclusive hold: a link such as a port on a server, or a key such as an address.

    Claims of one kind and scope collide unless both have a `part` and the parts differ.
    """

    kind: str
    scope: str
    part: str | None = None

    def collides(self, other: "Claim") -> bool:
        if (self.kind, self.scope) != (other.kind, other.scope):
            return False
        if self.part is None or other.part is None:
            return True
        if self.kind == "CIDR":
            ours, theirs = ip_network(self.part, False), ip_network(other.part, False)
            return ours.version == theirs.version and ours.overlaps(theirs)
        return self.part == other.part

    def __str__(self) -> str:
        return f"CIDR {self.part}" if self.kind == "CIDR" else f"{self.kind} {self.scope}"


@dataclass(frozen=True, slots=True)
class Write:
    """One request that changes the cloud, as a resource type describes it."""

    request: Request
    does: str  # Completes "could not ...".
    subject: str | None = None  # The id of the other end of a link.
    remember: dict[str, Json] = field(default_factory=dict)  # Committed with the intent.
    settles: tuple[str, ...] = ()  # Properties to trust if accepted but read back in other words.
    shows: Read | None = None  # The read whose reply this write's reply equals.
    creates: bool = False  # Its reply names the new object.
    deletes: bool = False  # From here on the object may not be chosen.
    releases: bool = False  # It undoes a link that the goal may want back.
    loses: str | None = None  # What it destroys for good.
    erases: bool = False  # That is the object's data, which protection keeps.
    turn: str | None = None  # Of the writes with this key, one goes out and is seen to at a time.
    takes_s: float = 2.0  # How long the cloud may take to show that it has begun.


@dataclass(frozen=True, slots=True)
class Observe:
    read: Read

    def __str__(self) -> str:
        return f"read {self.read.path}"


@dataclass(frozen=True, slots=True)
class Wait:
    """Look at the object `key` again: at `until`, or else after a pause that grows."""

    key: str
    why: str
    until: float | None = None
    patience_s: float | None = None

    def __str__(self) -> str:
        return f"wait for {self.why}"


@dataclass(frozen=True, slots=True)
class Reserve:
    """Add a row to the ledger. The engine supplies its mark and any generated secrets."""

    row: Object  # Its key, mark, serial and default name are blank.

    def __str__(self) -> str:
        return f"reserve {self.row.resource}"


@dataclass(frozen=True, slots=True)
class Record:
    """Change a row of the ledger. `note` becomes an event."""

    row: Object
    note: str | None = None
    afresh: bool = False  # What has been read of the object, and of those it uses, is now too old.

    def __str__(self) -> str:
        return f"record {self.row.resource}"


@dataclass(frozen=True, slots=True)
class Send:
    """Commit `row`, which holds the intent, then send the write."""

    row: Object
    write: Write

    def __str__(self) -> str:
        return f"{self.row.resource}: {self.write.does}"


@dataclass(frozen=True, slots=True)
class Fail:
    resource: str
    key: str | None
    reason: str
    kind: FailureKind = FailureKind.REFUSED

    def __str__(self) -> str:
        return f"fail {self.resource}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Pause:
    """Wait until a user clears this hook."""

    resource: str
    hook: str

    def __str__(self) -> str:
        return f"pause {self.resource} at {self.hook}"


@dataclass(frozen=True, slots=True)
class Blocked:
    """Nothing to do until a write in flight, or another object's step, has ended."""


BLOCKED = Blocked()

Step: TypeAlias = Observe | Wait | Reserve | Record | Send | Fail | Pause | Blocked
