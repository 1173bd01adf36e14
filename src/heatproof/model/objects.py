"""The ledger's rows. Each stands for one physical thing in the cloud.

These records are stored as they are declared here. A new field needs a default, and a renamed or
removed one needs a migration.
"""

from enum import StrEnum

from msgspec import Struct

from heatproof.model.requests import Outcome
from heatproof.model.values import Json, Properties

DOUBT_S = 3600.0  # How long a write with an unknown outcome is watched for.


class State(StrEnum):
    PLANNED = "planned"  # No create has been sent, or each one was refused.
    CREATING = "creating"  # A create may have taken effect, and the id is not known.
    PRESENT = "present"
    DELETING = "deleting"  # A delete may have taken effect.
    GONE = "gone"  # Kept until the operation ends, and for as long as it is in doubt.
    RETAINED = "retained"  # Left in the cloud on purpose. Kept until the operation ends.


class Intent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An object's latest write. It is committed before the request, and is open until answered."""

    digest: str  # Tells a repeated request from a new one.
    does: str
    subject: str | None = None
    operation: int
    first_at: float
    at: float
    ended_at: float = 0.0
    outcome: Outcome | None = None
    status: int = 0  # HTTP's.
    message: str = ""
    tries: dict[Outcome, int] = {}
    request_id: str = ""


class Snapshot(Struct, frozen=True):
    """An object as it was when its goal was committed: what a rollback returns it to."""

    properties: Properties
    seen: Json


class Object(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    mark: str  # Sent with the create. Twins share it.
    serial: int  # Grows with each new row of the stack.
    resource: str  # A path, such as "web/0/server".
    type: str
    default_name: str  # Ends with the mark.
    owner: str | None = None  # For an object that the engine adds to a resource, its main object.
    external: bool = False  # Named by `external_id`: read, never written.
    surplus: bool = False  # A twin, or spoilt by one. Deleted at once.
    snapshot: int = 0  # For a copy that a stack's snapshot keeps, the operation that took it.
    adopting: bool = False  # It was there before, and is not ours until its goal is committed.

    state: State = State.PLANNED
    id: str | None = None
    properties: Properties = {}  # With names resolved to ids.
    past: tuple[Properties, ...] = ()  # Earlier properties, whose effects may linger.
    changed: tuple[str, ...] = ()  # Properties that count only once they are read back.
    mended: dict[str, int] = {}  # The operation that took each on as drift.
    secret: tuple[str, ...] = ()  # Properties whose values must not be shown.
    names: dict[str, str] = {}  # What each name resolved to.
    data: dict[str, Json] = {}  # The type's own notes, generated secrets among them.
    seen: Json = None  # As read when it was built. Other resources get their attributes from this.
    after: tuple[str, ...] = ()  # Keys of the objects that the template ordered it after.
    deletion_policy: str = "Delete"
    committed: Snapshot | None = None
    metadata: Json = None  # The resource's, as last evaluated.
    hooks: tuple[str, ...] = ()
    unhealthy: str = ""  # Why the next update replaces it.
    aliases: tuple[str, ...] = ()  # Ids by which the API finds it without knowing its stack.
    created_at: float = 0.0

    born_in: int = 0  # These six are operation numbers.
    chosen_in: int = 0
    built_in: int = 0
    disturbed_in: int = 0  # It gave up a link or a key.
    acted_in: int = 0  # It was suspended, resumed, checked or snapshotted.
    restored_in: int = 0
    status: str = "INIT_COMPLETE"  # In Heat's words.
    status_at: float = 0.0
    reason: str = ""

    lasting: str = ""  # What this operation did that no rollback can undo.
    intent: Intent | None = None
    doubt_until: float = 0.0
    create_in_doubt: bool = False  # It may have a twin.
    doubted: tuple[str, ...] = ()  # The other ends of the links that a late write may change.
    contested_until: float = 0.0  # An engine that lost the lease may still send its intent.

    @property
    def alive(self) -> bool:
        return self.state not in (State.GONE, State.RETAINED)

    @property
    def ancestors(self) -> list[str]:
        """The paths of the stacks and groups that its resource is nested in, outermost first."""
        steps = self.resource.split("/")
        return ["/".join(steps[:depth]) for depth in range(1, len(steps))]

    @property
    def writing(self) -> bool:
        return self.intent is not None and self.intent.outcome is None

    @property
    def accepted(self) -> Intent | None:
        """The latest write, if the cloud may have accepted it."""
        tries = self.intent.tries if self.intent else ()
        return self.intent if any(each.in_doubt or each is Outcome.OK for each in tries) else None

    def in_doubt(self, now: float) -> bool:
        return now < self.doubt_until
