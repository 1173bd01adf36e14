"""Chooses the object for a resource: one that matches, one that can be updated, or a new one.

The same choice is made when a resource's turn comes and, with unknown values for what is not built
yet, ahead of time. A choice made ahead of time is a *forecast*. `heatproof plan` prints forecasts,
and the engine consults them to learn whether an object that is in the way will be kept.
"""

from heatproof.model.objects import Object, State
from heatproof.model.stacks import Action
from heatproof.model.values import UNKNOWN, Json, Properties, Unknown
from heatproof.plan import importing
from heatproof.plan.context import Choice, Context, Interrupt, Part
from heatproof.plan.doubt import look_for
from heatproof.plan.given import Given
from heatproof.plan.graph import Node
from heatproof.plan.guards import check_choice
from heatproof.plan.names import name_key, resolve
from heatproof.plan.nesting import expand
from heatproof.plan.scope import Scope
from heatproof.resources.base import AS_IN_HEAT, INHERITED, ResourceType
from heatproof.resources.collections import KEYPAIRS, Collection
from heatproof.resources.heat.composite import Composite
from heatproof.resources.references import referenced_ids
from heatproof.resources.world import Refusal, Waiting
from heatproof.template.expressions import EvaluationError
from heatproof.template.properties import PropertyError
from heatproof.template.schema import FORBID, REPLACE, UPDATE
from heatproof.template.spelling import meaning

_CHOOSABLE = (State.PLANNED, State.CREATING, State.PRESENT, State.RETAINED)


def choose(context: Context, node: Node) -> Choice:
    number = context.operation.number
    rows = context.facts.rows(("resource", node.name))
    candidates = [
        row
        for row in rows
        if row.state in _CHOOSABLE
        and not row.surplus
        and not row.owner
        and row.type == node.kind.name
    ]
    if external_id := node.definition.external_id:
        row = next((row for row in candidates if row.external and row.id == external_id), None)
        own = [each.id for each in candidates if each.committed and not each.external]
        if own and external_id not in own:
            raise Refusal(
                f"external_id names {external_id}, but the resource is {own[0]}, which would be "
                "deleted; give the external object a resource of its own"
            )
        return Choice({}, row=row)
    if context.is_scope(node) and (kept := _as_committed(context, node, candidates)):
        return kept
    given = _evaluate(context, node)
    node.find_secrets()
    candidates.sort(
        key=lambda row: (row.chosen_in == number, bool(row.committed), row.serial), reverse=True
    )
    judged: list[Choice] = []
    for row in (row for row in candidates if not row.external):
        judged.append(choice := _judge(context, node, row, given))
        if choice.row and (row.chosen_in == number or row.committed or not choice.changes):
            judged = [choice]
            break
    choice = next((each for each in judged if each.row), None) or _new(context, node, given, judged)
    check_choice(context, node, choice, rows)
    choice.parts = _choose_parts(context, node, choice, rows)
    if isinstance(node.kind, Composite):
        choice.wiring, choice.inner = expand(context, node, node.kind, choice.want, choice.row)
    return choice


def _as_committed(context: Context, node: Node, rows: list[Object]) -> Choice | None:
    """What a group's properties draw on may have moved on. Only an update of the stack follows."""
    for row in rows:
        if row.committed and isinstance(node.kind, Composite):
            want = {key: each for key, each in row.committed.properties.items() if key[:1] != "$"}
            node.secret = row.secret
            wiring, inner = expand(context, node, node.kind, want, row)
            return Choice(want, row.names, row, {}, wiring=wiring, inner=inner)
    return None


def _evaluate(context: Context, node: Node) -> Given:
    try:
        evaluated = node.definition.properties.evaluate(Scope(context, node.graph))
        if node.given is None or node.given.evaluated != evaluated:
            node.given = Given(node.kind, evaluated)
        return node.given
    except PropertyError as error:
        raise Refusal(f"{node.definition.span_of(error.property)}: {error}") from None
    except EvaluationError as error:
        raise Refusal(str(error)) from None


def _resolved(context: Context, node: Node, given: Given, earlier: dict[str, str]) -> Choice:
    names, world = dict(earlier), context.about(None)

    def convert(collection: Collection, value: str) -> Json:
        if sibling := node.by_name.get((collection.noun, value)):
            return Scope(context, node.graph).reference(sibling.rpartition("/")[2])
        if (collection.noun, value) in context.promised:  # Another level makes it.
            return value if collection is KEYPAIRS else UNKNOWN
        id = resolve(collection, value, earlier, world)
        if not world.ours(id):
            names[name_key(collection, value)] = id
        return id

    return Choice(given.with_ids([convert(*each) for each in given.references]), names)


def _new(context: Context, node: Node, given: Given, judged: list[Choice]) -> Choice:
    names = importing.earlier_names(context, node, given) if importing.is_on(context) else {}
    choice = _resolved(context, node, given, names)
    if best := next((each for each in judged if each.rejected and each.rejected.id), None):
        choice.rejected, choice.changes, choice.reason = best.rejected, best.changes, best.reason
    return choice


def differences(old: Properties, new: Properties) -> list[str]:
    """A key that begins with `$` is the engine's own wiring, which follows from the rest."""
    return [key for key in {**old, **new} if key[:1] != "$" and old.get(key) != new.get(key)]


