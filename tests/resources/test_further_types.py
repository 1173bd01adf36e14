"""What the table of examples cannot say: orderings, sharing, names, and refusals."""

import pytest

from heatproof.model.errors import HeatproofError
from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.heat_types import RETIRED
from heatproof.template.load import load
from tests.engine.kit import attr, done, goal, hot, ref, resource, server, writes
from tests.resources.example_kit import IP, PORT, of
from tests.resources.examples import EXAMPLES
from tests.resources.examples_cinder import serve_images
from tests.resources.examples_neutron import route, subport
from tests.simulation.world import World

IMAGE = EXAMPLES["OS::Glance::WebImage"].create


@pytest.fixture
def world():
    return World(user="admin")


def rows(world, table, **fields):
    return [row for row in world.cloud.tables[table].values() if fields.items() <= row.items()]


def failure(stack):
    assert stack.operation.status.endswith("FAILED")
    return stack.operation.reason


def routing(network="net", **sets):
    resources = {
        network: resource("Net"),
        "sub": resource("Subnet", network=ref(network), cidr="10.9.0.0/24"),
        "router": resource("Router", name="r"),
        "link": resource("RouterInterface", router=ref("router"), subnet=ref("sub")),
    }
    for name, hops in sets.items():
        resources[name] = resource(
            "ExtraRouteSet", router=ref("router"), routes=[*map(route, hops)]
        )
    return hot(resources)


def hops(world):
    [router] = rows(world, "routers", name="r")
    return sorted(int(each["nexthop"].rpartition(".")[2]) for each in router["routes"])


def test_routes_give_way_to_an_interface_that_is_made_again(world):
    done(world.up(routing("old", a=[5])))
    done(world.up(routing("new", a=[5])))
    assert hops(world) == [5]
    done(world.down())


def test_a_route_that_two_sets_have_goes_with_the_last(world):
    done(world.up(routing(a=[5, 6])))
    done(world.up(routing(a=[5, 6], b=[6])))
    done(world.up(routing(b=[6])))
    assert hops(world) == [6]
    done(world.up(routing()))
    assert hops(world) == []


def test_routes_are_restored_and_those_of_others_are_kept(world):
    done(world.up(routing(a=[5])))
    path = f"/network/v2.0/routers/{world.physical_ids()['router']}"
    assert world.api("PUT", path, {"router": {"routes": [route(7)]}})[0] == 200
    done(world.up(routing(a=[5])))
    assert hops(world) == [5, 7]
    assert "this stack did not add it" in failure(world.up(routing(a=[5, 7])))
    done(world.up(routing()))
    assert hops(world) == [7]


def test_a_subport_moves_between_trunks(world):
    def trunks(holder):
        resources = dict.fromkeys(("a_port", "b_port", "sub"), PORT)
        for name in "ab":
            held = [subport("sub", 5)] * (name == holder)
            resources[name] = resource("Trunk", name=name, port=ref(f"{name}_port"), sub_ports=held)
        return hot(resources)

    for holder in "aba":
        done(world.up(trunks(holder)))
        assert [row["name"] for row in rows(world, "trunks") if row["sub_ports"]] == [holder]


def test_a_gateway_passes_between_the_router_and_its_own_resource(world):
    own = {"router": resource("Router", external_gateway_info={"network": "public"})}
    gateway = resource("RouterGateway", router_id=ref("router"), network="public")
    apart = {"router": resource("Router"), "gateway": gateway}
    for resources in (own, apart, own):
        done(world.up(hot(resources)))
        assert len(rows(world, "ports", device_id=world.physical_ids()["router"])) == 1


def test_novas_floating_ip_follows_a_replaced_server():
    def site(text):
        link = of("Nova", "FloatingIPAssociation", floating_ip=ref("ip"), server_id=ref("vm"))
        resources = {"ip": of("Nova", "FloatingIP"), "vm": server(user_data=text), "link": link}
        return hot(resources, {"ip": attr("ip", "ip")})

    world = World()
    address = done(world.up(site("a")))["ip"]
    assert done(world.up(site("b"))) == {"ip": address}
    [floating_ip] = rows(world, "floatingips", floating_ip_address=address)
    assert rows(world, "ports", id=floating_ip["port_id"], device_id=world.physical_ids()["vm"])


