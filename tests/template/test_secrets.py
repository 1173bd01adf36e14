"""No message or quoted line shows a secret, and what draws on one is marked."""

import pytest

from heatproof.template.definitions import Member
from tests.template.kit import loaded, refusal

HIDDEN = "parameters:\n  p: {type: string, hidden: true, constraints: [{length: {max: 3}}]}\n"
SERVER = "resources:\n  r:\n    type: Test::Server\n    properties: "
CHILD = {"child.yaml": HIDDEN}


@pytest.mark.parametrize(
    ("template", "environment", "given"),
    [
        (HIDDEN, "", {"p": "hunter2"}),
        (HIDDEN, "parameters: {p: hunter2}", {}),
        (HIDDEN, "parameters: {q: hunter2}", {}),
        (HIDDEN, "parameter: {p: hunter2}", {}),
        (HIDDEN, "p: hunter2", {}),
        (HIDDEN, "parameters:\n  p: hunter2: x", {}),
        (HIDDEN, "parameters:\n  p: *hunter2", {}),
        (HIDDEN, "parameters:\n  p: !hunter2", {}),
        (HIDDEN, "parameters:\n  p: 'hunter2", {}),
        (HIDDEN, "parameters: {p: hunter2, p: a, q: 1}", {}),
        ("parameters: {p: {type: number, hidden: true, default: hunter2}}", "", {}),
        ("parameters: {p: {type: string, hidden: true, defualt: hunter2}}", "", {}),
        ("parameters: {p: {type: json, hidden: true, default: hunter2, default: x}}", "", {}),
        ("parameters:\n  p:\n    hidden: true\n    default: 'hunter2' x", "", {}),
        ("parameters: {p: {type: string, hidden: true, default: x,"
         " constraints: [{allowed_values: [hunter2]}]}}", "", {}),
        ("parameters: {p: {type: string, hidden: true}}\n"
         + SERVER + "{flavor: f, mode: {get_param: p}, image: {get_resource: {get_param: p}}}",
         "", {"p": "hunter2"}),
        (SERVER + "{login: hunter2, disk: 0}", "", {}),
        (SERVER + "{login: hunter2, login: x, disk: 0}", "", {}),
        (SERVER + "{flavor: f, logn: hunter2}", "", {}),
        (SERVER + "{flavor: f, root_password: hunter2}", "", {}),
        (SERVER + "{flavor: f, nics: [{wifi_code: hunter2}]}", "", {}),
        ("resources: {r: {type: child.yaml, properties: {p: hunter2}}}", "", {}),
        ("resources: {r: {type: child.yaml}}", "parameter_defaults: {p: hunter2}", {}),
        ("resources: {g: {type: OS::Heat::ResourceGroup, properties:"
         " {resource_def: {type: Test::Server, properties: {login: hunter2}}}}}", "", {}),
    ],
)  # fmt: skip
def test_a_report_never_shows_a_secret(template, environment, given):
    error = refusal(template, environment, files=CHILD, **given)
    assert "hunter" not in str(error) + repr(error.problems)


def test_the_rest_of_the_line_is_still_quoted():
    assert str(refusal(SERVER + "{flavor: f, login: a-long-secret, disk: 0}")).splitlines()[
        1:3
    ] == [
        "  5 |     properties: {flavor: f, login: ******, disk: 0}",
        "    |                                                  ^",
    ]


def test_what_draws_on_a_secret_is_marked():
    template = loaded(
        HIDDEN
        + """
resources:
  db: {type: Test::Server, properties: {flavor: f}}
  web:
    type: Test::Server
    properties:
      flavor: {get_attr: [db, address]}
      image: {get_attr: [db, key]}
      network_id: {list_join: ["-", [a, {get_param: p}]]}
      metadata: {a: [{get_resource: db}, {get_param: p}]}
outputs:
  plain: {value: {get_resource: db}}
  whole: {value: {get_attr: [db]}}
""",
        p="abc",
    )

    def is_secret(resource, name):
        return name in ("key", None)

    assert template.resources["web"].secret_properties(is_secret) == {
        "image",
        "network",
        "metadata",
    }
    assert [output.value.is_secret(is_secret) for output in template.outputs.values()] == [
        True,
        True,
    ]
    assert not template.outputs["plain"].value.is_secret(lambda _, name: name == "key")


def test_a_secret_stays_one_in_a_nested_template():
    child = "parameters: {p: {type: string}}\noutputs: {o: {value: {get_param: p}}}"
    nested = loaded("", files={"child.yaml": child}).nested(
        "child.yaml", {"p": "x"}, resource="r", stack=None, secret=frozenset({"p"})
    )
    assert nested.outputs["o"].value.is_secret(lambda *_: False)


@pytest.mark.parametrize(
    ("value", "secret"), [("{get_param: p}", True), ("{get_attr: [db, key]}", True), ("a", False)]
)
@pytest.mark.parametrize("in_group", [False, True])
def test_a_secret_stays_one_through_the_facade(value, secret, in_group):
    holder = f"{{type: child.yaml, metadata: {{a: {value}}}}}"
    if in_group:
        holder = f"{{type: OS::Heat::ResourceGroup, properties: {{resource_def: {holder}}}}}"
    template = loaded(
        f"{HIDDEN}\nresources: {{db: {{type: OS::Heat::None}}, r: {holder}}}",
        files={"child.yaml": "outputs: {o: {value: {resource_facade: metadata}}}"},
        p="abc",
    )
    if in_group:
        member = Member("r", "child.yaml", {}, frozenset(), {"a": "abc"})
        template = template.of_members(template.resources["r"], [member])
    nested = template.nested(
        "child.yaml", {}, resource="r", stack=None, facade={"metadata": {"a": "abc"}}
    )
    shown = nested.outputs["o"].value
    assert (shown.known, shown.is_secret(lambda *_: False)) == ({"a": "abc"}, secret)
