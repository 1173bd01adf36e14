heat_template_version: 2018-08-31

resources:
  by_policy:
    type: OS::Cinder::Volume
    deletion_policy: Retain
    properties: {name: by-policy, size: 1}
  by_option:
    type: OS::Neutron::Net
    properties: {name: by-option}
  plain:
    type: OS::Neutron::Net
