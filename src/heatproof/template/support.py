"""What Heat 27 says of its support for each type. Clients filter and sort by it."""

from typing import NamedTuple

from heatproof.template.heat_types import DEPRECATED, RETIRED

# A version of Heat, and the types that have had their status since then. `OS::` is left off.
_TABLE = """\
2014.1 AWS::AutoScaling::AutoScalingGroup AWS::CloudFormation::WaitCondition
  AWS::CloudFormation::WaitConditionHandle AWS::EC2::RouteTable Heat::AutoScalingGroup
  Heat::CloudConfig Heat::MultipartMime Heat::RandomString Heat::ResourceGroup Heat::SoftwareConfig
  Heat::SoftwareDeployment Heat::StructuredConfig Heat::StructuredDeployment
  Heat::UpdateWaitConditionHandle Neutron::MeteringLabel Neutron::MeteringRule
  Neutron::NetworkGateway Neutron::ProviderNet Neutron::SecurityGroup Nova::KeyPair Trove::Instance
2014.2 Barbican::Order Barbican::Secret Heat::SoftwareComponent Heat::SwiftSignal
  Heat::SwiftSignalHandle Heat::WaitCondition Heat::WaitConditionHandle Nova::Flavor
  Nova::ServerGroup Zaqar::Queue
2015.1 Aodh::GnocchiAggregationByMetricsAlarm Aodh::GnocchiAggregationByResourcesAlarm
  Aodh::GnocchiResourcesAlarm Cinder::VolumeType Keystone::Group Keystone::Project Keystone::Role
  Keystone::User Mistral::Workflow Trove::Cluster
5.0.0 Cinder::EncryptedVolumeType Heat::None Heat::SoftwareDeploymentGroup
  Heat::StructuredDeploymentGroup Heat::TestResource Keystone::Endpoint
  Keystone::GroupRoleAssignment Keystone::Service Keystone::UserRoleAssignment
  Manila::SecurityService Manila::Share Manila::ShareNetwork Manila::ShareType Mistral::CronTrigger
6.0.0 Barbican::CertificateContainer Barbican::GenericContainer Barbican::RSAContainer
  Heat::ResourceChain Keystone::Region Neutron::AddressScope Neutron::QoSBandwidthLimitRule
  Neutron::QoSPolicy Neutron::RBACPolicy Neutron::SubnetPool Nova::HostAggregate
7.0.0 Cinder::QoSSpecs Cinder::Quota Heat::Value Neutron::QoSDscpMarkingRule
  Neutron::SecurityGroupRule Neutron::PortPair
8.0.0 Aodh::CompositeAlarm Aodh::EventAlarm Cinder::QoSAssociation Designate::RecordSet
  Designate::Zone Keystone::Domain Neutron::Quota Nova::Quota Zaqar::MistralTrigger
  Zaqar::SignedQueueURL Zaqar::Subscription Neutron::FlowClassifier Neutron::PortChain
  Neutron::PortPairGroup
9.0.0 Magnum::Cluster Magnum::ClusterTemplate Mistral::ExternalResource Neutron::Segment
  Neutron::Trunk Zun::Container
10.0.0 Aodh::Alarm Octavia::HealthMonitor Octavia::L7Policy Octavia::L7Rule Octavia::Listener
  Octavia::LoadBalancer Octavia::Pool Octavia::PoolMember
11.0.0 Heat::Delay
12.0.0 Blazar::Host Blazar::Lease Glance::WebImage Neutron::L2Gateway Neutron::L2GatewayConnection
  Neutron::TaaS::TapFlow Neutron::TaaS::TapService
13.0.0 Aodh::LBMemberHealthAlarm Ironic::Port
14.0.0 Neutron::ExtraRouteSet Neutron::QoSMinimumBandwidthRule Octavia::Flavor
  Octavia::FlavorProfile Octavia::Quota
19.0.0 Neutron::FloatingIPPortForward Neutron::QoSMinimumPacketRateRule
22.0.0 Aodh::PrometheusAlarm
24.0.0 Octavia::AvailabilityZone Octavia::AvailabilityZoneProfile
"""
_SINCE = {
    name: version
    for version, *names in map(str.split, _TABLE.replace("\n ", "").splitlines())
    for name in names
}
_UNSUPPORTED = ("ExtraRoute", "FlowClassifier", "PortChain", "PortPair", "PortPairGroup")


class Support(NamedTuple):
    status: str
    version: str | None
    message: str | None = None


def support_of(type: str) -> Support:
    version = _SINCE.get(type.removeprefix("OS::"))
    if type in DEPRECATED:  # Heat lists only one of them.
        status = "DEPRECATED" if type == "OS::Aodh::Alarm" else "HIDDEN"
        return Support(status, version, f"Use {DEPRECATED[type]}.")
    if type in RETIRED:
        return Support("HIDDEN", version)
    is_unsupported = type.removeprefix("OS::Neutron::") in _UNSUPPORTED
    return Support("UNSUPPORTED" if is_unsupported else "SUPPORTED", version)
