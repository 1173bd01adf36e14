"""Stacks, their operations and their events. Stored as declared, like the ledger's rows."""

from collections.abc import Container, Iterator
from enum import StrEnum

from msgspec import Struct

from heatproof.model.values import Json

DEFAULT_TIMEOUT_S = 3600.0
EVERYTHING = "/"  # To retain it is to abandon the stack.
DRIFTED = " changed behind the stack"  # Ends the reason of a check that failed for no more.
ROLLED_BACK = "rolled back after: "  # Begins the cause of a rollback that nobody asked for.


def within(path: str, outer: Container[str]) -> bool:
    """Whether the path is one of these, or is inside one."""
    return any(each in outer for each in _around(path))


def _around(path: str) -> Iterator[str]:
    yield EVERYTHING
    while path:
        yield path
        path = path.rpartition("/")[0]


class Action(StrEnum):
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    ROLLBACK = "ROLLBACK"
    DELETE = "DELETE"
    ADOPT = "ADOPT"
    RESTORE = "RESTORE"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    CHECK = "CHECK"
    SNAPSHOT = "SNAPSHOT"

    @property
    def has_goal(self) -> bool:
        """The others act on the objects as they stand."""
        return self not in (Action.SUSPEND, Action.RESUME, Action.CHECK, Action.SNAPSHOT)


