"""A goal's resources in the order they are built, with the orderings that go without saying."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from heatproof.model.goal import Adoptee
from heatproof.model.values import UNKNOWN, Json, Properties, Unknown
from heatproof.plan.given import Given
from heatproof.plan.ordering import untangle
from heatproof.resources.base import ResourceType
from heatproof.resources.heat.composite import Batch, Composite, Expansion
from heatproof.resources.heat.stacks import TemplateResource
from heatproof.resources.neutron.router import ROUTE_OUT
from heatproof.resources.references import references
from heatproof.template.definitions import Resource, StackIdentity, Template
from heatproof.template.expressions import EvaluationError
from heatproof.template.properties import PropertyError, normalise

_TEMPLATE_RESOURCE = TemplateResource()


@dataclass(eq=False)
class Node:
    name: str  # Its path from the root: the names of what it is nested in, and its own.
    definition: Resource
    kind: ResourceType
    graph: "Graph"
    after: list[str]
    rank: tuple[int, ...] = ()
    # The routes to the outside that it waits for in the levels above. A composite waits for none,
    # and hands them down to the floating IPs inside it, with those of its own level.
    routes_above: tuple[str, ...] = ()
    routes_handed_down: tuple[str, ...] = ()
    # The resources that it refers to by the name they will have in the cloud.
    by_name: dict[tuple[str, str], str] = field(default_factory=dict)
    # These three are set when its object is chosen.
    given: Given | None = None
    secret: tuple[str, ...] = ()  # Its properties that draw on a secret.
    inner: "Graph | None" = None

    def find_secrets(self) -> None:
        declared = [key for key, each in (self.kind.properties or {}).items() if each.secret]
        if self.given and isinstance(self.given.evaluated, dict):
            declared += self.kind.secrets_among(self.given.evaluated)
        self.secret = tuple(
            sorted({*declared, *self.definition.secret_properties(self.graph.is_secret)})
        )


class Graph:
    """One template's resources, by path. With no template, it is the graph of the goal "absent"."""

    def __init__(
        self,
        template: Template | None,
        catalogue: Mapping[str, ResourceType],
        identity: StackIdentity | None = None,
        outer: Node | None = None,
    ) -> None:
        self.template, self.identity, self._catalogue = template, identity, catalogue
        self.prefix = f"{outer.name}/" if outer else ""
        self.certain = True
        self.adoptees: Mapping[str, Adoptee] = {}  # The root's, for the whole tree.
        self.properties: Properties = {}  # Of the composite that it was expanded from.
        self.batch_before: dict[str, Batch] = {}
        self.stand_ins: set[str] = set()
        # Shared by the whole tree: what each composite was last expanded from, and into.
        self.expansions: dict[Hashable, tuple[object, Graph | None]] = (
            outer.graph.expansions if outer else {}
        )
        # Likewise. It grows as the tree is expanded.
        self.hidden_values: list[Json] = outer.graph.hidden_values if outer else []
        parameters = template.parameters.values() if template else ()
        self.hidden_values += [each.value for each in parameters if each.hidden]
        nodes = {}
        for name, definition in (template.resources if template else {}).items():
            kind = _TEMPLATE_RESOURCE if definition.is_template else catalogue[definition.type]
            after = [self.prefix + each for each in definition.depends_on]
            nodes[self.prefix + name] = Node(self.prefix + name, definition, kind, self, after)
        written = {(name, each) for name, node in nodes.items() for each in node.after}
        above = outer.routes_handed_down if outer else ()
        routes = _add_implicit_edges(nodes, above)
        order = untangle(
            {name: node.after for name, node in nodes.items()}, lambda *edge: edge in written
        )
        for name, own in routes.items():  # One that would close a cycle is gone from `after`.
            node = nodes[name]
            node.routes_handed_down = (*above, *(each for each in own if each in node.after))
            node.after[:] = [each for each in node.after if each not in own]
        self.nodes = {name: nodes[name] for name in order}
        self.names = order
        self.size, self.sizes = len(nodes), dict[str, int]()  # Of the tree, and of each expansion.
        for rank, node in enumerate(self.nodes.values()):
            node.rank = (*(outer.rank if outer else ()), rank)
            node.by_name = {key: name for key, name in node.by_name.items() if name in node.after}

    def below(
        self, outer: Node, expansion: Expansion, identity: StackIdentity, properties: Properties
    ) -> "Graph":
        inner = Graph(expansion.template, self._catalogue, identity, outer)
        inner.certain, inner.properties = expansion.certain, properties
        inner.stand_ins = {inner.prefix + name for name in expansion.stand_ins}
        for before, batch in pairwise(expansion.batches):
            inner.batch_before |= {inner.prefix + name: before for name in batch.members}
        return inner

    def is_secret(self, resource: str, attribute: str | None) -> bool:
        """Whether an attribute, or with None a reference or any attribute, may hold a secret."""
        node = self.nodes.get(self.prefix + resource)
        if node is None:
            return False
        kind = node.kind
        if isinstance(kind, Composite):
            return node.inner.gives_secret(attribute) if node.inner else bool(node.secret)
        if kind.collection is None and node.secret:
            return True  # Its attributes are its properties.
        if attribute is None:
            return kind.reference_is_secret or (kind.id_is_name and "name" in node.secret)
        if any(attribute == "show" or key in attribute for key in node.secret):
            return True  # It reads the property back.
        declared = (kind.attributes or {}).get(attribute)
        return declared is not None and declared.secret

    def gives_secret(self, attribute: str | None) -> bool:
        """The same question, put to the composite that this is the inside of."""
        assert self.template is not None
        outputs, names = self.template.outputs, list(self.template.resources)
        if attribute and attribute.startswith("resource."):
            _, member, *rest = attribute.split(".", 2)
            members = names if "$next" in self.properties else [member]  # It is a position.
            return any(self.is_secret(each, rest[0] if rest else None) for each in members) or (
                not rest and self._any_secret(members)
            )
        if "$members" in self.properties:
            if attribute == "current_size" and "$next" in self.properties:
                return False
            if attribute in ("attributes", "outputs", "outputs_list"):
                return self._any_secret(names)
            inner = None if attribute in ("refs", "refs_map") else attribute
            return any(self.is_secret(name, inner) for name in names)
        name = (attribute or "").removeprefix("Outputs.")
        asked = [outputs[name]] if name in outputs else outputs.values()
        return any(each.value.is_secret(self.is_secret) for each in asked)

    def _any_secret(self, resources: list[str]) -> bool:
        nodes = [
            self.nodes[self.prefix + name] for name in resources if self.prefix + name in self.nodes
        ]
        return any(
            self.is_secret(n.definition.name, each)
            for n in nodes
            for each in (None, *(n.kind.attributes or ()))
        )


