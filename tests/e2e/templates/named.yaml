# Objects whose names the template fixes, so that another owner's can look the same.
heat_template_version: 2018-08-31

resources:
  net:
    type: OS::Neutron::Net
    properties: {name: alike}
  router:
    type: OS::Neutron::Router
    properties: {name: alike}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties: {name: alike, description: alike}
  port:
    type: OS::Neutron::Port
    properties: {name: alike, network: private}
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}
  volume:
    type: OS::Cinder::Volume
    properties: {name: alike, size: 1}
  group:
    type: OS::Nova::ServerGroup
    properties: {name: alike, policies: [affinity]}
  server:
    type: OS::Nova::Server
    properties:
      name: alike
      image: cirros
      flavor: m1.tiny
      networks: [{port: {get_resource: port}}]
