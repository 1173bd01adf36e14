"""The stacks that are measured, as the members of a request."""

import json
import uuid

from tests.support import SHARED

SCENARIOS = SHARED / "scenarios"
_NOTHING = {"type": "OS::Heat::None"}


def _request(resources):
    template = {"heat_template_version": "2018-08-31", "resources": resources}
    return {"template": json.dumps(template, separators=",:")}


def distinct(request):
    """The same stack in a text that no engine has read before."""
    text, note = request["template"], uuid.uuid4().hex
    text = f'{{"description":"{note}",{text[1:]}' if text[0] == "{" else f"{text}\n# {note}\n"
    return request | {"template": text}


def gated(count):
    """One resource before all the others and one after, so that Heat does not sleep."""
    middle = {f"r{n}": _NOTHING | {"depends_on": "first"} for n in range(count - 2)}
    return _request({"first": _NOTHING, **middle, "last": _NOTHING | {"depends_on": list(middle)}})


def independent(count):
    return _request({f"r{n}": _NOTHING for n in range(count)})


def _group(count, member):
    properties = {"count": count, "resource_def": member}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties}


def group(count):
    """The group itself is one of them."""
    return _request({"group": _group(count - 1, _NOTHING)})


def chain(count):
    links = {f"r{n}": _NOTHING | {"depends_on": f"r{n - 1}"} for n in range(1, count)}
    return _request({"r0": _NOTHING, **links})


def servers(count):
    properties = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    server = {"type": "OS::Nova::Server", "properties": properties}
    return _request({f"s{n}": server for n in range(count)})


def three_tier():
    files = {"node.yaml": (SCENARIOS / "node.yaml").read_text()}
    return {"template": (SCENARIOS / "three-tier.yaml").read_text(), "files": files}
