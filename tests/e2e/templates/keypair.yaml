heat_template_version: 2018-08-31

resources:
  keypair:
    type: OS::Nova::KeyPair
    properties: {name: sample}
