# Every parameter changes something without replacing it.
heat_template_version: 2018-08-31

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  label: {type: string, default: old}
  size: {type: number, default: 1}
  open_port: {type: number, default: 80}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - protocol: tcp
          port_range_min: {get_param: open_port}
          port_range_max: {get_param: open_port}
  port:
    type: OS::Neutron::Port
    properties:
      name: {get_param: label}
      network: private
      security_groups: [{get_resource: firewall}]
      tags: [{get_param: label}]
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      metadata: {label: {get_param: label}}
      networks: [{port: {get_resource: port}}]
  volume:
    type: OS::Cinder::Volume
    properties: {size: {get_param: size}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
