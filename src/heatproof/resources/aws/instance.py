"""CloudFormation's server. Each question goes to the server type, in that type's words."""

from collections.abc import Hashable, Iterable, Mapping

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.aws import balancing, instance_schema
from heatproof.resources.aws.instance_schema import UPDATABLE, as_server
from heatproof.resources.aws.translated import reworded, settling
from heatproof.resources.base import (
    INHERITED,
    Attribute,
    Mistakes,
    Release,
    ResourceType,
    attributes,
)
from heatproof.resources.comparing import Pair, Stray
from heatproof.resources.nova import server_schema
from heatproof.resources.nova.server import Server
from heatproof.resources.world import World

_SERVER = Server()
_GROUP_TAGS = ("metering.groupname", "metering.AutoScalingGroupName")
_COMPARED = UPDATABLE | {
    "ImageId": "image",
    **dict.fromkeys(("SecurityGroups", "SecurityGroupIds"), "security_groups"),
    **dict.fromkeys(("Volumes", "BlockDeviceMappings"), "block_device_mapping_v2"),
}


def _translated(row: Object) -> Object:
    return reworded(row, as_server, _COMPARED)


def _address(row: Object, body: Json, world: World) -> Json:
    return _SERVER.attribute("first_address", _translated(row), body, world) or "0.0.0.0"


_ADDRESS = Attribute(
    "Its first fixed address.",
    _address,
    follows=("NetworkInterfaces", "SubnetId"),
    indirect=server_schema.ATTRIBUTES["first_address"].indirect,
)


class Instance(Server):
    name = "AWS::EC2::Instance"
    properties = instance_schema.PROPERTIES
    attributes = attributes(
        AvailabilityZone=Attribute(
            read=lambda _, body, __: body.get("OS-EXT-AZ:availability_zone"), follows=()
        ),
        **dict.fromkeys(("PrivateDnsName", "PublicDnsName", "PrivateIp", "PublicIp"), _ADDRESS),
    )
    effect = ResourceType.effect

    def mistakes(self, properties: Properties) -> Mistakes:
        return instance_schema.mistakes(properties)

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        return _SERVER.awaits(as_server(properties))

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        return _SERVER.parts(as_server(properties), world)

    def wire(self, properties: Properties, part_ids: list[str | None]) -> Properties:
        wired = _SERVER.wire(as_server(properties), part_ids)
        return properties | {key: value for key, value in wired.items() if key[:1] == "$"}

    def metadata(self, row: Object, world: World) -> Json:
        return balancing.with_members(row, super().metadata(row, world), world)

    def create(self, row: Object, world: World) -> Write | None:
        return _SERVER.create(_translated(row), world)

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        return _SERVER.learn(_translated(row), body, world)

    def update_loses(self, row: Object, want: Properties, keys: Iterable[str]) -> Iterable[str]:
        keys = [_COMPARED.get(key, key) for key in keys]
        return _SERVER.update_loses(_translated(row), as_server(want), keys)

    def update_erases(self, want: Properties, keys: Iterable[str]) -> str | None:
        return _SERVER.update_erases(as_server(want), [_COMPARED.get(key, key) for key in keys])

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return settling(_SERVER.update(_translated(row), body, world), UPDATABLE)

    def repair(self, row: Object, body: Json, world: World) -> Write | None:
        return None  # Nothing that can be updated calls for a rebuild.

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        pairs = _SERVER.compare(_translated(row), body, world)
        if INHERITED in row.data and "metadata" in pairs:  # Heat has its own names for a group.
            want, have = pairs["metadata"][:2]
            pairs["metadata"] = Pair(want | {k: have[k] for k in _GROUP_TAGS if k in have}, have)
        given = [key for key in _COMPARED if row.properties.get(key) and _COMPARED[key] in pairs]
        return {key: pairs[_COMPARED[key]] for key in given} | {"name": pairs["name"]}

    def strays(self, row: Object, body: Json, world: World) -> Iterable[Stray]:
        return [s._replace(property=None) for s in _SERVER.strays(_translated(row), body, world)]

    def restore(self, row: Object, body: Json, copies: list[Object], world: World) -> Write | None:
        return _SERVER.restore(_translated(row), body, copies, world)

    def adopted(self, row: Object, stated: Mapping[str, str], world: World) -> dict[str, Json]:
        return _SERVER.adopted(_translated(row), stated, world)

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        return _SERVER.needs(as_server(properties), seen)

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return _SERVER.claims(as_server(properties), id)

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        return _SERVER.wants(_translated(row), body, world)

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return _SERVER.can_release(_translated(row), claim, body)

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        return _SERVER.release(_translated(row), claim, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        return _SERVER.delete(_translated(row), body, world)

    def undo_links(self, row: Object, world: World) -> Write | None:
        return None  # It binds no floating IP.

    def delete_loses(self, row: Object) -> str | None:
        return _SERVER.delete_loses(_translated(row))
