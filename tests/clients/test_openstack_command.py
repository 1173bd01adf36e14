"""A day's work with the `openstack` command, as a member and as an operator."""

import json

import pytest

from tests.support import wait_for
from tests.support.api import send
from tests.support.project import PUBLIC_KEY

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

BOOT = "server create --image cirros --flavor m1.tiny --network private --wait"


def reaches(openstack, kind, name, status):
    wait_for(lambda: openstack.json(f"{kind} show {name}")["status"] == status, f"{name} {status}")


def test_images(openstack, tmp_path):
    (tmp_path / "up").write_bytes(b"disk" * 1000)
    made = openstack.json(f"image create --file {tmp_path}/up --disk-format raw --tag a mine")
    openstack("image set --property os_distro=debian --min-ram 64 mine")
    shown = openstack.json("image show mine")
    assert (shown["status"], shown["size"], shown["min_ram"]) == ("active", 4000, 64)
    assert openstack.column("image list --tag a --long", "ID") == [made["id"]]
    openstack(f"image save --file {tmp_path}/down mine")
    assert (tmp_path / "down").read_bytes() == b"disk" * 1000
    openstack("image unset --property os_distro --tag a mine")
    openstack("image delete mine")
    assert "mine" not in openstack.column("image list --sort name:asc")


def test_networks(home, openstack):
    before = home.inventory().ids()
    openstack("network create --tag day --mtu 1400 net")
    openstack(
        "subnet create --network net --subnet-range 10.1.0.0/24 --dns-nameserver 192.0.2.1 v4"
    )
    slaac = "--ip-version 6 --ipv6-ra-mode slaac --ipv6-address-mode slaac"
    openstack(f"subnet create --network net --subnet-range fd00::/64 {slaac} v6")
    openstack("router create --external-gateway public edge")
    openstack("router add subnet edge v4")
    route = "--route destination=192.0.2.0/24,gateway=10.1.0.9"
    assert len(openstack.json(f"router add route {route} edge")["routes"]) == 1
    group_id = openstack.json("security group create web")["id"]
    openstack("security group rule create --protocol tcp --dst-port 80:81 web")
    openstack("port create --network net --security-group web --tag day nic")
    openstack("port set --allowed-address ip-address=10.1.0.200 nic")
    address = openstack.json("floating ip create public")["floating_ip_address"]
    openstack(f"floating ip set --port nic {address}")

    assert openstack.column("network list --tags day --long") == ["net"]
    assert openstack.column("network list --external") == ["public"]
    assert sorted(openstack.column("subnet list --network net --long")) == ["v4", "v6"]
    assert openstack.column(f"port list --security-group {group_id} --long") == ["nic"]
    assert len(openstack.json("port show nic")["fixed_ips"]) == 2
    assert len(openstack.json("router show edge")["interfaces_info"]) == 1
    assert "edge" in openstack.column("router list --long")
    assert "80:81" in openstack.column("security group rule list --ingress web", "Port Range")
    assert openstack.column("floating ip list --port nic --long", "Status") == ["ACTIVE"]
    assert "in use" in openstack.refused("network delete net")

    openstack(f"floating ip unset --port {address}")
    openstack(f"router remove route {route} edge")
    openstack("router remove subnet edge v4")
    openstack(f"floating ip delete {address}")
    openstack("router unset --external-gateway edge")
    for kind, name in [
        ("port", "nic"),
        ("router", "edge"),
        ("network", "net"),
        ("security group", "web"),
    ]:
        openstack(f"{kind} delete {name}")
    assert home.inventory().ids() == before


