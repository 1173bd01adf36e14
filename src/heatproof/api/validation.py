"""POST /validate: what a template takes. As in Heat, a create checks more."""

from contextlib import suppress

from heatproof.api import exposure, faults, goals
from heatproof.api.call import Call, Reply
from heatproof.installed import CATALOGUE
from heatproof.model.goal import Document
from heatproof.model.values import Json, is_known
from heatproof.template.definitions import Parameter, Template
from heatproof.template.load import load
from heatproof.template.problems import MASK, Kind, Problem
from heatproof.template.properties import to_number

_OF_VALUES = (Kind.VALUE, Kind.NOT_INTEGER, Kind.UNDECLARED)
_NUMBERS = {
    "length": {"min": "MinLength", "max": "MaxLength"},
    "range": {"min": "MinValue", "max": "MaxValue"},
    "modulo": {"step": "Step", "offset": "Offset"},
}
_WHOLE = {
    "allowed_values": "AllowedValues",
    "allowed_pattern": "AllowedPattern",
    "custom_constraint": "CustomConstraint",
    "description": "ConstraintDescription",
}
_NUMERIC = {key for keys in _NUMBERS.values() for key in keys.values()}


def _forgives(problem: Problem) -> bool:
    """Forms are built from the reply, before the values and environments are at hand."""
    if problem.kind is Kind.LIMIT or problem.span is None:
        return False
    is_passed_in = problem.kind is Kind.UNKNOWN_PARAMETER and len(problem.trail) == 1
    return problem.kind in _OF_VALUES or (bool(problem.trail) and not is_passed_in)


def _of(value: Json, kind: type) -> Json:
    """A nested template may be malformed."""
    return value if isinstance(value, kind) else kind()


def _constraints(written: Json) -> dict[str, Json]:
    found = {key: written[key] for key in written if key in {*_NUMERIC, *_WHOLE.values()}}
    descriptions: list[Json] = []
    for each in (_of(each, dict) for each in _of(written.get("constraints"), list)):
        for name, keys in _NUMBERS.items():
            found |= {keys[k]: v for k, v in _of(each.get(name), dict).items() if k in keys}
        found |= {key: each[name] for name, key in _WHOLE.items() if name in each}
        descriptions += filter(None, [each.get("description")])
    if descriptions:
        found["ConstraintDescription"] = " ".join(map(str, descriptions))
    for key in found.keys() & _NUMERIC:
        with suppress(ValueError, TypeError):
            found[key] = to_number(found[key])
    return {key: value for key, value in found.items() if value is not None}


def _parameter(parameter: Parameter, written: Json, stated: Json, default: Json) -> Json:
    """Of a hidden one, only the default in the caller's own template is shown."""
    view = {
        "Type": parameter.type.title().replace("_", ""),
        "Description": parameter.description,
        "NoEcho": str(parameter.hidden).lower(),
        "Label": parameter.label or parameter.name,
        **_constraints(written),
    }
    if default is None:
        default = written.get("default", written.get("Default"))
    elif parameter.hidden:
        default = None
    if default is not None:
        view["Default"] = default
    if stated and is_known(stated) and not parameter.hidden:
        view["Value"] = stated
    return view | ({"Tags": list(parameter.tags)} if parameter.tags else {})


def describe(template: Template | None, defaults: Json) -> dict[str, Json]:
    """None stands for a group."""
    if template is None:
        return {"Description": "No description", "Parameters": {}}
    document = goals.plain(Document(goals.TEMPLATE, template.source))
    declared = _of(document.get("parameters") or document.get("Parameters"), dict)
    view = {
        "Description": template.description or "No description",
        "Parameters": {
            name: _parameter(
                each, _of(declared.get(name), dict), template.stated.get(name), defaults.get(name)
            )
            for name, each in template.parameters.items()
        },
    }
    groups = document.get("parameter_groups")
    return view | ({"ParameterGroups": groups} if groups else {})


async def validate(call: Call) -> Reply:
    ignored = set(filter(None, (call.param("ignore_errors") or "").split(",")))
    if unknown := ignored - {exposure.UNAVAILABLE_CODE}:
        raise faults.bad_request(f"Invalid codes in ignore_errors : {sorted(unknown)}")
    show_nested, goal = call.flag("show_nested"), await goals.goal_of(call)
    template = load(goal, CATALOGUE, stack=None, forgives=_forgives)
    if not ignored:
        await exposure.require_available(call, {each.type for each in template.resources.values()})
    environment = goals.environment_of(goal, template)
    views: dict[object, dict[str, Json]] = {
        (): describe(template, environment["parameter_defaults"])
    }
    for trail, inner in template.below.items() if show_nested else ():
        views[trail] = {
            "Type": trail[-1].type,
            **describe(inner, environment["parameter_defaults"]),
        }
        views[trail[:-1]].setdefault("NestedParameters", {})[trail[-1].resource] = views[trail]
    levels = filter(None, (template, *template.below.values()))
    hidden = {name for each in levels for name, p in each.parameters.items() if p.hidden}
    for section in (environment["parameters"], environment["parameter_defaults"]):
        section |= dict.fromkeys(hidden & section.keys(), MASK)
    for each in template.resources.values():
        if each.written_type in goal.files:
            environment["resource_registry"].setdefault(each.written_type, each.written_type)
    del environment["encrypted_param_names"]
    return Reply(200, views[()] | {"Environment": environment})
