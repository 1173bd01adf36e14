"""The types that talk to guests."""

from tests.engine.kit import ref, resource, server
from tests.resources.example_kit import Example, family, pair
from tests.simulation.guests import answer_everything as guest
from tests.simulation.guests import heat

CONFIGS = {name: heat("SoftwareConfig", config=name) for name in "xy"}
POLLING = {"user_data_format": "SOFTWARE_CONFIG"}
MACHINES = {"a": server(**POLLING), "b": heat("DeployedServer")}
EVERY_ACTION = {"config": ref("x"), "actions": ["CREATE", "UPDATE", "DELETE"]}
WITH_USER = {"signal_transport": "HEAT_SIGNAL"}
HANDLE = resource("AWS::CloudFormation::WaitConditionHandle")

DEPLOYMENT = Example(
    {"server": ref("a"), **EVERY_ACTION, **WITH_USER},
    {"config": ref("y")},
    {"server": ref("b")},
    beside=CONFIGS | MACHINES,
    guest=guest,
)
GROUP = Example(
    {"servers": {"a": ref("a")}, **EVERY_ACTION, **WITH_USER},
    {"servers": {"a": ref("a"), "b": ref("b")}, "config": ref("y")},
    beside=CONFIGS | MACHINES,
    guest=guest,
)

# fmt: off
EXAMPLES = family("OS::Heat", {
    "AccessPolicy": Example(
        {"AllowedResources": ["a"]}, None, {"AllowedResources": ["b"]}, beside=pair(heat("None"))
    ),
    "Delay": Example({"min_wait": 1}, {"min_wait": 2, "actions": ["CREATE", "DELETE"]}),
    "DeployedServer": Example(
        {"name": "old", "software_config_transport": "POLL_SERVER_HEAT"}, {"name": "new"}
    ),
    "UpdateWaitConditionHandle": Example({}),
    "WaitCondition": Example(
        {"handle": ref("a"), "timeout": 600}, {"count": 2}, {"handle": ref("b")},
        beside=pair(heat("WaitConditionHandle")), guest=guest,
    ),
    "WaitConditionHandle": Example(WITH_USER, None, {"signal_transport": "TOKEN_SIGNAL"}),
    "SoftwareDeployment": DEPLOYMENT, "StructuredDeployment": DEPLOYMENT,
    "SoftwareDeploymentGroup": GROUP, "StructuredDeploymentGroup": GROUP,
    "SoftwareDeployments": GROUP, "StructuredDeployments": GROUP,
})
EXAMPLES |= family("AWS", {
    "CloudFormation::WaitCondition": Example(
        {"Handle": ref("a"), "Timeout": 600}, {"Count": 2}, {"Handle": ref("b")},
        beside=pair(HANDLE), guest=guest,
    ),
    "CloudFormation::WaitConditionHandle": Example({}),
    "IAM::AccessKey": Example(
        {"UserName": ref("a")}, None, {"Serial": 1}, beside={"a": resource("AWS::IAM::User")}
    ),
    "IAM::User": Example(
        {}, None, {"Policies": [ref("a")]}, beside={"a": heat("AccessPolicy", AllowedResources=[])}
    ),
})
# fmt: on
