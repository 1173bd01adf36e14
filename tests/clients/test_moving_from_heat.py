"""Heat builds public templates from its own client. Each is imported, updated and deleted."""

import re
import shlex

import pytest
import yaml

from tests.clients.conftest import command
from tests.e2e.test_build import CORPUS, table
from tests.support import ROOT
from tests.support.cli import Cli
from tests.support.heats import heat_of
from tests.support.proxy import FaultProxy
from tests.support.stack import SCENARIOS

pytestmark = [pytest.mark.exhaustive, pytest.mark.shared, pytest.mark.reference]
THREE_TIER = {"path": SCENARIOS / "three-tier.yaml", "env": "", "parameters": "{}"}
ROWS = [THREE_TIER, *table("deploys.tsv")[:20]]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """Three tiers outlast the usual bound on a busy machine."""
    for module in ("tests.support", "tests.support.cli"):
        monkeypatch.setattr(f"{module}.PATIENCE_S", 1200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("member")


@pytest.fixture(scope="module")
def client(home, folder):
    with command(home.environment, folder) as openstack:
        yield openstack


def numbered(value):
    """An output that is keyed by a scaling group's members, as they are named after an import."""
    is_map = isinstance(value, dict)
    return {str(n): each for n, each in enumerate(value.values())} if is_map else value


def with_one_more_group(path, into):
    """A copy of the template's folder, in which it also has a security group."""
    for each in path.parent.iterdir():
        if each != path:
            (into / each.name).symlink_to(each)
    template = yaml.safe_load(path.read_text())
    section, key = ("Resources", "Type") if "Resources" in template else ("resources", "type")
    template[section] = (template.get(section) or {}) | {
        "added": {key: "OS::Neutron::SecurityGroup"}
    }
    (into / path.name).write_text(yaml.safe_dump(template, sort_keys=False))
    return into / path.name


@pytest.mark.parametrize("row", ROWS, ids=lambda row: str(row["path"]).rpartition("/")[2])
def test_what_heat_built_is_imported_updated_and_deleted(row, request, home, client, tmp_path):
    home.api.log_in()
    heat, empty, template = heat_of(request, home.api), home.inventory(), CORPUS / row["path"]
    given = [word for name in row["env"].split(",") if name for word in ("-e", CORPUS / name)]
    # As the last file, so that they win over the row's own files in Heat too.
    (values := tmp_path / "values.env").write_text(f'{{"parameters": {row["parameters"]}}}')
    given += ["-e", values]
    name = f"s{ROWS.index(row)}"
    client(f"stack create {shlex.join(map(str, ['-t', template, *given]))} {name}")
    path = heat.path_of(name)
    heat.wait(path, "CREATE_COMPLETE")
    built, outputs = home.inventory(), heat.outputs(path)

    with FaultProxy(home) as proxy, Cli(tmp_path / "user", proxy.environment) as cli:
        told = cli.run("import", name, *given, "--abandon", "--yes", "--json").json
        notes = [note for note in told["notes"] if not note["text"].startswith("its URLs lead")]
        assert (told["status"], notes) == ("ADOPT_COMPLETE", [])
        assert name not in heat.names()
        shown = cli.run("show", name, "--json").json["outputs"]
        differing = {
            k: (v, shown[k]) for k, v in outputs.items() if shown[k] not in (v, numbered(v))
        }
        for own in (["--existing"], ["-t", template, *given]):
            plan = cli.run("plan", name, *own, "--json").json
            assert {each["action"] for each in plan["resources"]} <= {"unchanged"}
        drift = cli.run("drift", name, status=None)
        assert (proxy.writes, home.inventory().exact()) == ([], built.exact())

        changed = ["-Pweb_count=6", "-Papp_count=3"] * (row is THREE_TIER)
        cli.run("up", name, "-t", with_one_more_group(template, tmp_path), *given, *changed, "-y")
        updated = home.inventory()
        new, lost = (updated - built).counts(), (built - updated).counts()
        moved = dict.fromkeys(("server", "volume", "port"), 1) if changed else {}
        assert (new, lost) == (moved | {"security_group": 1, "security_group_rule": 2}, moved)
        cli.run("down", name, "--yes")
    assert (home.inventory().exact(), differing) == (empty.exact(), {})
    assert drift.status == 0, drift


def test_the_way_back_in_the_how_to(request, home, client, folder):
    home.api.log_in()
    heat, empty = heat_of(request, home.api), home.inventory().exact()
    page = (ROOT / "docs/moving-from-heat.md").read_text().partition("## Going back")[2]
    with Cli(folder, home.environment) as cli:
        cli.run("up", "shop", "-t", SCENARIOS / "node.yaml", "--yes")
        built = home.inventory().exact()
        for program, line in re.findall(r"^\$ (heatproof|openstack) (.*)", page, re.M):
            cli.run(*shlex.split(line)) if program == "heatproof" else client(line)
        assert cli.run("list", "--json").json == []
    heat.wait(path := heat.path_of("shop"), "ADOPT_COMPLETE")
    assert home.inventory().exact() == built
    heat.delete(path)
    assert home.inventory().exact() == empty
