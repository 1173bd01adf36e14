"""QoS policies and their rules. A policy has one rule of each kind for each direction."""

from heatproof.resources.base import attributes
from heatproof.resources.collections import QOS_POLICIES, Collection
from heatproof.resources.neutron.base import NAME, InnerType, NeutronType
from heatproof.template.schema import UPDATE, Boolean, Integer, Property, String

_RATE = Integer(required=True, minimum=0, on_change=UPDATE)
_DIRECTION = String(default="egress", allowed=("egress", "ingress"), on_change=UPDATE)
_DSCP_MARKS = (0, *range(8, 42, 2), 46, 48, 56)
_RULE: dict[str, Property] = {
    "policy": String(required=True, refers_to="QoS policy"),
    "tenant_id": String(),
}


def _rules(kind: str) -> Collection:
    member = f"{kind}_rule"
    return Collection(member.replace("_", " "), "network", f"/{member}s", member, f"{member}s")


class QoSPolicy(NeutronType):
    name = "OS::Neutron::QoSPolicy"
    collection = QOS_POLICIES
    properties = {
        "name": NAME,
        "description": String(on_change=UPDATE),
        "shared": Boolean(default=False, on_change=UPDATE),
        "tenant_id": String(),
    }
    attributes = attributes("rules")
    takes_users_along = True


class _Rule(InnerType):
    parent = ("policy", QOS_POLICIES)
    unique = ("policy", "direction")
    marked_by = None


class BandwidthLimitRule(_Rule):
    name = "OS::Neutron::QoSBandwidthLimitRule"
    collection = _rules("bandwidth_limit")
    properties = {
        **_RULE,
        "max_kbps": _RATE,
        "max_burst_kbps": Integer(default=0, minimum=0, on_change=UPDATE),
        "direction": _DIRECTION,
    }


class DscpMarkingRule(_Rule):
    name = "OS::Neutron::QoSDscpMarkingRule"
    collection = _rules("dscp_marking")
    properties = {
        **_RULE,
        "dscp_mark": Integer(required=True, allowed=_DSCP_MARKS, on_change=UPDATE),
    }


class MinimumBandwidthRule(_Rule):
    name = "OS::Neutron::QoSMinimumBandwidthRule"
    collection = _rules("minimum_bandwidth")
    properties = {**_RULE, "min_kbps": _RATE, "direction": _DIRECTION}


class MinimumPacketRateRule(_Rule):
    name = "OS::Neutron::QoSMinimumPacketRateRule"
    collection = _rules("minimum_packet_rate")
    properties = {
        **_RULE,
        "min_kpps": _RATE,
        "direction": String(
            default="egress", allowed=("any", "egress", "ingress"), on_change=UPDATE
        ),
    }


QOS_TYPES = (
    QoSPolicy, BandwidthLimitRule, DscpMarkingRule, MinimumBandwidthRule, MinimumPacketRateRule
)  # fmt: skip