class _Symbols:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def reference(self, resource: str) -> Json:
        assert self._graph.template is not None
        # A nested template can pass off any id as its own.
        nested = self._graph.template.resources[resource].is_template
        return UNKNOWN if nested else Unknown(id_of=resource)

    def attribute(self, resource: str, name: str | None, path: Sequence[Json]) -> Json:
        return UNKNOWN

    def zones(self) -> Json:
        return UNKNOWN


def _sketch(node: Node) -> Properties:
    """The properties, as far as the template tells. A mistake is reported when it is built."""
    kind = node.kind
    if node.definition.external_id or not (
        kind.collection or kind.is_link or isinstance(kind, Composite)
    ):
        return {}
    try:
        return normalise(node.kind, node.definition.properties.evaluate(_Symbols(node.graph)))
    except (EvaluationError, PropertyError):
        return {}


def _add_implicit_edges(nodes: dict[str, Node], above: tuple[str, ...]) -> dict[str, list[str]]:
    """Returns, for each composite, the edges that are only for what is inside it."""
    sketches = {name: sketch for name, node in nodes.items() if (sketch := _sketch(node))}
    providers: dict[Hashable, list[str]] = {
        ("resource", node.definition.name): [name] for name, node in nodes.items()
    }
    named: dict[tuple[str, str], list[str]] = {}
    for name, sketch in sketches.items():
        kind = nodes[name].kind
        for token in kind.provides(sketch):
            providers.setdefault(token, []).append(name)
        if kind.collection and isinstance(sketch.get("name"), str):
            named.setdefault((kind.collection.noun, sketch["name"]), []).append(name)
    for name, sketch in sketches.items():
        node = nodes[name]
        tokens = list(node.kind.awaits(sketch))
        awaited = [each for token in tokens for each in providers.get(token, ())]
        node.routes_above = above if ROUTE_OUT in tokens else ()
        for collection, value in references(node.kind.properties, sketch):
            namesakes = named.get((collection.noun, value), ())
            if len(namesakes) == 1:
                node.by_name[collection.noun, value] = namesakes[0]
        node.after[:] = dict.fromkeys([*node.after, *awaited, *node.by_name.values()])
        if name in node.after:
            node.after.remove(name)
    routes = {
        name: [each for each in providers.get(ROUTE_OUT, ()) if each not in node.after]
        for name, node in nodes.items()
        if isinstance(node.kind, Composite)
    }
    for name, own in routes.items():
        nodes[name].after += own
    return routes
