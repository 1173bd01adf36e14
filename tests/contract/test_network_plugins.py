"""Trunks, port forwarding and segments. `make test-peers` asks the same of a real Neutron."""

import pytest

pytestmark = pytest.mark.local


def answer(api, method, path, **body):
    """The status, or the type of the error."""
    reply = api.request("network", method, path, body or None)
    return reply.status if reply.status < 300 else reply.json["NeutronError"]["type"]


def new_port(project):
    return project.api.create("network", "/ports", network_id=project.network["id"])


def vlan(port, number):
    return {"port_id": port["id"], "segmentation_type": "vlan", "segmentation_id": number}


def test_a_trunk_holds_its_ports(project):
    api, (parent, first, second) = project.api, (new_port(project) for _ in range(3))
    trunk = api.create("network", "/trunks", port_id=parent["id"], sub_ports=[vlan(first, 7)])
    path, only_id = f"/trunks/{trunk['id']}", [{"port_id": second["id"]}]
    assert [
        answer(api, "PUT", f"{path}/add_subports", sub_ports=[vlan(second, 7)]),
        answer(api, "PUT", f"{path}/add_subports", sub_ports=[vlan(first, 8)]),
        answer(api, "PUT", f"{path}/remove_subports", sub_ports=only_id),
        answer(api, "POST", "/trunks", trunk={"port_id": first["id"]}),
        answer(api, "POST", "/trunks", trunk={"port_id": parent["id"]}),
        answer(api, "DELETE", f"/ports/{parent['id']}"),
        answer(api, "DELETE", f"/ports/{first['id']}"),
        answer(api, "PUT", path, trunk={"admin_state_up": False}),
        answer(api, "PUT", f"{path}/add_subports", sub_ports=[vlan(second, 8)]),
        answer(api, "DELETE", path),
        answer(api, "PUT", path, trunk={"admin_state_up": True}),
        answer(api, "DELETE", path),
        answer(api, "GET", path),
    ] == [
        *("DuplicateSubPort", "TrunkPortInUse", "SubPortNotFound"),
        *("TrunkPortInUse", "ParentPortInUse", "PortInUseAsTrunkParent", "PortInUseAsSubPort"),
        *(200, "TrunkDisabled", "TrunkDisabled", 200, 204, "TrunkNotFound"),
    ]


def test_a_forwarding_holds_its_ports(project):
    api, port, public = project.api, new_port(project), project.cloud.public_network_id
    one, other = (
        f"/floatingips/{api.create('network', '/floatingips', floating_network_id=public)['id']}"
        for _ in range(2)
    )
    path, bind = f"{one}/port_forwardings", {"port_id": port["id"]}
    web = {"internal_port_id": port["id"], "internal_port": 80, "external_port": 80}
    web |= {"internal_ip_address": port["fixed_ips"][0]["ip_address"], "protocol": "tcp"}
    made = api.post("network", path, {"port_forwarding": web | {"description": "mark"}})
    [listed] = api.get("network", path)["port_forwardings"]
    assert listed == made["port_forwarding"] and listed["description"] == "mark"
    assert [
        answer(api, "POST", path, port_forwarding=web),
        answer(api, "POST", path, port_forwarding=web | {"external_port": 81}),
        answer(api, "POST", path, port_forwarding=web | {"protocol": "udp"}),
        answer(api, "PUT", f"{path}/{listed['id']}", port_forwarding={"external_port": 82}),
        answer(api, "PUT", one, floatingip=bind),
        answer(api, "PUT", other, floatingip=bind),
        answer(api, "DELETE", f"/ports/{port['id']}"),
        answer(api, "GET", f"{path}/{listed['id']}"),
        answer(api, "DELETE", one),
        answer(api, "GET", f"{path}/{listed['id']}"),
    ] == [
        *("BadRequest", "BadRequest", 201, 200, "FipInUseByPortForwarding"),
        *(200, 204, "PortForwardingNotFound", 204, "FloatingIPNotFound"),
    ]


def test_segments_carry_a_networks_subnets(project):
    api, admin = project.api, project.admin
    network_id = api.create("network", "/networks")["id"]
    [own] = admin.list("network", "/segments", network_id=network_id)
    assert (own["name"], own["network_type"]) == (None, "vxlan")
    asked = {"network_id": network_id, "network_type": "vlan", "physical_network": "physnet1"}
    asked["segmentation_id"] = 3001
    added = admin.create("network", "/segments", **asked)
    shown, path = (
        admin.get("network", f"/networks/{network_id}")["network"],
        f"/segments/{added['id']}",
    )
    assert len(shown["segments"]) == 2 and "provider:network_type" not in shown
    assert api.list("network", "/segments") == []

    plain = {"network_id": network_id, "ip_version": 4, "cidr": "10.7.0.0/24"}
    subnet = admin.create("network", "/subnets", **plain, segment_id=added["id"])
    port = api.create("network", "/ports", network_id=network_id)
    assert port["fixed_ips"] == [], "on a routed network, a port waits to know its host"
    elsewhere = plain | {"network_id": project.network["id"], "segment_id": own["id"]}
    assert [
        answer(api, "POST", "/segments", segment=asked | {"segmentation_id": 3002}),
        api.request("network", "DELETE", path).status,
        answer(admin, "POST", "/segments", segment=asked),
        answer(admin, "POST", "/segments", segment=asked | {"network_type": "string"}),
        answer(admin, "PUT", path, segment={"segmentation_id": 3002}),
        answer(admin, "POST", "/subnets", subnet=plain | {"cidr": "10.8.0.0/24"}),
        answer(admin, "POST", "/subnets", subnet=elsewhere),
        answer(admin, "PUT", f"/subnets/{subnet['id']}", subnet={"segment_id": own["id"]}),
        answer(admin, "DELETE", path),
        answer(api, "DELETE", f"/ports/{port['id']}"),
        answer(admin, "DELETE", f"/subnets/{subnet['id']}"),
        answer(api, "DELETE", f"/networks/{network_id}"),
        answer(admin, "GET", path),
    ] == [
        *("PolicyNotAuthorized", 404, "VlanIdInUse", "InvalidInput"),
        *("HTTPBadRequest", *["SubnetsNotAllAssociatedWithSegments"] * 2),
        *("SubnetSegmentAssociationChangeNotAllowed", "SegmentInUse", 204, 204, 204),
        "SegmentNotFound",
    ]
