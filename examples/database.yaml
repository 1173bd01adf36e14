heat_template_version: 2018-08-31
description: >
  A server that can be replaced while its address and its data stay. A new password replaces it.
  `heatproof protect NAME data` guards the volume.

parameters:
  password:
    type: string
    hidden: true
    constraints: [{length: {min: 8}}]
  size: {type: number, default: 1, description: In GiB. It can only grow.}
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}

  data:
    type: OS::Cinder::Volume
    properties:
      size: {get_param: size}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - port: {get_resource: port}
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            umask 077
            cat > /etc/database-password <<'END'
            PASSWORD
            END
          params: {PASSWORD: {get_param: password}}

  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: data}

outputs:
  address:
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
