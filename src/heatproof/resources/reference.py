"""Describes resource types from their declarations: as data, as sentences and as docs/types.md."""

import json
from collections.abc import Iterator, Mapping

from msgspec import Struct

from heatproof.model.values import Json
from heatproof.resources.base import ResourceType
from heatproof.template import heat_types
from heatproof.template.schema import FORBID, REPLACE, UPDATE, List, Map, Property

# Where a type's `effect` or `always_replaced` goes by more than the property's `on_change`.
DEPENDS = {
    ("OS::Cinder::Volume", "size"): "A larger size extends it, and a smaller one is refused.",
    **{
        (f"OS::Heat::{name}Deployment", "input_values"): "A change to an input that has "
        "`replace_on_change` replaces it."
        for name in ("Software", "Structured")
    },
    ("OS::Heat::TestResource", "value"): "A change replaces it if `update_replace` is true.",
    ("OS::Neutron::AddressScope", "shared"): "It can be shared, and unsharing it is refused.",
    ("OS::Neutron::Port", "replacement_policy"): "With `REPLACE_ALWAYS`, every update replaces it.",
    ("OS::Neutron::SubnetPool", "prefixes"): "A pool can grow, and a smaller one is refused.",
    ("OS::Nova::HostAggregate", "availability_zone"): "Removing the zone replaces it.",
    ("OS::Nova::Server", "flavor"): "`flavor_update_policy` decides: resize or replace.",
    ("OS::Nova::Server", "image"): "`image_update_policy` decides: rebuild or replace. A move onto "
    "or off a root volume always replaces.",
    ("OS::Nova::Server", "user_data"): "`user_data_update_policy` decides: replace, rebuild or "
    "ignore. A server on a root volume is replaced instead of rebuilt.",
}
_WORDS = {UPDATE: "update", REPLACE: "replace", FORBID: "refused"}
_REGENERATE = "heatproof types --markdown > docs/types.md"
_INTRODUCTION = f"""\
# Resource types

This page is generated from the types' declarations: `{_REGENERATE}`.
[compatibility.md](compatibility.md) lists the differences from Heat and the types that are missing.

| Command | Prints |
| --- | --- |
| `heatproof types [--json]` | The types |
| `heatproof types TYPE [--json]` | One type's section of this page |
| `heatproof types --schema` | A JSON Schema for [editors](templates.md#editors) |

| On change | Meaning |
| --- | --- |
| update | The object is changed in place and keeps its id. |
| replace | A new object is built, its users move to it, and the old one is deleted. |
| remake | The link is undone and made again. The objects that it joins stay. |
| refused | The operation fails. |
| depends | Another property or the new value decides, as the details say. |

A key inside a property, such as `networks[].port`, changes as the whole property does.
"""


class Field(Struct, kw_only=True, omit_defaults=True):
    """A property, or a part of one. Only a whole property has `on_change`."""

    type: str
    required: bool
    default: Json = None
    on_change: str | None = None
    depends: str | None = None
    constraints: dict[str, Json] = {}
    refers_to: str | None = None
    old_names: tuple[str, ...] = ()
    deprecated: str | None = None
    secret: bool = False
    doc: str = ""
    item: "Field | None" = None
    fields: "dict[str, Field] | None" = None


class Readable(Struct, kw_only=True, omit_defaults=True):
    doc: str
    secret: bool = False
    deprecated: str | None = None


class Description(Struct, kw_only=True):
    """None for properties or attributes means that any name is accepted."""

    name: str
    retired: bool
    notes: list[str]
    properties: dict[str, Field] | None
    attributes: dict[str, Readable] | None
    deletion_policies: tuple[str, ...]


def describe(kind: ResourceType) -> Description:
    properties = attributes = None
    if kind.properties is not None:
        properties = {
            name: _property(kind, name, kind.properties[name]) for name in sorted(kind.properties)
        }
    if kind.attributes is not None:
        attributes = {}
        for name, each in sorted(kind.attributes.items()):
            successor = heat_types.DEPRECATED_ATTRIBUTES.get((kind.name, name))
            advice = successor and f"use {successor}"
            attributes[name] = Readable(doc=each.doc, secret=each.secret, deprecated=advice)
    return Description(
        name=kind.name,
        retired=kind.name in heat_types.RETIRED,
        notes=list(_notes(kind)),
        properties=properties,
        attributes=attributes,
        deletion_policies=kind.deletion_policies,
    )


def _notes(kind: ResourceType) -> Iterator[str]:
    if kind.name in heat_types.RETIRED:
        yield "Retired by Heat: it creates nothing."
    if successor := heat_types.DEPRECATED.get(kind.name):
        yield f"Deprecated: use {successor}."
    if kind.is_link:
        yield "A link. To remake it is to undo it and make it again; the objects it joins stay."
    if kind.properties is None:
        yield "It accepts any property."
    if kind.attributes is None:
        usual = ", ".join(map(_code, kind.usual_attributes))
        yield f"It accepts any attribute name{usual and f', such as {usual}'}."


