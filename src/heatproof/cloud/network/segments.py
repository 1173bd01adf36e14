"""Segments: what carries a network. Each network starts with one, and may be given more."""

from uuid import NAMESPACE_URL, uuid5

from heatproof.cloud.checks import nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import OWNED, Collection, insert, just_revise, revise
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row, public
from heatproof.cloud.web import Caller, Refusal

_TYPE, _PHYSICAL, _NUMBER = FIELDS = ("network_type", "physical_network", "segmentation_id")
PROVIDER = tuple(f"provider:{name}" for name in FIELDS)
# For each type: its largest MTU, its highest segmentation id, and the error for one that is taken.
TYPES = {
    "flat": (1500, 0, "FlatNetworkInUse"),
    "vlan": (1500, 4094, "VlanIdInUse"),
    "vxlan": (1450, 2**24 - 1, "TunnelIdInUse"),
}


def of(state: State, network: Row) -> list[Row]:
    return sorted(state.segments.where("network_id", network["id"]), key=lambda s: s["_serial"])


def as_provider(segment: Row) -> Row:
    return {name: segment.get(field) for name, field in zip(PROVIDER, FIELDS, strict=True)}


def from_provider(fields: Row) -> Row:
    return {field: fields.get(name) for name, field in zip(PROVIDER, FIELDS, strict=True)}


def largest_mtu(segments: list[Row]) -> int:
    return min((TYPES[each[_TYPE]][0] for each in segments), default=1500)


def reserve(state: State, asked: Row) -> Row:
    """The three fields, with those that were left out filled in."""
    kind, physical, number = (asked.get(name) for name in FIELDS)
    if kind is None and (physical or number is not None):
        raise invalid_input("network_type required")
    kind = kind or "vxlan"
    if kind not in TYPES:
        raise invalid_input(f"network_type value '{kind}' not supported")
    _, highest, error = TYPES[kind]
    if kind == "vxlan" and physical:
        raise invalid_input("provider:physical_network specified for vxlan network")
    if kind == "flat" and not physical:
        raise invalid_input("physical_network required for flat provider network")
    if number is not None and not 1 <= number <= highest:
        raise invalid_input(f"segmentation_id {number} is not valid for a {kind} network")
    physical = physical or ("physnet1" if kind == "vlan" else None)
    taken = {
        other[_NUMBER]
        for other in state.segments.rows.values()
        if (other[_TYPE], other[_PHYSICAL]) == (kind, physical)
    }
    if picked := number is None and highest > 0:
        first = state.random.randint(1, 2000)
        candidates = ((first + step) % highest + 1 for step in range(highest))
        number = next((each for each in candidates if each not in taken), first)
    if number in taken:
        raise Refusal(409, f"Unable to create the network. Its {kind} segment is in use.", error)
    return {_TYPE: kind, _PHYSICAL: physical, _NUMBER: number, "_picked": picked}


def add_own(state: State, network: Row, reserved: Row) -> None:
    """One that comes with its network. Its id follows from the network's."""
    id = str(uuid5(NAMESPACE_URL, f"{network['id']} {len(of(state, network))}"))
    stamps = {name: network[name] for name in ("created_at", "updated_at")}
    own = {"id": id, "network_id": network["id"], "project_id": ""}
    unnamed = {"name": None, "description": None, "revision_number": 0}
    state.segments.add(own | unnamed | stamps | reserved)


def check_subnet(state: State, subnet: Row, old: Row | None = None) -> None:
    """A network's subnets are all on segments, or none is."""
    network_id, segment_id = subnet["network_id"], subnet.get("segment_id")
    others = [each for each in state.subnets.where("network_id", network_id) if each is not old]
    moves = old is not None and old.get("segment_id") != segment_id
    if any(bool(each.get("segment_id")) != bool(segment_id) or moves for each in others):
        message = f"The subnets of network '{network_id}' must all have a segment, or none."
        raise Refusal(400, message, "SubnetsNotAllAssociatedWithSegments")
    if moves and old and old.get("segment_id"):
        message = "A subnet that has a segment cannot be given another."
        raise Refusal(400, message, "SubnetSegmentAssociationChangeNotAllowed")
    if moves and len(state.segments.where("network_id", network_id)) > 1:
        message = f"Network '{network_id}' has several segments, so a subnet's cannot change."
        raise Refusal(400, message, "NoUpdateSubnetWhenMultipleSegmentsOnNetwork")
    if not segment_id:
        return
    if (segment := state.segments.get(segment_id)) is None:
        raise SEGMENTS.not_found(segment_id)
    if segment["network_id"] != network_id:
        message = f"Segment '{segment_id}' is not of the subnet's network, '{network_id}'."
        raise Refusal(400, message, "NetworkIdsDontMatch")


def _create(state: State, caller: Caller, fields: Row) -> Row:
    if (network := state.networks.get(fields["network_id"])) is None:
        raise Refusal(404, f"Network {fields['network_id']} could not be found.", "NetworkNotFound")
    fields |= reserve(state, fields)
    if network["mtu"] > (largest := largest_mtu([fields])):
        raise invalid_input(f"Requested MTU is too big, maximum is {largest}")
    revise(state, network)
    return insert(state, state.segments, fields | {"project_id": ""}, revision=0)


def _delete(state: State, caller: Caller, segment: Row) -> None:
    subnets = state.subnets.where("network_id", segment["network_id"])
    if ids := [each["id"] for each in subnets if each.get("segment_id") == segment["id"]]:
        message = f"Segment '{segment['id']}' cannot be deleted: it has subnets {', '.join(ids)}."
        raise Refusal(409, message, "SegmentInUse")
    ports = state.ports.where("network_id", segment["network_id"])
    is_first = of(state, {"id": segment["network_id"]})[0] is segment
    if is_first and (ids := [port["id"] for port in ports if port["binding:host_id"]]):
        message = f"Segment '{segment['id']}' cannot be deleted: it has ports {', '.join(ids)}."
        raise Refusal(409, message, "SegmentInUse")
    state.segments.remove(segment)
    revise(state, state.networks[segment["network_id"]])


def _view(state: State, segment: Row) -> Row:
    hidden = ("project_id", "tenant_id")
    return {name: value for name, value in public(segment).items() if name not in hidden}


SEGMENTS = Collection(
    "segment",
    missing=("SegmentNotFound", "Segment {} could not be found."),
    attributes={
        "name": Attribute(nullable(a.string), None),
        "description": a.NAME,
        "network_id": Attribute(a.uuid, REQUIRED, put=False),
        _TYPE: Attribute(a.string, REQUIRED, put=False),
        _PHYSICAL: Attribute(a.string, put=False),
        _NUMBER: Attribute(a.integer, put=False),
    },
    read_only=(),
    create=_create,
    update=just_revise,
    delete=_delete,
    view=_view,
    standard=(*OWNED, "created_at", "updated_at", "revision_number"),
    writer="admin",
)
