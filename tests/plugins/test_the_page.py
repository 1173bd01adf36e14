"""docs/plugins.md, followed to the letter."""

import os
import site
import subprocess
import sys
import venv

import pytest

from heatproof.rig.checks import CHECKS
from tests.plugins.kit import COMMANDS, FILES, PAGE
from tests.support import ROOT

pytestmark = pytest.mark.local
HOW_TO = ("pyproject.toml", "acme.py", "test_acme.py", "office.yaml")


def test_the_how_to_is_under_60_lines():
    assert [*FILES] == [*HOW_TO, "test_queue.py"]
    assert sum(text.count("\n") for text in (COMMANDS, *map(FILES.get, HOW_TO))) < 60


def test_the_page_names_all_that_is_public():
    from heatproof import plugin
    from heatproof.plugin import testing

    assert [name for name in (*plugin.__all__, *testing.__all__) if name not in PAGE] == []


def environment_beside_this_one(folder):
    """A venv that sees this one's packages, so that the plug-in is installed only there."""
    venv.create(folder)
    [packages] = folder.glob("lib/*/site-packages")
    seen = [ROOT / "src", *site.getsitepackages(), *(p for p in sys.path if "site-packages" in p)]
    (packages / "beside.pth").write_text("\n".join(map(str, seen)))
    for name in ("pip", "pytest", "heatproof"):
        (script := folder / "bin" / name).write_text(
            f'#!/bin/sh\nexec "{folder}/bin/python" -P -m {name} "$@"\n'
        )
        script.chmod(0o755)
    return f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.exhaustive
def test_the_commands_install_test_and_use_it(project, cli, tmp_path):
    (folder := tmp_path / "acme").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for_pip = {k: v for k, v in os.environ.items() if not k.startswith(("OS_", "PYTEST_"))}
    variables = for_pip | cli.environment | {"HOME": os.environ["HOME"]}
    variables["PATH"] = environment_beside_this_one(tmp_path / "venv")
    printed, held = [], []
    for line in COMMANDS.splitlines():
        ran = subprocess.run(
            line.split(), cwd=folder, env=variables, capture_output=True, text=True
        )
        assert ran.returncode == 0, f"{line}\n{ran.stdout}\n{ran.stderr}"
        printed.append(ran.stdout)
        held.append([each["addresses"] for each in project.api.list("network", "/address-groups")])
    _, tested, described, validated, built, _ = printed
    assert f"{2 * len(CHECKS)} passed" in tested
    assert "addresses" in described and "is valid" in validated and "192.0.2.0/24" in built
    assert held[-2:] == [[["192.0.2.0/24"]], []]
