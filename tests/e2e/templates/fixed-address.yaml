# A port with a fixed address, under a server. Every update replaces the port.
heat_template_version: 2018-08-31

parameters:
  round: {type: string, default: first}
  fail: {type: boolean, default: false}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: private
      fixed_ips: [{ip_address: 10.0.9.9}]
      replacement_policy: REPLACE_ALWAYS
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{port: {get_resource: port}}]
  afterwards:
    type: OS::Heat::TestResource
    depends_on: server
    properties: {value: {get_param: round}, fail: {get_param: fail}}