def test_a_forwarding_follows_its_ports_address(world):
    def site(address):
        forward = EXAMPLES["OS::Neutron::FloatingIPPortForward"].create | {"floating_ip": ref("ip")}
        port = resource("Port", network="private", fixed_ips=[{"ip_address": address}])
        return hot(IP | {"port": port, "it": resource("FloatingIPPortForward", **forward)})

    done(world.up(site("10.0.0.50")))
    done(world.up(site("10.0.0.51")))
    assert [row["internal_ip_address"] for row in rows(world, "port_forwardings")] == ["10.0.0.51"]


def test_a_name_may_say_its_domain(world):
    domain = {"domain": of("Keystone", "Domain", name="east")}
    users = domain | {"user": of("Keystone", "User", name="demo", domain=ref("domain"))}
    done(world.up(hot(users)))

    def granting(user):
        roles = [{"role": "reader", "project": "admin{default}"}]
        return hot(users | {"grant": of("Keystone", "UserRoleAssignment", user=user, roles=roles)})

    done(world.up(granting("demo{east}")))
    assert len(rows(world, "assignments", user_id=world.physical_ids()["user"])) == 1


def test_a_grant_that_was_there_stays(world):
    roles = [{"role": "member", "project": "demo"}]
    before = rows(world, "assignments")
    done(world.up(hot({"it": of("Keystone", "UserRoleAssignment", user="demo", roles=roles)})))
    done(world.down())
    assert rows(world, "assignments") == before


def test_a_password_is_set_and_never_told(world):
    def logs_in(password):
        user = {"name": "u", "domain": {"id": "default"}, "password": password}
        auth = {"identity": {"methods": ["password"], "password": {"user": user}}}
        return world.api("POST", "/identity/v3/auth/tokens", {"auth": auth})[0] == 201

    for password in ("first-secret", "second-secret"):
        done(world.up(hot({"it": of("Keystone", "User", name="u", password=password)})))
        assert logs_in(password)
        assert "-secret" not in repr((world.events(), world.plan))


def test_two_names_can_be_swapped(world):
    def named(a, b):
        return hot({"a": of("Keystone", "Role", name=a), "b": of("Keystone", "Role", name=b)})

    done(world.up(named("x", "y")))
    ids = world.physical_ids()
    done(world.up(named("y", "x")))
    assert [world.cloud.tables["roles"][ids[each]]["name"] for each in "ab"] == ["y", "x"]


def test_an_enabled_domain_is_not_deleted_from_under_others(world):
    done(world.up(hot({"it": of("Keystone", "Domain")})))
    user = {"name": "other", "domain_id": world.physical_ids()["it"]}
    assert world.api("POST", "/identity/v3/users", {"user": user})[0] == 201
    assert "would delete user" in failure(world.down())
    assert rows(world, "users", name="other")


def test_a_projects_default_group_goes_with_it(world):
    net = resource("Net", tenant_id=ref("it"))
    done(world.up(hot({"it": of("Keystone", "Project"), "net": net})))
    project = world.physical_ids()["it"]
    assert rows(world, "security_groups", project_id=project)
    done(world.down())
    assert rows(world, "security_groups", project_id=project) == []


def test_a_quota_puts_back_what_it_found(world):
    [project] = rows(world, "projects", name="demo")
    path = f"/network/v2.0/quotas/{project['id']}"
    before = world.api("PUT", path, {"quota": {"port": 40, "router": 9}})[1]["quota"]
    done(world.up(hot({"it": of("Neutron", "Quota", project="demo", port=50, network=60)})))
    done(world.up(hot({"it": of("Neutron", "Quota", project="demo", network=60)})))
    assert world.api("GET", path)[1]["quota"] == before | {"network": 60}
    done(world.down())
    assert world.api("GET", path)[1]["quota"] == before


def test_a_pool_grows_and_does_not_shrink(world):
    def pool(*prefixes):
        return hot({"it": resource("SubnetPool", name="p", prefixes=prefixes)})

    done(world.up(pool("10.8.0.0/16")))
    stack = world.up(pool("10.8.0.0/16", "10.9.0.0/16"), cancel_at_write=1)
    assert (stack.operation.status, "not undone" in stack.operation.reason) == (
        "ROLLBACK_COMPLETE",
        True,
    )
    assert rows(world, "subnetpools", name="p", prefixes=["10.8.0.0/15"])
    with pytest.raises(HeatproofError, match="cannot shrink"):
        world.up(pool("10.9.0.0/16"))


