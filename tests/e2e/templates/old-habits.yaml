heat_template_version: 2013-05-23
description: Servers with no networks, a keypair with no key, and protocols in capitals.
resources:
  key: {type: OS::Nova::KeyPair, properties: {name: old-habits}}
  server:
    type: OS::Nova::Server
    properties: {image: cirros, flavor: m1.tiny, key_name: {get_resource: key}}
  instance:
    type: AWS::EC2::Instance
    properties: {ImageId: cirros, InstanceType: m1.tiny, SecurityGroups: [{get_resource: aws}]}
  group:
    type: OS::Neutron::SecurityGroup
    properties: {rules: [{protocol: TCP, port_range_min: 22, port_range_max: 22}]}
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties:
      {security_group: {get_resource: group}, protocol: TCP, port_range_min: 80, port_range_max: 80}
  aws:
    type: AWS::EC2::SecurityGroup
    properties:
      GroupDescription: Lets HTTPS in.
      SecurityGroupIngress: [{IpProtocol: TCP, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0}]
