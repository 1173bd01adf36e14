"""Orders a graph whose weaker edges may form cycles."""

from collections.abc import Callable, Mapping
from typing import Any


def untangle(edges: Mapping[str, list[str]], strength: Callable[[str, str], Any]) -> list[str]:
    """Each node after those it points to. Each cycle's weakest edge is removed from `edges`."""
    while True:
        order, cycle = _walk(edges)
        if not cycle:
            return order
        start, end = min(
            zip(cycle, [*cycle[1:], cycle[0]], strict=True), key=lambda e: strength(*e)
        )
        edges[start].remove(end)


def _walk(edges: Mapping[str, list[str]]) -> tuple[list[str], list[str]]:
    """Depth first, without recursion. Stops at the first cycle."""
    done: dict[str, None] = {}
    for root in edges:
        path = {} if root in done else {root: iter(edges[root])}
        while path:
            node = next(reversed(path))
            following = next((each for each in path[node] if each not in done), None)
            if following is None:
                del path[node]
                done[node] = None
            elif following in path:
                nodes = list(path)
                return [], nodes[nodes.index(following) :]
            else:
                path[following] = iter(edges[following])
    return list(done), []