def test_a_protected_image_stops_a_delete_and_no_rollback(world):
    world.guests = [serve_images]
    template = hot({"it": of("Glance", "WebImage", protected=True, name="i", **IMAGE)})
    assert world.up(template, cancel_at_write=2).operation.status == "ROLLBACK_COMPLETE"
    assert rows(world, "images", name="i") == []
    done(world.up(template))
    assert "protected" in failure(world.down())


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (of("Manila", "Share", share_protocol="NFS", size=1), "does not have Heat's type"),
        (of("Nova", "Quota", project="demo"), "at least one limit"),
        (of("Nova", "Quota", project="nobody", cores=1), "no project named 'nobody'"),
        (of("Keystone", "Group", roles=[{"role": "reader"}]), "either a project or a domain"),
        (of("Cinder", "VolumeType", name="a", projects=["demo"]), "has no projects"),
        (resource("ProviderNet", network_type="flat", segmentation_id=1), "no segmentation_id"),
        (resource("Segment", network="private", network_type="flat"), "needs a physical_network"),
        (resource("ExtraRoute", router_id="router1", destination="x", nexthop="y"), "destination"),
        (of("Glance", "WebImage", members=["a"], **IMAGE), "visibility is shared"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_built(world, wrong, message):
    with pytest.raises(HeatproofError, match=message):
        world.up(hot({"net": resource("Net"), "it": wrong}))
    assert writes(world) == []


def test_a_rollback_leaves_an_address_scope_shared_and_says_so(world):
    done(world.up(hot({"it": resource("AddressScope")})))
    stack = world.up(hot({"it": resource("AddressScope", shared=True)}), cancel_at_write=1)
    assert stack.operation.status == "ROLLBACK_COMPLETE"
    assert "not undone" in stack.operation.reason


def test_an_id_that_the_template_chooses_can_be_used_before_it_exists(world):
    flavor = of("Nova", "Flavor", flavorid="f9", ram=64, vcpus=1, disk=1)
    done(world.up(hot({"flavor": flavor, "vm": server(flavor=ref("flavor"))})))
    assert rows(world, "servers", flavor_id="f9")


def test_a_volume_of_an_encrypted_type_says_so(world):
    resources = {
        "type": of("Cinder", "VolumeType", name="secret"),
        "luks": of("Cinder", "EncryptedVolumeType", volume_type=ref("type"), provider="luks"),
        "disk": resource("Volume", size=1, volume_type=ref("type")) | {"depends_on": "luks"},
    }
    assert done(world.up(hot(resources, {"is": attr("disk", "encrypted")}))) == {"is": "True"}
    done(world.down())


@pytest.mark.parametrize(
    ("location", "is_open", "reason"),
    [
        ("http://images.test/a", False, "only from loopback"),
        ("ftp://127.0.0.1/a", False, "only from loopback"),
        ("http://127.0.0.1/a", True, "while other machines reach it"),
    ],
)
def test_the_local_cloud_fetches_only_from_and_for_this_machine(world, location, is_open, reason):
    """A world has no sockets."""
    if is_open:
        world.cloud.open_to_others()
    image = of("Glance", "WebImage", **IMAGE | {"location": location})
    assert reason in failure(world.up(hot({"it": image})))
    assert world.cloud.downloads() == {}


def test_each_retired_type_warns_and_creates_nothing(world):
    resources = {str(n): resource(name, any=1) for n, name in enumerate(RETIRED)}
    asked = goal(resources, {"null": attr("0", "whatever")})
    warnings = load(asked, CATALOGUE, stack=None).warnings
    assert [each.message.partition(" is retired")[0] for each in warnings] == list(RETIRED)
    assert done(world.up(asked)) == {"null": None}
    assert len(set(world.physical_ids().values())) == len(RETIRED) and world.writes == []


def test_a_subnet_stays_on_its_segment_after_a_cancel(world):
    def template(**more):
        subnet = resource("Subnet", network=ref("net"), cidr="10.9.0.0/24", **more)
        return hot({"net": resource("Net"), "sub": subnet})

    done(world.up(template()))
    stack = world.up(template(segment=attr("net", "segments", 0, "id")), cancel_at_write=1)
    assert stack.operation.status == "ROLLBACK_COMPLETE"
    assert "cannot leave its segment" in stack.operation.reason
