# A server on the stack's port, in the oldest HOT and with Ref. Any change replaces the server.
heat_template_version: 2013-05-23

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  user_data: {type: string, default: one}
  fail: {type: boolean, default: false}

resources:
  port:
    type: OS::Neutron::Port
    properties: {network_id: private}
  server:
    type: OS::Nova::Server
    properties:
      image: {Ref: image}
      image_update_policy: REPLACE
      flavor: {Ref: flavor}
      flavor_update_policy: REPLACE
      user_data: {Ref: user_data}
      user_data_format: RAW
      networks: [{port: {Ref: port}}]
  afterwards:
    type: OS::Heat::TestResource
    properties: {value: {Ref: server}, fail: {Ref: fail}}
