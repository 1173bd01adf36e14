"""A goal's resources in the order they are built, with the orderings that go without saying."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from heatproof.model.errors import BadInput
from heatproof.model.values import UNKNOWN, Json, Properties, Unknown
from heatproof.plan.ordering import untangle
from heatproof.resources.base import ResourceType
from heatproof.resources.references import references
from heatproof.template.definitions import Resource, Template
from heatproof.template.expressions import EvaluationError
from heatproof.template.properties import PropertyError, normalise


@dataclass(eq=False)
class Node:
    definition: Resource
    kind: ResourceType
    after: list[str]
    rank: int = 0
    secret: tuple[str, ...] = ()  # Its properties that draw on a secret.
    # The resources that it refers to by the name they will have in the cloud.
    by_name: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.definition.name


class Graph:
    """With no template, it is the graph of the goal "absent"."""

    def __init__(self, template: Template | None, catalogue: Mapping[str, ResourceType]) -> None:
        self.template = template
        nodes = {
            name: Node(definition, _kind(definition, catalogue), list(definition.depends_on))
            for name, definition in (template.resources if template else {}).items()
        }
        _add_implicit_edges(nodes)
        edges = {name: node.after for name, node in nodes.items()}
        order = untangle(edges, lambda name, other: other in nodes[name].definition.depends_on)
        self.nodes = {name: nodes[name] for name in order}
        for rank, node in enumerate(self.nodes.values()):
            node.rank = rank
            node.by_name = {key: name for key, name in node.by_name.items() if name in node.after}
            declared = [key for key, each in (node.kind.properties or {}).items() if each.secret]
            node.secret = tuple(
                sorted({*declared, *node.definition.secret_properties(self.is_secret)})
            )

    def is_secret(self, resource: str, attribute: str | None) -> bool:
        node = self.nodes[resource]
        kind = node.kind
        if kind.collection is None and node.secret:
            return True  # Its attributes are its properties.
        if attribute is None:
            return kind.reference_is_secret or bool(kind.secret_data and kind.collection is None)
        declared = (kind.attributes or {}).get(attribute)
        return declared is not None and declared.secret


def _kind(definition: Resource, catalogue: Mapping[str, ResourceType]) -> ResourceType:
    if definition.is_template:
        raise BadInput(f"{definition.span}: nested templates cannot be built yet")
    return catalogue[definition.type]


class _Symbols:
    def reference(self, resource: str) -> Json:
        return Unknown(id_of=resource)

    def attribute(self, resource: str, name: str | None, path: Sequence[Json]) -> Json:
        return UNKNOWN


def _sketch(node: Node) -> Properties:
    """The properties, as far as the template alone tells. A mistake is reported when it is built."""
    if node.definition.external_id or not (node.kind.collection or node.kind.is_link):
        return {}
    try:
        return normalise(node.kind, node.definition.properties.evaluate(_Symbols()))
    except (EvaluationError, PropertyError):
        return {}


def _add_implicit_edges(nodes: dict[str, Node]) -> None:
    sketches = {name: sketch for name, node in nodes.items() if (sketch := _sketch(node))}
    providers: dict[Hashable, list[str]] = {}
    named: dict[tuple[str, str], list[str]] = {}
    for name, sketch in sketches.items():
        kind = nodes[name].kind
        for token in kind.provides(sketch):
            providers.setdefault(token, []).append(name)
        if kind.collection and isinstance(sketch.get("name"), str):
            named.setdefault((kind.collection.noun, sketch["name"]), []).append(name)
    for name, sketch in sketches.items():
        node = nodes[name]
        awaited = [each for token in node.kind.awaits(sketch) for each in providers.get(token, ())]
        for collection, value in references(node.kind.properties, sketch):
            namesakes = named.get((collection.noun, value), ())
            if len(namesakes) == 1:
                node.by_name[collection.noun, value] = namesakes[0]
        node.after[:] = dict.fromkeys([*node.after, *awaited, *node.by_name.values()])
        if name in node.after:
            node.after.remove(name)
