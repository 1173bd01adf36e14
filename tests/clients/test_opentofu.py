"""OpenTofu with the OpenStack provider: apply, plan, change and destroy."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.clients import TOFU

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

PATIENCE_S = 900  # The provider sleeps for seconds before it looks at anything that it has made.


@pytest.fixture
def tofu(project, tmp_path):
    """Runs it on `main.tf`, with a mirror as its only source of providers."""
    provider = next(TOFU.glob("plugins/*/*/openstack"), None)
    if not provider or not (TOFU / "bin/tofu").exists():
        pytest.skip("OpenTofu or its provider is absent; `make test-clients` installs them")
    shutil.copytree(
        provider, tmp_path / "mirror/mirror.test/local/openstack", copy_function=os.symlink
    )
    settings = tmp_path / "tofurc"
    settings.write_text(
        f'provider_installation {{\n  filesystem_mirror {{ path = "{tmp_path}/mirror" }}\n}}\n'
    )
    shutil.copy(Path(__file__).with_name("main.tf"), tmp_path)
    (tmp_path / "disk.raw").write_bytes(b"disk" * 1000)
    environment = {
        "HOME": str(tmp_path),
        "TF_CLI_CONFIG_FILE": str(settings),
        **project.environment,
    }

    def run(*arguments):
        done = subprocess.run(
            [TOFU / "bin/tofu", *arguments, "-no-color", "-input=false"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr

    run("init")
    return run


def test_a_configuration_from_apply_to_destroy(project, tofu):
    before = project.inventory()
    tofu("apply", "-auto-approve")
    tofu("plan", "-detailed-exitcode")
    built = project.inventory() - before
    server = built.one("server", name="web", status="ACTIVE")
    port = built.one("port", name="nic", device_id=server["id"])
    assert built.one("floatingip")["port_id"] == port["id"]
    assert built.one("volume", status="in-use")["attachments"][0]["server_id"] == server["id"]
    assert built.one("server_group")["members"] == [server["id"]]

    tofu("apply", "-auto-approve", "-var=changed=true")
    tofu("plan", "-detailed-exitcode", "-var=changed=true")
    changed = project.inventory() - before
    resized = changed.one("server", id=server["id"], name="web-2", status="ACTIVE")
    assert resized["flavor"]["original_name"] == "m1.small"
    assert changed.one("volume", name="spare")["size"] == 2
    assert changed.one("security_group_rule", protocol="tcp")["port_range_max"] == 81

    tofu("destroy", "-auto-approve", "-var=changed=true")
    assert project.inventory().exact() == before.exact()
    assert not project.api.list("image", "/images", owner=project.id)
