"""The plan that a person reads: the planner's choices, made ahead of time, as data."""

from enum import StrEnum

from msgspec import Struct

from heatproof.model.objects import Object, State
from heatproof.model.requests import CATALOG, Read
from heatproof.model.stacks import FailureKind
from heatproof.model.steps import Claim, Step
from heatproof.model.values import Json, Properties, is_known
from heatproof.plan import drift, mending
from heatproof.plan.choice import choose
from heatproof.plan.context import Choice, Context, Interrupt, Situation
from heatproof.plan.drift_words import HIDDEN, abridged, readable
from heatproof.plan.exclusion import keeps
from heatproof.plan.graph import Graph, Node
from heatproof.plan.guards import Barred, Harm, check
from heatproof.plan.names import resolve
from heatproof.plan.removal import early_removals
from heatproof.resources.base import INHERITED
from heatproof.resources.collections import BY_CONSTRAINT, SUBNETS
from heatproof.resources.heat.composite import Composite
from heatproof.resources.links import LINK_KINDS
from heatproof.resources.world import Missing, Refusal, Waiting
from heatproof.template.definitions import Parameter
from heatproof.template.schema import REPLACE

NOT_KNOWN = "(known later)"

_OFTEN_ABSENT = ("alarming", "dns", "key-manager", "load-balancer", "object-store")


