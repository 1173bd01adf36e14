"""The names of Heat 27's resource types, to tell "not supported yet" from "no such type"."""


def _names(families: dict[str, str]) -> dict[str, None]:
    return {f"{prefix}::{name}": None for prefix, text in families.items() for name in text.split()}


# Heat accepts any properties for these and builds nothing.
RETIRED = _names(
    {
        "OS::Aodh": "CombinationAlarm",
        "OS::Designate": "Domain Record",
        "OS::Glance": "Image",
        "OS::Heat": "HARestarter",
        "OS::Magnum": "Bay",
        "OS::Monasca": "AlarmDefinition Notification",
        "OS::Neutron": "HealthMonitor LoadBalancer Pool PoolMember",
        "OS::Neutron::LBaaS": "HealthMonitor L7Policy L7Rule Listener LoadBalancer Pool PoolMember",
        "OS::Sahara": "Cluster ClusterTemplate DataSource ImageRegistry Job JobBinary "
        "NodeGroupTemplate",
        "OS::Senlin": "Cluster Node Policy Profile Receiver",
        "OS::Vitrage": "Template",
    }
)

# These still work. Each has what to use instead.
DEPRECATED = {
    "OS::Aodh::Alarm": "one of Aodh's Gnocchi alarms",
    "OS::Heat::SoftwareDeployments": "OS::Heat::SoftwareDeploymentGroup",
    "OS::Heat::StructuredDeployments": "OS::Heat::StructuredDeploymentGroup",
    "OS::Magnum::BayModel": "OS::Magnum::ClusterTemplate",
    "OS::Neutron::RouterGateway": "the router's external_gateway_info",
    "OS::Nova::FloatingIP": "OS::Neutron::FloatingIP",
    "OS::Nova::FloatingIPAssociation": "OS::Neutron::FloatingIPAssociation",
}

# Properties that are still accepted and have no new name. Each has what to do instead.
DEPRECATED_PROPERTIES = {
    ("OS::Cinder::Volume", "multiattach"): "use a volume_type that allows multiattach",
    ("OS::Heat::RandomString", "sequence"): "use character_classes",
    ("OS::Neutron::Port", "replacement_policy"): "remove it: ports move to a replacement server",
    ("OS::Neutron::Router", "l3_agent_id"): "use l3_agent_ids",
    ("OS::Nova::Server", "admin_user"): "create the user in a cloud-config",
}

DEPRECATED_ATTRIBUTES = {("OS::Nova::Server", "first_address"): "networks or addresses"}

_CURRENT = _names(
    {
        "OS::Nova": "Flavor HostAggregate KeyPair Quota Server ServerGroup",
        "OS::Neutron": "AddressScope ExtraRoute ExtraRouteSet Firewall FirewallPolicy FirewallRule "
        "FloatingIP FloatingIPAssociation FloatingIPPortForward FlowClassifier IKEPolicy "
        "IPsecPolicy IPsecSiteConnection L2Gateway L2GatewayConnection MeteringLabel MeteringRule "
        "Net NetworkGateway Port PortChain PortPair PortPairGroup ProviderNet "
        "QoSBandwidthLimitRule QoSDscpMarkingRule QoSMinimumBandwidthRule "
        "QoSMinimumPacketRateRule QoSPolicy Quota RBACPolicy Router RouterInterface SecurityGroup "
        "SecurityGroupRule Segment Subnet SubnetPool TaaS::TapFlow TaaS::TapService Trunk "
        "VPNService",
        "OS::Cinder": "EncryptedVolumeType QoSAssociation QoSSpecs Quota Volume VolumeAttachment "
        "VolumeType",
        "OS::Heat": "AccessPolicy AutoScalingGroup CloudConfig Delay DeployedServer InstanceGroup "
        "MultipartMime None RandomString ResourceChain ResourceGroup ScalingPolicy "
        "SoftwareComponent SoftwareConfig SoftwareDeployment SoftwareDeploymentGroup Stack "
        "StructuredConfig StructuredDeployment StructuredDeploymentGroup SwiftSignal "
        "SwiftSignalHandle TestResource UpdateWaitConditionHandle Value WaitCondition "
        "WaitConditionHandle",
        "OS::Aodh": "CompositeAlarm EventAlarm GnocchiAggregationByMetricsAlarm "
        "GnocchiAggregationByResourcesAlarm GnocchiResourcesAlarm LBMemberHealthAlarm "
        "PrometheusAlarm",
        "OS::Barbican": "CertificateContainer GenericContainer Order RSAContainer Secret",
        "OS::Blazar": "Host Lease",
        "OS::Designate": "RecordSet Zone",
        "OS::Glance": "WebImage",
        "OS::Ironic": "Port",
        "OS::Keystone": "Domain Endpoint Group GroupRoleAssignment Project Region Role Service "
        "User UserRoleAssignment",
        "OS::Magnum": "Cluster ClusterTemplate",
        "OS::Manila": "SecurityService Share ShareNetwork ShareType",
        "OS::Mistral": "CronTrigger ExternalResource Workflow",
        "OS::Octavia": "AvailabilityZone AvailabilityZoneProfile Flavor FlavorProfile "
        "HealthMonitor L7Policy L7Rule Listener LoadBalancer Pool PoolMember Quota",
        "OS::Swift": "Container",
        "OS::Trove": "Cluster Instance",
        "OS::Zaqar": "MistralTrigger Queue SignedQueueURL Subscription",
        "OS::Zun": "Container",
        "AWS::AutoScaling": "AutoScalingGroup LaunchConfiguration ScalingPolicy",
        "AWS::CloudFormation": "Stack WaitCondition WaitConditionHandle",
        "AWS::EC2": "EIP EIPAssociation Instance InternetGateway NetworkInterface RouteTable "
        "SecurityGroup Subnet SubnetRouteTableAssociation VPC VPCGatewayAttachment Volume "
        "VolumeAttachment",
        "AWS": "CloudWatch::Alarm ElasticLoadBalancing::LoadBalancer IAM::AccessKey IAM::User "
        "RDS::DBInstance S3::Bucket",
    }
)

HEAT_TYPES = _CURRENT | dict.fromkeys(DEPRECATED) | RETIRED

# Heat ships these in its global environment.
DEFAULT_MAPPINGS = {
    "OS::Quantum*": "OS::Neutron*",
    "OS::Heat::ScaledResource": "AWS::EC2::Instance",
    "OS::Metering::Alarm": "OS::Aodh::Alarm",
    **{
        f"OS::Ceilometer::{kind}Alarm": f"OS::Aodh::{kind}Alarm"
        for kind in (
            "",
            "Combination",
            "GnocchiResources",
            "GnocchiAggregationByMetrics",
            "GnocchiAggregationByResources",
        )
    },
}
