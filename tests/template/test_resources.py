"""Resources, conditions, ordering, and how mistakes are told."""

from textwrap import dedent

import pytest

from tests.template.kit import Built, errors, loaded, refusal, warnings


def test_all_mistakes_are_told_at_once_with_their_lines():
    report = refusal("""
        resources:
          web:
            type: Test::Server
            properties:
              flavour: m1.small
              disk: {get_param: size}
          db: {type: Test::Sever, depends_on: wev}
        outputs:
          ip: {value: {get_attr: [web, adress]}}
        """)
    assert str(report) == dedent("""\
        t.yaml:6:7: Test::Server has no property 'flavour'
          6 |       flavour: m1.small
            |       ^^^^^^^
          hint: did you mean 'flavor'?
        t.yaml:7:25: there is no parameter 'size'
          7 |       disk: {get_param: size}
            |                         ^^^^
          hint: choose from OS::stack_name, OS::stack_id, OS::project_id, OS::region
        t.yaml:8:14: there is no resource type 'Test::Sever'
          8 |   db: {type: Test::Sever, depends_on: wev}
            |              ^^^^^^^^^^^
          hint: did you mean 'Test::Server'?
        t.yaml:8:39: there is no resource 'wev'
          8 |   db: {type: Test::Sever, depends_on: wev}
            |                                       ^^^
          hint: choose from web, db
        t.yaml:10:32: Test::Server has no attribute 'adress'
          10 |   ip: {value: {get_attr: [web, adress]}}
             |                                ^^^^^^
          hint: did you mean 'address'?""")
    assert report.exit_status == 2


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("{}", "needs a type"),
        ("[a]", "must be a map, not a list"),
        ("{type: 3}", "needs a type"),
        ("{type: Test::Server}", "needs the property 'flavor'"),
        ("{type: child.yml}", "no resource type 'child.yml'"),
        ("{type: child.yaml}", "was not supplied"),
        ("{type: OS::Heat::None, propertes: {}}", "has no key 'propertes'"),
        ("{type: OS::Heat::None, properties: [a]}", "properties must be a map"),
        ("{type: OS::Heat::None, metadata: a}", "metadata must be a map"),
        ("{type: OS::Heat::None, depends_on: [[a]]}", "takes a name or a list of names"),
        ("{type: OS::Heat::None, depends_on: r}", "circular dependency: r -> r"),
        ("{type: OS::Heat::None, deletion_policy: Keep}", "no such deletion policy"),
        ("{type: OS::Heat::None, deletion_policy: Snapshot}", "no deletion policy Snapshot"),
        ("{type: OS::Heat::None, external_id: x, depends_on: other}", "cannot depend"),
        ("{type: OS::Heat::None, condition: missing}", "no condition 'missing'"),
        ("{type: OS::Heat::None, metadata: {a: {resource_facade: metadata}}}", "only in a nested"),
        ("{type: OS::Heat::None, metadata: {a: {get_file: x}}}", "was not supplied"),
        ("{type: OS::Heat::ResourceGroup, update_policy: {rolling: {}}}", "has no key 'rolling'"),
    ],
)
def test_a_bad_definition_gives_one_error(definition, message):
    [error] = errors(f"resources: {{other: {{type: OS::Heat::None}}, r: {definition}}}")
    assert message in error


def test_a_resource_carries_its_whole_definition():
    web = loaded("""
        parameters: {policy: {type: string, default: retain}}
        resources:
          web:
            type: Test::Server
            depends_on: net
            deletion_policy: {get_param: policy}
            metadata: {peer: {get_attr: [db, address]}}
            properties: {flavor: small, network_id: {get_resource: net}}
          net: {type: OS::Neutron::Net}
          db: {type: Test::Server, external_id: abc}
        """).resources["web"]
    assert web.depends_on == ("net", "db")
    assert web.deletion_policy == "Retain"
    assert web.properties.evaluate(Built()) == {"flavor": "small", "network_id": "id-of-net"}
    assert web.metadata.evaluate(Built(address="10.0.0.2")) == {"peer": "10.0.0.2"}
    assert (str(web.span_of("network")), str(web.span_of("disk"))) == ("t.yaml:9:33", "t.yaml:4:3")


