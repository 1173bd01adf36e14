"""Every declaration beside Heat's own account of the type."""

import re

import pytest

from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.heat_types import (
    DEPRECATED,
    DEPRECATED_ATTRIBUTES,
    DEPRECATED_PROPERTIES,
    HEAT_TYPES,
    RETIRED,
)
from heatproof.template.outlines import outlines
from heatproof.template.schema import FORBID, UPDATE
from tests.support import ROOT
from tests.support.api import send
from tests.template.test_against_heat import Heat

PAGE = ROOT / "docs" / "compatibility.md"


def section(title):
    return PAGE.read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]


def documented():
    """(type, property or attribute, aspect) for each row of the page's table of differences."""
    rows = re.findall(r"^\| `(\S+)` \| (`.*?`) \| (.*?) \|", section("Declarations"), re.MULTILINE)
    return {
        (kind, name, aspect)
        for kind, names, aspect in rows
        for name in re.findall(r"`(.*?)`", names)
    }


def differences(ours, theirs, prefix=""):
    """Yields (path, aspect, ours, Heat's)."""
    old_names = {old for field in ours.values() for old in field.old_names}
    for name in sorted({*ours, *theirs} - old_names):
        path = prefix + name
        if name not in ours or name not in theirs:
            yield path, "exists", name in ours, name in theirs
            continue
        yield from field_differences(ours[name], theirs[name], path)
        if not prefix:
            heat = theirs[name]
            change = "refused" if heat["immutable"] else heat["update_allowed"]
            mine = "refused" if ours[name].on_change is FORBID else ours[name].on_change is UPDATE
            if mine != change:
                yield path, "update_allowed", mine, change


def field_differences(field, heat, path, inherited=()):
    listed = [*inherited, *heat.get("constraints", ())]
    # What Heat allows in a list, we allow for its item.
    for_item = [each for each in listed if "allowed_values" in each and heat["type"] == "list"]
    constraints = {k: v for each in listed if each not in for_item for k, v in each.items()}
    bounds = constraints.get("range") or constraints.get("length") or {}
    for aspect, mine, other in (
        ("type", field.kind, heat["type"]),
        ("default", field.default, heat.get("default")),
        ("required", field.required, heat["required"]),
        ("allowed", set(field.allowed), set(constraints.get("allowed_values", ()))),
        ("bounds", (field.minimum, field.maximum), (bounds.get("min"), bounds.get("max"))),
    ):
        if mine != other:
            yield path, aspect, mine, other
    inner = heat.get("schema") or {}
    mine = getattr(field, "item", None) or getattr(field, "fields", None)
    if bool(mine) != bool(inner):
        yield path, "contents", bool(mine), bool(inner)
    elif mine and field.kind == heat["type"] == "list":
        yield from field_differences(mine, inner["*"], f"{path}[]", for_item)
    elif mine and field.kind == heat["type"] == "map":
        yield from differences(mine, inner, f"{path}.")


@pytest.mark.reference
def test_each_difference_from_heat_is_documented(cloud):
    heat, found = Heat(cloud.admin), {}
    for name, kind in CATALOGUE.items():
        reply = send("GET", f"{heat.root}/resource_types/{name}", heat.headers)
        if name in RETIRED or (name in DEPRECATED and reply.status == 400):
            assert reply.json["error"]["type"] == "NotSupported", name  # Heat hides it.
            continue
        if reply.status != 200 and "ResourceTypeUnavailable" in reply.text:
            continue  # The cloud lacks its service or extension.
        assert reply.status == 200, reply.text
        # The API leaves out what is hidden, as the deprecated properties and attributes are.
        properties = {
            key: field
            for key, field in (kind.properties or {}).items()
            if (name, key) not in DEPRECATED_PROPERTIES
        }
        for path, aspect, *sides in differences(properties, reply.json["properties"]):
            found[name, path, aspect] = sides
        if kind.attributes is not None:
            shown = {key for key in kind.attributes if (name, key) not in DEPRECATED_ATTRIBUTES}
            for key in shown ^ reply.json["attributes"].keys():
                found[name, key, "attribute"] = [key in shown, key not in shown]
    listed = documented()
    undocumented = [f"{key}: {sides}" for key, sides in found.items() if key not in listed]
    assert not undocumented, "ours and Heat's differ:\n" + "\n".join(undocumented)
    assert listed - found.keys() == set(), "these are no longer differences"


@pytest.mark.reference
def test_every_type_that_heat_lists_is_known_by_name(cloud):
    heat = Heat(cloud.admin)
    listed = send("GET", f"{heat.root}/resource_types", heat.headers).json["resource_types"]
    assert len(listed) > 50
    assert set(listed) - HEAT_TYPES.keys() == set()


def test_the_page_names_every_type_that_is_missing():
    rows = re.findall(r"^\| `(\S+)` \| (.*) \|$", section("Missing types"), re.MULTILINE)
    listed = {f"{family}::{name}" for family, names in rows for name in names.split(", ")}
    assert listed == HEAT_TYPES.keys() - CATALOGUE.keys(), f"edit the last table of {PAGE.name}"


@pytest.mark.reference
def test_an_outline_has_every_name_that_heat_shows(cloud):
    heat = Heat(cloud.admin)
    listed = send("GET", f"{heat.root}/resource_types", heat.headers).json["resource_types"]
    compared = outlines().keys() & set(listed)
    assert len(compared) > 20
    for name in compared:
        shown = send("GET", f"{heat.root}/resource_types/{name}", heat.headers).json
        properties, attributes = outlines()[name]
        assert shown["properties"].keys() <= set(properties), name
        assert attributes is None or shown["attributes"].keys() <= {*attributes, "show"}, name


def test_what_is_called_deprecated_is_declared():
    assert all(name in CATALOGUE[kind].properties for kind, name in DEPRECATED_PROPERTIES)
    assert all(name in CATALOGUE[kind].attributes for kind, name in DEPRECATED_ATTRIBUTES)
