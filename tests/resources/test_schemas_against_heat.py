"""Every declaration beside Heat's own account of the type."""

import fnmatch
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from heatproof.api import types
from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.heat_types import (
    DEPRECATED_ATTRIBUTES,
    DEPRECATED_PROPERTIES,
    HEAT_TYPES,
    RETIRED,
)
from heatproof.template.outlines import outlines
from heatproof.template.schema import FORBID, UPDATE
from heatproof.template.support import support_of
from tests.support import ROOT
from tests.support.api import send
from tests.template.test_against_heat import Heat

PAGE = ROOT / "docs" / "compatibility.md"
INSTALLED = Path(os.environ.get("REFERENCE_CLOUD_DIR") or Path.home() / ".cache/reference-cloud")


def section(title):
    return PAGE.read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]


def documented():
    """(type, property or attribute, aspect) for each row of the page's table of differences."""
    rows = re.findall(r"^\| `(\S+)` \| (`.*?`) \| (.*?) \|", section("Declarations"), re.MULTILINE)
    return {
        (kind, name, aspect)
        for pattern, names, aspect in rows
        for kind in fnmatch.filter(CATALOGUE.keys() - RETIRED.keys(), pattern) or [pattern]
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


def compared(name, properties, attributes, heat):
    found = {(name, p, aspect): s for p, aspect, *s in differences(properties, heat["properties"])}
    for key in {*attributes} ^ {*heat["attributes"]}:
        found[name, key, "attribute"] = [key in attributes, key not in attributes]
    return found


def require_documented(found, listed):
    undocumented = [f"{key}: {sides}" for key, sides in found.items() if key not in documented()]
    assert not undocumented, "ours and Heat's differ:\n" + "\n".join(undocumented)
    assert listed - found.keys() == set(), "these are no longer differences"


@pytest.mark.reference
def test_each_difference_from_heats_api_is_documented(cloud):
    """As an admin, who is shown the types that members are not. What is hidden is left out."""
    heat, found, shown = Heat(cloud.admin), {}, set()
    for name in send("GET", f"{heat.root}/resource_types", heat.headers).json["resource_types"]:
        if kind := CATALOGUE.get(name):
            reply = send("GET", f"{heat.root}/resource_types/{name}", heat.headers)
            assert reply.status == 200, reply.text
            found |= compared(name, types._properties(kind), types._attributes(kind), reply.json)
            shown.add(name)
    assert {"OS::Nova::Server", "OS::Keystone::User", "OS::Nova::Flavor"} <= shown
    require_documented(found, {each for each in documented() if each[0] in shown})


@pytest.fixture(scope="module")
def package():
    """Every type of the installed Heat's, hidden or not, whichever services there are."""
    if not (python := INSTALLED / "venvs" / "heat" / "bin" / "python").exists():
        pytest.skip("needs the reference cloud's Heat to be installed")
    script = Path(__file__).with_name("inside_heat.py")
    ran = subprocess.run([python, "-P", script], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


@pytest.mark.exhaustive
def test_each_difference_from_heats_package_is_documented(package):
    found = {}
    for name in CATALOGUE.keys() - RETIRED.keys():
        kind = CATALOGUE[name]
        attributes = kind.attributes or types._attributes(kind)
        found |= compared(name, kind.properties or {}, attributes, package[name])
        found |= {(name, key, "exists"): [True, False] for key in package[name]["unlisted"]}
    require_documented(found, documented())


@pytest.mark.exhaustive
def test_every_type_of_heats_package_is_known_for_what_it_is(package):
    assert {name: support_of(name).status for name in HEAT_TYPES} == {
        name: each["status"] for name, each in package.items()
    }
    assert {name for name in package if package[name]["does_nothing"]} == {
        *RETIRED,
        "OS::Heat::None",
    }
    for name in HEAT_TYPES.keys() - CATALOGUE.keys():
        properties, attributes = outlines()[name]
        assert {*properties} == package[name]["properties"].keys(), name
        assert attributes is None or {*attributes, "show"} == {*package[name]["attributes"]}, name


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


def test_what_is_called_deprecated_is_declared():
    assert all(name in CATALOGUE[kind].properties for kind, name in DEPRECATED_PROPERTIES)
    assert all(name in CATALOGUE[kind].attributes for kind, name in DEPRECATED_ATTRIBUTES)
