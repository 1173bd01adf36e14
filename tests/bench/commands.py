"""The rows that time whole commands, on the reference cloud."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.bench import report, templates
from tests.bench.engines import quiet
from tests.clients import COMMAND, opentofu
from tests.support import SHARED
from tests.support.cli import EXECUTABLE
from tests.support.clouds import ReferenceCloud

_TYPICAL = SHARED / "corpus/openstack-heat-templates/hot/servers_in_new_neutron_net.yaml"
_NODES = """
heat_template_version: 2018-08-31
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties: {count: 10, resource_def: {type: node.yaml}}
"""


def _timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _runner(folder):
    login = ReferenceCloud(exclusive=False).environment()
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **login}

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run, login


async def validate(runs):
    ours = (EXECUTABLE, "validate", "-t", _TYPICAL)
    theirs = (COMMAND / "bin/openstack", "orchestration", "template", "validate", "-t", _TYPICAL)
    with tempfile.TemporaryDirectory() as folder:
        run, _ = _runner(folder)
        times = [(_timed(run, *ours), _timed(run, *theirs)) for _ in range(1 + 3 * runs)]
    report.faster("`validate`, whole process", *zip(*times[1:], strict=True), 5, who="`openstack`")


@contextmanager
def _cinder_as_volumev3():
    """The provider knows it by no other name."""
    admin = ReferenceCloud(exclusive=False).admin
    service = admin.create("identity", "/services", type="volumev3", name="cinderv3")
    try:
        fields = {"service_id": service["id"], "region_id": "RegionOne", "interface": "public"}
        admin.create("identity", "/endpoints", url=admin.root("volume"), **fields)
        yield
    finally:
        admin.delete("identity", f"/services/{service['id']}")


async def tofu(runs):
    steps = {
        "create": (("up", "nodes", "-t", "nodes.yaml"), "apply"),
        "no-op update": (("up", "nodes", "-t", "nodes.yaml"), "apply"),
        "delete": (("down", "nodes"), "destroy"),
    }
    with tempfile.TemporaryDirectory() as name, _cinder_as_volumev3():
        run, login = _runner(folder := Path(name))
        (folder / "nodes.yaml").write_text(_NODES)
        (folder / "node.yaml").symlink_to(templates.SCENARIOS / "node.yaml")
        peer = opentofu.prepare(folder, Path(__file__).with_name("nodes.tf"), login)
        ours, theirs = {step: [] for step in steps}, {step: [] for step in steps}
        for _ in range(runs):
            for step, (command, _) in steps.items():
                await quiet()
                ours[step].append(_timed(run, EXECUTABLE, *command, "--yes"))
            for step, (_, verb) in steps.items():
                await quiet()
                theirs[step].append(_timed(peer, verb, "-auto-approve"))
    for step in steps:
        beside = f"OpenTofu: {report.spread(theirs[step], 's')}"
        report.row(f"Ten of `node.yaml`: {step}", report.spread(ours[step], "s"), beside)


ROWS = (validate, tofu)