class Progress(StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETE = "COMPLETE"
    FAILED = "FAILED"


class FailureKind(StrEnum):
    """The last three forbade a step, which was then not tried."""

    REFUSED = "refused"  # By the cloud, the template or a guest.
    RESTRICTED = "restricted"  # By the environment's `restricted_actions`.
    PROTECTED = "protected"
    UNPLANNED = "unplanned"  # The saved plan did not name it.

    @property
    def is_bar(self) -> bool:
        return self is not FailureKind.REFUSED


class Diagnosis(Struct, frozen=True, omit_defaults=True):
    kind: FailureKind = FailureKind.REFUSED
    request_id: str = ""


class Reviewed(Struct, frozen=True, omit_defaults=True):
    """The destructive steps that a saved plan named. Its operation takes no other."""

    plan_id: str
    leaving: frozenset[str] = frozenset()  # Keys of the objects that may be deleted.
    uncertain: frozenset[str] = frozenset()  # Paths in which anything may be.
    lasting: frozenset[str] = frozenset()  # Paths in which an update may be for good.


class Takeover(Struct, frozen=True):
    """An engine went on with what another had left unfinished."""

    stopped_at: float  # The other's last sign of life.
    resumed_at: float
    how: str  # It "died", "froze" (its lease ran out), or was "stopped" as by Ctrl-C.


class Repair(StrEnum):
    """Why an update also undoes drift, which decides how far it goes."""

    ASKED = "asked"  # Only this detaches what others have attached.
    CONVERGE = "converge"  # Heat's flag.
    CHECKED = "checked"  # It follows a check that failed. These two mend nothing at a cost in data.
    UNATTENDED = "unattended"

    @property
    def keeps_goal(self) -> bool:
        return self in (Repair.ASKED, Repair.UNATTENDED)


class Operation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Work towards one goal. The actions differ in little but the goal."""

    number: int
    action: Action
    goal: int | None  # The number of the operation that brought the goal. None is "absent".
    started_at: float
    timeout_s: float | None = None
    rollback_on_failure: bool = False
    retain: tuple[str, ...] = ()
    resources: dict[str, str] = {}  # The goal's resources and their types.

    progress: Progress = Progress.IN_PROGRESS
    reason: str = ""
    committed: bool = False
    stopping: str | None = None  # Why nothing new may start.
    failures: dict[str, str] = {}  # By resource.
    undeletable: tuple[str, ...] = ()  # Keys of the objects whose delete failed.
    cause: str = ""  # What led to a rollback.
    scope: tuple[str, ...] = ()  # If any: it touches only these paths and what is inside them.
    paused: tuple[tuple[str, str], ...] = ()  # Each is a resource and a hook.
    cleared: tuple[tuple[str, str], ...] = ()
    restores: int = 0  # The operation that took the snapshot.
    repair: Repair | None = None
    ended_at: float | None = None

    by: str = ""  # The Keystone user who asked for it.
    first_started_at: float | None = None  # If asking again has moved `started_at`.
    returns_to: int | None = None  # The earlier revision that its goal is a copy of.
    reviewed: Reviewed | None = None
    takeovers: tuple[Takeover, ...] = ()
    diagnoses: dict[str, Diagnosis] = {}  # By resource: of `failures`, and of failed deletes.

    @property
    def began_at(self) -> float:
        return self.first_started_at or self.started_at

    def was_barred(self, path: str) -> bool:
        return path in self.diagnoses and self.diagnoses[path].kind.is_bar

    def covers(self, path: str) -> bool:
        return not self.scope or any(f"{path}/".startswith(f"{each}/") for each in self.scope)

    @property
    def status(self) -> str:
        return f"{self.action}_{self.progress}"

    @property
    def running(self) -> bool:
        return self.progress is Progress.IN_PROGRESS


class Place(Struct, frozen=True):
    """The cloud and project that a stack lives in."""

    identity_url: str
    region: str | None
    project_id: str
    project_name: str = ""

    def same_as(self, other: "Place") -> bool:
        """A generated project id is unique, so it tells a cloud even at a new address."""
        generated = len(self.project_id) >= 32
        return (
            self.project_id == other.project_id
            and (generated or self.identity_url == other.identity_url)
            and (self.region == other.region or not self.region or not other.region)
        )

    def __str__(self) -> str:
        region = f" ({self.region})" if self.region else ""
        return f"project {self.project_name or self.project_id} at {self.identity_url}{region}"


class Access(Struct, frozen=True, omit_defaults=True):
    """How a service acts for the user who last asked for something."""

    user_id: str
    trust_id: str | None = None  # None if Keystone refused one.
    token: str | None = None  # Kept while the operation runs, or if there is no trust.
    roles: tuple[str, ...] = ()  # The trust's.


class GuestSite(Struct, frozen=True, omit_defaults=True):
    """Where guests reach a stack. URLs have no final slash."""

    heat_url: str  # Ends with /v1/PROJECT.
    cfn_url: str  # Ends with /v1.
    auth_url: str = ""  # These three are set where guests can be given Keystone users.
    domain_id: str = ""
    role_id: str = ""
    listen: str = ""  # HOST:PORT, if it is the command line that listens.


class Output(Struct, frozen=True, omit_defaults=True):
    value: Json = None
    secret: bool = False
    error: str | None = None


class StackSnapshot(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str | None
    created_at: float
    operation: int = 0  # The one that takes it.
    goal: int | None = None
    may_back_up: bool = True  # False if the cloud is known to have no backup service.
    deleting: bool = False
    failure: str = ""  # Why it could not be deleted.


class Origin(Struct, frozen=True):
    """The stack in Heat that one was imported from."""

    stack_id: str
    apart: tuple[str, ...] = ()  # The ids of those inside it that Heat lists by themselves.


class Stack(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    place: Place
    created_at: float
    operation: Operation
    revision: int = 0  # Grows with every change, so that a change can depend on there being none.
    committed_goal: int | None = None
    committed_resources: dict[str, str] = {}
    outputs: dict[str, Output] = {}
    own_operation: Operation | None = None  # While `operation` has a scope: the last with none.
    last_goal: int | None = None  # The newest that was not "absent".
    tags: tuple[str, ...] = ()  # These two are as the last request for a goal gave them.
    rolls_back: bool = False
    owner: str = ""  # The name of the user who made it through the API.
    access: Access | None = None  # Without it, only the command line works on the stack.
    lent: Access | None = None  # A token for the present operation alone.
    site: GuestSite | None = None
    snapshots: tuple[StackSnapshot, ...] = ()
    protected: dict[str, float] = {}  # Paths, or EVERYTHING, and since when.
    origin: Origin | None = None

    def protected_since(self, path: str) -> float | None:
        since = (self.protected[each] for each in _around(path) if each in self.protected)
        return max(since, default=None)

    @property
    def login(self) -> Access | None:
        """What a service works on it with."""
        return self.lent if self.lent and self.operation.running else self.access

    @property
    def shown(self) -> Operation:
        """The operation whose status is the stack's."""
        return self.own_operation if self.operation.scope and self.own_operation else self.operation

    @property
    def shown_goal(self) -> int | None:
        return self.shown.goal or self.last_goal or self.committed_goal

    @property
    def deleted(self) -> bool:
        operation = self.shown
        return operation.action is Action.DELETE and operation.progress is Progress.COMPLETE


class Event(Struct, frozen=True, kw_only=True):
    """`resource` is None for the stack itself. `id` is given by the store."""

    id: int = 0
    at: float
    operation: int
    resource: str | None
    status: str
    reason: str = ""
    physical_id: str | None = None
