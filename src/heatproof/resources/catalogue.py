"""Every built-in resource type, by name."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from heatproof.resources.base import ResourceType
from heatproof.resources.cinder.attachment import VolumeAttachment
from heatproof.resources.cinder.volume import Volume
from heatproof.resources.copies import COPY_TYPES
from heatproof.resources.heat.configs import CONFIG_TYPES
from heatproof.resources.heat.groups import ResourceChain, ResourceGroup
from heatproof.resources.heat.guest_types import GUEST_TYPES
from heatproof.resources.heat.stack_users import StackProject, StackUser
from heatproof.resources.heat.stacks import CloudFormationStack, HeatStack
from heatproof.resources.heat.values import Nothing, RandomString, Value
from heatproof.resources.neutron.floating_ip import FloatingIP, FloatingIPAssociation
from heatproof.resources.neutron.network import Net, Subnet
from heatproof.resources.neutron.port import Port
from heatproof.resources.neutron.router import Router, RouterGateway, RouterInterface
from heatproof.resources.neutron.security_group import SecurityGroup, SecurityGroupRule
from heatproof.resources.nova.keypair import KeyPair
from heatproof.resources.nova.server import Server
from heatproof.resources.nova.server_group import ServerGroup
from heatproof.resources.swift.boxes import Box
from heatproof.resources.swift.feeds import Feed

_COMMON: tuple[type[ResourceType], ...] = (
    FloatingIP, FloatingIPAssociation, KeyPair, Net, Nothing, Port, RandomString, Router,
    RouterGateway, RouterInterface, SecurityGroup, SecurityGroupRule, Server, ServerGroup, Subnet,
    Value, Volume, VolumeAttachment,
    CloudFormationStack, HeatStack, ResourceChain, ResourceGroup, *GUEST_TYPES, *CONFIG_TYPES,
)  # fmt: skip
_FOR_GUESTS: tuple[type[ResourceType], ...] = (Box, Feed, StackProject, StackUser)


class _Catalogue(Mapping[str, ResourceType]):
    """A row finds a type that is only ever a part. No listing shows it, and no template has it."""

    def __init__(self) -> None:
        self._common = {kind.name: kind() for kind in _COMMON}
        self._parts = {kind.name: kind() for kind in _FOR_GUESTS} | COPY_TYPES

    @cached_property
    def _all(self) -> dict[str, ResourceType]:
        from heatproof.resources.rarer import RARER_PARTS, RARER_TYPES

        self._parts |= RARER_PARTS
        return self._common | {kind.name: kind() for kind in RARER_TYPES}

    def get(self, name: str, default: None = None) -> ResourceType | None:  # type: ignore[override]
        return self._common.get(name) or self._all.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._common or name in self._all

    def __getitem__(self, name: str) -> ResourceType:
        return self._common.get(name) or self._all.get(name) or self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


CATALOGUE: Mapping[str, ResourceType] = _Catalogue()
