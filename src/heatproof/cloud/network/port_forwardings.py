"""Port forwarding: ranges of a floating IP's ports, each sent to one fixed address."""

from typing import Any

from heatproof.cloud.checks import Invalid, nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import floating_ips, ports
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import Collection, revise
from heatproof.cloud.network.errors import bad_request
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal

_PORT = a.between(1, 65535)
_PROTOCOL = a.choice("tcp", "udp", "dccp", "sctp", "icmp", "ipv6-icmp")
_SIDES = ("external_port", "internal_port")


def _bad(reason: str) -> Refusal:
    return bad_request("port_forwarding", reason)


def _range(value: Any) -> str:
    first, _, last = str(value).partition(":")
    low, high = _PORT(first), _PORT(last or first)
    if low > high:
        raise Invalid(f"Invalid port range: {value}")
    return f"{low}:{high}"


def _span(forwarding: Row, side: str) -> range:
    low, high = map(int, forwarding[f"{side}_range"].split(":"))
    return range(low, high + 1)


def _with_both_forms(fields: Row) -> Row:
    """Each side is given as one port or as a range, and shown as both."""
    for side in _SIDES:
        port, span = fields.pop(side, None), fields.pop(f"{side}_range", None)
        if port and span and span != _range(port):
            raise _bad(f"{side} and {side}_range cannot both be given")
        if port or span:
            fields[f"{side}_range"] = span or _range(port)
            numbers = _span(fields, side)
            fields[side] = numbers[0] if len(numbers) == 1 else None
    return fields


def _check_clash(forwarding: Row, others: list[Row], side: str) -> None:
    own = _span(forwarding, side)
    for other in others:
        theirs = _span(other, side)
        overlaps = own.start < theirs.stop and theirs.start < own.stop
        if other is not forwarding and other["protocol"] == forwarding["protocol"] and overlaps:
            raise _bad(f"A port forwarding entry with the same {side} exists: {other['id']}")


def _connect(state: State, caller: Caller, forwarding: Row) -> None:
    """Check a stored forwarding, and give its floating IP the router that it goes through."""
    if len(_span(forwarding, "internal_port")) not in (1, len(_span(forwarding, "external_port"))):
        raise _bad("The ports must be mapped one to one, or many to one")
    floating_ip = state.floatingips[forwarding["floatingip_id"]]
    if floating_ip["port_id"]:
        raise floating_ips.in_use_by_forwarding(floating_ip)
    port = ports.PORTS.find(state, caller, forwarding["internal_port_id"])
    if bound := state.floatingips.first("port_id", port["id"]):
        message = f"Port {port['id']} is already bound to the floating IP {bound['id']}."
        raise Refusal(409, message, "PortHasBindingFloatingIP")
    address = forwarding["internal_ip_address"]
    _, router = floating_ips.path_to(state, floating_ip, port, address)
    siblings = list(state.port_forwardings.where("floatingip_id", floating_ip["id"]))
    if len(siblings) > 1 and floating_ip["router_id"] != router["id"]:
        raise _bad(f"Floating IP {floating_ip['id']} already forwards through another router")
    _check_clash(forwarding, siblings, "external_port")
    inward = state.port_forwardings.where("internal_port_id", port["id"])
    _check_clash(
        forwarding,
        [row for row in inward if row["internal_ip_address"] == address],
        "internal_port",
    )
    revise(state, floating_ip, {"router_id": router["id"]})


def _create(state: State, caller: Caller, fields: Row) -> Row:
    fields = _with_both_forms(fields)
    if missing := [side for side in _SIDES if side not in fields]:
        raise _bad(f"{missing[0]} or {missing[0]}_range is required")
    forwarding = state.port_forwardings.add({"id": state.uuid(), **fields})
    _connect(state, caller, forwarding)
    return forwarding


def _update(state: State, caller: Caller, forwarding: Row, changes: Row) -> None:
    state.port_forwardings.update(forwarding, _with_both_forms(changes))
    _connect(state, caller, forwarding)


PORT_FORWARDINGS = Collection(
    "port_forwarding",
    missing=("PortForwardingNotFound", "Port Forwarding {} could not be found."),
    attributes={
        "description": a.NAME,
        "protocol": Attribute(lambda value: _PROTOCOL(a.string(value).lower()), "tcp"),
        "internal_port_id": Attribute(a.uuid, REQUIRED),
        "internal_ip_address": Attribute(a.ip, REQUIRED),
        **dict.fromkeys(_SIDES, Attribute(nullable(_PORT))),
        **{f"{side}_range": Attribute(nullable(_range)) for side in _SIDES},
    },
    read_only=(),
    create=_create,
    update=_update,
    delete=lambda state, caller, forwarding: ports.stop_forwarding(state, forwarding),
    view=floating_ips.forwarding_view,
    standard=("id",),
    container=floating_ips.FLOATING_IPS,
)
