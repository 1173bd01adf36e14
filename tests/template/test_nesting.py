"""The resource registry, nested templates, and the members of groups."""

import pytest

from heatproof.model.values import UNKNOWN, Unknown
from heatproof.template.definitions import StackIdentity
from heatproof.template.problems import InvalidTemplate
from tests.template.kit import HEAD, errors, loaded

INNER = StackIdentity("shop-web", "stack-2", "project-1", "north")
CHILD = """
    parameters:
      size: {type: number, constraints: [{range: {max: 9}}]}
      names: {type: comma_delimited_list, default: [x]}
    resources:
      server: {type: Test::Server, properties: {flavor: {get_file: flavor.txt}}}
    outputs:
      all:
        value:
        - {get_param: size}
        - {get_param: names}
        - {get_param: OS::stack_name}
        - {resource_facade: metadata}
    """
FILES = {"lib/child.yaml": CHILD, "lib/flavor.txt": "small"}
PARENT = "resources: {web: {type: lib/child.yaml, properties: {size: 1}}}"


@pytest.mark.parametrize(
    ("registry", "written", "resolved"),
    [
        ("{My::A: My::B, My::B: OS::Heat::None}", "My::A", "OS::Heat::None"),
        ("{'My::*': 'OS::Heat::*'}", "My::None", "OS::Heat::None"),
        ("{'OS::*': OS::Heat::None}", "OS::Neutron::Net", "OS::Heat::None"),
        ("{'OS::*': 'Absent::*'}", "OS::Neutron::Net", "OS::Neutron::Net"),
        ("{}", "OS::Quantum::Net", "OS::Neutron::Net"),
        ("{A: OS::Neutron::Net, resources: {r: {A: OS::Heat::None}}}", "A", "OS::Heat::None"),
        ("{A: OS::Neutron::Net, resources: {s: {A: OS::Heat::None}}}", "A", "OS::Neutron::Net"),
        ("{A: ./lib/../lib/empty.yaml}", "A", "lib/empty.yaml"),
        ("{base_url: lib, A: empty.yaml}", "A", "lib/empty.yaml"),
    ],
)
def test_the_registry_maps_types(registry, written, resolved):
    resource = loaded(
        f"resources: {{r: {{type: {written}}}}}",
        f"resource_registry: {registry}",
        files={"lib/empty.yaml": ""},
    ).resources["r"]
    assert (resource.type, resource.written_type) == (resolved, written)
    assert resource.is_template == resolved.endswith(".yaml")


@pytest.mark.parametrize(
    "registries", [["{A: B, B: A}"], ["{'A*': 'AA*'}"], ["{A: OS::Heat::None}", "{A: null}"]]
)
def test_a_mapping_that_leads_nowhere_is_refused(registries):
    environments = [f"resource_registry: {registry}" for registry in registries]
    [error] = errors("resources: {r: {type: A}}", *environments)
    assert "there is no resource type" in error


def test_restricted_actions_match_patterns_at_every_level():
    environment = """
        resource_registry:
          resources:
            "w*": {restricted_actions: update}
            web: {restricted_actions: [replace], server: {restricted_actions: replace}}
        """
    parent = loaded(PARENT, environment, files=FILES)
    child = parent.nested("lib/child.yaml", {"size": 1}, resource="web", stack=INNER)
    assert parent.resources["web"].restricted_actions == {"update", "replace"}
    assert child.resources["server"].restricted_actions == {"replace"}


def test_a_template_may_wrap_the_type_that_it_stands_for():
    parent = loaded(
        "resources: {web: {type: Test::Server, properties: {size: 1}}}",
        "resource_registry: {Test::Server: lib/child.yaml}",
        files=FILES,
    )
    assert parent.resolve_type("Test::Server", "web") == "lib/child.yaml"
    child = parent.nested("lib/child.yaml", {"size": 1}, resource="web", stack=INNER)
    assert child.resources["server"].type == "Test::Server"