def _judge(context: Context, node: Node, row: Object, given: Given) -> Choice:
    kind, operation = node.kind, context.operation
    if adoption := look_for(context, row):
        raise Interrupt(adoption)
    choice = _resolved(context, node, given, row.names)
    want, keys = choice.want, differences(row.properties, choice.want)
    if AS_IN_HEAT in row.data:
        keys = [key for key in keys if meaning(row.properties.get(key)) != meaning(want.get(key))]

    def rejected(reason: str) -> Choice:
        choice.rejected, choice.reason = row, reason
        return choice

    if row.id is None:
        if keys and not isinstance(kind, Composite):
            return rejected("it was never made")
        choice.row = row
        return choice
    try:
        body = kind.read(row, context.about(row))
    except Waiting:
        body = row.seen or {"status": ""}
    if body is None:
        return rejected("it is no longer in the cloud")
    restoring = operation.action is Action.ROLLBACK and row.committed is not None
    if row.chosen_in != operation.number and not restoring:
        if row.unhealthy:
            return rejected(f"it is marked unhealthy: {row.unhealthy}")
        worthless = kind.replace_if_failed or row.seen is None
        if worthless and (failure := kind.failure(row, body)):
            return rejected(failure)
        if kind.always_replaced(want) and not (operation.repair and operation.repair.keeps_goal):
            return rejected("its replacement_policy is REPLACE_ALWAYS")
    choice.changes = {key: kind.effect(key, want, body) for key in keys}
    if row.built_in < row.chosen_in < operation.number and row.past:
        # An update was left half done, so the row does not say what the object has.
        declared = kind.properties or {}
        unsure = [
            key for key in row.changed if key in declared and declared[key].on_change is UPDATE
        ]
        choice.changes = {key: kind.effect(key, want, body) for key in unsure} | choice.changes
    if restoring:
        _restore(choice, row, kind, body)
    forcing = [key for key, effect in choice.changes.items() if effect is REPLACE]
    if sure := [
        key
        for key in forcing
        if key not in keys or _surely_differs(row.properties.get(key), want.get(key))
    ]:
        return rejected(f"{', '.join(sure)} changed")
    forbidden = [
        key
        for key in keys
        if choice.changes.get(key) is FORBID
        if _surely_differs(row.properties.get(key), want.get(key))
    ]
    if forbidden and not forcing:
        raise Refusal(kind.why_forbidden(forbidden[0], want, body))
    if keys and not (forcing or restoring) and (why := kind.why_stuck(row, want)):
        raise Refusal(why)
    choice.row, choice.body, choice.certain = row, body, not forcing
    return choice


def _restore(choice: Choice, row: Object, kind: ResourceType, body: Json) -> None:
    """A rollback keeps the committed object whatever it takes, and says what it cannot undo."""
    assert row.committed is not None
    want, committed = dict(choice.want), row.committed.properties
    for key, effect in choice.changes.items():
        # The goal is the same, so a value differs only if something that it draws on was remade.
        stale = choice.want.get(key) != committed.get(key) and (
            effect is REPLACE or any(kind.update_loses(row, choice.want, [key]))
        )
        if effect is FORBID:
            choice.reason = kind.why_forbidden(key, choice.want, body)
        elif stale:
            choice.reason = f"{key} refers to what is gone, and changing it would destroy data"
        if effect is not UPDATE or stale:
            want.pop(key, None)
            if key in committed:
                want[key] = committed[key]
    choice.want = want
    choice.changes = dict.fromkeys(differences(row.properties, want), UPDATE)


def _surely_differs(old: Json, new: Json) -> bool:
    if isinstance(new, Unknown):
        return new.id_of is not None
    if isinstance(old, dict) and isinstance(new, dict):
        return any(_surely_differs(old.get(key), new.get(key)) for key in {**old, **new})
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new) or any(map(_surely_differs, old, new))
    return bool(old != new)


def _choose_parts(context: Context, node: Node, choice: Choice, rows: list[Object]) -> list[Part]:
    """Matches by fit and not by position, the most demanding part choosing first."""
    if importing.is_on(context) or (choice.row and INHERITED in choice.row.data):
        parts = importing.parts(context, node, choice)
    else:
        parts = [Part(*each) for each in node.kind.parts(choice.want, context.about(None))]
    free = [row for row in rows if row.owner and row.state in _CHOOSABLE and not row.surplus]
    number, owner = context.operation.number, choice.row
    # One that the template has come to name by its id stays as it is.
    ids = referenced_ids(node.kind.properties, choice.want) if free else []
    named = [Part(row.type, row.properties, row) for row in free if row.id in ids]
    free = [row for row in free if row.id not in ids]
    for part in sorted(parts, key=lambda part: -len(str(part.want.get("fixed_ips")))):
        kind, fitting = context.facts.catalogue[part.type], []
        for row in free:
            fit = kind.fit(row, part.want, owner is not None and row.owner == owner.key)
            if fit is None or row.type != part.type:
                continue
            if adoption := look_for(context, row):
                raise Interrupt(adoption)
            if kind.read(row, context.about(row)) if row.id else row.properties == part.want:
                settled = row.chosen_in == number
                fitting.append(
                    ((settled and fit, settled, bool(row.committed), fit, -row.serial), row)
                )
        if fitting:
            part.row = max(fitting, key=lambda each: each[0])[1]
            free.remove(part.row)
    return [*parts, *named]
