"""Small stand-in types, and short ways to load a template."""

import json
from dataclasses import dataclass
from textwrap import dedent

import pytest

from heatproof.model.goal import Document, Goal
from heatproof.template.definitions import StackIdentity
from heatproof.template.expressions import select
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate
from heatproof.template.schema import Anything, Boolean, Integer, List, Map, Number, String

STACK = StackIdentity("shop", "stack-1", "project-1", "north")
HEAD = "heat_template_version: 2021-04-16\n"


@dataclass
class Kind:
    name: str
    properties: dict | None = None
    attributes: dict | None = None
    deletion_policies: tuple = ("Delete", "Retain")

    def mistakes(self, properties):
        if properties.get("image") and properties.get("disk"):
            yield "disk", "image and disk cannot both be given"


SERVER = Kind(
    "Test::Server",
    {
        "flavor": String(required=True),
        "image": String(),
        "disk": Integer(minimum=1, maximum=100),
        "weight": Number(),
        "locked": Boolean(default=False),
        "mode": String(allowed=("fast", "safe")),
        "code": String(pattern="[a-z]+", maximum=4),
        "login": String(secret=True),
        "network": String(old_names=("network_id",)),
        "metadata": Map(),
        "nics": List(
            Map(
                {
                    "subnet": String(required=True, old_names=("subnet_id",)),
                    "address": String(format="ip_addr"),
                    "mtu": Integer(default=1500),
                    "wifi_code": String(secret=True),
                }
            )
        ),
    },
    {"address": None, "key": None},
)
CATALOGUE = {
    kind.name: kind
    for kind in (
        SERVER,
        Kind("OS::Heat::None"),
        Kind("OS::Heat::Value", {"value": Anything(required=True)}, {"value": None}),
        Kind("OS::Heat::ResourceGroup"),
        Kind("OS::Heat::ResourceChain"),
        Kind("OS::Heat::Stack"),
        Kind("OS::Neutron::Net"),
    )
}


class Built:
    """A scope in which each resource has these attributes."""

    def __init__(self, **attributes):
        self.attributes = attributes

    def reference(self, resource):
        return f"id-of-{resource}"

    def zones(self):
        return ["nova"]

    def attribute(self, resource, name, path):
        return self.attributes if name is None else select(self.attributes.get(name), path)


def text_of(template):
    if not isinstance(template, str):
        return json.dumps(template)
    text = dedent(template).lstrip("\n")
    return text if "ersion" in text else HEAD + text


def goal(template, *environments, files=None, **parameters):
    return Goal(
        Document("t.yaml", text_of(template)),
        tuple(
            Document(f"env{number}.yaml", dedent(text).lstrip("\n"))
            for number, text in enumerate(environments, 1)
        ),
        {
            name: text_of(text) if name.endswith(".yaml") else text
            for name, text in (files or {}).items()
        },
        parameters,
    )


def loaded(template, *environments, stack=STACK, **rest):
    return load(goal(template, *environments, **rest), CATALOGUE, stack=stack)


def refusal(template, *environments, **rest):
    with pytest.raises(InvalidTemplate) as raised:
        loaded(template, *environments, **rest)
    return raised.value


def errors(template, *environments, **rest):
    problems = refusal(template, *environments, **rest).problems
    return [f"{problem.span}: {problem.message}" for problem in problems if not problem.is_warning]


def warnings(template, *environments, **rest):
    return [problem.message for problem in loaded(template, *environments, **rest).warnings]