def test_network_extensions(home, openstack, admin):
    openstack("address scope create scope")
    openstack("subnet pool create --address-scope scope --pool-prefix 10.8.0.0/16 pool")
    admin("network qos policy create slow")
    admin("network qos rule create --type bandwidth-limit --max-kbps 100 --egress slow")
    share = f"--action access_as_shared --target-project {home.id}"
    admin(f"network rbac create --type qos_policy {share} slow")
    openstack("network create --qos-policy slow lab")
    subnet = openstack.json("subnet create --network lab --subnet-pool pool --prefix-length 24 lab")
    assert subnet["cidr"] == "10.8.0.0/24"
    assert openstack.column("network qos rule list slow", "Max Kbps") == [100]
    assert admin.json("ip availability show lab")["total_ips"] == 253

    parent = openstack.json("port create --network private parent")
    openstack("port create --network lab child")
    openstack("network trunk create --parent-port parent trunk")
    openstack(
        "network trunk set --subport port=child,segmentation-type=vlan,segmentation-id=7 trunk"
    )
    assert openstack.column("network subport list --trunk trunk", "Segmentation ID") == [7]
    address = openstack.json("floating ip create public")["floating_ip_address"]
    openstack(
        "floating ip port forwarding create --port parent --protocol tcp "
        f"--internal-ip-address {parent['fixed_ips'][0]['ip_address']} "
        f"--internal-protocol-port 22 --external-protocol-port 2222 {address}"
    )
    assert openstack.column(f"floating ip port forwarding list {address}", "External Port") == [
        2222
    ]

    openstack(f"floating ip delete {address}")
    openstack("network trunk delete trunk")
    openstack("port delete parent child")
    openstack("network delete lab")
    openstack("subnet pool delete pool")
    openstack("address scope delete scope")
    admin("network qos policy delete slow")


def test_servers(home, openstack, tmp_path):
    before = home.inventory().ids()
    (tmp_path / "key.pub").write_text(PUBLIC_KEY)
    openstack(f"keypair create --public-key {tmp_path}/key.pub key")
    assert "PRIVATE KEY" in openstack("keypair create generated")
    group = openstack.json("server group create --policy anti-affinity apart")["id"]
    made = openstack.json(f"{BOOT} --key-name key --hint group={group} --property a=b --tag t web")
    assert (made["status"], made["key_name"]) == ("ACTIVE", "key")
    assert openstack.column("server list --long --tags t", "Image Name") == ["cirros"]
    address = openstack.json("floating ip create public")["floating_ip_address"]
    openstack(f"server add floating ip web {address}")
    assert address in openstack.json("server show web")["addresses"]["private"]

    for verb, status in [
        ("stop", "SHUTOFF"),
        ("start", "ACTIVE"),
        ("suspend", "SUSPENDED"),
        ("resume", "ACTIVE"),
    ]:
        openstack(f"server {verb} web")
        reaches(openstack, "server", "web", status)
    openstack("server reboot --hard --wait web")
    openstack("server resize --flavor m1.small --wait web")
    openstack("server resize confirm web")
    reaches(openstack, "server", "web", "ACTIVE")
    openstack("server rebuild --image cirros-alt --wait web")
    shown = openstack.json("server show web")
    assert "cirros-alt" in str(shown["image"]) and "m1.small" in str(shown["flavor"])
    assert openstack("console log show --lines 5 web").strip()
    events = openstack.json("server event list --long web")
    assert {"create", "stop", "start", "resize", "rebuild"} <= {e["Action"] for e in events}
    assert openstack.json(f"server event show web {events[0]['Request ID']}")["action"] == "rebuild"

    openstack("server lock --reason busy web")
    assert "locked" in openstack.refused("server delete web")
    openstack("server unlock web")
    openstack("server delete --wait web")
    openstack(f"floating ip delete {address}")
    openstack("keypair delete key generated")
    openstack("server group delete apart")
    assert home.inventory().ids() == before


def test_volumes(openstack):
    openstack("volume create --size 1 --property a=b data")
    reaches(openstack, "volume", "data", "available")
    openstack("volume snapshot create --volume data snap")
    reaches(openstack, "volume snapshot", "snap", "available")
    openstack("volume create --snapshot snap copy")
    openstack("volume backup create --name safe data")
    reaches(openstack, "volume backup", "safe", "available")
    reaches(openstack, "volume", "copy", "available")
    openstack("volume backup restore --force safe copy")
    reaches(openstack, "volume backup", "safe", "available")
    openstack("volume set --size 2 data")
    assert openstack.column("volume snapshot list --long") == ["snap"]
    assert openstack.column("volume backup list --long") == ["safe"]
    assert "__DEFAULT__" in openstack.column("volume type list")

    [copy] = set(openstack.column("volume list --long", "ID")) - {
        openstack.json("volume snapshot show snap")["volume_id"]
    }
    openstack(f"{BOOT} holder")
    openstack(f"server add volume holder {copy}")
    reaches(openstack, "volume", copy, "in-use")
    assert openstack.column("server volume list holder", "Volume ID") == [copy]
    openstack(f"server remove volume holder {copy}")
    reaches(openstack, "volume", copy, "available")
    assert sorted(openstack.column("volume list", "Size")) == [1, 2]

    openstack("server delete --wait holder")
    openstack("volume backup delete safe")
    openstack("volume snapshot delete snap")
    wait_for(lambda: not openstack.json("volume snapshot list"), "the snapshot to go")
    openstack(f"volume delete {' '.join(openstack.column('volume list', 'ID'))}")
    wait_for(lambda: not openstack.json("volume list"), "the volumes to go")


