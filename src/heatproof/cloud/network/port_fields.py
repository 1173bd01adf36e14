"""The checks of a port's compound attributes."""

from typing import Any

from heatproof.cloud.checks import Invalid, nullable
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.errors import invalid_input
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal

VNIC_TYPE = a.choice(
    *("normal", "direct", "macvtap", "baremetal", "direct-physical", "virtio-forwarder"),
    *("smart-nic", "vdpa", "accelerator-direct", "accelerator-direct-physical", "remote-managed"),
)
DHCP_OPTION = a.mapping(
    {"opt_name": a.not_blank, "opt_value": nullable(a.string)}, {"ip_version": a.integer}
)
_PAIRS = a.items(a.mapping({"ip_address": a.ip_or_cidr}, {"mac_address": a.mac}))
_FIXED_IP = a.mapping({}, {"subnet_id": a.uuid, "ip_address": a.ip})


def fixed_ip_list(value: Any) -> list[Row]:
    """A subnet may be named twice, for two addresses. An address may not."""
    if not isinstance(value, list):
        raise Invalid(f"Invalid data format for fixed IP: '{value}'")
    entries, seen = [_FIXED_IP(entry) for entry in value], set()
    for ip_address in (entry["ip_address"] for entry in entries if "ip_address" in entry):
        if ip_address in seen:
            raise Invalid(f"Duplicate IP address '{ip_address}'")
        seen.add(ip_address)
    return entries


def address_pairs(value: Any) -> list[Row]:
    for pair in value if isinstance(value, list) else ():
        if isinstance(pair, dict) and "ip_address" not in pair:
            message = "AllowedAddressPair must contain ip_address."
            raise Refusal(400, message, "AllowedAddressPairsMissingIP")
    pairs: list[Row] = _PAIRS(value)
    if len(pairs) > 10:
        message = "The number of allowed address pair exceeds the maximum 10."
        raise Refusal(400, message, "AllowedAddressPairExhausted")
    if any(a.block(pair["ip_address"]).is_multicast for pair in pairs):
        raise invalid_input("An allowed address pair cannot hold a multicast address")
    return pairs


def profile(value: Any) -> Any:
    if value is not None and not isinstance(value, dict):
        raise Invalid(f"'{value}' is not a dictionary")
    return value or {}
