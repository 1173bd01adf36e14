"""What one decision can see, and the view of it that a resource type is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from types import TracebackType
from typing import NamedTuple

from msgspec.structs import replace

from heatproof.model.objects import Object, State
from heatproof.model.requests import Outcome, Read
from heatproof.model.stacks import EVERYTHING, Action, Operation, Stack
from heatproof.model.steps import Claim, Observe, Record, Step, Wait
from heatproof.model.values import Json, Properties
from heatproof.plan.facts import Facts, Task
from heatproof.plan.graph import Graph, Node
from heatproof.resources.base import ResourceType
from heatproof.resources.collections import Collection
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Noting, Refusal, Waiting
from heatproof.template.schema import OnChange


class Phase(Enum):
    BUILD = "choose and build what the goal wants"
    CLEAN = "delete what the committed goal has no use for"
    ACT = "suspend, resume, check or snapshot what there is"
    SWEEP = "after the operation: undo what a late request did"


class Interrupt(Exception):
    """The decision cannot go on until this step has been taken."""

    def __init__(self, step: Step) -> None:
        self.step = step


@dataclass(slots=True)
class Part:
    type: str
    want: Properties
    row: Object | None = None


@dataclass(slots=True)
class Choice:
    """`row` is the object to keep. If there is none, `rejected` is the best one that was not."""

    want: Properties
    names: dict[str, str] = field(default_factory=dict)
    row: Object | None = None
    body: Json = None
    rejected: Object | None = None
    changes: dict[str, OnChange] = field(default_factory=dict)
    reason: str = ""  # Why it was rejected, or what a rollback could not undo.
    certain: bool = True  # If not, a value that is not known yet may still force a replacement.
    pending: bool = False  # A stand-in, for a choice that lacks observations.
    parts: list[Part] = field(default_factory=list)
    wiring: Properties = field(default_factory=dict)  # These two are for a composite.
    inner: Graph | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(row.key for row in (self.row, *(part.row for part in self.parts)) if row)


class Opened(NamedTuple):
    """A composite whose turn has come, so that the resources inside it may start."""

    graph: Graph
    key: str
    after: tuple[str, ...]


@dataclass(eq=False)
class Situation:
    """What all the decisions of one phase share."""

    facts: Facts
    operation: Operation
    graph: Graph
    stack: Stack
    phase: Phase
    built: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # Keys, the main object's first.
    opened: dict[str, Opened] = field(default_factory=dict)

    def built_as(self, resource: str) -> tuple[str, ...] | None:
        self.facts.watch(("built", resource))
        return self.built.get(resource)

    @property
    def roots(self) -> Sequence[str]:
        """The resources to build, with all that is inside them."""
        return (self.graph.names and self.operation.scope) or self.graph.names

    def doomed(self) -> dict[str, Object]:
        """What the clean-up deletes."""
        rows, covers = self.facts.objects.values(), self.operation.covers
        return {
            r.key: r
            for r in rows
            if r.alive and (self.drops(r) if r.snapshot else not r.committed and covers(r.resource))
        }

    def drops(self, copy: Object) -> bool:
        """A snapshot's copy goes with the stack, or in a sweep once its snapshot is not wanted."""
        if self.phase is not Phase.SWEEP:
            return self.operation.action is Action.DELETE and not self.operation.scope
        return any(
            each.deleting for each in self.stack.snapshots if each.operation == copy.snapshot
        )

    def opened_as(self, resource: str) -> Opened | None:
        self.facts.watch(("opened", resource))
        return self.opened.get(resource)

    def kind(self, row: Object) -> ResourceType:
        return self.facts.catalogue[row.type]


