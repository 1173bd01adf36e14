"""The types that most templates do without. The catalogue imports them when one is asked for."""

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
from heatproof.resources.cinder.qos import QoSAssociation, QoSSpecs
from heatproof.resources.cinder.volume_type import EncryptedVolumeType, VolumeType
from heatproof.resources.designate.zones import DNS_TYPES
from heatproof.resources.glance.image import WebImage
from heatproof.resources.heat.autoscaling import AutoScalingGroup
from heatproof.resources.heat.retired import RETIRED_TYPES
from heatproof.resources.heat.scaling_policy import ScalingPolicy
from heatproof.resources.heat.test_resource import TestResource
from heatproof.resources.keystone.catalog import CATALOG_TYPES
from heatproof.resources.keystone.projects import PROJECT_TYPES
from heatproof.resources.keystone.users import USER_TYPES
from heatproof.resources.neutron.forwarding import PortForward
from heatproof.resources.neutron.pools import AddressScope, SubnetPool
from heatproof.resources.neutron.provider import ProviderNet, Segment
from heatproof.resources.neutron.qos import QOS_TYPES
from heatproof.resources.neutron.rbac import RBACPolicy
from heatproof.resources.neutron.routes import ExtraRoute, ExtraRouteSet
from heatproof.resources.neutron.trunk import Trunk
from heatproof.resources.nova.aggregate import HostAggregate
from heatproof.resources.nova.flavor import Flavor
from heatproof.resources.nova.floating_ip import NovaFloatingIP, NovaFloatingIPAssociation
from heatproof.resources.octavia.types import OCTAVIA_TYPES
from heatproof.resources.quotas import QUOTA_TYPES
from heatproof.resources.swift.containers import Bucket, Container
from heatproof.resources.swift.signals import SwiftSignal, SwiftSignalHandle

RARER_TYPES: tuple[type[ResourceType], ...] = (
    AddressScope, ExtraRoute, ExtraRouteSet, PortForward, ProviderNet, RBACPolicy, Segment,
    SubnetPool, Trunk, *QOS_TYPES,
    EncryptedVolumeType, Flavor, HostAggregate, NovaFloatingIP, NovaFloatingIPAssociation,
    QoSAssociation, QoSSpecs, VolumeType, WebImage, *QUOTA_TYPES,
    *CATALOG_TYPES, *PROJECT_TYPES, *USER_TYPES,
    AutoScalingGroup, AwsAutoScalingGroup, AwsScalingPolicy, Instance, InstanceGroup,
    LaunchConfiguration, ScalingPolicy, TestResource, *AWS_TYPES,
    *ALARM_TYPES, *OCTAVIA_TYPES,
    Bucket, Container, SwiftSignal, SwiftSignalHandle, *DNS_TYPES,
    CertificateContainer, GenericContainer, Order, RSAContainer, Secret,
    *RETIRED_TYPES,
)  # fmt: skip
RARER_PARTS = AWS_PARTS
