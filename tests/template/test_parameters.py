"""Parameters, their constraints, and the environments that give them values."""

import pytest

from heatproof.model.values import UNKNOWN
from heatproof.template.formats import format_fault
from tests.template.kit import errors, loaded, warnings


def declaring(definition):
    return f"parameters: {{p: {definition}}}"


def value_of(definition, *environments, **rest):
    return loaded(declaring(definition), *environments, **rest).parameters["p"].value


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("string", 7, "7"),
        ("string", True, "True"),
        ("string", "", ""),
        ("number", "7", 7),
        ("number", "7.5", 7.5),
        ("boolean", "Off", False),
        ("boolean", 1, True),
        ("comma_delimited_list", "", []),
        ("comma_delimited_list", [1, "a,b"], ["1", "a,b"]),
        ("json", '{"a": [1]}', {"a": [1]}),
        ("json", [1], [1]),
    ],
)
def test_a_value_is_brought_to_its_type(kind, given, value):
    assert repr(value_of(f"{{type: {kind}}}", p=given)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "constraint", "good", "bad", "message"),
    [
        ("number", "range: {min: 1, max: '3'}", "3", "4", "must be from 1 to 3, but is '4'"),
        ("number", "range: {min: 1}", "1", "one", "must be a number"),
        ("number", "modulo: {step: 2, offset: 1}", "7", "8", "multiple of 2 plus 1"),
        ("number", "allowed_values: ['1', 2]", "1", "3", "must be one of 1, 2"),
        ("string", "allowed_values: [1, 2]", "1", "3", "must be one of 1, 2"),
        ("string", "length: {max: 2}", "ab", "abc", "length of at most 2"),
        ("string", "allowed_pattern: a|ab", "a", "ab", "must match a|ab"),
        ("string", "custom_constraint: net_cidr", "10.0.0.0/8", "10.0.0.0", "must be a CIDR"),
        ("json", "length: {min: 1}", "[1]", "{", "must be valid JSON"),
        ("boolean", "allowed_values: [true]", "yes", "maybe", "must be true or false"),
        ("comma_delimited_list", "allowed_values: [a, b]", "b,a", "a,c", "must hold only a, b"),
        ("comma_delimited_list", "custom_constraint: ip_addr", "::1,::2", "::1,x", "IP address"),
    ],
)
def test_constraints(kind, constraint, good, bad, message):
    text = declaring(f"{{type: {kind}, constraints: [{{{constraint}}}]}}")
    assert warnings(text, p=good) == []
    [error] = errors(text, p=bad)
    assert message in error


def test_cfn_spells_constraints_its_own_way():
    text = """
        HeatTemplateFormatVersion: 2012-12-12
        Parameters:
          size: {Type: Number, MinValue: "1", MaxValue: "9"}
          word: {Type: String, MinLength: "2", AllowedPattern: "[a-z]*", NoEcho: "true"}
        """
    assert loaded(text, size="9", word="ab").parameters["word"].hidden
    assert errors(text, size="10", word="A1") == [
        "t.yaml:3:3: parameter 'size' must be from 1 to 9, but is '10'",
        "t.yaml:4:3: parameter 'word' must match [a-z]*",
    ]


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("null", "has no type"),
        ("{type: String}", "no parameter type 'String'"),
        ("{type: string, defualt: a}", "has no key 'defualt'"),
        (
            "{type: number, default: a, constraints: [{range: {min: 1}}]}",
            "the default of parameter 'p' must be a number",
        ),
        ("{type: string, constraints: {length: {}}}", "constraints must be a list"),
        ("{type: string, constraints: [{description: a}]}", "constrains nothing"),
        ("{type: string, constraints: [{range: {min: 1}}]}", "cannot constrain"),
        ("{type: string, constraints: [{length: {least: 1}}]}", "takes the numbers"),
        ("{type: string, constraints: [{allowed_pattern: '('}]}", "regular expression"),
        ("{type: string, constraints: [{custom_constraint: nova.flavour}]}", "no custom"),
        ("{type: number, constraints: [{modulo: {step: 2, offset: 2}}]}", "smaller than the step"),
    ],
)
def test_a_bad_definition_gives_one_error(definition, message):
    [error] = errors(declaring(definition), stack=None)
    assert message in error


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("ip_addr", "fe80::1", "10.0.0.256"),
        ("ip_or_cidr", "10.0.0.1", "10.0.0.0/33"),
        ("mac_addr", "fa:16:3e:00:00:01", "fa:16:3e:00:00"),
        ("dns_name", "a-b.example.", "a_b"),
        ("rel_dns_name", "web", "web."),
        ("dns_domain", "example.org.", "example.org"),
        ("iso_8601", "2030-01-01T10:00:00Z", "tomorrow"),
        ("expiration", "", "2030-13-01"),
        ("cron_expression", "*/5 0-6 * jan mon,fri", "61 * * * *"),
        ("timezone", "Europe/Paris", "../Paris"),
        ("json_string", "[]", "["),
    ],
)
def test_custom_constraints_that_need_no_cloud(name, good, bad):
    assert format_fault(name, good) is None
    assert format_fault(name, bad).startswith("must be")


