# The secrets go into the server's metadata, which is where a test learns them.
heat_template_version: 2018-08-31

parameters:
  token: {type: string, hidden: true}

resources:
  password:
    type: OS::Heat::RandomString
  keypair:
    type: OS::Nova::KeyPair
    properties: {name: generated, save_private_key: true}
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{network: private}]
      metadata:
        password: {get_attr: [password, value]}
        token: {str_replace: {template: "bearer TOKEN", params: {TOKEN: {get_param: token}}}}
