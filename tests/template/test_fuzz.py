"""Whatever is written, the outcome is a result or a message, never a crash."""

import json
import random
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from heatproof.template.expressions import EvaluationError
from heatproof.template.problems import InvalidTemplate
from heatproof.template.versions import VERSION_KEYS
from tests.template import strategies
from tests.template.function_cases import VERSIONS, our_answer, template
from tests.template.kit import STACK, Built, loaded
from tests.template.test_nesting import FILES

RICH = yaml.safe_load("""
heat_template_version: wallaby
description: every section
parameter_groups: [{label: a, parameters: [size]}]
parameters:
  size: {type: number, default: 2, tags: [a], constraints: [{range: {min: 1}}, {allowed_values: [2]}]}
  word: {type: string, hidden: true, constraints: [{allowed_pattern: a*}, {length: {max: 3}}]}
  odd: {type: number, default: 1, constraints: [{modulo: {step: 2, offset: 1}}]}
  map: {type: json}
conditions: {big: {and: [{equals: [{get_param: size}, 2]}, {not: false}]}}
resources:
  web:
    type: Test::Server
    condition: big
    deletion_policy: Retain
    properties: {flavor: {get_param: [map, a]}, login: x, nics: [{subnet_id: {get_resource: kid}}]}
  kid: {type: My::Kid, properties: {size: {if: [big, 1, 2]}, names: [a]}, metadata: {a: b}}
  old: {type: OS::Heat::None, external_id: abc}
  chain: {type: OS::Heat::ResourceChain, properties: {resources: [My::Kid], resource_properties: {size: 1}}}
  stack: {type: OS::Heat::Stack, properties: {template: {get_file: lib/child.yaml}, parameters: {size: 1}}}
  group:
    type: OS::Heat::ResourceGroup
    depends_on: [web]
    update_policy: {batch_create: {max_batch_size: 1}}
    properties: {count: 2, index_var: N, resource_def: {type: My::Kid, properties: {size: N}}}
outputs: {o: {value: {get_attr: [kid, all, 0]}, condition: big, description: a}}
""")  # noqa: E501
ENVIRONMENT = yaml.safe_load("""
parameters: {word: a, map: {a: b}}
parameter_defaults: {names: [b]}
parameter_merge_strategies: {default: deep_merge}
resource_registry: {base_url: lib, My::Kid: child.yaml, resources: {web: {restricted_actions: [update]}}}
""")  # noqa: E501
CFN = template("2010-09-09", [{"Fn::FindInMap": ["sizes", {"Ref": "text"}, "disk"]}])
NAMES = sorted(
    {
        name
        for versions in VERSION_KEYS.values()
        for version in versions.values()
        for name in (*version.functions, *version.condition_functions)
    }
)
ODD = [None, True, 0, -1, 1.5, 1e999, "", "web", "size", "big", "v", [], {}, [[]], ["a"], {"a": 1}]


@pytest.fixture
def rounds(request):
    return 30 if request.config.getoption("exhaustive") else 1


def mutated(value, chance):
    """Swaps one part of the value for something odd."""
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        copy = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = mutated(value[key], chance)
        return copy
    odd = chance.choice([*ODD, [value], [value, value], [chance.choice(ODD), value]])
    return {chance.choice(NAMES): odd} if chance.random() < 0.3 else odd


def outcome(text, environment, stack):
    try:
        result = loaded(text, environment, environment, files=FILES, stack=stack)
    except InvalidTemplate as error:
        assert str(error) and not all(problem.is_warning for problem in error.problems)
        return "refused"
    values = [output.value for output in result.outputs.values()]
    for value in values + [resource.properties for resource in result.resources.values()]:
        with suppress(EvaluationError):
            value.evaluate(Built(all=[1]))
    return "loaded"


def test_the_samples_start_out_sound():
    assert outcome(RICH, json.dumps(ENVIRONMENT), STACK) == outcome(CFN, "", STACK) == "loaded"


def test_damaged_structure(rounds):
    chance = random.Random(1)
    seen = set()
    for _ in range(1000 * rounds):
        body, environment = chance.choice([(RICH, ENVIRONMENT)] * 4 + [(CFN, {})])
        for _ in range(chance.randint(1, 2)):
            if chance.random() < 0.25:
                environment = mutated(environment, chance)
            else:
                body = mutated(body, chance)
        seen.add(outcome(body, json.dumps(environment), chance.choice([None, STACK])))
    assert seen == {"loaded", "refused"}


def test_damaged_text(rounds):
    chance = random.Random(2)
    pieces = [*"\t\n\r :-[]{}'\"#|>?,%\0\x85\ufeffé", "&a ", "*a", "<<: ", "!!int ", "---\n", "0x_"]
    texts = [yaml.safe_dump(RICH), json.dumps(RICH, indent=1)]
    seen = set()
    for _ in range(700 * rounds):
        text = chance.choice(texts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 3) :]
        seen.add(outcome(text, json.dumps(ENVIRONMENT), None))
    assert seen == {"loaded", "refused"}


def test_any_call_gives_the_same_answer_twice(rounds):
    inner = strategies.data | strategies.calls(strategies.data)
    anything = st.dictionaries(
        st.sampled_from(NAMES), inner | st.lists(inner), min_size=1, max_size=1
    )

    @settings(
        max_examples=300 * rounds,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from([VERSIONS[0], *VERSIONS[-3:]]), strategies.calls(inner) | anything)
    def check(version, value):
        assert json.dumps(our_answer(version, value)) == json.dumps(our_answer(version, value))

    check()
