"""Values as they are written, each with its place in a file."""

from collections.abc import Collection, Iterable
from typing import Any

from heatproof.model.values import Json
from heatproof.template.problems import Kind, Problems, Span, did_you_mean, kind_of


class Node(Span, gc=False, eq=False):
    """`value` is a scalar, a list of nodes or a map of them. `key` is where a map names it."""

    value: Any
    key: Span | None = None

    @property
    def label(self) -> Span:
        return self.key or self

    def plain(self) -> Json:
        value = self.value
        if type(value) is dict:
            return {key: item.plain() for key, item in value.items()}
        if type(value) is list:
            return [item.plain() for item in value]
        return value

    def get(self, key: str) -> "Node | None":
        """The entry of a map, unless it is missing or null."""
        found: Node | None = self.value.get(key) if type(self.value) is dict else None
        return None if found is None or found.value is None else found

    def find(self, path: Iterable[str | int]) -> "tuple[Node, bool]":
        """The deepest node on the path, and whether it is the path's end."""
        node = self
        for step in path:
            value = node.value
            in_list = type(value) is list and isinstance(step, int) and step < len(value)
            if not in_list and not (type(value) is dict and step in value):
                return node, False
            node = value[step]
        return node, True


def entries(
    node: Node | None,
    what: str,
    problems: Problems,
    allowed: Collection[str] | None = None,
    stray: Kind | None = None,
) -> dict[str, Node]:
    """The entries of what should be a map. Null and nothing count as an empty one."""
    if node is None or node.value is None:
        return {}
    if type(node.value) is not dict:
        if node.value not in ([], ""):
            problems.add(
                node,
                f"{what} must be a map, not {kind_of(node.value)}",
                hint="write 'key: value' lines, indented and with no '- '",
            )
        return {}
    found: dict[str, Node] = node.value
    if allowed is not None:
        for key, item in found.items():
            if key not in allowed:
                message, hint = f"{what} has no key {key!r}", did_you_mean(key, allowed)
                problems.add(item.label, message, hint=hint, kind=stray, subject=key)
    return found


def items(node: Node | None, what: str, problems: Problems) -> list[Node]:
    if node is None or node.value is None:
        return []
    if type(node.value) is not list:
        problems.add(
            node,
            f"{what} must be a list, not {kind_of(node.value)}",
            hint="start each item with '- '",
        )
        return []
    return node.value


def names(node: Node | None, what: str, problems: Problems) -> list[Node]:
    """The strings of what should be one string or a list of them."""
    if node is None or node.value is None:
        return []
    found = []
    for item in node.value if type(node.value) is list else [node]:
        if isinstance(item.value, str):
            found.append(item)
        else:
            problems.add(
                item,
                f"{what} takes a name or a list of names, not {kind_of(item.value)}",
                hint="write plain names, with no function",
            )
    return found


def text_of(node: Node | None) -> str:
    return "" if node is None or node.value is None else str(node.plain())


def parameter_among(node: Node, wanted: Collection[str]) -> str | None:
    """One of these parameters that the value draws on."""
    pending = [node]
    while pending and wanted:
        node = pending.pop()
        if named := node.get("get_param") or node.get("Ref"):
            name = named.find([0])[0].value
            if isinstance(name, str) and name in wanted:
                return name
        if isinstance(node.value, dict | list):
            pending += node.value.values() if isinstance(node.value, dict) else node.value
    return None
