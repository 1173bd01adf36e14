heat_template_version: 2018-08-31
description: A group of nested stacks, which an update takes one at a time.

parameters:
  size:
    type: number
    default: 2
    constraints: [{range: {min: 1, max: 50}}]
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  nodes:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {max_batch_size: 1}
    properties:
      count: {get_param: size}
      resource_def:
        type: node.yaml
        properties:
          flavor: {get_param: flavor}
          network: {get_param: network}

outputs:
  addresses:
    value: {get_attr: [nodes, address]}
