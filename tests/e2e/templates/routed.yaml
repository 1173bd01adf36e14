# The floating IP needs the router interface, and nothing here says so.
heat_template_version: 2018-08-31

resources:
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_resource: port}}
  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: net}, fixed_ips: [{ip_address: 10.6.0.9}]}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: router1, subnet: {get_resource: subnet}}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.6.0.0/24}
  net:
    type: OS::Neutron::Net
