import json

import pytest

from heatproof.model.values import UNKNOWN, Unknown
from heatproof.template.expressions import EvaluationError
from tests.template.function_cases import VERSIONS, cases, our_answer
from tests.template.kit import Built, errors, loaded, warnings

PORT = Unknown(id_of="port")


def output(value, **rest):
    text = f"resources: {{r: {{type: OS::Heat::None}}}}\noutputs:\n  o:\n    value: {value}"
    return loaded(text, **rest).outputs["o"].value


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_gives_what_the_table_says(version):
    answers = [(value, gives, our_answer(version, value)) for value, gives in cases(version)]
    assert [row for row in answers if json.dumps(row[1]) != json.dumps(row[2])] == []


@pytest.mark.parametrize(("alias", "date"), [("newton", "2016-10-14"), ("wallaby", "2021-04-16")])
def test_a_release_name_stands_for_its_date(alias, date):
    text = "heat_template_version: %s\noutputs: {o: {value: {list_concat: [[a], [b]]}}}"
    by_alias, by_date = (loaded(text % name).outputs["o"].value.known for name in (alias, date))
    assert by_alias == by_date


class Unbuilt:
    def reference(self, resource):
        return PORT

    def attribute(self, resource, name, path):
        return UNKNOWN


@pytest.mark.parametrize(
    ("value", "gives"),
    [
        ("{a: [1, {get_resource: r}]}", {"a": [1, PORT]}),
        ("{if: [true, {get_resource: r}, x]}", PORT),
        ("{list_concat: [[a], [{get_resource: r}]]}", ["a", PORT]),
        ("{map_merge: [{a: 1}, {b: {get_resource: r}}]}", {"a": 1, "b": PORT}),
        ("{map_merge: [{a: 1}, {get_attr: [r, x]}]}", UNKNOWN),
        ("{list_join: ['', [{get_resource: r}]]}", UNKNOWN),
        ("{list_concat_unique: [[{get_resource: r}]]}", UNKNOWN),
        ("{get_attr: [r, x, {get_resource: r}]}", UNKNOWN),
        ("{get_param: [OS::stack_name, {get_resource: r}]}", UNKNOWN),
    ],
)
def test_unknowns_spread_no_further_than_they_must(value, gives):
    assert output(value).evaluate(Unbuilt()) == gives


def test_an_exception_from_the_scope_passes_through():
    class Waiting(Unbuilt):
        def reference(self, resource):
            raise KeyError(resource)

    with pytest.raises(KeyError):
        output("{yaql: {expression: $.data, data: {get_resource: r}}}").evaluate(Waiting())


def test_a_mistake_at_run_time_names_its_place_and_not_the_value():
    with pytest.raises(EvaluationError) as raised:
        output("{list_join: ['', {get_attr: [r, x]}]}").evaluate(Built(x="hunter2"))
    assert str(raised.value) == "t.yaml:5:13: list_join needs a list as what it joins, not a string"


def test_the_name_of_a_parameter_may_come_from_a_resource():
    value = output("{get_param: {get_attr: [r, x]}}")
    assert value.evaluate(Built(x="OS::stack_name")) == "shop"
    with pytest.raises(EvaluationError, match="no parameter has"):
        value.evaluate(Built(x="other"))


def test_pseudo_parameters_come_from_the_stack():
    names = "[{get_param: OS::stack_name}, {get_param: OS::stack_id}, {get_param: OS::project_id}]"
    assert output(names).known == ["shop", "stack-1", "project-1"]
    assert output(names, stack=None).known == [UNKNOWN] * 3
    cfn = "HeatTemplateFormatVersion: 2012-12-12\nOutputs: {o: {Value: {Ref: AWS::StackId}}}"
    assert (
        loaded(cfn).outputs["o"].value.known == "arn:openstack:heat::project-1:stacks/shop/stack-1"
    )


def test_a_wrong_value_is_an_error_in_a_resource_and_a_warning_in_an_output():
    value = "{str_split: [',', a, 3]}"
    message = "str_split was given an index outside 0 to 0"
    assert warnings(f"outputs: {{o: {{value: {value}}}}}") == [message]
    in_resource = f"resources: {{r: {{type: OS::Heat::Value, properties: {{value: {value}}}}}}}"
    assert errors(in_resource) == [f"t.yaml:2:61: {message}"]


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        ("{map_merge: []}", "it needs heat_template_version 2016-04-08 or later"),
        ("{get_parm: x}", "did you mean 'get_param'?"),
        ("{get_param: x, other: y}", "check the indentation"),
    ],
)
def test_a_function_that_is_read_as_data_gets_a_warning(value, hint):
    template = loaded(f"heat_template_version: 2015-10-15\noutputs: {{o: {{value: {value}}}}}")
    assert [problem.hint for problem in template.warnings] == [hint]
