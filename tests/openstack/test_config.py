"""Reading clouds.yaml and OS_*. Nothing here sends a request."""

import os
import subprocess
import sys

import pytest

from heatproof.openstack.aiohttp_transport import Tls
from heatproof.openstack.config import is_configured, read_settings
from heatproof.openstack.errors import BadCloudConfig
from heatproof.openstack.login import PasswordLogin
from heatproof.openstack.sdk import load_settings
from heatproof.openstack.settings import os_options

OPENRC = {
    "OS_AUTH_URL": "https://cloud.example/v3",
    "OS_USERNAME": "ann",
    "OS_PASSWORD": "s3{cret}",
    "OS_PROJECT_NAME": "shop",
    "OS_USER_DOMAIN_NAME": "Default",
    "OS_PROJECT_DOMAIN_ID": "default",
    "OS_REGION_NAME": "north",
    "OS_INTERFACE": "internal",
    "OS_CACERT": "~/ca.pem",
    "OS_API_TIMEOUT": "7.5",
    "OS_BLOCK_STORAGE_ENDPOINT_OVERRIDE": "https://disks.example",
}
CLOUDS_YAML = """
clouds:
  work:
    auth: {auth_url: "https://cloud.example", username: ann, project_name: shop}
    regions: [north, south]
    compute_interface: admin
    volume_endpoint_override: https://disks.example
    api_timeout: 9
    verify: false
    cert: /client.pem
    key: /client.key
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "clouds.yaml").write_text(CLOUDS_YAML)
    (tmp_path / "secure.yaml").write_text("clouds: {work: {auth: {password: s3cret}}}")
    return {
        "OS_CLIENT_CONFIG_FILE": str(tmp_path / "clouds.yaml"),
        "OS_CLIENT_SECURE_FILE": str(tmp_path / "secure.yaml"),
    }


def test_only_a_login_variable_chooses_a_cloud(monkeypatch):
    monkeypatch.setattr(os, "environ", {"OS_REGION_NAME": "north", "OS_CLOUD": ""})
    assert not is_configured(None)
    assert is_configured("work")
    os.environ["OS_USERNAME"] = "ann"
    assert is_configured(None)


def test_the_short_way_reads_an_openrc_as_the_sdk_does():
    short, full = read_settings(None, OPENRC), load_settings(None, os_options(OPENRC))
    assert isinstance(short.login, PasswordLogin)
    assert (short.tls, short.request_timeout_s) == (full.tls, full.request_timeout_s)
    assert short.endpoints.overrides == full.endpoints.overrides != {}
    assert short.endpoints.region_of("compute") == full.endpoints.region_of("compute") == "north"
    assert short.endpoints.interfaces_of("image") == full.endpoints.interfaces_of("image")
    assert "s3" not in repr(short) + repr(full)


@pytest.mark.parametrize("extra", [{"OS_CERT": "/me.pem"}, {"OS_AUTH_URL": "https://c.example"}])
def test_anything_unusual_is_left_to_the_sdk(extra):
    assert not isinstance(read_settings(None, OPENRC | extra).login, PasswordLogin)


def test_an_openrc_login_does_not_import_the_sdk():
    script = (
        "import os, sys, heatproof.openstack.client, heatproof.openstack.config as config\n"
        "config.read_settings(None, os.environ)\n"
        "print({'openstack', 'keystoneauth1', 'requests'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=OPENRC) == b"set()\n"


def test_a_named_cloud_is_read_from_its_files(files):
    settings = read_settings("work", files)
    assert settings.endpoints.region == "north"
    assert settings.endpoints.interfaces_of("compute") == ("admin",)
    assert settings.endpoints.interfaces_of("network") == ("public",)
    assert settings.endpoints.overrides == {"volume": "https://disks.example"}
    assert settings.tls == Tls(False, None, "/client.pem", "/client.key")
    assert settings.request_timeout_s == 9


def test_variables_win_over_the_file(files):
    variables = {"OS_CLOUD": "work", "OS_REGION_NAME": "south", "OS_AUTH_URL": "https://b.example"}
    settings = read_settings(None, files | variables)
    assert (settings.endpoints.region, settings.login.auth_url) == ("south", "https://b.example")


@pytest.mark.parametrize(("variables", "cause"), [
    ({"OS_CLOUD": "play"}, "has no cloud 'play'"),
    ({"OS_CLOUD": "work", "OS_REGION_NAME": "west"}, "west"),
    ({"OS_USERNAME": "ann", "OS_PASSWORD": "s3cret"}, "auth_url"),
    (OPENRC | {"OS_PASSWORD": ""}, "password"),
    (OPENRC | {"OS_AUTH_TYPE": "magic"}, "magic"),
    ({"OS_AUTH_TYPE": "none"}, "no Keystone project"),
    (OPENRC | {"OS_API_TIMEOUT": "-1"}, "OS_API_TIMEOUT"),
])  # fmt: skip
def test_bad_settings_are_named(files, variables, cause):
    with pytest.raises(BadCloudConfig, match=cause):
        read_settings(None, files | variables)


def test_a_broken_file_is_located_but_not_quoted(files, tmp_path):
    (tmp_path / "secure.yaml").write_text("clouds:\n  work: {password: s3cret: x}\n")
    with pytest.raises(BadCloudConfig, match=r"secure\.yaml:2 is not valid YAML$"):
        read_settings("work", files)
