"""Gives a template's functions their values, from what is built or else from forecasts."""

from collections.abc import Sequence

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.values import UNKNOWN, Json, Unknown
from heatproof.plan.context import Context
from heatproof.plan.graph import Graph, Node
from heatproof.resources.base import ABSENT
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal
from heatproof.template.expressions import EvaluationError, select


class Scope:
    """The resources of one template.

    They see each other as they were when built, so that a later link cannot set off a chain of
    updates. Outputs see them `live`.
    """

    def __init__(self, context: Context, graph: Graph, *, live: bool = False) -> None:
        self._context, self._graph, self._live = context, graph, live

    def _node(self, resource: str) -> Node:
        if (node := self._graph.nodes.get(self._graph.prefix + str(resource))) is None:
            raise Refusal(
                f"{self._graph.prefix.rstrip('/')} has no member or resource {resource!r}"
            )
        return node

    def _built(self, node: Node) -> Object | None:
        keys = self._context.situation.built_as(node.name)
        return self._context.facts.row(keys[0]) if keys else None

    def _inside(self, node: Node) -> "_Inside | None":
        inner = self._context.inside(node)
        return _Inside(self._context, inner, self._live) if inner and inner.certain else None

    def reference(self, resource: str) -> Json:
        context, node = self._context, self._node(resource)
        kind = node.kind
        if isinstance(kind, Composite):
            inside = self._inside(node)
            return kind.composed_reference(inside) if inside else UNKNOWN
        if row := self._built(node):
            return row.id if ABSENT in row.data else kind.reference(row)
        if node.definition.external_id:
            return node.definition.external_id
        choice = context.forecast(node)
        if choice.row and choice.row.id:
            return kind.reference(choice.row) if choice.certain else UNKNOWN
        if kind.is_link:
            return UNKNOWN
        return kind.derived_id(choice.want) or Unknown(id_of=node.name)

    def attribute(self, resource: str, name: str | None, path: Sequence[Json]) -> Json:
        node = self._node(resource)
        kind = node.kind
        if isinstance(name, Unknown):
            return UNKNOWN
        if isinstance(kind, Composite):
            if (inside := self._inside(node)) is None:
                return UNKNOWN
            if name is not None:
                return kind.composed_attribute(str(name), path, inside)
            names = kind.attribute_names(inside)
            return select({each: kind.composed_attribute(each, (), inside) for each in names}, path)
        if kind.attributes is None:
            return None
        if name is None:
            names = [each for each in kind.attributes if each != "show"]
            return select({each: self._attribute(node, each, None) for each in names}, path)
        if name not in kind.attributes:
            raise Refusal(f"{node.name} ({kind.name}) has no attribute {name!r}")
        return select(self._attribute(node, name, path[0] if path else None), path)

    def zones(self) -> Json:
        listed = self._context.about(None).fetch(Read("compute", "/os-availability-zone")) or {}
        return [each["zoneName"] for each in listed.get("availabilityZoneInfo", ())]

    def _attribute(self, node: Node, name: str, key: Json) -> Json:
        context, kind = self._context, node.kind
        if row := self._built(node):
            if ABSENT in row.data:
                return None
            with context.about(row) as world:
                world.live = self._live
                body = kind.read(row, world) if self._live else None
                return kind.attribute(name, row, body or row.seen, world, key)
        choice = context.forecast(node)
        row = choice.row
        unchanged = row and row.seen is not None and not choice.changes
        if kind.collection is None and not kind.is_link and not kind.secret_data and not unchanged:
            # Its attributes follow from its properties.
            blank = Object(
                key="",
                mark="",
                serial=0,
                resource=node.name,
                type=kind.name,
                default_name="",
                properties=choice.want,
            )
            return (
                UNKNOWN if choice.pending else kind.attribute(name, blank, {}, context.about(None))
            )
        if row is None or row.seen is None or choice.body is None or not choice.certain:
            return UNKNOWN
        declared = (kind.attributes or {})[name]
        follows = declared.follows
        if declared.indirect is not None and self._uses_what_changes(row, declared.indirect):
            return UNKNOWN
        moving = [*choice.changes, *(row.changed if row.built_in < row.chosen_in else ())]
        if moving and (follows is None or any(each in follows for each in moving)):
            return UNKNOWN
        if row.disturbed_in > row.built_in and follows != ():
            return UNKNOWN  # It has yet to get back what it gave up.
        with context.about(row) as world:
            return kind.attribute(name, row, choice.body, world, key)

    def _uses_what_changes(self, row: Object, shown: tuple[str, ...]) -> bool:
        """What a resource uses has been forecast before it."""
        facts = self._context.facts
        for id in facts.needs(row):
            for used in facts.rows(("id", id)):
                choice = self._context.forecasts.get(used.resource)
                built = self._context.situation.built_as(used.resource)
                if choice is None or built or not used.alive or used.key == row.key:
                    continue
                if used.key not in choice.keys or used.disturbed_in > used.built_in:
                    return True
                if choice.changes.keys() & shown or self._uses_what_changes(used, shown):
                    return True
        return False


class _Inside(Scope):
    def __init__(self, context: Context, graph: Graph, live: bool) -> None:
        super().__init__(context, graph, live=live)
        assert graph.template is not None and graph.identity is not None
        self._template = graph.template
        self.identity, self.properties = graph.identity, graph.properties
        self.outputs: Sequence[str] = list(graph.template.outputs)

    def is_there(self, resource: str) -> bool:
        row = self._built(self._node(resource)) if self._live else None
        return not self._live or (row is not None and not row.status.endswith("FAILED"))

    def output(self, name: str) -> Json:
        if name not in self._template.outputs:
            raise Refusal(f"{self._graph.prefix.rstrip('/')} has no output {name!r}")
        try:
            return self._template.outputs[name].value.evaluate(self)
        except EvaluationError as error:
            where = f"Error in {self._graph.prefix.split('/')[-2]} output {name}"
            raise EvaluationError(str(error), f"{where}: {error.as_in_heat}") from None
