"""L7 policies and their rules."""

from collections.abc import Hashable, Iterable

from heatproof.model.objects import Object
from heatproof.model.values import Properties, is_known
from heatproof.resources.base import Mistakes, attributes
from heatproof.resources.collections import L7_POLICIES, L7_RULES, LISTENERS
from heatproof.resources.octavia.base import ADMIN_STATE_UP, NAME, Balanced, Inner
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, Number, String

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool", "REDIRECT_TO_URL": "redirect_url"}
_LAST_ORDERED = 1000
_TYPES = ("HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE")
_COMPARISONS = ("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO")


def _position(properties: Properties) -> int:
    """0 if it has none that is known."""
    position = properties.get("position")
    return int(min(position, _LAST_ORDERED)) if isinstance(position, int | float) else 0


class L7Policy(Balanced):
    """Octavia closes gaps in positions, so a listener's policies are placed from the first on."""

    name = "OS::Octavia::L7Policy"
    collection = L7_POLICIES
    properties = {
        "action": String(required=True, allowed=("REJECT", *_TARGETS), on_change=UPDATE),
        "admin_state_up": ADMIN_STATE_UP,
        "description": String(on_change=UPDATE),
        "listener": String(required=True, refers_to="listener"),
        "name": NAME,
        "position": Number(minimum=1, on_change=UPDATE),
        "redirect_pool": String(on_change=UPDATE, refers_to="pool"),
        "redirect_url": String(on_change=UPDATE),
    }
    attributes = attributes("rules")
    parents = (("listener", LISTENERS),)
    renamed = {"listener": "listener_id", "redirect_pool": "redirect_pool_id"}
    cleared = {"redirect_pool_id": None, "redirect_url": None}

    def mistakes(self, properties: Properties) -> Mistakes:
        action, position = properties["action"], properties.get("position")
        for needing, key in _TARGETS.items() if is_known(action) else ():
            if action == needing and key not in properties:
                yield "action", f"{action} needs a {key}"
            elif action != needing and key in properties and is_known(properties[key]):
                yield key, f"{key} needs the action {needing}"
        if isinstance(position, float) and not position.is_integer():
            yield "position", "position must be a whole number"

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [("L7 position", properties["listener"], _position(properties))]

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        earlier = range(1, _position(properties))
        return [("L7 position", properties["listener"], each) for each in earlier]

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        return fields | ({"position": int(fields["position"])} if "position" in fields else {})


class L7Rule(Inner):
    name = "OS::Octavia::L7Rule"
    collection = L7_RULES
    properties = {
        "admin_state_up": ADMIN_STATE_UP,
        "compare_type": String(required=True, allowed=_COMPARISONS, on_change=UPDATE),
        "invert": Boolean(default=False, on_change=UPDATE),
        "key": String(on_change=UPDATE),
        "l7policy": String(required=True, refers_to="L7 policy"),
        "type": String(required=True, allowed=_TYPES, on_change=UPDATE),
        "value": String(required=True, on_change=UPDATE),
    }
    parents = (("l7policy", L7_POLICIES),)
    cleared = {"key": None}
    has_name = False

    def mistakes(self, properties: Properties) -> Mistakes:
        if properties["type"] in ("HEADER", "COOKIE") and "key" not in properties:
            yield "type", f"a rule of type {properties['type']} needs a key"