def test_quotas(home, openstack, admin):
    def limits(options=""):
        return {row["Resource"]: row for row in openstack.json(f"quota show {options}")}

    admin(f"quota set --instances 7 --volumes 8 --networks 9 {home.name}")
    shown = limits("--usage")
    assert [shown[name]["Limit"] for name in ("instances", "volumes", "networks")] == [7, 8, 9]
    assert shown["networks"]["In Use"] >= 1
    assert limits("--default")["networks"]["Limit"] == -1
    for service in ("compute", "volume", "network"):
        assert home.id in admin.column(f"quota list --{service}", "Project ID")
    assert openstack.json("limits show --absolute")
    admin(f"quota delete {home.name}")
    assert {limits()[name]["Limit"] for name in ("instances", "volumes", "networks")} == {-1}


def test_identity(home, openstack, admin):
    admin("domain create lab")
    admin("project create --domain lab team")
    admin("user create --domain lab --password s3cret-enough ada")
    admin("group create --domain lab staff")
    admin("group add user --group-domain lab --user-domain lab staff ada")
    admin("role create auditor")
    admin("role add --project team --project-domain lab --group staff --group-domain lab auditor")
    held = "role assignment list --effective --names --user ada --user-domain lab"
    assert admin.column(held, "Role") == ["auditor"]
    assert admin.column("user list --domain lab") == ["ada"]
    assert "403" in openstack.refused(f"user delete {home.user_id}")
    assert openstack.column("project list") == [home.name]
    assert {"compute", "placement"} <= set(openstack.column("catalog list", "Type"))
    admin("role delete auditor")
    admin("domain set --disable lab")
    admin("domain delete lab")

    made = {k.lower(): v for k, v in openstack.json("application credential create ci").items()}
    method = "application_credential"
    identity = {"methods": [method], method: {"id": made["id"], "secret": made["secret"]}}
    url = f"{home.environment['OS_AUTH_URL']}/auth/tokens"

    def log_in():
        return send("POST", url, body=json.dumps({"auth": {"identity": identity}})).status

    assert (openstack.column("application credential list"), log_in()) == (["ci"], 201)
    openstack("application credential delete ci")
    assert log_in() in (401, 404)
    access = openstack.json("ec2 credentials create")["access"]
    assert openstack.column("ec2 credentials list", "Access") == [access]


def test_an_operator_evacuates_a_host(cloud, openstack, admin):
    server_id = openstack.json(f"{BOOT} precious")["id"]

    def host():
        return admin.json(f"server show {server_id}")["OS-EXT-SRV-ATTR:host"]

    def allocated():
        return admin.column(f"resource provider allocation show {server_id}", "resource_provider")

    source = host()
    providers = {row["name"]: row["uuid"] for row in admin.json("resource provider list")}
    assert sorted(admin.column("hypervisor list --long", "Hypervisor Hostname")) == sorted(
        providers
    )
    assert allocated() == [providers[source]]
    usage = admin.json(f"resource provider usage show {providers[source]}")
    assert {"resource_class": "MEMORY_MB", "usage": 512} in usage
    assert len(admin.json("allocation candidate list --resource VCPU=1")) == len(providers)
    assert "403" in openstack.refused("server evacuate precious")
    assert "400" in admin.refused(f"server evacuate {server_id}")

    cloud.command("host", "kill", source)
    admin(f"compute service set --disable --disable-reason broken --down {source} nova-compute")
    [service] = admin.json(f"compute service list --long --host {source}")
    assert (service["Status"], service["State"]) == ("disabled", "down")
    admin(f"server evacuate {server_id}")

    def moves():
        return admin.column(f"server migration list --server {server_id}", "Status")

    wait_for(lambda: moves() == ["done"], "the evacuation")
    assert allocated() == [providers[host()]] != [providers[source]]
    cloud.command("host", "start", source)
    wait_for(lambda: moves() == ["completed"], "the source to give up its copy")
    admin(f"compute service set --enable --up {source} nova-compute")
    assert admin.json(f"hypervisor show {source}")["state"] == "up"
    openstack("server delete --wait precious")