def test_what_needs_a_cloud_or_a_history_is_passed_on():
    definition = "{type: string, immutable: true, constraints: [{custom_constraint: nova.flavor}]}"
    parameter = loaded(declaring(definition), p="tiny").parameters["p"]
    assert (parameter.cloud_constraints, parameter.immutable) == (("nova.flavor",), True)


def test_no_value_is_unknown_offline_and_an_error_in_a_stack():
    assert value_of("{type: string}", stack=None) is UNKNOWN
    assert errors(declaring("{type: string}")) == ["t.yaml:2:14: parameter 'p' has no value"]


def test_a_value_for_no_parameter_is_refused():
    text = declaring("{type: string, default: a}")
    assert errors(text, q="1") == ["None: t.yaml has no parameter 'q'"]
    assert errors(text, "parameters: {q: 1}") == ["env1.yaml:1:14: t.yaml has no parameter 'q'"]


def test_parameter_groups_name_each_parameter_once():
    text = declaring("{type: string}") + "\nparameter_groups: [{parameters: [p, q, p]}]"
    assert errors(text, p="") == [
        "t.yaml:3:37: there is no parameter 'q'",
        "t.yaml:3:40: parameter 'p' is in a group already",
    ]


def test_the_nearest_source_of_a_value_wins():
    definition = "{type: string, default: template}"
    defaults, first, second = (
        "parameter_defaults: {p: d}",
        "parameters: {p: 1}",
        "parameters: {p: 2}",
    )
    assert value_of(definition, "parameters: {p: null}", "") == "template"
    assert value_of(definition, defaults) == "d"
    assert value_of(definition, first, second, defaults) == "2"
    assert value_of(definition, first, p="typed") == "typed"


@pytest.mark.parametrize(
    ("kind", "strategy", "first", "second", "value"),
    [
        ("string", "merge", "a", "b", "ab"),
        ("comma_delimited_list", "merge", "'a,b'", "[c]", ["a", "b", "c"]),
        ("json", "overwrite", "{a: [1]}", "{b: 2}", {"b": 2}),
        ("json", "merge", "{a: [1], b: 1}", "{a: [2], b: null}", {"a": [2], "b": 1}),
        ("json", "deep_merge", "{a: {x: [1], y: a}}", "{a: {x: [2], y: b}}",
         {"a": {"x": [1, 2], "y": "ab"}}),
    ],
)  # fmt: skip
def test_merge_strategies(kind, strategy, first, second, value):
    one = f"parameter_merge_strategies: {{p: {strategy}}}\nparameters: {{p: {first}}}"
    assert value_of(f"{{type: {kind}}}", one, f"parameters: {{p: {second}}}") == value


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ("parameter: {}", "has no key 'parameter'"),
        ("[a]", "must be a map"),
        ("heat_template_version: rocky", "this is a template"),
        ("parameter_merge_strategies: {p: merge}\nparameters: {p: b}", "an earlier file merges"),
        ("resource_registry: {resources: {r: {restricted_actions: delete}}}", "cannot hold"),
        ("resource_registry: {A: 3}", "must map to a type"),
    ],
)
def test_a_bad_environment_gives_one_error(environment, message):
    [error] = errors(declaring("{type: string}"), "parameters: {p: a}", environment)
    assert error.startswith("env2.yaml:") and message in error


def test_an_empty_environment_gets_a_warning():
    assert warnings("", "\n") == ["this environment file is empty"]
    assert warnings("", "# Nothing to set yet.") == []


def test_what_is_not_acted_on_gets_a_warning():
    environment = """
        resource_registry: {resources: {r: {hooks: pre-create}}}
        event_sinks: [{type: zaqar-queue}]
        """
    assert [text.partition(" are not acted on")[0] for text in warnings("", environment)] == [
        "event_sinks"
    ]