class Context:
    """One decision."""

    def __init__(
        self, situation: Situation, task: Task, choose: Callable[["Context", Node], Choice]
    ) -> None:
        self.situation = situation
        self.facts = situation.facts
        self.operation = situation.operation
        self.graph = situation.graph
        self.kind = situation.kind
        self.task = task
        self.reads: dict[Read, None] = {}  # What the decision rests on, and a verify reads again.
        self.forecasts: dict[str, Choice] = {}
        self.promised: set[tuple[str, str]] = set()  # The kinds and names that forecasts will make.
        self.opens: Opened | None = None
        self._choose = choose

    def about(self, row: Object | None, *floors: str) -> "View":
        return View(self, row, floors)

    def forecast(self, node: Node) -> Choice:
        """Works from the earliest resource that is not built, so that no chain is too long."""
        if node.name not in self.forecasts:
            nodes, unsettled, queue = node.graph.nodes, {node.name: node}, [node]
            while queue:
                for name in queue.pop().after:
                    known = name in unsettled or name in self.forecasts
                    if not known and not self.situation.built_as(name):
                        unsettled[name] = nodes[name]
                        queue.append(nodes[name])
            for each in sorted(unsettled.values(), key=lambda each: each.rank):
                if each.name not in self.forecasts:
                    self.forecasts[each.name] = choice = self._choose(self, each)
                    named = choice.want.get("name")
                    made = choice.row and choice.row.id and "name" not in choice.changes
                    if each.kind.collection and isinstance(named, str) and not made:
                        self.promised.add((each.kind.collection.noun, named))
                    chosen_id = not made and each.kind.derived_id(choice.want)
                    if each.kind.collection and chosen_id:
                        self.promised.add((each.kind.collection.noun, chosen_id))
        return self.forecasts[node.name]

    def inside(self, node: Node) -> Graph | None:
        opened = self.situation.opened_as(node.name)
        return opened.graph if opened else self.forecast(node).inner

    def locate(self, path: str) -> Node | bool:
        """The goal's resource at this path. Failing that, whether the goal may yet have one."""
        graph, name = self.graph, ""
        for step in path.split("/"):
            if name:
                if not isinstance(graph.nodes[name].kind, Composite):
                    return False
                if (inner := self.inside(graph.nodes[name])) is None:
                    return True
                graph = inner
            name = graph.prefix + step
            if name not in graph.nodes:
                return not graph.certain
        return graph.nodes[name]

    def leaving(self, row: Object) -> bool:
        if row.snapshot and row.alive:
            return self.situation.drops(row)
        if row.surplus or not row.alive or row.state is State.DELETING:
            return True
        if not self.operation.covers(row.resource):
            return False
        if self.situation.phase is not Phase.BUILD:
            return row.committed is None
        if built := self.situation.built_as(row.resource):
            return row.key not in built
        node = self.locate(row.resource)
        return row.key not in self.forecast(node).keys if isinstance(node, Node) else not node

    def is_scope(self, node: Node) -> bool:
        """Whether the operation is about what is inside this composite, and not about itself."""
        return node.name in self.operation.scope and isinstance(node.kind, Composite)

    def uses(self, user: Object, used: Object) -> bool:
        """By its present properties, whatever it used before."""
        return used.id in list(self.kind(user).needs(user.properties, user.seen))

    def retained(self, row: Object) -> bool:
        if row.snapshot:  # Only one that has blocked a delete, when the user says so.
            asked = {row.resource, EVERYTHING}.intersection(self.operation.retain)
            return bool(asked) and row.status == "DELETE_FAILED"
        if row.surplus or not self.kind(row).retainable:
            return False
        if row.adopting or EVERYTHING in self.operation.retain:
            return True
        if row.owner:
            owner = self.facts.objects.get(row.owner)
            return bool(owner and owner.state is State.RETAINED and self.uses(owner, row))
        retain = self.operation.retain
        if row.deletion_policy == "Retain" or any(
            p in retain for p in (row.resource, *row.ancestors)
        ):
            return True
        outer = [each for path in row.ancestors for each in self.facts.rows(("resource", path))]
        return self._turns_external(row) or any(
            each.deletion_policy == "Retain" and each.state is not State.GONE and self.leaving(each)
            for each in outer
        )

    def _turns_external(self, row: Object) -> bool:
        if self.situation.phase is not Phase.BUILD:
            return any(each.external and each.committed for each in self.facts.rows(("id", row.id)))
        node = self.locate(row.resource)
        return (
            isinstance(node, Node) and row.id is not None and node.definition.external_id == row.id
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
        self.live = False
        self.operation = context.operation
        self.stack = context.situation.stack
        self.project_id = self.stack.place.project_id
        self.rolling_back = self.operation.action is Action.ROLLBACK

    def __enter__(self) -> "View":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Noting) and self._row:
            noted = replace(self._row, data=self._row.data | error.data)
            raise Interrupt(Record(noted, error.event)) from None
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
        said = f"{reply.message} [{reply.request_id}]" if reply.request_id else reply.message
        raise Refusal(f"could not read {read.path} from the {read.service} service: {said}")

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

    def rows(self, cell: tuple[str, str]) -> list[Object]:
        return self._facts.rows(cell)

    def kind(self, row: Object) -> ResourceType:
        return self._context.kind(row)

    def holders(self, claim: Claim) -> list[Object]:
        return self._facts.holders(claim)

    def claimants(self, claim: Claim) -> list[Object]:
        return [
            row
            for row in self.holders(claim)
            if row.alive and not row.surplus and row.chosen_in == self.operation.number
            if any(map(claim.collides, self._context.kind(row).claims(row.properties, row.id)))
        ]

    def retained(self, row: Object) -> bool:
        return self._context.retained(row)

    def leaving(self, row: Object) -> bool:
        return self._context.leaving(row)

    def superseded(self, row: Object) -> bool:
        """Like `leaving`, from what is built alone, so that a choice may ask it."""
        built = self._context.situation.built_as(row.resource)
        return built is not None and row.key not in built
