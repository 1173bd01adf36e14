"""Short ways to write templates, and to say what a world has done."""

import re

from tests.simulation.world import goal_of

_SERVICES = {
    "Nova": ("Server", "KeyPair", "ServerGroup"),
    "Cinder": ("Volume", "VolumeAttachment"),
    "Heat": ("None", "Value", "RandomString", "TestResource", "Stack"),
}
_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")


def resource(kind, **properties):
    service = "Heat" if kind.startswith("Resource") else "Neutron"
    service = next((name for name, kinds in _SERVICES.items() if kind in kinds), service)
    type = kind if "." in kind or "::" in kind else f"OS::{service}::{kind}"
    return {"type": type, "properties": properties}


def server(**properties):
    given = {"flavor": "m1.tiny", "image": "cirros", "networks": [{"network": "private"}]}
    given |= {"user_data_format": "RAW", **properties}
    return resource("Server", **{key: value for key, value in given.items() if value is not None})


def ref(name):
    return {"get_resource": name}


def attr(*path):
    return {"get_attr": list(path)}


def param(name):
    return {"get_param": name}


def hot(resources, outputs=None, parameters=()):
    return {
        "heat_template_version": "2021-04-16",
        "parameters": {name: {"type": "string"} for name in parameters},
        "resources": resources,
        "outputs": {name: {"value": value} for name, value in (outputs or {}).items()},
    }


def goal(resources, outputs=None, **files):
    """Each keyword is a template, named with `.yaml` after it."""
    return goal_of(hot(resources, outputs), files={f"{k}.yaml": v for k, v in files.items()})


def done(stack):
    """Its outputs, once it is seen to be complete."""
    assert stack.operation.status.endswith("COMPLETE"), stack.operation.reason
    return {name: output.error or output.value for name, output in stack.outputs.items()}


def writes(world):
    """Those of the latest command, without ids or the service's prefix."""
    return [f"{w.method} /{_ID.sub('ID', w.path).split('/', 3)[3]}" for w in world.writes]
