import pytest

from heatproof.template import limits, parser
from heatproof.template.expressions import EvaluationError
from heatproof.template.limits import Limits
from tests.template.kit import Built, loaded, refusal


@pytest.fixture(autouse=True)
def restore_limits():
    yield
    limits.use(Limits())


def valued(value):
    return f"resources: {{r: {{type: OS::Heat::Value, properties: {{value: {value}}}}}}}"


def group(count, member="OS::Heat::None"):
    properties = f"{{count: {count}, resource_def: {{type: {member}}}}}"
    return f"resources: {{g: {{type: OS::Heat::ResourceGroup, properties: {properties}}}}}"


def aliases(step):
    levels = (f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}" for n in range(150))
    return valued("{a0: &a0 x, " + ", ".join(levels) + "}")


def doubling(times):
    value = "aa"
    for _ in range(times):
        value = f"{{str_replace: {{template: {'a' * 200}, params: {{a: {value}}}}}}}"
    return valued(value)


HUNDRED = str([str(n) for n in range(100)])
SLOW = "(a+)+$"
CASES = {
    "file_bytes": "#" * 5_000_000,
    "nesting:brackets": valued("[" * 200_000),
    "nesting:json": '{"heat_template_version": "rocky", "x": ' + "[" * 500 + "]" * 500 + "}",
    "nesting:aliases": aliases("[*]"),
    "nesting:parameter": f"parameters: {{p: {{type: json, default: '{'[' * 500}{']' * 500}'}}}}",
    "values:aliases": aliases("[*, *, *, *]"),
    "values:text": doubling(6),
    "repeat_items": valued(
        f"{{repeat: {{template: x, for_each: {{a: &n {HUNDRED}, b: *n, c: *n, d: *n}}}}}}"
    ),
    "values:repeat": valued(f"{{repeat: {{template: &n {HUNDRED}, for_each: {{a: *n, b: *n}}}}}}"),
    "values:output": f"parameters: {{p: {{type: string, default: {'a' * 100_000}}}}}\n"
    f"outputs: {{o: {{value: [{'{get_param: p},' * 1000}]}}}}",
    "computed_values": valued(
        {"str_replace": {"template": "long" * 5000, "params": dict.fromkeys(["long", *range(500)])}}
    ),
    "group_size": group(10**9),
    "resources": group(200, "group.yaml"),
    "stack_depth": "resources: {r: {type: 0.yaml}}",
    "pattern_ms": f"parameters: {{p: {{type: string, default: {'a' * 60}b, "
    f"constraints: [{{allowed_pattern: '{SLOW}'}}]}}}}",
    "yaql_ms": valued(f"""{{yaql: {{expression: "'{"a" * 60}b' =~ '{SLOW}'"}}}}"""),
    "yaql_items": valued("{yaql: {expression: range(1000).toList()}}"),
    "yaql_bytes": valued("{yaql: {expression: \"'a' * 100000000\"}}"),
}
FILES = {"group.yaml": group(200)} | {
    f"{n}.yaml": f"resources: {{r: {{type: {n + 1}.yaml}}}}" for n in range(20)
}


@pytest.mark.parametrize("case", CASES)
def test_a_refusal_names_the_limit(case):
    limits.use(Limits(pattern_ms=100, yaql_ms=200) if case.endswith("_ms") else Limits())
    [problem] = refusal(CASES[case], files=FILES).problems
    limit = case.partition(":")[0]
    assert f"the limit {limit} is" in problem.message
    assert f"HEATPROOF_LIMITS={limit}=" in problem.hint
    assert len(str(problem)) < 600


def test_functions_share_one_allowance():
    limits.use(Limits(computed_values=1000))
    one = f"{{list_concat: [{HUNDRED}]}}"
    assert loaded(valued(f"[{one}, {one}]")).warnings == []
    assert "the limit computed_values is 1,000" in str(refusal(valued(f"[{one}, {one}, {one}]")))


def test_a_limit_can_be_raised():
    limits.use(Limits(group_size=50_000, resources=60_000))
    assert list(loaded(group(50_000)).resources) == ["g"]


def test_limits_hold_at_run_time_too():
    template = loaded(
        "resources: {r: {type: OS::Heat::None}}\n"
        "outputs: {o: {value: {repeat: {template: x, for_each: {get_attr: [r, lists]}}}}}"
    )
    with pytest.raises(EvaluationError, match="the limit repeat_items"):
        template.outputs["o"].value.evaluate(Built(lists=dict.fromkeys("abc", ["x"] * 100)))


def test_a_report_stops_at_a_hundred_errors():
    resources = {f"r{n}": {"type": "Test::Server"} for n in range(500)}
    problems = refusal({"heat_template_version": "rocky", "resources": resources}).problems
    assert (len(problems), problems[-1].message) == (101, "stopped after 100 errors")


@pytest.mark.parametrize(
    "text",
    [
        "x:\n" + "- a\n" * 30_001,
        "x:\n" + "- [a, b]\n" * 10_001,
        '{"heat_template_version": "rocky", "x": [' + "1," * 30_000 + "1]}",
    ],
    ids=["block", "mixed", "json"],
)
def test_a_crowded_file_is_refused_before_it_is_built(text, monkeypatch):
    limits.use(Limits(values=30_000))
    monkeypatch.delattr(parser._Tree, "add")
    assert "the limit values is 30,000" in str(refusal(text))


def test_punctuation_in_a_long_string_is_not_a_crowd():
    limits.use(Limits(values=30_000))
    assert len(loaded(f"description: '{'1,' * 40_000}'").description) == 80_000
