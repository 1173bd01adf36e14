"""Where the line between valid and invalid runs. Real Heat's `validate` draws it alike."""

import json

import pytest
import yaml

from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate
from tests.support.api import send
from tests.template.kit import STACK, goal
from tests.template.test_against_heat import Heat

NOTHING = "type: OS::Heat::None"


def having(definition, parameter="{type: string, default: ''}"):
    return f"parameters: {{p: {parameter}}}\nresources: {{r: {{{definition}}}}}"


def group_of(member):
    return f"type: OS::Heat::ResourceGroup, properties: {{resource_def: {{type: '{member}'}}}}"


SPLIT = "type: OS::Heat::Value, properties: {value: {str_split: [',', {get_param: p}, 2]}}"
PORT = "type: OS::Neutron::Port, properties: {network: n, fixed_ips: {get_param: p}}"
VOLUME = "type: OS::Cinder::Volume, properties: {snapshot_id: {get_param: p}}"

# Each has its warning, and a value for `p` with which it can be built.
PLACEHOLDERS = [
    (having(NOTHING, "{type: number, default: ''}"), "must be a number", "3"),
    (having(NOTHING, "{type: boolean, default: ''}"), "must be true or false", "true"),
    (having(NOTHING, "{type: json, default: none}"), "must be valid JSON", "{}"),
    (having(SPLIT), "an index outside", "a,b,c"),
    (having(PORT, "{type: json, default: {}}"), "must be a list", "[]"),
    (having(VOLUME), "size", "snapshot"),
]
VALID = [
    *((text, warning) for text, warning, _ in PLACEHOLDERS),
    ("parameter_groups: {}", None),
    ("outputs: {o: {value: a, label: b}}", "has no key 'label'"),
    ("outputs: {o: {value: {\xa0get_param: p}}}", "a no-break space"),
    (having(group_of("My::Member")), "there is no resource type 'My::Member'"),
    (f"parameters: {{r: {{type: json}}}}\nresources: {{r: {{{NOTHING}, condition: false}}}}", None),
]
INVALID = [
    (f"parameters: {{r: {{type: json}}}}\nresources: {{r: {{{NOTHING}}}}}", "names both"),
    ("conditions:", "cannot be empty"),
    ("conditions: {c: {equal: [a, b]}}", "cannot be a map"),
    (having(NOTHING, "{type: comma_delimited_list, default: 3}"), "must be a list"),
    (having("type: My::Member"), "there is no resource type"),
    (having(f"{NOTHING}, description: [a]"), "must be a string"),
    (having(f"{NOTHING}, update_policy: {{a: b}}"), "takes no update_policy"),
    (having("type: OS::Heat::Delay, properties: {min_wiat: 1}"), "did you mean 'min_wait'"),
    (having("type: OS::Heat::Delay") + "\noutputs: {o: {value: {get_attr: [r, a]}}}", "attribute"),
]


def judged(text, *environments, stack=None, **parameters):
    return load(goal(text, *environments, **parameters), CATALOGUE, stack=stack)


@pytest.mark.parametrize(("text", "warning"), VALID)
def test_it_is_valid(text, warning):
    found = [warning in problem.message for problem in judged(text).warnings]
    assert found == ([True] if warning else [])


@pytest.mark.parametrize(("text", "error"), INVALID)
def test_it_is_invalid(text, error):
    with pytest.raises(InvalidTemplate, match=error) as refusal:
        judged(text)
    assert all(problem.span and problem.hint for problem in refusal.value.problems)


@pytest.mark.parametrize(("text", "fault", "value"), PLACEHOLDERS)
def test_a_placeholder_must_be_overridden_to_build(text, fault, value):
    assert list(judged(text, stack=STACK, p=value).resources) == ["r"]
    with pytest.raises(InvalidTemplate, match=fault):
        judged(text, stack=STACK)


@pytest.mark.parametrize(
    ("member", "environments", "stack"),
    [
        ("OS::Nova::Nothing", [], None),
        ("My::Member", ["resource_registry: {My::Other: OS::Heat::None}"], None),
        ("My::Member", [], STACK),
    ],
)
def test_an_unknown_member_is_an_error_unless_a_registry_may_come(member, environments, stack):
    with pytest.raises(InvalidTemplate, match="there is no resource type"):
        judged(having(group_of(member)), *environments, stack=stack)


@pytest.mark.parametrize(
    ("definition", "properties"),
    [
        ("type: OS::Neutron::SecurityGroup", {"description": "outer"}),
        ("type: OS::Neutron::SecurityGroup, properties: {description: a}", {"description": "a"}),
        ("type: OS::Neutron::Net", {}),
    ],
)
def test_a_resources_description_stands_in_for_the_property(definition, properties):
    template = judged(having(f"{definition}, description: outer"), stack=STACK)
    assert template.resources["r"].properties.known == properties


@pytest.mark.reference
def test_heat_gives_the_same_verdicts(cloud):
    heat = Heat(cloud.admin)

    def passes(text):
        body = {"template": {"heat_template_version": "wallaby", **yaml.safe_load(text)}}
        return send("POST", f"{heat.root}/validate", heat.headers, json.dumps(body)).status == 200

    assert [text for text, _ in VALID if not passes(text)] == []
    assert [text for text, _ in INVALID if passes(text)] == []


def test_a_nested_parameter_may_await_parameter_defaults():
    text = having("type: kid.yaml", "{type: string}")
    files = {"kid.yaml": "parameters: {p: {type: string}}"}
    [warning] = judged(text, files=files).warnings
    assert "needs a value for its parameter 'p'" in warning.message
    assert judged(text, "parameter_defaults: {p: a}", files=files, stack=STACK).warnings == []
    with pytest.raises(InvalidTemplate, match="needs a value"):
        judged(text, files=files, stack=STACK, p="a")
    with pytest.raises(InvalidTemplate, match="needs a value"):
        judged(text, "parameter_defaults: {other: a}", files=files)
