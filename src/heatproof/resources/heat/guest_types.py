"""The types that talk to guests, for the catalogue."""

from heatproof.resources.aws.iam import AccessKey, AccessPolicy, User
from heatproof.resources.aws.wait_conditions import (
    AwsWaitCondition,
    AwsWaitConditionHandle,
    UpdateWaitConditionHandle,
)
from heatproof.resources.base import ResourceType
from heatproof.resources.heat.delay import Delay
from heatproof.resources.heat.deployed_server import DeployedServer
from heatproof.resources.heat.deployment_groups import DEPLOYMENT_GROUPS
from heatproof.resources.heat.deployments import SoftwareDeployment, StructuredDeployment
from heatproof.resources.heat.wait_conditions import WaitCondition, WaitConditionHandle

GUEST_TYPES: tuple[type[ResourceType], ...] = (
    AccessKey, AccessPolicy, User, Delay, DeployedServer,
    AwsWaitCondition, AwsWaitConditionHandle, UpdateWaitConditionHandle,
    WaitCondition, WaitConditionHandle,
    SoftwareDeployment, StructuredDeployment, *DEPLOYMENT_GROUPS,
)  # fmt: skip
