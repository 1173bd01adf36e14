"""The background process, its command line, and the faults that need a network."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import openstack
import pytest
from click.testing import CliRunner

from heatproof.cli.cloud import cloud as command
from heatproof.cloud import control
from heatproof.model.errors import BadInput, HeatproofError
from tests.support import wait_for
from tests.support.api import Api


class Home:
    def __init__(self, path):
        self.path, self.directory = path, path / "cloud"

    def run(self, line, *more):
        arguments, environment = [*line.split(), *more], {"HEATPROOF_HOME": str(self.path)}
        return CliRunner().invoke(command, arguments, env=environment, catch_exceptions=False)

    def json(self, line):
        return json.loads(self.run(line, "--json").stdout)

    def api(self):
        return Api(self.json("env"))


@pytest.fixture
def home(tmp_path):
    yield Home(tmp_path)
    control.stop(tmp_path / "cloud")


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("up"))
    home.run("up")
    yield home
    home.run("down")


def test_up_down_and_purge(home):
    assert home.run("status").exit_code == 1
    with pytest.raises(HeatproofError, match="heatproof cloud up"):
        home.run("env")
    assert home.json("up") == home.json("up")
    assert "export OS_USERNAME=admin\n" in home.run("env --admin").output
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in home.directory.iterdir())
    login = home.json("env")
    home.api().create("network", "/networks", name="kept")
    home.run("down")
    assert home.json("status") == {"status": "down"}
    home.run("up")
    assert Api(login).list("network", "/networks", name="kept")
    home.run("down --purge")
    home.run("up")
    assert not home.api().list("network", "/networks", name="kept")


def test_racing_starts_give_one_cloud(home):
    code = "import sys, pathlib; from heatproof.cloud import control; "
    code += "print(control.start(pathlib.Path(sys.argv[1])))"

    def start(_):  # This returns only if the cloud does not hold on to the pipe.
        return subprocess.check_output([sys.executable, "-c", code, home.directory], text=True)

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(start, range(3))) == {f"{control.find(home.directory)}\n"}


def test_a_killed_cloud_comes_back_whole_even_if_its_port_is_taken(home):
    running = control.start(home.directory)
    home.run("delay 3600")
    path = f"/volumes/{home.api().create('volume', '/volumes', size=1)['id']}"
    os.kill(running.pid, signal.SIGKILL)
    wait_for(lambda: control.find(home.directory) is None, "the cloud to die")
    with socket.create_server(("127.0.0.1", int(running.url.rpartition(":")[2]))):
        assert control.start(home.directory).url != running.url
    assert home.api().get("volume", path)["volume"]["status"] == "creating"
    home.run("delay 0")
    assert home.api().wait_for_status("volume", path, "available")


def test_a_damaged_file_is_named(home):
    home.directory.mkdir()
    (home.directory / control.DATABASE).write_text("not a database" * 100)
    with pytest.raises(HeatproofError, match=r"cannot read .*cloud\.db.*--purge"):
        home.run("up")


@pytest.mark.parametrize(
    ("fault", "status", "made"),
    [
        ("lose-request", None, 0),
        ("lose-reply", None, 1),
        ("late-request --seconds 0.01", 201, 1),
        ("late-reply --seconds 0.01", 201, 1),
        ("double-request", 201, 2),
        ("error-before --status 503", 503, 0),
        ("error-after", 500, 1),
        ("refuse --status 403 --text no", 403, 0),
        ("expire-tokens", 401, 0),
    ],
)
def test_a_fault_strikes_the_matching_request_once(up, fault, status, made):
    api, body = up.api(), {"network": {"name": fault}}
    up.run("fault clear")
    up.run(f"fault add {fault} --service network --method post --path /networks")
    api.create("network", "/routers")
    try:
        answered = api.request("network", "POST", "/networks", body).status
    except ConnectionError:
        answered = None
    api.log_in()
    assert (answered, len(api.list("network", "/networks", name=fault))) == (status, made)
    assert api.request("network", "POST", "/networks", body).status == 201
    assert [row["hits"] for row in up.json("fault list")] == [1]


def test_a_late_request_lands_after_its_client_has_left(up):
    api = up.api()
    up.run("fault clear")
    up.run("fault add late-request --method post --path /networks --seconds 0.2")
    with closing(HTTPConnection(up.json("status")["url"].removeprefix("http://"))) as connection:
        body = json.dumps({"network": {"name": "late"}})
        connection.request("POST", "/network/v2.0/networks", body, {"X-Auth-Token": api.token})
        wait_for(lambda: up.json("fault list")[0]["hits"], "the fault to strike")
    assert wait_for(lambda: api.list("network", "/networks", name="late"), "the network")


def test_a_fault_on_everything_can_still_be_cleared(up):
    api = up.api()
    added = up.json("fault add error-before --probability 1")
    assert [api.request("image", "GET", "/images").status for _ in range(3)] == [500] * 3
    up.run(f"fault clear {added['id']}")
    assert api.request("image", "GET", "/images").status == 200


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fault add refuse --status 200", "200 is not an HTTP error status"),
        ("fault add fail-build --path x", "takes no path"),
        ("fault add refuse --path /ports?name=a", "without the query"),
        ("fault add refuse --project nobody", "project: nobody"),
        ("fault add refuse --probability nan", "--probability must be a number from 0 to 1"),
        ("fault add late-reply --seconds -1", "--seconds must be a number"),
        ("fault clear 0", "fault: 0"),
        ("delay -1", "the delay must be a number from 0"),
        ("delay inf", "the delay must be a number from 0"),
        ("set token-lifetime 0", "token-lifetime must be a number from 1"),
        ("set soft-delete perhaps", "must be on or off"),
    ],
)
def test_bad_input_is_refused(up, line, cause):
    with pytest.raises(BadInput, match=cause):
        up.run(line)


def test_a_fault_for_one_project_shows_in_the_status_until_it_is_spent(up):
    member, admin = up.api(), Api(up.json("env --admin"))
    up.run("fault clear")
    up.run("fault add refuse --project demo --status 429")
    assert admin.request("image", "GET", "/images").status == 200
    assert f"refuse 429  any in project {member.project_id}" in up.run("status").output
    assert member.request("image", "GET", "/images").status == 429
    assert up.json("status")["faults"] == []


def test_env_names_what_is_left_of_another_login(up, monkeypatch):
    monkeypatch.setenv("OS_CLOUD", "production")
    result = up.run("env")
    assert "unset OS_CLOUD" in result.stderr
    assert all(line.startswith("export OS_") for line in result.stdout.splitlines())


def test_settings(up):
    assert up.json("set soft-delete on")["soft_delete"] is True
    up.run("set soft-delete off")
    up.run("set token-lifetime 7200")
    assert "tokens last 7200 s, and soft delete is off" in up.run("status").output


@pytest.mark.filterwarnings("ignore")  # The SDK warns about its own deprecations.
def test_openstacksdk_builds_a_server(up):
    names = (
        "auth_url",
        "username",
        "password",
        "project_name",
        "user_domain_name",
        "project_domain_name",
    )
    login = {name: up.json("env")[f"OS_{name.upper()}"] for name in names}
    with openstack.connect(load_envvars=False, load_yaml_config=False, **login) as sdk:
        up.run("fault add fail-build --text broken")
        server = sdk.compute.create_server(
            name="vm",
            image_id=sdk.image.find_image("cirros").id,
            flavor_id=sdk.compute.find_flavor("m1.tiny").id,
            networks=[{"uuid": sdk.network.find_network("private").id}],
        )
        failed = sdk.compute.wait_for_server(server, "ERROR", failures=[], interval=0.05)
        assert failed.fault["message"] == "broken"
        volume = sdk.block_storage.create_volume(size=1)
        assert volume.id in [each.id for each in sdk.block_storage.volumes()]
