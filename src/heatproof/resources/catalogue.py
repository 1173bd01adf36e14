"""Every resource type, by name."""

from collections.abc import Mapping

from heatproof.resources.aodh.alarms import ALARM_TYPES
from heatproof.resources.aws.autoscaling import (
    AwsAutoScalingGroup,
    AwsScalingPolicy,
    InstanceGroup,
    LaunchConfiguration,
)
from heatproof.resources.aws.catalogue import AWS_PARTS, AWS_TYPES
from heatproof.resources.aws.instance import Instance
from heatproof.resources.barbican.containers import (
    CertificateContainer,
    GenericContainer,
    RSAContainer,
)
from heatproof.resources.barbican.secrets import Order, Secret
from heatproof.resources.base import ResourceType
from heatproof.resources.cinder.attachment import VolumeAttachment
from heatproof.resources.cinder.qos import QoSAssociation, QoSSpecs
from heatproof.resources.cinder.volume import Volume
from heatproof.resources.cinder.volume_type import EncryptedVolumeType, VolumeType
from heatproof.resources.copies import COPY_TYPES
from heatproof.resources.designate.zones import DNS_TYPES
from heatproof.resources.glance.image import WebImage
from heatproof.resources.heat.autoscaling import AutoScalingGroup
from heatproof.resources.heat.configs import CONFIG_TYPES
from heatproof.resources.heat.groups import ResourceChain, ResourceGroup
from heatproof.resources.heat.guest_types import GUEST_TYPES
from heatproof.resources.heat.retired import RETIRED_TYPES
from heatproof.resources.heat.scaling_policy import ScalingPolicy
from heatproof.resources.heat.stack_users import StackProject, StackUser
from heatproof.resources.heat.stacks import CloudFormationStack, HeatStack
from heatproof.resources.heat.test_resource import TestResource
from heatproof.resources.heat.values import Nothing, RandomString, Value
from heatproof.resources.keystone.catalog import CATALOG_TYPES
from heatproof.resources.keystone.projects import PROJECT_TYPES
from heatproof.resources.keystone.users import USER_TYPES
from heatproof.resources.neutron.floating_ip import FloatingIP, FloatingIPAssociation
from heatproof.resources.neutron.forwarding import PortForward
from heatproof.resources.neutron.network import Net, Subnet
from heatproof.resources.neutron.pools import AddressScope, SubnetPool
from heatproof.resources.neutron.port import Port
from heatproof.resources.neutron.provider import ProviderNet, Segment
from heatproof.resources.neutron.qos import QOS_TYPES
from heatproof.resources.neutron.rbac import RBACPolicy
from heatproof.resources.neutron.router import Router, RouterGateway, RouterInterface
from heatproof.resources.neutron.routes import ExtraRoute, ExtraRouteSet
from heatproof.resources.neutron.security_group import SecurityGroup, SecurityGroupRule
from heatproof.resources.neutron.trunk import Trunk
from heatproof.resources.nova.aggregate import HostAggregate
from heatproof.resources.nova.flavor import Flavor
from heatproof.resources.nova.floating_ip import NovaFloatingIP, NovaFloatingIPAssociation
from heatproof.resources.nova.keypair import KeyPair
from heatproof.resources.nova.server import Server
from heatproof.resources.nova.server_group import ServerGroup
from heatproof.resources.octavia.types import OCTAVIA_TYPES
from heatproof.resources.quotas import QUOTA_TYPES
from heatproof.resources.swift.boxes import Box
from heatproof.resources.swift.containers import Bucket, Container
from heatproof.resources.swift.feeds import Feed
from heatproof.resources.swift.signals import SwiftSignal, SwiftSignalHandle

_TYPES: tuple[type[ResourceType], ...] = (
    FloatingIP, FloatingIPAssociation, KeyPair, Net, Nothing, Port, RandomString, Router,
    RouterInterface, SecurityGroup, SecurityGroupRule, Server, ServerGroup, Subnet, TestResource,
    Value, Volume, VolumeAttachment,
    AddressScope, ExtraRoute, ExtraRouteSet, PortForward, ProviderNet, RBACPolicy, RouterGateway,
    Segment, SubnetPool, Trunk, *QOS_TYPES,
    EncryptedVolumeType, Flavor, HostAggregate, NovaFloatingIP, NovaFloatingIPAssociation,
    QoSAssociation, QoSSpecs, VolumeType, WebImage, *QUOTA_TYPES,
    *CATALOG_TYPES, *PROJECT_TYPES, *USER_TYPES,
    CloudFormationStack, HeatStack, ResourceChain, ResourceGroup,
    AutoScalingGroup, AwsAutoScalingGroup, AwsScalingPolicy, Instance, InstanceGroup,
    LaunchConfiguration, ScalingPolicy, *AWS_TYPES,
    *GUEST_TYPES,
    *ALARM_TYPES, *OCTAVIA_TYPES,
    Bucket, Container, SwiftSignal, SwiftSignalHandle, *DNS_TYPES,
    CertificateContainer, GenericContainer, Order, RSAContainer, Secret,
    *CONFIG_TYPES, *RETIRED_TYPES,
)  # fmt: skip

_FOR_GUESTS: tuple[type[ResourceType], ...] = (Box, Feed, StackProject, StackUser)
_PARTS = {kind.name: kind() for kind in _FOR_GUESTS} | COPY_TYPES | AWS_PARTS


class _Catalogue(dict[str, ResourceType]):
    """A row finds a type that is only ever a part. No listing shows it, and no template has it."""

    def __missing__(self, name: str) -> ResourceType:
        return _PARTS[name]


CATALOGUE: Mapping[str, ResourceType] = _Catalogue({kind.name: kind() for kind in _TYPES})
