"""The founding bugs' steps, typed with Heat's own clients at `heatproof serve`."""

import os
import subprocess
from contextlib import nullcontext

import openstack as sdk
import pytest

from tests.clients import COMMAND
from tests.clients.conftest import command
from tests.support import wait_for
from tests.support.service import Served, register
from tests.support.stack import SCENARIOS

pytestmark = [pytest.mark.exhaustive, pytest.mark.shared]
WITH_PORT, ON_NETWORK = SCENARIOS / "server-with-port.yaml", SCENARIOS / "server-on-network.yaml"


@pytest.fixture(scope="module")
def served(cloud, tmp_path_factory):
    with Served(tmp_path_factory.mktemp("served"), cloud.environment(admin=True)) as served:
        register(cloud, served)
        yield served


@pytest.fixture
def stack(cloud, served, project, tmp_path):
    """`openstack stack …`. The stack `s` must be deletable, and must leave nothing."""
    other = project.api.create("network", "/networks", name="other")
    project.add_subnet(other, "other", "10.2.0.0/24")
    before = project.inventory().exact()
    # A real cloud is slow enough by itself for a cancel to arrive in time.
    slow = cloud.delay(2) if cloud.name == "local" else nullcontext()
    with slow, command(project.environment, tmp_path) as openstack:
        yield lambda line: openstack(f"stack {line}")
        openstack("stack delete --yes --wait s")
    assert project.inventory().exact() == before


def ending(stack):
    def status():
        shown = stack("show s --no-resolve-outputs -f value -c stack_status").strip()
        return not shown.endswith("IN_PROGRESS") and shown

    return wait_for(status, "the end")


def test_heat_1356084_a_new_server_takes_over_the_port(stack, project):
    stack(f"create --wait -t {WITH_PORT} --parameter user_data_format=SOFTWARE_CONFIG s")
    old = project.inventory().one("server")
    port = project.inventory().one("port", device_id=old["id"])
    stack("update --wait --existing --parameter image=cirros-alt s")
    new = project.inventory().one("server", status="ACTIVE")
    assert new["id"] != old["id"]
    assert (
        project.inventory().one("port", device_id=new["id"], fixed_ips=port["fixed_ips"])["id"]
        == port["id"]
    )
    assert new["id"] in stack("output show s server_id")


@pytest.mark.parametrize(
    ("template", "change"),
    [
        (WITH_PORT, "flavor=m1.small"),
        (ON_NETWORK, "flavor=m1.small"),
        (ON_NETWORK, "network=other"),
    ],
    ids=["mos_1570825_port", "mos_1570825_network", "heat_1693495"],
)
def test_a_cancel_restores_the_original(stack, project, template, change):
    stack(f"create --wait -t {template} s")
    original = project.inventory().exact()
    stack(f"update --existing --parameter {change} s")
    stack("cancel s")
    assert ending(stack) == "ROLLBACK_COMPLETE"
    assert project.inventory().exact() == original


def test_heat_1334514_a_killed_engine_finishes_replacing_a_volume(stack, served, project):
    stack(f"create --wait -t {SCENARIOS / 'boot-from-volume.json'} s")
    old = project.inventory().one("volume")
    stack("update --existing --parameter image=cirros-alt s")
    wait_for(lambda: list(project.inventory()["volume"]) != [old["id"]], "the new volume")
    served.kill()
    served.start()
    assert ending(stack) == "UPDATE_COMPLETE"
    now = project.inventory()
    assert now.one("volume")["volume_image_metadata"]["image_name"] == "cirros-alt"
    assert (
        now.one("volume")["attachments"][0]["server_id"] == now.one("server", status="ACTIVE")["id"]
    )


def test_the_heat_command_and_the_sdk(stack, project, tmp_path):
    def heat(*words):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **project.environment}
        return subprocess.check_output([COMMAND / "bin/heat", *words], env=environment, text=True)

    heat("stack-create", "--poll", "1", "-f", WITH_PORT, "s")
    old = project.inventory().one("server", status="ACTIVE")
    assert old["id"] in heat("resource-list", "s")
    login = {name.removeprefix("OS_").lower(): value for name, value in project.environment.items()}
    with sdk.connect(load_yaml_config=False, load_envvars=False, **login) as connection:
        shown = connection.update_stack(
            "s", template_file=str(WITH_PORT), wait=True, user_data="two"
        )
        new = project.inventory().one("server", status="ACTIVE")
        assert new["id"] != old["id"]
        assert new["id"] in [each["output_value"] for each in shown.outputs]
        assert {each.name for each in connection.orchestration.resources("s")} == {"port", "server"}
