"""Nova's types."""

from tests.engine.kit import ref, server
from tests.resources.example_kit import IP, PORT, PROJECTS, RENAME, Example, family, quota

KEY = f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{'A' * 43} example"

# fmt: off
EXAMPLES = family("OS::Nova", {
    "Flavor": Example(
        {
            "name": "f", "flavorid": "f9", "ram": 64, "vcpus": 1, "is_public": False,
            "extra_specs": {"a": 1},
        },
        {"extra_specs": {"b": 2}, "tenants": [ref("a")]}, {"ram": 128, "flavorid": None},
        ("flavors", {"ram": 64, "_extra_specs": {"b": "2"}, "_projects": ["<a>"]}), PROJECTS,
    ),
    "FloatingIP": Example({}, None, {"pool": "public"}, ("floatingips", {"id": "<it>"})),
    "FloatingIPAssociation": Example(
        {"floating_ip": ref("ip"), "server_id": ref("a")}, None, {"server_id": ref("b")},
        ("floatingips", {"port_id": "<port>"}),
        IP | {"port": PORT, "a": server(networks=[{"port": ref("port")}]), "b": server()},
    ),
    "HostAggregate": Example(
        {"name": "old", "availability_zone": "x", "metadata": {"a": 1}},
        {"name": "new", "hosts": ["host1"], "metadata": {"b": 2}}, {"availability_zone": None},
        ("aggregates", {"hosts": ["a host"], "metadata": {"availability_zone": "x", "b": "2"}}),
    ),
    "KeyPair": Example(
        {"name": "k", "public_key": KEY}, None, {"public_key": KEY.replace("AAA e", "AAB e")},
        ("keypairs", {"public_key": KEY}),
    ),
    "Quota": quota("cores"),
    "Server": Example(
        server()["properties"], {"metadata": {"a": "b"}}, {"user_data": "x"},
        ("servers", {"metadata": {"a": "b"}}),
    ),
    "ServerGroup": Example({}, None, RENAME, ("server_groups", {"id": "<it>"})),
})
# fmt: on
