# A network, and then a wait that outlasts any test.
heat_template_version: 2018-08-31

resources:
  net:
    type: OS::Neutron::Net
  wait:
    type: OS::Heat::TestResource
    depends_on: net
    properties: {action_wait_secs: {create: 3000}}
