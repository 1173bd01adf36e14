# The types that one-of-each.yaml lacks, most of which take an admin. `n` changes each of them.
heat_template_version: 2021-04-16

parameters:
  n: {type: number, default: 8}
  owner: {type: string}

resources:
  text:
    type: OS::Heat::Value
    properties:
      value: {str_replace: {template: P-N, params: {P: {get_param: owner}, N: {get_param: n}}}}

  domain:
    type: OS::Keystone::Domain
    properties: {description: &text {get_attr: [text, value]}}
  project:
    type: OS::Keystone::Project
    properties: {description: *text, tags: [*text, a]}
  role:
    type: OS::Keystone::Role
    properties: {name: *text}
  group:
    type: OS::Keystone::Group
    properties: {description: *text}
  user:
    type: OS::Keystone::User
    properties: {email: *text, password: Never-read-back-1, groups: [{get_resource: group}]}
  user_grant:
    type: OS::Keystone::UserRoleAssignment
    properties:
      user: {get_resource: user}
      roles: &roles [{role: {get_resource: role}, project: {get_resource: project}}]
  group_grant:
    type: OS::Keystone::GroupRoleAssignment
    properties: {group: {get_resource: group}, roles: *roles}

  compute_quota:
    type: OS::Nova::Quota
    properties: {project: {get_resource: project}, cores: {get_param: n}}
  network_quota:
    type: OS::Neutron::Quota
    properties: {project: {get_resource: project}, port: {get_param: n}}
  volume_quota:
    type: OS::Cinder::Quota
    properties: {project: {get_resource: project}, volumes: {get_param: n}}

  flavor:
    type: OS::Nova::Flavor
    properties: {ram: 64, vcpus: 1, is_public: false, extra_specs: {n: {get_param: n}}}
  aggregate:
    type: OS::Nova::HostAggregate
    properties: {name: {get_param: owner}, metadata: {n: {get_param: n}}}
  volume_type:
    type: OS::Cinder::VolumeType
    properties:
      name: {get_param: owner}
      is_public: false
      projects: [{get_resource: project}]
      metadata: {n: {get_param: n}}
  encryption:
    type: OS::Cinder::EncryptedVolumeType
    properties: {volume_type: {get_resource: volume_type}, provider: luks, key_size: {get_param: n}}
  specs:
    type: OS::Cinder::QoSSpecs
    properties: {specs: {read_iops_sec: {get_param: n}}}
  specs_on_type:
    type: OS::Cinder::QoSAssociation
    properties: {qos_specs: {get_resource: specs}, volume_types: [{get_resource: volume_type}]}

  policy:
    type: OS::Neutron::QoSPolicy
    properties: {description: *text}
  limit:
    type: OS::Neutron::QoSBandwidthLimitRule
    properties: {policy: {get_resource: policy}, max_kbps: {get_param: n}}
  marking:
    type: OS::Neutron::QoSDscpMarkingRule
    properties: {policy: {get_resource: policy}, dscp_mark: {get_param: n}}
  minimum:
    type: OS::Neutron::QoSMinimumBandwidthRule
    properties: {policy: {get_resource: policy}, min_kbps: 1}
  scope:
    type: OS::Neutron::AddressScope
    properties: {name: *text}
  pool:
    type: OS::Neutron::SubnetPool
    properties: {prefixes: [10.0.0.0/8], address_scope: {get_resource: scope}, min_prefixlen: {get_param: n}}
  provider:
    type: OS::Neutron::ProviderNet
    properties: {name: *text, network_type: vxlan, shared: false}
  sharing:
    type: OS::Neutron::RBACPolicy
    properties:
      object_type: network
      object_id: {get_resource: provider}
      action: access_as_shared
      target_tenant: {get_param: owner}

  vpc:
    type: AWS::EC2::VPC
  subnet:
    type: AWS::EC2::Subnet
    properties: {VpcId: {get_resource: vpc}, CidrBlock: 10.9.0.0/24}
  table:
    type: AWS::EC2::RouteTable
    properties: {VpcId: {get_resource: vpc}}
  routed:
    type: AWS::EC2::SubnetRouteTableAssociation
    properties: {RouteTableId: {get_resource: table}, SubnetId: {get_resource: subnet}}
  routes:
    type: OS::Neutron::ExtraRouteSet
    depends_on: routed
    properties:
      router: {get_resource: table}
      routes: [{destination: 10.10.0.0/24, nexthop: 10.9.0.200}]
  firewall:
    type: AWS::EC2::SecurityGroup
    properties:
      GroupDescription: web
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: {get_param: n}, ToPort: 99}]
  interface:
    type: AWS::EC2::NetworkInterface
    properties: {SubnetId: {get_resource: subnet}, GroupSet: [{get_resource: firewall}]}
  instance:
    type: AWS::EC2::Instance
    properties:
      ImageId: cirros
      InstanceType: m1.tiny
      NetworkInterfaces: [{get_resource: interface}]
      Tags: [{Key: n, Value: *text}]
