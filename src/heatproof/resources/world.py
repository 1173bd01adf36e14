"""What a resource type may ask about the cloud and the ledger, and how it says "not now"."""

from typing import Protocol

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.stacks import Operation, Stack
from heatproof.model.steps import Claim
from heatproof.model.values import Json
from heatproof.resources.collections import Collection


class Refusal(Exception):
    """This cannot be done, and the message says why. It fails the resource."""


class Missing(Refusal):
    """The template names something that the cloud does not have."""


class Waiting(Exception):
    """Ask again later, with fresh observations. `why` completes "waiting for ..."."""

    def __init__(self, why: str, *, until: float | None = None, patience_s: float | None = None):
        self.why, self.until, self.patience_s = why, until, patience_s


class Noting(Waiting):
    """Add this to the row's data, and ask again. `event` is told to the user."""

    def __init__(self, data: dict[str, Json], event: str | None = None):
        super().__init__("the ledger")
        self.data, self.event = data, event


class Obstacle(Exception):
    """This object goes only with another of the stack's, which is leaving too."""

    def __init__(self, row: Object, why: str):
        self.row, self.why = row, why


class World(Protocol):
    """Observations and the ledger.

    A type reads as if the answer were at hand. When it is not, the call unwinds to the planner,
    which has it fetched and asks the type again.
    """

    @property
    def now(self) -> float: ...

    @property
    def operation(self) -> Operation: ...

    @property
    def stack(self) -> Stack:
        """The root stack, for its name, id, place and site."""

    @property
    def project_id(self) -> str: ...

    @property
    def rolling_back(self) -> bool: ...

    @property
    def live(self) -> bool:
        """Whether an attribute is for an output. If not, it must not show what came after."""

    def fetch(self, read: Read) -> Json:
        """The reply's body, or None if the cloud has no such thing."""

    def get(self, collection: Collection, id: str) -> Json:
        """One object, or None if the cloud has no such thing."""

    def search(self, collection: Collection, **filters: str) -> list[Json]:
        """A filtered list. Services may ignore a filter, so check what matters on each hit."""

    def ours(self, id: str) -> Object | None:
        """The row of this stack that has this id."""

    def rows(self, cell: tuple[str, str]) -> list[Object]:
        """This stack's rows, dead ones too, by "resource", "under", "type", "id" or "needs"."""

    def kind(self, row: Object) -> object:
        """The row's type."""

    def holders(self, claim: Claim) -> list[Object]:
        """The rows of this stack that have, had or want a colliding claim."""

    def claimants(self, claim: Claim) -> list[Object]:
        """Of those, the ones chosen in this operation whose present properties ask for it."""

    def retained(self, row: Object) -> bool:
        """Whether the object stays in the cloud when it leaves the stack."""

    def leaving(self, row: Object) -> bool:
        """Whether the goal has no use for this object."""


def require(world: World, collection: Collection, id: str) -> Json:
    body = world.get(collection, id)
    if body is None:
        raise Refusal(f"{collection.noun} {id} does not exist")
    return body
