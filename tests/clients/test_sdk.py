"""openstacksdk's cloud layer, which Ansible's modules are built on."""

import openstack
import pytest

pytestmark = [
    pytest.mark.local,
    pytest.mark.exhaustive,
    pytest.mark.filterwarnings("ignore::openstack.warnings.OpenStackDeprecationWarning"),
]


@pytest.fixture
def sdk(project):
    login = {name[3:].lower(): value for name, value in project.environment.items()}
    with openstack.connect(load_yaml_config=False, load_envvars=False, **login) as connection:
        yield connection


def test_a_server_with_a_floating_ip_and_a_volume(project, sdk):
    before = project.inventory().ids()
    group = sdk.create_security_group("web", "For the web")
    sdk.create_security_group_rule(group.id, 80, 80, "tcp")
    wanted = {"image": "cirros", "flavor": sdk.get_flavor_by_ram(512), "network": "private"}
    server = sdk.create_server("web", security_groups=["web"], auto_ip=True, wait=True, **wanted)
    [floating_ip] = sdk.list_floating_ips()
    assert server.status == "ACTIVE"
    assert sdk.get_server("web").public_v4 == floating_ip.floating_ip_address
    assert [each["name"] for each in sdk.list_server_security_groups(server)] == ["web"]

    volume = sdk.create_volume(1, name="data")
    assert sdk.attach_volume(server, volume)["device"].startswith("/dev/")
    assert [each.id for each in sdk.get_volumes(server)] == [volume.id]
    sdk.detach_volume(server, sdk.get_volume("data"))
    assert sdk.delete_volume("data")
    assert sdk.delete_server("web", wait=True, delete_ips=True)
    assert sdk.delete_security_group("web")
    assert project.inventory().ids() == before


def test_a_server_on_a_volume_from_an_uploaded_image(sdk, tmp_path):
    (tmp_path / "up").write_bytes(b"disk" * 1000)
    formats = {"disk_format": "raw", "container_format": "bare"}
    image = sdk.create_image("mine", filename=str(tmp_path / "up"), wait=True, **formats)
    sdk.download_image("mine", output_path=str(tmp_path / "down"))
    assert (tmp_path / "down").read_bytes() == b"disk" * 1000
    root = {"boot_from_volume": True, "volume_size": 1, "terminate_volume": True}
    server = sdk.create_server("db", image, "m1.tiny", auto_ip=False, wait=True, **root)
    assert [volume.is_bootable for volume in sdk.get_volumes(server)] == [True]
    assert sdk.delete_server("db", wait=True) and sdk.delete_image("mine", wait=True)


def test_pages_are_followed(sdk):
    network_id = sdk.get_network("private").id
    made = sdk.network.create_ports([{"network_id": network_id, "name": n} for n in "cadbe"])
    assert len(list(made)) == 5
    listed = sdk.network.ports(device_owner="", limit=2, sort_key="name", sort_dir="desc")
    assert "".join(port.name for port in listed) == "edcba"


def test_a_project_can_be_cleaned_up(project, sdk):
    sdk.create_server("web", "cirros", "m1.tiny", auto_ip=True, wait=True)
    sdk.create_volume_snapshot(sdk.create_volume(1).id)
    sdk.project_cleanup(dry_run=False)
    assert project.inventory().counts() == {"keypair": 1}
