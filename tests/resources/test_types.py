"""`heatproof types`, and the page and the JSON Schema that come from the same declarations."""

import csv
import json

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft7Validator

from heatproof.cli.types import types
from heatproof.model.errors import BadInput
from heatproof.resources import reference
from heatproof.resources.base import ResourceType
from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.parser import parse
from heatproof.template.problems import Problems
from tests.support import ROOT, SHARED
from tests.template.test_corpus import HEAT_IS_SHALLOW


def printed(*arguments):
    result = CliRunner().invoke(types, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_page_is_not_stale():
    page = (ROOT / "docs" / "types.md").read_text()
    assert page == printed("--markdown"), "run: heatproof types --markdown > docs/types.md"


def test_every_type_is_listed_and_can_be_shown():
    assert [each["name"] for each in json.loads(printed("--json"))] == sorted(CATALOGUE)
    listing = printed()
    for name in CATALOGUE:
        assert name in listing
        assert printed(name).startswith(f"{name}\n")
        assert json.loads(printed(name, "--json"))["name"] == name


def test_a_type_says_what_a_change_does():
    port = json.loads(printed("OS::Quantum::Port", "--json"))
    network, name = port["properties"]["network"], port["properties"]["name"]
    assert (network["on_change"], network["old_names"]) == ("replace", ["network_id"])
    assert name["on_change"] == "update"
    assert "fixed_ips" in port["attributes"]
    rows = [line.split() for line in printed("OS::Nova::Server").splitlines()]
    assert ["flavor", "string", "depends"] in rows
    assert ["networks[].port", "string"] in rows


def test_every_type_that_decides_a_change_itself_says_how():
    deciding = {
        name
        for name, kind in CATALOGUE.items()
        for method in ("effect", "always_replaced")
        if getattr(type(kind), method) is not getattr(ResourceType, method)
    }
    deciding.remove("OS::Heat::UpdateWaitConditionHandle")  # It has no property to say it of.
    assert deciding == {name for name, _ in reference.DEPENDS}, "edit reference.DEPENDS"
    assert all(key in CATALOGUE[name].properties for name, key in reference.DEPENDS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("server", "did you mean 'OS::Nova::Server'"),
        ("OS::Neutron::Subent", "did you mean 'OS::Neutron::Subnet'"),
        ("OS::Zun::Container", "does not have Heat's type"),
        ("?", "`heatproof types` lists them"),
    ],
)
def test_an_unknown_type_gets_a_hint(name, message):
    with pytest.raises(BadInput, match=message):
        printed(name)


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(printed("--schema"))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def server(properties):
    return f"resources: {{s: {{type: OS::Nova::Server, properties: {{{properties}}}}}}}"


@pytest.mark.parametrize(
    ("text", "fine"),
    [
        (server("flavor: a, config_drive: 'True', networks: [{uuid: {get_param: n}}]"), True),
        (server("flavor: {if: [c, a, b]}, name: null"), True),
        ("resources: {r: {type: my.yaml, properties: {any: 1}}}", True),
        ("resources: {r: {type: OS::Nova::Server, external_id: a, properties: {}}}", True),
        ("outputs: {o: {value: a, label: b}}", True),
        (server("flavor: a, flavour: b"), False),
        (server("image: a"), False),
        (server("flavor: a, networks: n"), False),
        (server("flavor: a, networks: [{prot: p}]"), False),
        (server("flavor: a, user_data_format: COOKED"), False),
        (server("flavor: {get_parm: a}"), False),
        ("resources: {v: {type: OS::Cinder::Volume, properties: {size: 0}}}", False),
        ("resources: {r: {properties: {}}}", False),
        ("parameters: {p: {type: integer}}", False),
        ("outputs: {o: {description: a}}", False),
        ("resource: {}", False),
        ("heat_template_version: zed", False),
    ],
)
def test_the_schema_tells_right_from_wrong(editor, text, fine):
    assert editor.is_valid({"heat_template_version": "rocky", **yaml.safe_load(text)}) is fine


@pytest.mark.shared
@pytest.mark.parametrize("step", [10, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_the_schema_accepts_the_valid_public_templates(editor, step):
    with (SHARED / "corpus" / "verdicts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    valid = sorted({row["path"] for row in rows if row["verdict"] == "valid"} - {*HEAT_IS_SHALLOW})
    assert len(valid) > 250
    underlined = {}
    for path in valid[::step]:
        text = (SHARED / "corpus" / path).read_text(encoding="utf-8")
        for error in editor.iter_errors(parse(path, text, Problems()).plain()):
            underlined[path] = error.json_path
    assert underlined == {}
