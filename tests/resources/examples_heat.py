"""Heat's own types, and those of AWS that scale or nest."""

from heatproof.template.heat_types import RETIRED
from tests.engine.kit import ref, resource
from tests.resources.example_kit import NET, RENAME, Example, family, of

PART = {"config": "#!/bin/sh"}
ONE_TO_TWO = {"min_size": 1, "max_size": 2, "resource": NET}
LAUNCH = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
LAUNCHER = {"launch": resource("AWS::AutoScaling::LaunchConfiguration", **LAUNCH)}
INSTANCES = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": ref("launch")}
SIZES = {"MinSize": 1, "MaxSize": 2}
SCALED = resource("AWS::AutoScaling::AutoScalingGroup", **INSTANCES | SIZES)
TAGGED = {"Tags": [{"Key": "a", "Value": "b"}]}
FILES = {name: {"heat_template_version": "rocky", "resources": {name: NET}} for name in "ab"}

# fmt: off
EXAMPLES = family("AWS", {
    "AutoScaling::AutoScalingGroup": Example(INSTANCES | SIZES, {"MinSize": 2}, beside=LAUNCHER),
    "AutoScaling::LaunchConfiguration": Example(LAUNCH, None, {"UserData": "x"}),
    "AutoScaling::ScalingPolicy": Example(
        {
            "AutoScalingGroupName": ref("a"), "AdjustmentType": "ChangeInCapacity",
            "ScalingAdjustment": 1,
        },
        {"ScalingAdjustment": 2},
        beside=LAUNCHER | {"a": SCALED},
    ),
    "CloudFormation::Stack": Example(
        {"TemplateURL": "a.yaml"}, {"TemplateURL": "b.yaml"}, None, ("networks", {"id": "<it/b>"})
    ),
    "EC2::Instance": Example(
        LAUNCH, TAGGED, {"UserData": "x"}, ("servers", {"metadata": {"a": "b"}})
    ),
})
EXAMPLES |= family("OS::Heat", {
    "AutoScalingGroup": Example(
        ONE_TO_TWO, {"resource": resource("Net", **RENAME)}, None, ("networks", RENAME)
    ),
    "InstanceGroup": Example(INSTANCES | {"Size": 1}, {"Size": 2}, beside=LAUNCHER),
    "ScalingPolicy": Example(
        {
            "auto_scaling_group_id": ref("a"), "adjustment_type": "change_in_capacity",
            "scaling_adjustment": 1,
        },
        {"scaling_adjustment": 2}, beside={"a": of("Heat", "AutoScalingGroup", **ONE_TO_TWO)},
    ),
    "CloudConfig": Example({"cloud_config": {"a": 1}}, None, {"cloud_config": {"a": 2}}),
    "MultipartMime": Example({"parts": [PART]}, None, {"parts": [PART, PART]}),
    "None": Example({"a": 1}, {"a": 2}),
    "RandomString": Example({}, None, {"length": 8}),
    "ResourceChain": Example(
        {"resources": [NET["type"]]}, {"resource_properties": RENAME}, None, ("networks", RENAME)
    ),
    "ResourceGroup": Example(
        {"resource_def": NET}, {"count": 2}, None, ("networks", {"id": "<it/1>"})
    ),
    "SoftwareComponent": Example(
        {"configs": [{"tool": "script"}]}, None, {"configs": [{"tool": "puppet"}]}
    ),
    "SoftwareConfig": Example(PART, None, {"config": "true"}),
    "Stack": Example(
        {"template": "heat_template_version: rocky\nresources: {a: {type: OS::Neutron::Net}}"},
        {"template": "heat_template_version: rocky\nresources: {b: {type: OS::Neutron::Net}}"},
        None, ("networks", {"id": "<it/b>"}),
    ),
    "StructuredConfig": Example({"config": {"a": 1}}, None, {"config": {"a": 2}}),
    "TestResource": Example({"value": "a"}, {"value": "b"}, {"value": "c", "update_replace": True}),
    "Value": Example({"value": 1}, {"value": 2}),
})
# fmt: on
EXAMPLES |= dict.fromkeys(RETIRED, EXAMPLES["OS::Heat::None"])
