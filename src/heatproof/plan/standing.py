"""A stack as it stands, with no choice made: what lies outside an operation's scope."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from heatproof.model.objects import Object
from heatproof.plan.context import Choice, Context, Opened, Situation
from heatproof.plan.graph import Node
from heatproof.plan.nesting import expand
from heatproof.resources.heat.composite import Composite


def shown_rows(rows: Iterable[Object]) -> dict[str, Object]:
    """By resource: its newest started object."""
    main = (row for row in rows if row.alive and not row.owner and not row.surplus)
    return {row.resource: row for row in sorted(main, key=lambda row: (row.chosen_in, row.serial))}


def no_choice(context: Context, node: Node) -> Choice:
    return Choice({}, pending=True)


@dataclass(eq=False)
class Standing(Situation):
    """Outside the scope, a resource counts as built as its row is, when it is first asked about."""

    as_committed: bool = False  # What an update that failed has done is left out.

    def node(self, path: str) -> Node | None:
        outer = path.rpartition("/")[0]
        opened = self.opened_as(outer) if outer else None
        graph = opened.graph if opened else None if outer else self.graph
        return graph.nodes.get(path) if graph else None

    def built_as(self, resource: str) -> tuple[str, ...] | None:
        if resource in self.built or self.operation.covers(resource.rstrip("/")):
            return super().built_as(resource)
        node, row = self._as_it_is(resource)
        if node is None or row is None or row.seen is None:
            return None
        parts = self.facts.rows(("resource", resource))
        self.built[resource] = (row.key, *(part.key for part in parts if part.owner == row.key))
        return self.built[resource]

    def opened_as(self, resource: str) -> Opened | None:
        if resource in self.opened or self.operation.covers(resource):
            return super().opened_as(resource)
        node, row = self._as_it_is(resource)
        if node is None or row is None or not isinstance(node.kind, Composite):
            return None
        context = Context(self, ("standing", resource), no_choice)
        want = {key: value for key, value in row.properties.items() if key[:1] != "$"}
        if inner := expand(context, node, node.kind, want, row, as_it_is=True)[1]:
            self.opened[resource] = Opened(inner, row.key, row.after)
        return self.opened.get(resource)

    def _as_it_is(self, resource: str) -> tuple[Node | None, Object | None]:
        node = self.node(resource)
        row = shown_rows(self.facts.rows(("resource", resource))).get(resource)
        for each in self.facts.rows(("resource", resource)) if self.as_committed else ():
            if each.alive and each.committed and not each.owner:
                row = replace(each, properties=each.committed.properties)
        if node is None or row is None or row.type != node.kind.name:
            return node, None
        node.secret = row.secret
        return node, row
