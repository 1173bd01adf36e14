"""Finds the stack that a path names. A nested one is a path inside its root."""

import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from heatproof.api import faults
from heatproof.api.call import Call
from heatproof.engine.inspection import Inspection
from heatproof.installed import BUILT_IN
from heatproof.model.objects import Object
from heatproof.model.stacks import Stack
from heatproof.plan.graph import Graph
from heatproof.resources.heat.composite import Composite
from heatproof.resources.heat.identity import identity_at as identity_at
from heatproof.template.definitions import StackIdentity

_ARN = re.compile(r"arn:openstack:heat::[^:]*:stacks/[^/]+/([^/]+)")
NESTING_TYPES = [name for name, kind in BUILT_IN.items() if isinstance(kind, Composite)]


@dataclass
class Target:
    call: Call
    root: Stack
    row: Object | None = None  # Of the resource that a nested stack is.
    _inspection: Inspection | None = None

    @property
    def path(self) -> str:
        return self.row.resource if self.row else ""

    @property
    def prefix(self) -> str:
        return f"{self.path}/" if self.row else ""

    @cached_property
    def identity(self) -> StackIdentity:
        return identity_at(self.root, self.path)

    @property
    def inspection(self) -> Inspection:
        if self._inspection is None:
            self._inspection = Inspection(self.call.setting(self.root, by_id=True), self.root)
        return self._inspection

    @property
    def graph(self) -> Graph | None:
        return self.inspection.graph(self.path)

    @property
    def deleted(self) -> bool:
        return not self.row.alive if self.row else self.root.deleted

    def url(self, *steps: str) -> str:
        return url_of(self.call, self.identity, *steps)

    def inside(self, row: Object) -> "Target":
        return Target(self.call, self.root, row, self.inspection)


def url_of(call: Call, stack: StackIdentity, *steps: str) -> str:
    return call.url("stacks", stack.name, stack.id, *steps, project_id=stack.project_id)


def _visible(call: Call, root: Stack) -> bool:
    if guest := call.caller.guest:
        return guest.stack_id == root.id
    return root.place.project_id == call.caller.credentials.project_id or call.is_admin


def _by_id(call: Call, id: str) -> Target | None:
    store = call.service.store
    if root := store.stack_by_id(id):
        return Target(call, root) if _visible(call, root) else None
    nested = [found for found in store.aliased(id) if found.row.type in NESTING_TYPES]
    for found in sorted(nested, key=lambda found: (not found.row.alive, -found.row.serial)):
        if _visible(call, root := store.stack(found.stack_id)):
            return Target(call, root, found.row)
    return None


def find(call: Call, name: str, id: str) -> Target:
    """A deleted stack is found too."""
    target = _by_id(call, id)
    if target is None or target.identity.name != name:
        raise faults.not_found("Stack", name)
    return target


def find_live(call: Call, name: str, id: str) -> Target:
    if (target := find(call, name, id)).deleted:
        raise faults.not_found("Stack", name)
    return target


def look_up(call: Call, text: str) -> Target:
    """By name, id or ARN."""
    store, project_id = call.service.store, call.caller.credentials.project_id
    if (guest := call.caller.guest) and guest.stack_id:
        own = store.stack(guest.stack_id)
        project_id = own.place.project_id
        around = [identity_at(own, path.rpartition("/")[0]) for path in guest.resources[:1]]
        text = next((each.id for each in around if each.name == text), text)
    arn = _ARN.fullmatch(text)
    if target := _by_id(call, unquote(arn[1]) if arn else text):
        return target
    if (root := store.find_in(project_id, text)) and _visible(call, root):
        return Target(call, root)
    # A nested stack's name begins with its root's.
    for end in (match.start() for match in re.finditer("-", text[:300])):
        if (root := store.find_in(project_id, text[:end])) and _visible(call, root):
            outer = Target(call, root)
            for row in outer.inspection.rows.values():
                if row.type in NESTING_TYPES and identity_at(root, row.resource).name == text:
                    return outer.inside(row)
    raise faults.not_found("Stack", text)