def test_resources_come_after_what_they_need_and_otherwise_as_written():
    needs = {"z": ["m"], "b": [], "m": ["a"], "a": []}
    resources = {name: {"type": "OS::Heat::None", "depends_on": needs[name]} for name in needs}
    template = loaded({"heat_template_version": "rocky", "resources": resources})
    assert list(template.resources) == ["a", "m", "z", "b"]


def test_long_chains_need_no_recursion():
    count = 3000
    template = loaded(
        {
            "heat_template_version": "rocky",
            "conditions": {f"c{n}": {"not": f"c{n + 1}"} for n in range(count)}
            | {f"c{count}": True},
            "resources": {
                f"r{n}": {"type": "OS::Heat::None", "depends_on": f"r{n + 1}", "condition": "c0"}
                for n in range(count)
            }
            | {f"r{count}": {"type": "OS::Heat::None"}},
        }
    )
    assert list(template.resources) == [f"r{n}" for n in range(count, -1, -1)]


SWITCHED = """
    parameters: {big: {type: boolean}}
    conditions: {big: {get_param: big}, small: {not: big}}
    resources:
      a: {type: OS::Heat::None, condition: big, metadata: {b: {if: [small, {get_resource: b}]}}}
      b: {type: OS::Heat::None, metadata: {a: {if: [big, {get_resource: a}, none]}}}
      c: {type: OS::Heat::None, depends_on: a}
    outputs:
      a: {value: {get_resource: a}, condition: big}
    """


def test_what_a_condition_switches_off_leaves_no_trace():
    template = loaded(SWITCHED, big="false")
    assert {name: r.depends_on for name, r in template.resources.items()} == {"b": (), "c": ()}
    assert template.outputs["a"].value.evaluate(Built()) is None
    assert not template.undecided


def test_a_branch_that_is_taken_makes_a_dependency():
    template = loaded(SWITCHED, big="true")
    assert [r.depends_on for r in template.resources.values()] == [(), ("a",), ("a",)]


def test_offline_an_undecided_condition_makes_no_false_cycle():
    template = loaded(SWITCHED, stack=None)
    assert template.undecided
    assert [name for name, r in template.resources.items() if r.undecided] == ["a"]
    assert template.warnings == []


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ("{c: {not: d}, d: {and: [c, true]}}", "condition 'c' depends on itself"),
        ("{c: {get_resource: r}}", "get_resource cannot be used in a condition"),
        ("{c: {get_param: OS::stack_name}}", "must be true or false, not a string"),
        ("{c: other}", "cannot be a string"),
        ("{c: false}", "resource 'r' is switched off"),
    ],
)
def test_a_bad_condition_gives_one_error(conditions, message):
    [error] = errors(f"""
        conditions: {conditions}
        resources:
          r: {{type: OS::Heat::None, condition: c}}
          s: {{type: OS::Heat::Value, properties: {{value: {{get_resource: r}}}}}}
        """)
    assert message in error


def test_a_type_that_only_heat_has_is_a_warning_offline_and_an_error_in_a_stack():
    text = "resources: {r: {type: OS::Zaqar::Queue, properties: {name: 1}}}"
    assert "does not have Heat's type OS::Zaqar::Queue" in warnings(text, stack=None)[0]
    assert errors(text) == ["t.yaml:2:23: heatproof does not have Heat's type OS::Zaqar::Queue yet"]


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("{type: OS::Quantum::Net}", "OS::Quantum::Net is a deprecated name"),
        ("{type: OS::Neutron::Pool}", "creates nothing"),
        ("{type: Test::Server, properties: {flavor: f, network_id: n}}", "deprecated name"),
        ("{type: OS::Heat::None, type: OS::Heat::None}", "duplicate key 'type'"),
        ("{type: OS::Heat::None, metadata: {mac: 11:11:11:11:00:11}}", "base 60"),
    ],
)
def test_what_heat_builds_is_only_a_warning(definition, message):
    assert message in warnings(f"resources: {{r: {definition}}}", stack=None)[-1]


def test_offline_a_default_may_be_a_placeholder():
    text = """
        parameters: {size: {type: number, default: 0}}
        resources: {r: {type: Test::Server, properties: {flavor: f, disk: {get_param: size}}}}
        """
    assert warnings(text, stack=None) == ["disk must be from 1 to 100"]
    expected = ["t.yaml:3:61: disk must be from 1 to 100"]
    assert errors(text) == errors(text, stack=None, size="0") == expected
