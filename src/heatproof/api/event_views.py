"""Events as Heat shows them.

One of a nested stack's resource shows twice: in its parent, and as the stack's own.
"""

import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from heatproof.api.stack_views import stack_reason, timestamp
from heatproof.api.targets import Target, identity_at, url_of
from heatproof.model.stacks import Event
from heatproof.model.values import Json

_STACK_TYPE = "OS::Heat::Stack"


class Shown(NamedTuple):
    event: Event
    stack_path: str
    is_own: bool  # It is about the stack, and not about a resource of it.

    @property
    def position(self) -> int:
        """A nested stack starts after its resource does, and ends before."""
        return 2 * self.event.id + (self.is_own == self.event.status.endswith("IN_PROGRESS"))


class Viewer:
    """Of the target's events, and those of stacks nested up to `depth` below it."""

    def __init__(self, target: Target, depth: int) -> None:
        self._target, self._depth = target, depth
        self._id_start = str(uuid.UUID(target.root.id))[:20]
        self._identity = cache(lambda path: identity_at(target.root, path))
        self._url = cache(lambda path: url_of(target.call, self._identity(path)))

    def id(self, position: int) -> str:
        """The start of the root's id, and then the position, so a marker says where to resume."""
        digits = f"{position:015x}"
        return f"{self._id_start}{digits[:3]}-{digits[3:]}"

    def position(self, id: str | None) -> int | None:
        try:
            position = int(uuid.UUID(id or "").hex[17:], 16)
        except ValueError:
            return None
        return position if self.id(position) == id else None

    def shown(self, events: Iterable[Event]) -> Iterator[Shown]:
        target = self._target
        base, prefix = target.path.count("/") + bool(target.path), target.prefix
        for event in events:
            path = event.resource
            own = [Shown(event, path.rpartition("/")[0] if path else "", path is None)]
            if path and self._is_of_a_stack(path, event):
                own = sorted([*own, Shown(event, path, True)], key=lambda each: each.position)
            for each in own:
                levels = each.stack_path.count("/") + bool(each.stack_path) - base
                if levels <= self._depth and f"{each.stack_path}/".startswith(prefix):
                    yield each

    def _is_of_a_stack(self, path: str, event: Event) -> bool:
        id = event.physical_id or ""
        may_be = id[14:15] == "5" and not event.status.startswith(("SIGNAL", "INIT"))  # A UUID 5.
        return may_be and self._identity(path).id == id

    def view(self, shown: Shown, *, with_type: bool) -> dict[str, Json]:
        event, id = shown.event, self.id(shown.position)
        stack, url = self._identity(shown.stack_path), self._url(shown.stack_path)
        name = stack.name if shown.is_own else (event.resource or "").rpartition("/")[2]
        resource_url = f"{url}/resources/{quote(name, safe='')}"
        links = [
            {"href": f"{resource_url}/events/{id}", "rel": "self"},
            {"href": resource_url, "rel": "resource"},
            {"href": url, "rel": "stack"},
        ]
        if self._depth:
            links.append({"href": self._url(self._target.path), "rel": "root_stack"})
        reason = stack_reason(event.status, event.reason) if shown.is_own else event.reason
        view = {
            "id": id,
            "event_time": timestamp(event.at),
            "resource_name": name,
            "logical_resource_id": name,
            "physical_resource_id": stack.id if shown.is_own else event.physical_id or "",
            "resource_status": event.status,
            "resource_status_reason": reason or "state changed",
            "links": links,
        }
        return view | {"resource_type": self._type(shown)} if with_type else view

    def _type(self, shown: Shown) -> str:
        path, inspection = shown.event.resource or "", self._target.inspection
        if shown.is_own:
            return _STACK_TYPE
        graph = inspection.graph(shown.stack_path)
        if graph and path in graph.nodes:
            return graph.nodes[path].definition.written_type
        return next((row.type for row in inspection.facts.rows(("resource", path))), "")
