"""The signed URLs that guests and alarms call."""

import re
from urllib.parse import unquote

from heatproof.api import faults, resources
from heatproof.api.call import Call, Reply
from heatproof.api.cfn import signatures
from heatproof.api.cfn.wire import aws_errors

_ARN = re.compile(r"arn:openstack:heat::[^:]*:stacks/([^/]+)/([^/]+)/resources/([^/]+)")


async def _send(call: Call, steps: tuple[str, ...]) -> resources.Resource:
    """The ARN's slashes may be escaped or not."""
    call.caller = await signatures.identify(call)
    call.project_id = call.caller.credentials.project_id
    call.enforce("resource:signal")
    if (arn := _ARN.fullmatch("/".join(steps))) is None:
        raise faults.bad_request("The URL does not end with a resource's ARN.")
    resource = resources.find(call, *map(unquote, arn.groups()))
    await resources.send_signal(resource, call.json or None)
    return resource


@aws_errors
async def signal(call: Call, *steps: str) -> Reply:
    await _send(call, steps)
    return Reply(200)


@aws_errors
async def wait_condition(call: Call, *steps: str) -> Reply:
    """Heat also sends back all the signals so far, which a URL's holder has no need to read."""
    return Reply(200, {"resource": (await _send(call, steps)).name, "metadata": None})
