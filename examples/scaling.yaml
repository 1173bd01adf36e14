heat_template_version: 2018-08-31
description: Workers that a webhook adds and removes. The webhooks answer while `heatproof serve` runs the stack.

parameters:
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  workers:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 5
      cooldown: 60
      resource:
        type: OS::Nova::Server
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          networks:
            - network: {get_param: network}

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1

  shrink:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1

outputs:
  grow_url:
    value: {get_attr: [grow, alarm_url]}
  shrink_url:
    value: {get_attr: [shrink, alarm_url]}
