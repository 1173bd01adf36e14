# A server with no port resource. A new flavor replaces it; a new network moves it.
heat_template_version: 2018-08-31

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  machine:
    type: OS::Nova::Server
    properties:
      networks: [{network: {get_param: network}}]
      image: {get_param: image}
      flavor: {get_param: flavor}
      flavor_update_policy: REPLACE
