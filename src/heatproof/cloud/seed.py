"""What a fresh cloud holds."""

from heatproof.cloud.compute import flavors, hosts
from heatproof.cloud.identity import bootstrap
from heatproof.cloud.image import images
from heatproof.cloud.network import networks, routers, subnets
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import types
from heatproof.cloud.web import Caller


def populate(state: State) -> None:
    bootstrap.add_basics(state)
    admin = bootstrap.add_account(state, "admin", "admin")
    demo = bootstrap.add_account(state, "demo", "member")
    for name in ("cirros", "cirros-alt"):
        images.add(state, name, admin.project_id)
    flavors.add(state, {"id": "1", "name": "m1.tiny", "vcpus": 1, "ram": 512, "disk": 1})
    flavors.add(state, {"id": "2", "name": "m1.small", "vcpus": 1, "ram": 2048, "disk": 20})
    for name in ("host1", "host2", "host3"):
        hosts.add(state, name)
    types.add(state, {"name": types.DEFAULT, "description": "Default Volume Type"})

    def network(caller: Caller, name: str, cidr: str, external: bool) -> Row:
        made = networks.NETWORKS.make(state, caller, {"name": name, "router:external": external})
        subnet = {"name": f"{name}-subnet", "network_id": made["id"], "cidr": cidr, "ip_version": 4}
        return subnets.SUBNETS.make(state, caller, subnet)

    outside = network(admin, "public", "172.24.0.0/20", external=True)
    inside = network(demo, "private", "10.0.0.0/20", external=False)
    router = {"name": "router1", "external_gateway_info": {"network_id": outside["network_id"]}}
    routers.plug_subnet(state, demo, routers.ROUTERS.make(state, demo, router), inside)
