"""CloudFormation's port and security group."""

import re
from collections.abc import Hashable, Iterable
from functools import partial

from heatproof.model.objects import Object
from heatproof.model.steps import Claim
from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.aws.instance_schema import NO_EFFECT, PAIRS
from heatproof.resources.aws.translated import Translated, renamed, reworded
from heatproof.resources.base import Attribute, Mistakes, attributes
from heatproof.resources.collections import SUBNETS
from heatproof.resources.comparing import Pair
from heatproof.resources.neutron.port import Port
from heatproof.resources.neutron.security_group import SecurityGroup
from heatproof.resources.nova.server_schema import entries
from heatproof.resources.world import World, require
from heatproof.template.schema import UPDATE, Boolean, List, Map, String


def _first_address(row: Object, body: Json, world: World) -> Json:
    return next((each["ip_address"] for each in body["fixed_ips"]), None)


class NetworkInterface(Translated):
    name = "AWS::EC2::NetworkInterface"
    inner = Port()
    keys = {"GroupSet": "security_groups", "PrivateIpAddress": "fixed_ips"}
    properties = {
        "SubnetId": String(required=True, refers_to="subnet"),
        "PrivateIpAddress": String(format="ip_addr"),
        "GroupSet": List(String(refers_to="security group"), on_change=UPDATE),
        "Description": String(doc=NO_EFFECT),
        "SourceDestCheck": Boolean(doc=NO_EFFECT),
        "Tags": List(PAIRS, doc=NO_EFFECT),
    }
    attributes = attributes(PrivateIpAddress=Attribute(read=_first_address, follows=()))

    def translate(self, given: Properties, network: Json = UNKNOWN) -> Properties:
        address = renamed(given, subnet="SubnetId", ip_address="PrivateIpAddress")
        groups = renamed(given, security_groups="GroupSet")
        return {"network": network, "fixed_ips": [address], **groups}

    def view(self, row: Object, world: World | None = None) -> Object:
        """The template names only the subnet."""
        network = _network_of(row)
        if world and not is_known(network):
            network = require(world, SUBNETS, row.properties["SubnetId"])["network_id"]
        return reworded(row, partial(self.translate, network=network), self.keys)

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return ()

    def keeps(self, row: Object, claim: Claim, want: Properties) -> bool:
        return self.inner.keeps(self.view(row), claim, self.translate(want, _network_of(row)))


def _network_of(row: Object) -> Json:
    return row.seen["network_id"] if row.seen else UNKNOWN


_DIRECTIONS = {"SecurityGroupIngress": "ingress", "SecurityGroupEgress": "egress"}
_PORTS = {"FromPort": "port_range_min", "ToPort": "port_range_max"}
_WITH_PORTS = ("tcp", "udp", "6", "17")
_RULE = Map(
    {
        "IpProtocol": String(doc="`-1` is any."),
        **dict.fromkeys(_PORTS, String(doc="`-1` is any.")),
        "CidrIp": String(format="ip_or_cidr"),
        "SourceSecurityGroupId": String(refers_to="security group"),
        "SourceSecurityGroupName": String(refers_to="security group"),
        "SourceSecurityGroupOwnerId": String(doc=NO_EFFECT),
    }
)


def _is_port(value: Json) -> bool:
    return bool(re.fullmatch(r"-1|[0-9]{1,5}", str(value).strip())) and int(value) < 65536


def _source_group(given: Json) -> Json:
    return given.get("SourceSecurityGroupId") or given.get("SourceSecurityGroupName")


def _as_rule(given: Json, direction: str) -> Json:
    rule = {"direction": direction, "ethertype": "IPv6" if ":" in _cidr(given) else "IPv4"}
    if given.get("IpProtocol") not in (None, "-1"):
        rule["protocol"] = given["IpProtocol"]
    ports = {field: int(given[key]) for key, field in _PORTS.items() if _is_port(given.get(key))}
    if given.get("IpProtocol") == "-1":
        ports = {}
    elif ports.get("port_range_min") == 0 and str(given.get("IpProtocol")).lower() in _WITH_PORTS:
        ports["port_range_min"] = 1  # 0 to 65535 is the usual "all", and Neutron refuses port 0.
    if group := _source_group(given):
        rule |= {"remote_mode": "remote_group_id", "remote_group_id": group}
    else:
        rule |= {"remote_mode": "remote_ip_prefix", "remote_ip_prefix": _cidr(given)}
    return rule | {field: port for field, port in ports.items() if port >= 0}


def _cidr(rule: Json) -> str:
    return cidr if isinstance(cidr := rule.get("CidrIp"), str) else ""


class AwsSecurityGroup(Translated):
    name = "AWS::EC2::SecurityGroup"
    inner = SecurityGroup()
    keys = dict.fromkeys(_DIRECTIONS, "rules") | {"GroupDescription": "description"}
    properties = {
        "GroupDescription": String(required=True),
        "VpcId": String(doc=NO_EFFECT),
        **dict.fromkeys(_DIRECTIONS, List(_RULE, on_change=UPDATE)),
    }
    set_after_create = tuple(_DIRECTIONS)

    def mistakes(self, properties: Properties) -> Mistakes:
        for key in _DIRECTIONS:
            for rule in filter(is_known, entries(properties, key)):
                if not all(_is_port(rule[port]) for port in _PORTS if rule.get(port) is not None):
                    yield key, "FromPort and ToPort must be whole numbers from -1 to 65535"
                # With no ports Heat drops the CIDR, so templates may give both.
                if _cidr(rule) and _source_group(rule) and any(map(rule.get, _PORTS)):
                    yield key, "a rule cannot have both CidrIp and a source group"

    def translate(self, given: Properties) -> Properties:
        rules = [
            _as_rule(rule, direction)
            for key, direction in _DIRECTIONS.items()
            for rule in entries(given, key)
        ]
        return {"description": given.get("GroupDescription", ""), "rules": rules}

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        """A rule that differs counts against the property of its direction."""
        pairs = super().compare(row, body, world)
        rules = self.inner.compare(self.view(row), body, world)["rules"]
        for key, direction in _DIRECTIONS.items():
            expected, found = ([r for r in side if r.startswith(direction)] for side in rules[:2])
            pairs[key] = Pair(expected, found, rules.undo)
        return pairs