@pytest.mark.parametrize(
    ("given", "environment", "values"),
    [
        ({"size": "2"}, "", [2, ["x"]]),
        ({"size": None, "names": None}, "", [0, ["x"]]),
        ({"size": 1, "names": ["a,b", "c"]}, "", [1, ["a", "b", "c"]]),
        ({"size": 1, "names": [{"k": "v"}]}, "", [1, [".member.0.k=v"]]),
        ({"size": UNKNOWN, "names": [Unknown("port")]}, "", [UNKNOWN, [Unknown("port")]]),
        ({}, "parameter_defaults: {size: 5, names: z}", [5, ["z"]]),
    ],
)
def test_properties_become_parameters(given, environment, values):
    child = loaded(PARENT, environment, files=FILES).nested(
        "lib/child.yaml", given, resource="web", stack=INNER, facade={"metadata": {"a": 1}}
    )
    assert child.outputs["all"].value.known == [*values, "shop-web", {"a": 1}]
    assert child.resources["server"].properties.known == {"flavor": "small"}


@pytest.mark.parametrize(
    "source",
    [HEAD + "description: inline", {"heat_template_version": "rocky", "description": "inline"}],
)
def test_a_nested_template_may_be_given_inline(source):
    assert loaded("").nested(source, {}, resource="r", stack=INNER).description == "inline"


def test_a_wrong_parameter_at_run_time_is_told_at_the_parent():
    parent = loaded(PARENT, files=FILES)
    with pytest.raises(InvalidTemplate, match=r"t\.yaml:2:13: parameter 'size' must be at most 9"):
        parent.nested("lib/child.yaml", {"size": 10}, resource="web", stack=INNER)


@pytest.mark.parametrize("stack", [None, INNER])
@pytest.mark.parametrize(
    ("definition", "error"),
    [
        ("{type: lib/child.yaml}", "2:13: lib/child.yaml needs a value for its parameter 'size'"),
        ("{type: lib/child.yaml, properties: {size: 10}}", "2:58: parameter 'size' must be"),
        ("{type: lib/child.yaml, properties: {size: 1, x: 1}}", "has no parameter 'x'"),
        ("{type: bad.yaml}", "bad.yaml:2:13: Test::Server needs the property 'flavor'"),
        ("{type: t.yaml}", "the template t.yaml includes itself"),
        ("{type: OS::Heat::ResourceGroup, properties: {resource_def: {type: bad.yaml}}}",
         "bad.yaml:2"),
        ("{type: OS::Heat::ResourceGroup, properties: {resource_def: {type: X}}}",
         "no resource type"),
        ("{type: OS::Heat::ResourceChain, properties: {resources: [bad.yaml]}}", "bad.yaml:2"),
        ("{type: OS::Heat::Stack, properties: {template: {get_file: bad.yaml}}}", "bad.yaml:2"),
    ],
)  # fmt: skip
def test_checking_reaches_what_is_nested(definition, error, stack):
    text = f"resources: {{r: {definition}}}"
    files = FILES | {"bad.yaml": "resources: {s: {type: Test::Server}}", "t.yaml": text}
    [found] = errors(text, files=files, stack=stack)
    assert error in found


def test_a_member_is_checked_with_its_index_filled_in():
    text = """
        resources:
          group:
            type: OS::Heat::ResourceGroup
            properties:
              resource_def:
                type: Test::Server
                properties: {flavor: f, weight: "%index%", mode: slow}
        """
    assert errors(text) == ["t.yaml:8:58: mode must be one of fast, safe"]


def test_the_attributes_of_a_template_are_its_outputs():
    names = ["all", "resource.server", "OS::stack_id", "al"]
    uses = ", ".join(f"{{get_attr: [web, {name}]}}" for name in names)
    user = f"user: {{type: 'OS::Heat::None', properties: {{a: [{uses}]}}}}"
    [error] = errors(f"{PARENT[:-1]}, {user}}}", files=FILES)
    assert error.endswith("lib/child.yaml has no output 'al'")
    assert "o" in loaded(f"{PARENT}\noutputs: {{o: {{value: [{uses}]}}}}", files=FILES).outputs
