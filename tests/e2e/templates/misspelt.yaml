heat_template_version: 2018-08-31

resources:
  net:
    type: OS::Neutron::Net
  volume:
    type: OS::Cinder::Volume
    properties:
      sise: 1
