"""Nova's old views of images and floating IPs, which OpenTofu's provider still uses."""


def test_an_image_is_found_by_name_until_2_36(project):
    [image] = project.api.get("compute", "/images/detail?name=cirros", "2.1")["images"]
    assert (image["id"], image["status"]) == (
        project.api.id_of("image", "/images", "cirros"),
        "ACTIVE",
    )
    assert project.api.request("compute", "GET", "/images", None, "2.36").status == 404


def test_a_floating_ip_is_made_bound_and_freed_in_neutron(project):
    api = project.api
    server = {"name": "vm", "flavorRef": api.id_of("compute", "/flavors", "m1.tiny")}
    server["imageRef"] = api.id_of("image", "/images", "cirros")
    server["networks"] = [{"uuid": api.list("network", "/networks", name="private")[0]["id"]}]
    path = f"/servers/{api.post('compute', '/servers', {'server': server})['server']['id']}"
    api.wait_for_status("compute", path, "ACTIVE")
    made = api.post("compute", "/os-floating-ips", {"pool": "public"}, "2.1")["floating_ip"]
    for action, is_bound in (("addFloatingIp", True), ("removeFloatingIp", False)):
        api.post("compute", f"{path}/action", {action: {"address": made["ip"]}}, "2.1")
        assert bool(project.inventory().one("floatingip", id=made["id"])["port_id"]) == is_bound
    api.delete("compute", f"/os-floating-ips/{made['id']}", "2.1")
    assert not project.inventory()["floatingip"]
