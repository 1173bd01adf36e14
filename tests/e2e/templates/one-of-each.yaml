# One resource of every type, some named and some not, with no depends_on.
heat_template_version: 2018-08-31

resources:
  keypair:
    type: OS::Nova::KeyPair
    properties: {name: web-key, save_private_key: true}
  group:
    type: OS::Nova::ServerGroup
    properties: {policies: [soft-anti-affinity]}
  net:
    type: OS::Neutron::Net
    properties: {name: web-net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.5.0.0/24}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      name: web-firewall
      description: Lets the web in.
      rules: [{protocol: tcp, port_range_min: 443, port_range_max: 443}]
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties: {security_group: {get_resource: firewall}, protocol: icmp}
  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: net}, security_groups: [{get_resource: firewall}]}
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}
  association:
    type: OS::Neutron::FloatingIPAssociation
    properties: {floatingip_id: {get_resource: address}, port_id: {get_resource: port}}
  password:
    type: OS::Heat::RandomString
  role:
    type: OS::Heat::Value
    properties: {value: frontend}
  server:
    type: OS::Nova::Server
    properties:
      name: web-server
      image: cirros
      flavor: m1.tiny
      key_name: {get_resource: keypair}
      scheduler_hints: {group: {get_resource: group}}
      metadata: {role: {get_attr: [role, value]}}
      user_data_format: RAW
      user_data: {get_attr: [password, value]}
      networks: [{port: {get_resource: port}}, {network: private}]
  volume:
    type: OS::Cinder::Volume
    properties: {name: web-data, size: 1}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
  nothing:
    type: OS::Heat::None
  probe:
    type: OS::Heat::TestResource
    properties: {value: {get_resource: server}}

outputs:
  public_address:
    value: {get_attr: [address, floating_ip_address]}
  private_address:
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
  server_id:
    value: {get_attr: [probe, output]}
