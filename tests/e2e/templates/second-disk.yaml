# A server booted from an image, with a volume as vdb. A new image replaces the volume.
heat_template_version: 2013-05-23

parameters:
  image: {type: string, default: cirros}

resources:
  disk:
    type: OS::Cinder::Volume
    properties: {size: 1, image: {get_param: image}}
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{network: private}]
      block_device_mapping: [{device_name: vdb, volume_id: {get_resource: disk}}]
