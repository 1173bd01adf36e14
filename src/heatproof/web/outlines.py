"""What a template says of a stack's shape. Reading one is slow, so the outline is kept."""

from contextlib import suppress

import msgspec

from heatproof.api.stack_views import face_of
from heatproof.engine.inspection import Inspection
from heatproof.model.objects import Object
from heatproof.model.recent import Recent
from heatproof.template.problems import InvalidTemplate


class Outline(msgspec.Struct, frozen=True):
    resources: dict[str, tuple[str, list[str]]]  # By path: its type, and what it comes after.
    description: str = ""
    parameters: dict[str, str] = {}  # Hidden ones are masked.
    outputs: dict[str, str] = {}  # Their descriptions.


_kept = Recent[Outline](most_weight=20_000)  # In resources and edges, or 100 characters of text.


def outline_of(inspection: Inspection, composite: Object | None = None) -> Outline:
    """Of the root, or of a nested stack or group. It is empty if that cannot be told."""
    stack = inspection.stack
    inputs = composite and (composite.key, hash(msgspec.json.encode(composite.properties)))
    key = stack.id, None if stack.deleted else stack.shown_goal, inputs
    if kept := _kept.get(key):
        return kept
    graph = None
    with suppress(InvalidTemplate):  # It may name a plug-in that has been removed.
        graph = inspection.graph(composite.resource if composite else "")
    if graph is None or graph.template is None:
        return Outline({})
    outline = Outline({path: (node.kind.name, node.after) for path, node in graph.nodes.items()})
    if composite is None:
        template, given = graph.template, face_of(graph).parameters
        outline = Outline(
            outline.resources,
            description=template.description or "",
            parameters={name: given[name][:2000] for name in template.parameters},
            outputs={name: each.description or "" for name, each in template.outputs.items()},
        )
    size = sum(1 + len(after) // 10 for _, after in outline.resources.values())
    _kept.put(
        key,
        outline,
        1 + size + len(str((outline.description, outline.parameters, outline.outputs))) // 100,
    )
    return outline
