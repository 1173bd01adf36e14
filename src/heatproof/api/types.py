"""The resource types, as Heat describes them: a list, a schema, and a template to start from."""

import re

from heatproof.api import exposure, faults
from heatproof.api.call import Call, Reply
from heatproof.installed import CATALOGUE
from heatproof.model.values import Json
from heatproof.resources.base import ResourceType, attributes
from heatproof.resources.reference import describe
from heatproof.template import heat_types
from heatproof.template.limits import OverLimit, processor_time
from heatproof.template.registry import Registry
from heatproof.template.schema import FORBID, UPDATE, List, Map, Property
from heatproof.template.support import support_of

_STATUSES = ("UNKNOWN", "SUPPORTED", "DEPRECATED", "UNSUPPORTED", "HIDDEN")
_PARAMETER_TYPES = {
    "integer": "number",
    "list": "comma_delimited_list",
    "map": "json",
    "any": "json",
}
_CFN_BOUNDS = {"range": "Value", "length": "Length"}


def _description(name: str) -> str:
    kind = CATALOGUE[name]
    summary = (type(kind).__doc__ or "").strip().partition("\n")[0]
    return " ".join(filter(None, [summary, *describe(kind).notes]))


async def index(call: Call) -> Reply:
    status, version = call.param("support_status"), call.param("version")
    if status not in (None, *_STATUSES):
        message = f"Invalid support status and should be one of {_STATUSES}"
        raise faults.bad_request(message, "Invalid")
    try:
        with processor_time("pattern_ms", "the pattern takes too long"):
            names = sorted(filter(re.compile(call.param("name") or "").match, CATALOGUE))
    except (re.error, RecursionError, OverflowError, OverLimit):
        names = []
    names = [
        name
        for name in names
        if (support := support_of(name)).status != "HIDDEN"
        if status in (None, support.status) and version in (None, support.version)
        if exposure.is_allowed(call, name)
    ]
    lacking = await exposure.unavailable(call, names)
    listed: list[Json] = [name for name in names if name not in lacking]
    if call.flag("with_description"):
        listed = [{"resource_type": name, "description": _description(name)} for name in listed]
    return Reply(200, {"resource_types": listed})


def _find(call: Call, written: str) -> ResourceType:
    name = Registry().resolve(written, "", CATALOGUE.__contains__).name
    exposure.require_allowed(call, [name])
    if why := CATALOGUE.why_unusable(name):
        raise faults.bad_request(why, "ResourceTypeUnavailable")
    if name not in CATALOGUE:
        raise faults.not_found("Resource Type", written)
    if support_of(name).status == "HIDDEN":
        raise faults.not_supported(written)
    return CATALOGUE[name]


def _properties(kind: ResourceType) -> dict[str, Property]:
    declared, hidden = kind.properties or {}, heat_types.DEPRECATED_PROPERTIES
    return {name: declared[name] for name in declared if (kind.name, name) not in hidden}


def _attributes(kind: ResourceType) -> dict[str, str]:
    declared = kind.attributes or attributes(*kind.usual_attributes)
    hidden = heat_types.DEPRECATED_ATTRIBUTES
    return {name: declared[name].doc for name in declared if (kind.name, name) not in hidden}


def _constraints(field: Property) -> list[dict[str, Json]]:
    ends = {"min": field.minimum, "max": field.maximum}
    bounded = "range" if field.kind in ("integer", "number") else "length"
    found = {
        bounded: {end: value for end, value in ends.items() if value is not None},
        "allowed_values": list(field.allowed),
        "allowed_pattern": field.pattern,
        "custom_constraint": field.format,
    }
    return [{name: value} for name, value in found.items() if value]


def _schema(field: Property) -> dict[str, Json]:
    inner = field.fields if isinstance(field, Map) else None
    if isinstance(field, List) and field.item:
        inner = {"*": field.item}
    view: dict[str, Json] = {
        "type": field.kind,
        "description": field.doc,
        "default": field.default,
        "schema": inner and {name: _schema(each) for name, each in inner.items()},
        "required": field.required,
        "constraints": _constraints(field) or None,
        "update_allowed": field.on_change is UPDATE,
        "immutable": field.on_change is FORBID,
    }
    return {key: value for key, value in view.items() if value is not None}


async def show(call: Call, name: str) -> Reply:
    kind = _find(call, name)
    await exposure.require_available(call, [kind.name])
    view = {
        "resource_type": name,
        "properties": {key: _schema(each) for key, each in _properties(kind).items()},
        "attributes": {key: {"description": doc} for key, doc in _attributes(kind).items()},
        "support_status": support_of(kind.name)._asdict() | {"previous_status": None},
    }
    described = {"description": _description(kind.name)} if call.flag("with_description") else {}
    return Reply(200, view | described)


def _hot_parameter(field: Property) -> dict[str, Json]:
    view = {
        "type": _PARAMETER_TYPES.get(field.kind, field.kind),
        "description": field.doc or None,
        "default": field.default,
        "hidden": field.secret or None,
        "constraints": _constraints(field) or None,
    }
    return {key: value for key, value in view.items() if value is not None}


def _cfn_word(word: str) -> str:
    return word.title().replace("_", "")


def _cfn_parameter(field: Property) -> dict[str, Json]:
    hot = _hot_parameter(field)
    view = {_cfn_word(key): hot[key] for key in ("description", "default") if key in hot}
    view |= {"Type": _cfn_word(hot["type"])} | ({"NoEcho": True} if field.secret else {})
    for name, value in (pair for each in _constraints(field) for pair in each.items()):
        if name in _CFN_BOUNDS:
            view |= {end.title() + _CFN_BOUNDS[name]: bound for end, bound in value.items()}
        elif name != "custom_constraint":
            view[_cfn_word(name)] = value
    return view


async def template(call: Call, name: str) -> Reply:
    form = (call.param("template_type") or "cfn").lower()
    if form not in ("cfn", "hot"):
        raise faults.bad_request(
            f'Template type is not supported: "{form[:80]}" is not cfn or hot.'
        )
    kind, is_hot = _find(call, name), form == "hot"
    short, properties = kind.name.rpartition("::")[2], _properties(kind)
    word, parameter = (str, _hot_parameter) if is_hot else (_cfn_word, _cfn_parameter)
    get_param, get_resource, get_attr = (
        ("get_param", "get_resource", "get_attr") if is_hot else ("Ref", "Ref", "Fn::GetAtt")
    )
    outputs = {
        key: {word("value"): {get_attr: [short, key]}, word("description"): doc}
        for key, doc in _attributes(kind).items()
    }
    resource = {
        word("type"): name,
        word("properties"): {key: {get_param: key} for key in properties},
    }
    version = (
        {"heat_template_version": "2016-10-14"}
        if is_hot
        else {"HeatTemplateFormatVersion": "2012-12-12"}
    )
    sections = {
        "description": f"Initial template of {short}",
        "parameters": {key: parameter(each) for key, each in properties.items()},
        "resources": {short: resource},
        "outputs": outputs | {"OS::stack_id": {word("value"): {get_resource: short}}},
    }
    return Reply(200, version | {word(key): value for key, value in sections.items()})
