"""What one decision can see, and the view of it that a resource type is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from types import TracebackType

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome, Read
from heatproof.model.stacks import Action, Operation
from heatproof.model.steps import Claim, Observe, Step, Wait
from heatproof.model.values import Json
from heatproof.plan.facts import Facts, Task
from heatproof.plan.graph import Graph
from heatproof.resources.base import ResourceType
from heatproof.resources.collections import Collection
from heatproof.resources.world import Refusal, Waiting


class Phase(Enum):
    BUILD = "choose and build what the goal wants"
    CLEAN = "delete what the committed goal has no use for"
    SWEEP = "after the operation: undo what a late request did"


class Interrupt(Exception):  # noqa: N818
    """The decision cannot go on until this step has been taken."""

    def __init__(self, step: Step) -> None:
        self.step = step


@dataclass(eq=False)
class Situation:
    """What all the decisions of one phase share."""

    facts: Facts
    operation: Operation
    graph: Graph
    project_id: str
    phase: Phase
    built: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # Keys, the main object's first.

    def built_as(self, resource: str) -> tuple[str, ...] | None:
        self.facts.watch(("built", resource))
        return self.built.get(resource)

    def kind(self, row: Object) -> ResourceType:
        return self.facts.catalogue[row.type]


class Context:
    """One decision. `chosen_for` gives the keys of the objects that a resource will keep."""

    def __init__(
        self,
        situation: Situation,
        task: Task,
        chosen_for: Callable[["Context", str], tuple[str, ...]],
    ) -> None:
        self.situation = situation
        self.facts = situation.facts
        self.operation = situation.operation
        self.graph = situation.graph
        self.kind = situation.kind
        self.task = task
        self.reads: dict[Read, None] = {}  # What the decision rests on, and a verify reads again.
        self.forecasts: dict[str, Json] = {}
        self.promised: set[str] = set()  # Ids that a forecast gave for objects not made yet.
        self._chosen_for = chosen_for

    def about(self, row: Object | None, *floors: str) -> "View":
        return View(self, row, floors)

    def leaving(self, row: Object) -> bool:
        if row.surplus or not row.alive or row.state is State.DELETING:
            return True
        if self.situation.phase is not Phase.BUILD:
            return row.committed is None
        return row.resource not in self.graph.nodes or row.key not in self._chosen_for(
            self, row.resource
        )


class View:
    """The world, as fresh as a decision about one row needs it.

    Use it in a `with` statement, which turns `Waiting` into a step about that row.
    """

    def __init__(self, context: Context, row: Object | None, floors: tuple[str, ...]) -> None:
        self._context, self._row = context, row
        self._facts = facts = context.facts
        self._subjects = (context.task, *floors, *((row.key,) if row else ()))
        self._floor: int | None = None
        self.now = facts.now
        self.operation = context.operation
        self.project_id = context.situation.project_id
        self.rolling_back = self.operation.action is Action.ROLLBACK

    def __enter__(self) -> "View":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Waiting) and self._row:
            self._facts.watch(("floor", self._row.key))
            raise Interrupt(Wait(self._row.key, error.why, error.until, error.patience_s)) from None

    def fetch(self, read: Read, not_before: int = 0) -> Json:
        facts = self._facts
        if self._floor is None:
            for subject in self._subjects:
                facts.watch(("floor", subject))
            self._floor = max(facts.floors.get(subject, 0) for subject in self._subjects)
        observation = facts.observations.get(read)
        if observation is None or observation.tick < max(self._floor, not_before):
            facts.watch(("arrival", read))
            raise Interrupt(Observe(read))
        facts.watch(read)
        if self._row is not None and not read.ask:
            self._context.reads[read] = None
        reply = observation.reply
        if reply.outcome is Outcome.OK:
            return reply.body
        if reply.outcome is Outcome.NOT_FOUND:
            return None
        raise Refusal(
            f"could not read {read.path} from the {read.service} service: {reply.message}"
        )

    def get(self, collection: Collection, id: str) -> Json:
        # A built object does not go back to "unknown" each time that a neighbour is written to.
        at_work = self._row is not None and (
            self._row.built_in != self.operation.number
            or self._context.situation.phase is not Phase.BUILD
        )
        body = self.fetch(collection.item(id), self._facts.touched.get(id, 0) if at_work else 0)
        return body.get(collection.member) if body and collection.member else body

    def search(self, collection: Collection, **filters: str) -> list[Json]:
        body = self.fetch(collection.search(**filters))
        return list(body[collection.listing]) if body else []

    def ours(self, id: str) -> Object | None:
        rows = [row for row in self._facts.rows(("id", id)) if not row.external]
        return max(rows, key=lambda row: (row.alive, row.serial), default=None)

    def holders(self, claim: Claim) -> list[Object]:
        return self._facts.holders(claim)

    def leaving(self, row: Object) -> bool:
        return self._context.leaving(row)
