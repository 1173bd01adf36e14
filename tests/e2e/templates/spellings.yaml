# Values that a cloud gives back in another form.
heat_template_version: 2021-04-16

resources:
  net:
    type: OS::Neutron::Net
    properties: {tags: [b, a, b], value_specs: {mtu: "1400"}}
  pool:
    type: OS::Neutron::SubnetPool
    properties: {prefixes: [10.8.1.0/24, 10.8.0.0/24], default_prefixlen: 26}
  pooled:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, subnetpool: {get_resource: pool}, prefixlen: 27}
  six:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: net}
      ip_version: 6
      cidr: 2001:DB8:0:0::/64
      gateway_ip: 2001:DB8:0:0::1
      dns_nameservers: ["2001:DB8:0::53"]
      allocation_pools:
        - {start: "2001:db8:0::200", end: "2001:db8:0::2FF"}
        - {start: "2001:db8:0::100", end: "2001:db8:0::1F0"}
      host_routes: [{destination: "2001:db8:1::/64", nexthop: "2001:DB8::2"}]
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: TCP, port_range_min: 1, port_range_max: 65535, remote_ip_prefix: 0.0.0.0/0}
        - {protocol: 17, remote_ip_prefix: 10.1.2.3/16}
        - {protocol: icmp, ethertype: IPv6, direction: egress}
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties: {security_group: {get_resource: group}, protocol: 47, remote_ip_prefix: 10.2.3.4/8}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      mac_address: FA:16:3E:AA:BB:CC
      fixed_ips: [{ip_address: "2001:DB8:0::105"}, {subnet: {get_resource: pooled}}]
      security_groups: [{get_resource: group}, default]
      allowed_address_pairs:
        - {ip_address: 10.9.0.0/24}
        - {ip_address: 10.9.1.1, mac_address: FA:16:3E:AA:BB:DD}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  root:
    type: OS::Cinder::Volume
    properties: {size: 1, image: cirros, description: "", metadata: {n: 1, on: true}}
  data:
    type: OS::Cinder::Volume
    properties: {size: 1, read_only: true}
  server:
    type: OS::Nova::Server
    properties:
      name: A server
      flavor: m1.tiny
      tags: [b, a]
      metadata: {n: 1, list: [a]}
      networks: [{port: {get_resource: port}}, {network: private}]
      block_device_mapping_v2:
        - {volume_id: {get_resource: root}, boot_index: 0}
        - {image: cirros, volume_size: 1, boot_index: -1, delete_on_termination: true}
