"""Finds where a resource is written, down through nested templates and groups."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from heatproof.model.values import Json
from heatproof.template.definitions import Resource, Template
from heatproof.template.nodes import Node
from heatproof.template.problems import Nesting, Span

_SHORTEST_CLUE = 3


class Written(NamedTuple):
    path: str
    type: str
    span: Span
    property: str | None = None


def trail(root: Template, path: str, clue: str = "") -> list[Written]:
    """Each resource on the path, outermost first, as far as the templates tell.

    The last points at a property, if `clue` names one or quotes its value.
    """
    found: list[Written] = []
    steps, nesting = path.split("/"), tuple[Nesting, ...]()
    template: Template | None = root
    resource: Resource | None = None
    for depth, name in enumerate(steps, 1):
        here = "/".join(steps[:depth])
        if template and (resource := template.resources.get(name)) is None:
            break
        assert resource is not None
        # A group's member is written in the group.
        member = None if template else _member_in(resource)
        properties = member.get("properties") if member else resource.written_properties
        span = member.label if member else resource.span
        written_type = member.get("type") if member else None
        type = str(written_type.value) if written_type else resource.written_type
        key = _property_in(properties, clue, resource) if depth == len(steps) else None
        span = properties.value[key].label if properties and key else span
        found.append(Written(here, type, span, key))
        inner = [each for each in root.below if each[:-1] == nesting]
        named = [each for each in inner if each[-1].resource == name]
        if not (keys := named or (inner if template is None else [])):
            break
        nesting = keys[0]
        template = root.below[nesting]
    return found


def _member_in(group: Resource) -> Node | None:
    written = group.written_properties
    return written and (written.get("resource_def") or written.get("resource"))


def _property_in(properties: Node | None, clue: str, resource: Resource) -> str | None:
    written = properties.value if properties and isinstance(properties.value, dict) else {}
    known = resource.properties.known if properties is resource.written_properties else None
    words = set(re.findall(r"\w(?:[\w./:-]*\w)?", clue))
    for key, node in written.items():
        value = known.get(key) if isinstance(known, dict) else node.plain()
        if words.intersection(_texts(value)):
            return str(key)
    # A plain word such as "network" turns up in messages that are not about that property.
    named = {*re.findall(r"(\w+)(?:'| changed| cannot)", clue), *(w for w in words if "_" in w)}
    return next((key for key in written if key in named), None)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str) and len(value) >= _SHORTEST_CLUE:
        yield value