class Verb(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    MAY_REPLACE = "may replace"
    DELETE = "delete"
    RETAIN = "retain"
    UNCHANGED = "unchanged"


class Change(Struct):
    property: str
    old: Json
    new: Json
    forces_replacement: bool


class Entry(Struct):
    name: str
    type: str
    action: Verb
    physical_id: str | None = None
    reason: str = ""
    changes: list[Change] = []
    protected: bool = False


class Note(Struct):
    resource: str
    text: str


class Preview(Struct):
    resources: list[Entry] = []
    moves: list[Note] = []
    irreversible: list[Note] = []
    problems: list[Note] = []  # The operation would fail on these.
    missing: list[Note] = []  # Of those, names that the cloud does not know.
    for_guests: dict[str, bool] = {}  # Resources that give out an address: whether they must.
    protected: list[Note] = []  # Of the problems, what protection forbids.
    leaving: list[str] = []  # Keys of the objects that the goal has no use for.
    named: dict[str, list[str]] = {}  # By resource: the ids that its names stand for.

    @property
    def is_empty(self) -> bool:
        return all(entry.action is Verb.UNCHANGED for entry in self.resources)


def preview(situation: Situation) -> Preview | list[Step]:
    """The plan or, while it lacks observations, the steps that will get them."""
    return _Previewer(situation).run()


class _Previewer:
    def __init__(self, situation: Situation) -> None:
        self.context = Context(situation, ("preview", ""), self._choose)
        self.plan = Preview()
        self.needed: list[Step] = []
        self.early: dict[str, str] = {}  # Why an object is deleted before the commit, by key.
        self.inherited: set[str] = set()
        self.drifted: dict[str, list[drift.Finding]] = {}  # By resource, if it is to be repaired.
        rows = situation.facts.objects.values()
        self.earlier_names = {name: id for row in rows for name, id in row.names.items()}

    def run(self) -> Preview | list[Step]:
        context = self.context
        self._choose_all(context.graph)
        if self.needed or self.plan.problems:
            return self.needed or self.plan
        self._describe_all(context.graph)
        for row in list(context.facts.objects.values()):
            if row.alive and not row.external and context.leaving(row):
                self.plan.leaving.append(row.key)
                if row.id:
                    self._attempt(row.resource, self._describe_removal, row)
        return self.needed or self.plan

    def _choose(self, context: Context, node: Node) -> Choice:
        """What cannot be chosen yet counts as new, so that one pass asks for all that it can."""
        choice: Choice = self._attempt(node.name, choose, context, node)
        if choice and choice.row and context.operation.repair:
            self._attempt(node.name, self._find_drift, node, choice, choice.row)
        return choice or Choice({}, pending=True)

    def _find_drift(self, node: Node, choice: Choice, row: Object) -> None:
        context, found = self.context, self.drifted.setdefault(node.name, [])
        for each in filter(None, (row, *(part.row for part in choice.parts))):
            for finding in mending.foreseen(context, each):
                found.append(readable(context, each, finding))
                if each is row and finding.property:  # Others will see it as it should be.
                    kept = {finding.property: finding.expected}
                    choice.body = row.seen | (kept if finding.property in row.seen else {})

    def _choose_all(self, graph: Graph) -> None:
        for name, parameter in (graph.template.parameters if graph.template else {}).items():
            if parameter.cloud_constraints:
                self._attempt(
                    f"parameter {graph.prefix}{name}", self._check_parameter, graph, parameter
                )
        for node in graph.nodes.values():
            if inner := self.context.forecast(node).inner:
                self._choose_all(inner)

    def _describe_all(self, graph: Graph) -> None:
        entries = self.plan.resources
        for node in graph.nodes.values():
            choice, start = self.context.forecasts[node.name], len(entries)
            self._attempt(node.name, self._describe, node, choice)
            if isinstance(node.kind, Composite) and len(entries) > start:
                entry = entries[start]
                if choice.inner:
                    self._describe_all(choice.inner)
                entry.changes = [
                    each for each in entry.changes if each.property in node.kind.shown_in_plans
                ]
                if choice.inner is None or not choice.inner.certain:
                    entry.reason = "what it holds is known only later"
                    if choice.row:
                        entry.action = Verb.MAY_REPLACE
                        self.plan.irreversible.append(
                            Note(node.name, "anything in it may be replaced or deleted")
                        )
                elif entry.action is Verb.UNCHANGED and any(
                    e.action is not Verb.UNCHANGED for e in entries[start:]
                ):
                    entry.action = Verb.UPDATE

    def _attempt(self, name: str, work: Json, *arguments: object) -> Json:
        try:
            return work(*arguments)
        except Interrupt as interrupt:
            self.needed.append(interrupt.step)
        except Barred as barred:
            note = Note(barred.resource, str(barred))
            if barred.kind is FailureKind.RESTRICTED:
                note.text = f"{note.text.split()[0]} is in the environment's restricted_actions"
            self.plan.problems.append(note)
            if barred.kind is FailureKind.PROTECTED:
                self.plan.protected.append(note)
        except Refusal as refusal:
            self.plan.problems.append(Note(name, str(refusal)))
            if isinstance(refusal, Missing):
                self.plan.missing.append(self.plan.problems[-1])
        return None

    def _check_parameter(self, graph: Graph, parameter: Parameter) -> None:
        """A value that an object was made from earlier passes, even if it has gone since."""
        promised = {
            *self.context.promised,
            *(key for n in graph.nodes.values() for key in n.by_name),
        }
        for constraint in parameter.cloud_constraints:
            collection = BY_CONSTRAINT.get(constraint)
            values = parameter.value if isinstance(parameter.value, list) else [parameter.value]
            if collection is None:
                continue
            for value in values:
                if value and isinstance(value, str) and (collection.noun, value) not in promised:
                    resolve(collection, value, self.earlier_names, self.context.about(None))

    def _describe(self, node: Node, choice: Choice) -> None:
        kind, row = node.kind, choice.row
        old = row or choice.rejected
        entry = Entry(node.name, node.definition.written_type, Verb.CREATE, reason=choice.reason)
        entry.protected = self.context.situation.stack.protected_since(node.name) is not None
        if choice.names:
            self.plan.named[node.name] = sorted(choice.names.values())
        if old and old.id:
            entry.physical_id = kind.physical_id(old)
            entry.changes = [self._change(node, old, choice, key) for key in choice.changes]
            entry.action = Verb.REPLACE if row is None else self._in_place(node, choice, row, entry)
        elif node.definition.external_id:
            entry.reason = "it is external, and is only read"
        elif self._alive(node.name):
            entry.action, entry.reason = Verb.REPLACE, "its type changed"
        elif row is None:
            entry.changes = [
                Change(key, None, self._shown(node, {}, key, value), False)
                for key, value in choice.want.items()
                if value not in ("", [], {})
            ]
        self.plan.resources.append(entry)
        if node.definition.external_id:
            return
        if row is None and kind.collection:
            self._require(kind.collection.service)
        is_heats = row is not None and INHERITED in row.data and not choice.changes
        if not is_heats and (must := kind.needs_address(choice.want)) is not False:
            self.plan.for_guests[node.name] = bool(must)
        wanted = [(kind, kind.wire(choice.want, [None] * len(choice.parts)), row)]
        wanted += [
            (self.context.facts.catalogue[part.type], part.want, part.row) for part in choice.parts
        ]
        for each, want, taker in wanted:
            for claim in each.claims(want, taker.id if taker else None):
                self._describe_claim(node.name, claim, taker, want)
        for part in choice.parts:
            if part.row and part.row.id and (row is None or part.row.owner != row.key):
                self.plan.moves.append(
                    Note(node.name, f"port {part.row.id} moves to the new server")
                )
        if row and row.id and row.data.get("nova_ports") and "networks" in choice.changes:
            self.plan.irreversible.append(
                Note(
                    node.name,
                    "cancel cannot restore a port that Nova made, only make another",
                )
            )

    def _require(self, service: str) -> None:
        world = self.context.about(None)
        if service in _OFTEN_ABSENT and (lack := world.fetch(Read(CATALOG, service))):
            raise Refusal(lack)

    def _alive(self, resource: str) -> bool:
        rows = self.context.facts.rows(("resource", resource))
        return any(r.alive and r.id and not (r.owner or r.surplus or r.external) for r in rows)

    def _in_place(self, node: Node, choice: Choice, row: Object, entry: Entry) -> Verb:
        context, kind = self.context, node.kind
        losses = list(kind.update_loses(row, choice.want, choice.changes))
        if not choice.certain and (loss := kind.delete_loses(row)):
            losses.append(f"if it is replaced, {loss}")
        drifted = [f for f in self.drifted.get(node.name, ()) if f.property not in choice.changes]
        losses += [each.loses for each in drifted if each.loses]
        self.plan.irreversible += [Note(node.name, loss) for loss in dict.fromkeys(losses)]
        for each in drifted:
            if each.property and each.kind is not drift.Kind.ATTACHED:
                old, new = abridged(each.found, each.expected)
                entry.changes.append(Change(each.property, old, new, False))
            else:
                reason = f"has to {each.undo.does}" if each.undo else each.note
                entry.reason = "; ".join(filter(None, [entry.reason, reason]))
        if choice.changes or drifted:
            return Verb.UPDATE if choice.certain else Verb.MAY_REPLACE
        if any(part.row is None for part in choice.parts):
            lacking = next(part.type for part in choice.parts if part.row is None)
            entry.reason = f"a {lacking.rpartition(':')[2].lower()} of it has to be made again"
        elif not row.status.endswith("COMPLETE"):
            entry.reason = f"it is {row.status}"
        elif not row.external and (failure := kind.failure(row, choice.body or {"status": ""})):
            entry.reason = failure
        elif lost := self._leaving_from_under([row, *(part.row for part in choice.parts)]):
            entry.reason = f"its address changes, because the subnet of {lost.resource} goes"
        elif not row.external:
            owned = [(row, choice.body)]
            owned += [
                (p.row, context.kind(p.row).read(p.row, context.about(p.row)))
                for p in choice.parts
                if p.row and p.row.id
            ]
            try:
                writes = [
                    context.kind(each).update(each, body, context.about(each))
                    for each, body in owned
                ]
                entry.reason = next((f"has to {write.does}" for write in writes if write), "")
            except Waiting:
                pass
            except Refusal as refusal:
                entry.reason = str(refusal)
        return Verb.UPDATE if entry.reason else Verb.UNCHANGED

    def _leaving_from_under(self, rows: list[Object | None]) -> Object | None:
        """A subnet that one of these has an address on, though no property says so."""
        context = self.context
        for row in filter(None, rows):
            for id in context.facts.needs(row):
                for used in context.facts.rows(("id", id)):
                    is_subnet = context.kind(used).collection is SUBNETS
                    if (
                        is_subnet
                        and used.alive
                        and context.uses(row, used)
                        and context.leaving(used)
                    ):
                        return used
        return None

    def _describe_claim(
        self, name: str, claim: Claim, taker: Object | None, want: Properties
    ) -> None:
        context = self.context
        for holder in context.facts.holders(claim):
            kind = context.kind(holder)
            if holder is taker or not holder.alive or not holder.id or holder.surplus:
                continue
            leaving = context.leaving(holder)
            current = [
                *kind.claims(holder.properties, holder.id),
                *(kind.acquired(holder.seen) if holder.seen else ()),
            ]
            if not any(map(claim.collides, current)) or (
                not leaving and keeps(context, holder, claim)
            ):
                continue
            try:
                body = kind.read(holder, context.about(holder))
            except Waiting:
                body = holder.seen
            if body is None:
                continue
            identified = kind.is_link or kind.derived_id(want)
            if identified and taker is None and holder.properties == want:
                self.inherited.add(holder.key)
                continue
            source = "its old object" if holder.resource == name else holder.resource
            if claim.kind in LINK_KINDS:
                self.plan.moves.append(Note(name, f"takes over {claim} from {source}"))
            if not kind.can_release(holder, claim, body):
                why = f"{name} needs the {claim}"
                if not leaving and not kind.is_link:
                    raise Refusal(f"{why}, which {holder.resource} has and cannot give up")
                self.early |= {row.key: why for row in early_removals(context, holder, why)}

    def _describe_removal(self, row: Object) -> None:
        context, kind = self.context, self.context.kind(row)
        check(context, row, Harm.DELETE)
        owner = context.facts.objects.get(row.owner or "")
        retained = context.retained(owner or row)
        if not context.locate(row.resource) and not row.owner and not row.surplus:
            action = Verb.RETAIN if retained else Verb.DELETE
            reason = "it lives on under another name" if row.key in self.inherited else ""
            self.plan.resources.append(
                Entry(row.resource, row.type, action, kind.physical_id(row), reason)
            )
        if retained or row.key in self.inherited or row.surplus:
            return
        try:
            present = row.state is State.DELETING or kind.read(row, context.about(row)) is not None
        except Waiting:
            present = True
        loss = kind.delete_loses(row) if present else None
        if row.key in self.early and (loss or not kind.is_link):
            why = self.early[row.key]
            text = f"{row.id} is deleted first, because {why}; cancel cannot bring it back"
            self.plan.irreversible.append(Note(row.resource, f"{text} ({loss})" if loss else text))
        elif loss:
            self.plan.irreversible.append(Note(row.resource, f"{loss} ({row.id})"))

    def _change(self, node: Node, row: Object, choice: Choice, key: str) -> Change:
        names = {id: name.partition("/")[2] for name, id in (row.names | choice.names).items()}
        old = (
            HIDDEN if key in row.secret else self._shown(node, names, key, row.properties.get(key))
        )
        new = self._shown(node, names, key, choice.want.get(key))
        if key in row.secret:
            new = HIDDEN  # It may be the same secret, now written in the open.
        return Change(key, old, new, choice.changes[key] is REPLACE)

    def _shown(self, node: Node, names: dict[str, str], key: str, value: Json) -> Json:
        names = names or {
            id: name.partition("/")[2]
            for name, id in self.context.forecasts[node.name].names.items()
        }
        return HIDDEN if key in node.secret and value is not None else _readable(value, names)


def _readable(value: Json, names: dict[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _readable(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_readable(each, names) for each in value]
    if not is_known(value):
        return f"(the new {value.id_of})" if value.id_of else NOT_KNOWN
    return names.get(value, value) if isinstance(value, str) else value
