"""A JSON Schema of templates, from which an editor completes and checks as one types.

It is more lenient than `validate`: it should never underline what can be built. So any value may
be a function or null, a scalar may be quoted, and any function passes in any version.
"""

from collections.abc import Mapping

from heatproof.model.values import Json
from heatproof.template.heat_types import DEPRECATED_PROPERTIES, RETIRED
from heatproof.template.schema import Catalogue, List, Map, Property
from heatproof.template.versions import VERSION_KEYS, Version

_FUNCTION = {"$ref": "#/definitions/function"}
_NUMERAL = r"^\s*[-+]?[0-9._]+([eE][-+]?[0-9]+)?\s*$"
_SCALARS: dict[str, Json] = {
    "string": {"type": ["string", "integer", "boolean"]},
    "integer": {"type": ["number", "string", "boolean"], "pattern": _NUMERAL},
    "number": {"type": ["number", "string", "boolean"], "pattern": _NUMERAL},
    "boolean": {
        "type": ["boolean", "string"],
        "pattern": "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$",
    },
}
_BOUNDS = {"string": "Length", "list": "Items", "map": "Properties"}
_PARAMETER_TYPES = ["string", "number", "boolean", "comma_delimited_list", "json"]


def template_schema(catalogue: Catalogue) -> Json:
    versions = [version for family in VERSION_KEYS.values() for version in family.values()]
    functions = sorted({name for version in versions for name in version.functions})
    definitions: dict[str, Json] = {
        "function": {
            "type": "object",
            "minProperties": 1,
            "maxProperties": 1,
            "propertyNames": {"enum": functions},
        },
        # The registry and nested templates add types, so these are only suggestions.
        "type": {
            "anyOf": [
                {"enum": sorted(catalogue.keys() - RETIRED.keys())},
                {"type": "string", "minLength": 1},
            ]
        },
    }
    typed = []
    for name in sorted(catalogue):
        if (fields := catalogue[name].properties) is not None:
            definitions[name] = _or_function(_map(fields, name))
            typed.append(name)
    hot = VERSION_KEYS["heat_template_version"]["wallaby"]
    cfn = VERSION_KEYS["AWSTemplateFormatVersion"]["2010-09-09"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Heat template",
        "type": "object",
        "properties": {
            **{key: {"enum": list(family)} for key, family in VERSION_KEYS.items()},
            **_sections(hot, typed),
            **_sections(cfn, typed),
        },
        "additionalProperties": False,
        "anyOf": [{"required": [key]} for key in VERSION_KEYS],
        "definitions": definitions,
    }


def _sections(version: Version, typed: list[str]) -> dict[str, Json]:
    word = version.word

    def section(required: str, keys: dict[str, Json], **more: Json) -> Json:
        entry = {
            "type": "object",
            "required": [word(required)],
            "properties": {word(key): value for key, value in keys.items()},
            "additionalProperties": not version.is_hot,
        }
        return {"type": ["object", "null"], "additionalProperties": entry | more}

    def anything(words: str) -> dict[str, Json]:
        return {key: {} for key in words.split()}

    by_type = [
        {
            "if": {"properties": {word("type"): {"const": name}}, "required": [word("type")]},
            "then": {"properties": {word("properties"): {"$ref": f"#/definitions/{name}"}}},
        }
        for name in typed
    ]
    resource = {
        "type": {"$ref": "#/definitions/type"},
        "depends_on": {"type": ["string", "array", "null"]},
        **anything("properties metadata deletion_policy update_policy description condition"),
    }
    parameter = anything("type label description default")
    if version.is_hot:
        resource |= anything("external_id")
        parameter |= anything("hidden immutable constraints tags")
        parameter["type"] = {"enum": _PARAMETER_TYPES}
    # A resource with an external_id is not built, so its properties are not checked.
    unless_external = {"if": {"required": ["external_id"]}, "else": {"allOf": by_type or [{}]}}
    return {
        **{key: {} for key in version.sections if key not in VERSION_KEYS},
        word("parameters"): section("type", parameter),
        word("resources"): section("type", resource, **unless_external),
        word("outputs"): section(
            "value", anything("value description condition"), additionalProperties=True
        ),
    }


def _or_function(literal: Json) -> Json:
    return {"anyOf": [literal, _FUNCTION, {"type": "null"}]}


def _map(fields: Mapping[str, Property], owner: str = "") -> Json:
    properties, required, either = {}, [], []
    for name, field in fields.items():
        properties[name] = _value(field)
        if advice := DEPRECATED_PROPERTIES.get((owner, name)):
            properties[name]["deprecationMessage"] = f"Deprecated: {advice}."
        for old in field.old_names:
            properties[old] = _value(field) | {"deprecationMessage": f"Write {name}."}
        if field.required and field.default is None:
            if field.old_names:
                either.append(
                    {"anyOf": [{"required": [each]} for each in (name, *field.old_names)]}
                )
            else:
                required.append(name)
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {
        key: value for key, value in (("required", required), ("allOf", either)) if value
    }


def _value(field: Property) -> Json:
    schema = {} if field.kind == "any" else _or_function(_literal(field))
    if field.doc:
        schema["description"] = field.doc
    if field.default is not None:
        schema["default"] = field.default
    return schema


def _literal(field: Property) -> Json:
    schema: Json
    if isinstance(field, Map):
        schema = {"type": "object"} if field.fields is None else _map(field.fields)
    elif isinstance(field, List):
        schema = {"type": "array", "items": _value(field.item) if field.item else {}}
    else:
        schema = dict(_SCALARS[field.kind])
        if field.allowed:
            schema["enum"] = _spellings(field.allowed)
    measure = _BOUNDS.get(field.kind)
    for side, bound in (("min", field.minimum), ("max", field.maximum)):
        if bound is not None:
            schema[side + (measure or "imum")] = bound
    return schema


def _spellings(allowed: tuple[Json, ...]) -> list[Json]:
    """A number may be quoted, and digits may be left unquoted."""
    quoted = [str(each) for each in allowed if not isinstance(each, str)]
    bare = [int(each) for each in allowed if isinstance(each, str) and each.isdecimal()]
    return [*allowed, *quoted, *bare]
