import json

import pytest

from heatproof.template.parser import parse, recent
from heatproof.template.problems import Problems
from tests.template.kit import refusal


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 2015-04-30", {"a": "2015-04-30"}),
        ("[0755, 0x10, 1_000, 1e3, 1.0e+3, '7', 09]", [493, 16, 1000, "1e3", 1000.0, "7", "09"]),
        ("[yes, Off, ~, '', y, =, <<]", [True, False, None, "", "y", "=", "<<"]),
        ("{1: a, true: b, null: c, 1.5: d}", {"1": "a", "true": "b", "null": "c", "1.5": "d"}),
        ("[get_resource: a, get_resource: b]", [{"get_resource": "a"}, {"get_resource": "b"}]),
        ("a:\tb", {"a": "b"}),
        ("[!!str 1, !!int '2', !!binary aGk=]", ["1", 2, "hi"]),
        ("[&a {x: 1, y: 1}, &b {x: 2, z: 2}, {y: 3, <<: [*a, *b]}]",
         [{"x": 1, "y": 1}, {"x": 2, "z": 2}, {"x": 1, "y": 3, "z": 2}]),
        ("%YAML 1.1\n---\na: 1\n...\n---\n", {"a": 1}),
        ('{\n\t"a"\n\t: [1e3, "\\ud83d\\ude00", "x\\"]", null]}',
         {"a": [1000.0, "😀", 'x"]', None]}),
    ],
)  # fmt: skip
def test_text_is_read_as_heat_reads_it(text, value):
    problems = Problems()
    assert parse("t", text, problems).plain() == value
    assert problems.report() == []


@pytest.mark.parametrize("text", ['{"é": 1,\r\n "b": [2, 30]}', "é: 1\r\nb:    [ 2, 30]"])
def test_every_value_knows_its_place(text):
    node = parse("t", text, Problems()).value["b"].value[1]
    assert text.splitlines()[node.line - 1][node.column - 1 : node.end_column - 1] == "30"


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("heat_template_version: rocky\nresources:\n\tr: {}", "3:1", "indented with a tab"),
        ("heat_template_version: rocky\ndescription: a: b", "2:15", "mapping values"),
        ("heat_template_version: rocky\ndescription: 'a\nb: c", "2:14", "end of stream"),
        ("heat_template_version: rocky\ndescription: \x1b", "2:14", "control character U+001B"),
        ("heat_template_version: rocky\ndescription: !Ref a", "2:14", "no such tag"),
        ("heat_template_version: rocky\ndescription: {{ a }}", "2:15", "a key must be a string"),
        ("heat_template_version: rocky\na: &a [*a]", "2:8", "alias has no anchor"),
        ("heat_template_version: rocky\n---\na: 1", "3:1", "more than one YAML document"),
        ('{"heat_template_version": "rocky"\n "a": 1}', "2:2", "not valid JSON"),
        ('// a\n{"heat_template_version": "rocky"}', "1:1", "not valid JSON"),
        ("```yaml\nheat_template_version: rocky\n```", "1:1", "Markdown fence"),
        ("heat_template_version:\xa0rocky\ndescription: a", "1:23", "no-break space"),
        ("# version to come", "1:1", "the template is empty"),
        ("- version", "1:1", "the template is a list"),
        ("version: 1", "1:1", "does not name its version"),
        ("heat_template_version: 2015-04-31", "1:24", "no such heat_template_version"),
        ("heat_template_version: 2015-04-30\nconditions: {}", "2:1", "has no key 'conditions'"),
    ],
)
def test_an_unreadable_file_names_the_cause(text, place, message):
    [problem] = refusal(text).problems
    assert str(problem.span) == f"t.yaml:{place}"
    assert message in problem.message


def test_large_documents_are_not_all_kept_in_memory(monkeypatch):
    monkeypatch.setattr(recent, "most_weight", 6_000_000)

    def tree(number):
        return parse("t.yaml", json.dumps([number] * 5000), Problems())

    first = tree(0)
    assert tree(0) is first
    for number in range(1, 10):
        tree(number)
    assert tree(0) is not first
