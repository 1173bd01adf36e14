"""Expands nested stacks and groups into the one graph."""

from heatproof.model.objects import Object
from heatproof.model.stacks import Action
from heatproof.model.values import Json, Properties, is_known
from heatproof.plan.context import Context
from heatproof.plan.graph import Graph, Node
from heatproof.plan.scope import Scope
from heatproof.resources.base import AS_IN_HEAT
from heatproof.resources.heat.composite import Composite, Sibling, Site
from heatproof.resources.heat.identity import identity_inside
from heatproof.resources.world import Refusal
from heatproof.template import limits
from heatproof.template.definitions import StackIdentity
from heatproof.template.expressions import EvaluationError
from heatproof.template.problems import InvalidTemplate


def identity_of(node: Node) -> StackIdentity:
    """It follows from the path, so that a plan knows it and a rollback brings the same one back."""
    outer = node.graph.identity
    assert outer is not None
    return identity_inside(outer, node.definition.name)


def expand(
    context: Context,
    node: Node,
    kind: Composite,
    want: Properties,
    row: Object | None,
    as_it_is: bool = False,
) -> tuple[Properties, Graph | None]:
    """The composite's wiring, and the graph of what it stands for."""
    graph, definition = node.graph, node.definition
    scope = Scope(context, graph)
    assert graph.template is not None
    try:
        site = Site(
            definition=definition,
            template=graph.template,
            identity=identity_of(node),
            is_secret=lambda expression: expression.is_secret(graph.is_secret),
            metadata=definition.metadata.evaluate(scope),
            update_policy=definition.update_policy.evaluate(scope),
            committed=row.committed.properties if row and row.committed else None,
            rolling_back=context.operation.action is Action.ROLLBACK,
            state=row.data if row else {},
            path=node.name,
            world=context.about(None),
            frozen=context.is_scope(node) and bool(row and row.committed),
            sibling=lambda named, type: _sibling(context, node, named, type),
        )
        current = row.properties if row else {}
        if as_it_is and row and row.id is None:
            return {}, None  # It may have no wiring yet.
        if as_it_is:
            wiring = {key: value for key, value in current.items() if key[:1] == "$"}
        else:
            wiring = kind.wiring(
                want, site, current, lambda value: _member_named(context, node, row, value)
            )
        # Reading a template costs far more than all the rest, so the last reading is kept.
        inputs = (
            definition.type,
            site.state.get(AS_IN_HEAT),
            want | wiring,
            site.metadata,
            site.update_policy,
            wiring and site.update_policy and site.committed,
        )
        slot = node.name, is_known(want)
        kept = graph.expansions.get(slot)
        if kept is None or kept[0] != inputs:
            expansion = kind.expand(want | wiring, site)
            inner = (
                graph.below(node, expansion, site.identity, want | wiring) if expansion else None
            )
            graph.expansions[slot] = kept = inputs, inner
            _count(context, node, inner)
    except EvaluationError as error:
        raise Refusal(str(error)) from None
    except InvalidTemplate as error:
        raise Refusal(error.without_commands()) from None
    node.inner = kept[1]
    return wiring, kept[1]


def _sibling(context: Context, node: Node, named: Json, type: str) -> Sibling | None:
    """Only what the composite depends on can be told."""
    graph = node.graph
    scope = Scope(context, graph)
    for other in (graph.nodes[name] for name in node.after):
        definition = other.definition
        if other.kind.name == type and named in (definition.name, scope.reference(definition.name)):
            keys = context.situation.built_as(other.name)
            return Sibling(
                context.facts.row(keys[0]).properties if keys else context.forecast(other).want,
                frozenset(other.secret),
                definition.metadata.evaluate(scope),
                definition.metadata.is_secret(graph.is_secret),
            )
    return None


def _count(context: Context, node: Node, inner: Graph | None) -> None:
    """A size that depends on a resource cannot be checked when the template is read."""
    root, size = context.graph, len(inner.nodes) if inner else 0
    root.size += size - root.sizes.get(node.name, 0)
    root.sizes[node.name] = size
    if root.size > limits.current().resources:
        root.expansions.clear()
        raise Refusal(str(limits.OverLimit("resources", "the stack has too many resources")))


def _member_named(context: Context, node: Node, group: Object | None, value: str) -> str | None:
    """A member is named by its index, its reference, or the id of any object in it.

    Only what is older than the operation counts, so that the answer stays the same throughout.
    """
    number, prefix = context.operation.number, f"{node.name}/"
    if group is None or group.born_in == number:
        return value
    for row in context.facts.rows(("under", node.name)):
        member, _, inside = row.resource.removeprefix(prefix).partition("/")
        names: list[Json] = [member, row.id]
        if row.id and not inside and not row.owner:
            names.append(context.kind(row).reference(row))
        lately = row.alive or row.status_at >= context.operation.started_at
        if row.born_in < number and lately and {value, value.rpartition("/")[2]} & {*names}:
            return member
    return None
