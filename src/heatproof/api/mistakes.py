"""A template's mistakes, under the error type and the first line that Heat's clients look for."""

from collections.abc import Sequence

from heatproof.resources.heat.stacks import HeatStack
from heatproof.template.parser import parse
from heatproof.template.problems import Kind, Problem, Problems

_FAILED = "StackValidationFailed"
_NOT_PROVIDED = "The Parameter ({subject}) was not provided."
# Heat stops at the first mistake, and looks for them in about this order.
_HEADLINES = {
    Kind.VERSION: ("InvalidTemplateVersion", "The template version is invalid:"),
    Kind.SECTION: ("InvalidTemplateSection", "The template section is invalid: {subject}"),
    Kind.LIMIT: ("RequestLimitExceeded", "Request limit exceeded:"),
    Kind.UNKNOWN_PARAMETER: (
        "UnknownUserParameter",
        "The Parameter ({subject}) was not defined in template.",
    ),
    Kind.NO_VALUE: ("UserParameterMissing", _NOT_PROVIDED),
    Kind.UNKNOWN_TYPE: (_FAILED, "The Resource Type ({subject}) could not be found."),
    Kind.REFERENCE: (
        "InvalidTemplateReference",
        'The specified reference "{subject}" (in {where}) is incorrect.',
    ),
    Kind.CYCLE: ("CircularDependencyException", "Circular Dependency Found:"),
    Kind.UNAVAILABLE: ("ResourceTypeUnavailable", "HEAT-E99001 {subject} is not available."),
    Kind.UNKNOWN_PROPERTY: (_FAILED, "Property error: : {path}: : Unknown Property {subject}"),
    Kind.UNDECLARED: (_FAILED, "Property error: : {path}: : " + _NOT_PROVIDED),
    Kind.NOT_INTEGER: (_FAILED, "{resource}: : Value '{subject}' is not an integer"),
    Kind.ATTRIBUTE: (_FAILED, "The Referenced Attribute ({subject}) is incorrect."),
}
_ORDER = list(_HEADLINES)
_LIMITS = {
    "resources": "Maximum resources per stack exceeded.",
    "group_size": "Maximum resources per stack exceeded.",
    "stack_depth": "Recursion depth exceeds the maximum.",
}
_LOOK_UPS = ("get_param", "get_resource", "get_attr", "Ref", "Fn::GetAtt")


def in_heats_terms(problems: Sequence[Problem], region: str | None) -> tuple[str, str]:
    """The message and the error's type."""
    if facade := next((each for each in problems if each.kind is Kind.FACADE), None):
        return facade.message, _FAILED
    errors = [each.without_commands() for each in problems if not each.is_warning]
    lines = [str(each) for each in errors]
    known = [(_ORDER.index(each.kind), each) for each in errors if each.kind in _HEADLINES]
    if not known:
        return "\n".join(lines), _FAILED
    rank, first = min(known, key=lambda pair: (bool(pair[1].trail), pair[0]))
    type, headline = _headline(first, _ORDER[rank])
    if first.kind is Kind.SECTION and [step.type for step in first.trail] == [HeatStack.name]:
        checked_by = f'Heat endpoint at region "{region or ""}"'
        return (
            f'Failed validating stack template using {checked_by} due to "ERROR: {headline}"',
            type,
        )
    return "\n".join([headline, *lines]), type


def _headline(problem: Problem, kind: Kind) -> tuple[str, str]:
    type, text = _HEADLINES[kind]
    if kind is Kind.LIMIT:
        return type, f"{text} {_LIMITS.get(problem.subject, '')}".rstrip()
    if problem.trail and kind is Kind.NO_VALUE:
        text = "Property error: : {path}: : Property {subject} not assigned"
    elif problem.trail and kind is Kind.UNKNOWN_PARAMETER:
        text = _HEADLINES[Kind.UNKNOWN_PROPERTY][1]
    path = _path(problem)
    outer = "".join(
        f"resources.{step.resource}<{step.template or 'nested_stack'}>." for step in problem.trail
    )
    return _FAILED if problem.trail else type, text.format(
        subject=problem.subject[:255],
        path=".".join(path),
        where=".".join(path[1:]),
        resource=outer + ".".join(path[:2]),
    )


def _path(problem: Problem) -> list[str]:
    """The keys that lead to the mistake in its file, as far as the function that holds it."""
    span, path = problem.span, list[str]()
    if span is None:
        return path
    place, node = (span.line, span.column), parse(span.file, span.source.text, Problems())
    while node and isinstance(node.value, dict):
        before = [
            (key, item)
            for key, item in node.value.items()
            if (item.label.line, item.label.column) <= place <= (item.end_line, item.end_column)
        ]
        if not before or before[-1][0] in _LOOK_UPS:
            break
        key, node = before[-1]
        path.append(key)
    return path[:-1] if problem.kind in (Kind.UNKNOWN_PROPERTY, Kind.UNKNOWN_PARAMETER) else path