def _property(kind: ResourceType, name: str, declared: Property) -> Field:
    field = _field(declared)
    field.depends = DEPENDS.get((kind.name, name))
    field.deprecated = heat_types.DEPRECATED_PROPERTIES.get((kind.name, name))
    remade = kind.is_link and declared.on_change is REPLACE
    field.on_change = (
        "depends" if field.depends else "remake" if remade else _WORDS[declared.on_change]
    )
    return field


def _field(declared: Property) -> Field:
    bound = "" if declared.kind in ("integer", "number") else "_length"
    constraints = {
        "allowed": list(declared.allowed) or None,
        f"minimum{bound}": declared.minimum,
        f"maximum{bound}": declared.maximum,
        "pattern": declared.pattern,
        "format": declared.format,
    }
    item = declared.item if isinstance(declared, List) else None
    fields = declared.fields if isinstance(declared, Map) else None
    return Field(
        type=declared.kind,
        required=declared.required and declared.default is None,
        default=declared.default,
        constraints={key: value for key, value in constraints.items() if value is not None},
        refers_to=declared.refers_to,
        old_names=declared.old_names,
        secret=declared.secret,
        doc=declared.doc,
        item=_field(item) if item else None,
        fields=None if fields is None else {key: _field(fields[key]) for key in sorted(fields)},
    )


# As text


def flattened(fields: Mapping[str, Field], prefix: str = "") -> Iterator[tuple[str, Field]]:
    for name, field in fields.items():
        yield (path := prefix + name), field
        while field.item:
            path, field = f"{path}[]", field.item
        yield from flattened(field.fields or {}, f"{path}.")


def type_text(field: Field) -> str:
    listed = field.item and field.item.type != "any"
    return f"list of {field.item.type}s" if field.item and listed else field.type


def sentences(field: Field) -> Iterator[str]:
    if field.required:
        yield "Required."
    if field.deprecated:
        yield f"Deprecated: {field.deprecated}."
    yield from filter(None, (field.doc, field.depends))
    if field.refers_to:
        yield f"The name or id of the {field.refers_to}."
    for key, value in field.constraints.items():
        values = value if key == "allowed" else [value]
        label = "One of" if key == "allowed" else key.replace("_", " ").capitalize()
        yield f"{label} {', '.join(map(_code, values))}."
    if field.item and (of_item := " ".join(sentences(field.item))):
        yield f"Each item: {of_item[0].lower()}{of_item[1:]}"
    if field.default is not None:
        yield f"Default {_code(field.default)}."
    if field.old_names:
        yield f"Old name {', '.join(map(_code, field.old_names))}."
    if field.secret:
        yield "Secret."


def attribute_text(attribute: Readable) -> str:
    deprecated = attribute.deprecated and f"Deprecated: {attribute.deprecated}."
    return " ".join(filter(None, (deprecated, attribute.doc, "Secret." * attribute.secret)))


def _code(value: Json) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def page(catalogue: Mapping[str, ResourceType]) -> str:
    described = [describe(catalogue[name]) for name in sorted(catalogue)]
    current = [each for each in described if not each.retired]
    lines = [_INTRODUCTION]
    lines += [f"- [{each.name}](#{each.name.lower().replace(':', '')})" for each in current]
    for each in current:
        lines += _section(each)
    if retired := [each.name for each in described if each.retired]:
        lines += ["", "## Retired types", ""]
        lines += [
            "As in Heat, these accept any property and create nothing. Every attribute is null."
        ]
        lines += ["Using one is a warning.", "", *(f"- `{name}`" for name in retired)]
    return "\n".join(lines) + "\n"


def _section(kind: Description) -> Iterator[str]:
    yield from ("", f"## {kind.name}")
    if kind.notes:
        yield from ("", " ".join(kind.notes))
    if kind.properties:
        yield from ("", "| Property | Type | On change | Details |", "| --- | --- | --- | --- |")
        for path, field in flattened(kind.properties):
            details = " ".join(sentences(field)).replace("|", r"\|")
            yield f"| `{path}` | {type_text(field)} | {field.on_change or ''} | {details} |"
    if kind.attributes:
        yield from ("", f"Attributes: {', '.join(map(_code, kind.attributes))}.")
        remarks = {name: attribute_text(each) for name, each in kind.attributes.items()}
        if worth := [
            f"- `{name}`: {text}" for name, text in remarks.items() if text and name != "show"
        ]:
            yield from ("", *worth)
    yield from ("", f"Deletion policies: {', '.join(kind.deletion_policies)}.")
