"""Finds the values in a set of properties that name other cloud objects."""

from collections.abc import Callable, Mapping

from heatproof.model.values import Json, Properties
from heatproof.resources.collections import BY_NOUN, Collection
from heatproof.template.schema import List, Map, Property

Convert = Callable[[Collection, str], Json]


def convert_references(
    schema: Mapping[str, Property] | None, properties: Properties, convert: Convert
) -> Properties:
    """A copy in which each name or id has gone through `convert`. Empty ones are left out."""
    if not schema:
        return properties
    return {
        key: _convert(schema[key], value, convert) if key in schema else value
        for key, value in properties.items()
        if not (value == "" and key in schema and schema[key].refers_to)
    }


def _convert(declared: Property, value: Json, convert: Convert) -> Json:
    if declared.refers_to:
        return convert(BY_NOUN[declared.refers_to], value) if isinstance(value, str) else value
    if isinstance(value, list) and isinstance(declared, List) and declared.item:
        item = declared.item
        return [_convert(item, each, convert) for each in value if each or not item.refers_to]
    if isinstance(value, dict) and isinstance(declared, Map):
        return convert_references(declared.fields, value, convert)
    return value


def references(
    schema: Mapping[str, Property] | None, properties: Properties
) -> list[tuple[Collection, str]]:
    found: list[tuple[Collection, str]] = []
    convert_references(schema, properties, lambda kind, value: found.append((kind, value)))
    return found


def referenced_ids(schema: Mapping[str, Property] | None, properties: Properties) -> list[str]:
    """Leaves out what an object was merely made from, such as an image."""
    return [value for kind, value in references(schema, properties) if not kind.pinned]
