"""Stacks, their operations and their events. Stored as declared, like the ledger's rows."""

from enum import StrEnum

from msgspec import Struct

from heatproof.model.values import Json

DEFAULT_TIMEOUT_S = 3600.0


class Action(StrEnum):
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    ROLLBACK = "ROLLBACK"
    DELETE = "DELETE"


class Progress(StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETE = "COMPLETE"
    FAILED = "FAILED"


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


class Output(Struct, frozen=True, omit_defaults=True):
    value: Json = None
    secret: bool = False
    error: str | None = None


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

    @property
    def deleted(self) -> bool:
        operation = self.operation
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
