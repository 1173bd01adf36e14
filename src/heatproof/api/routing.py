"""Finds the route for a path."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from heatproof.api.call import Handler


class Route(NamedTuple):
    """`{name}` in the path stands for any one segment.

    With `rule` None, no token is asked for, and the handler decides who gets in. With an empty
    one, the handler enforces a rule that depends on the body.
    """

    method: str
    path: str
    handler: Handler
    rule: str | None


@dataclass
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Node()
        for route in routes:
            node = self._root
            for segment in filter(None, route.path.split("/")):
                node = node.children.setdefault("" if segment[0] == "{" else segment, _Node())
            assert route.method not in node.routes, route
            node.routes[route.method] = route

    def find(self, segments: list[str]) -> dict[str, tuple[Route, list[str]]]:
        """By method. A fixed segment wins over a variable one."""
        reached: list[tuple[_Node, list[str]]] = [(self._root, [])]
        for segment in segments:
            reached = [
                (child, arguments if name else [*arguments, segment])
                for node, arguments in reached
                for name in (segment, "")
                if (child := node.children.get(name))
            ]
        return {
            method: (route, arguments)
            for node, arguments in reversed(reached)
            for method, route in node.routes.items()
        }
