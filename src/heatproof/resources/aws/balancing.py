"""CloudFormation's load balancer: a server that runs HAProxy and polls for its configuration.

A scaling group names the balancer and so comes after it. Its members are therefore looked up in
the ledger whenever the configuration is asked for, and no resize has anything to write.
"""

import copy
import re
from collections.abc import Callable, Iterable, Sequence

from heatproof.model.objects import Object
from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.aws import templates
from heatproof.resources.aws.instance_schema import NO_EFFECT
from heatproof.resources.aws.provided import Provided
from heatproof.resources.base import Attribute, Mistakes, attributes
from heatproof.resources.collections import SERVERS
from heatproof.resources.heat.composite import Inside, Site
from heatproof.resources.nova.server_schema import entries
from heatproof.resources.world import World, require
from heatproof.template.schema import UPDATE, Integer, List, Map, String

_SERVER = "LB_instance"
_CONFIG = "/etc/haproxy/haproxy.cfg"
# As in Heat, these are taken from the parameters of the template that has the balancer.
_BORROWED = ("KeyName", "LbFlavor", "LbImageId", "LBTimeout")
_TARGET = re.compile(r"(HTTP|HTTPS|TCP|SSL):([0-9]{1,5})(/[\w./~%?=&:@+-]*)?", re.I | re.ASCII)
_NUMBER = Integer(required=True)
_EMPTY = (
    "CanonicalHostedZoneName", "CanonicalHostedZoneNameID", "SourceSecurityGroup.GroupName",
    "SourceSecurityGroup.OwnerAlias",
)  # fmt: skip


class LoadBalancer(Provided):
    name = "AWS::ElasticLoadBalancing::LoadBalancer"
    template = templates.LOAD_BALANCER
    properties = {
        "AvailabilityZones": List(required=True, doc=NO_EFFECT),
        "HealthCheck": Map(
            {
                "Target": String(required=True, doc="Such as `HTTP:80/health` or `TCP:22`."),
                **dict.fromkeys(
                    ("HealthyThreshold", "Interval", "Timeout", "UnhealthyThreshold"), _NUMBER
                ),
            },
            on_change=UPDATE,
        ),
        "Instances": List(String(refers_to="server"), on_change=UPDATE),
        "Listeners": List(
            Map(
                {
                    "InstancePort": _NUMBER,
                    "LoadBalancerPort": _NUMBER,
                    "Protocol": String(required=True, allowed=("TCP", "HTTP")),
                    "PolicyNames": List(doc=NO_EFFECT),
                    "SSLCertificateId": String(doc=NO_EFFECT),
                }
            ),
            required=True,
            on_change=UPDATE,
        ),
        "SecurityGroups": List(on_change=UPDATE, doc="A change replaces the server."),
        "AppCookieStickinessPolicy": String(doc=NO_EFFECT),
        "LBCookieStickinessPolicy": String(doc=NO_EFFECT),
        "Subnets": List(doc=NO_EFFECT),
    }
    attributes = attributes(
        DNSName=Attribute("The server's address."),
        **dict.fromkeys(_EMPTY, Attribute("Empty, as in Heat.")),
    )

    def mistakes(self, properties: Properties) -> Mistakes:
        check = properties.get("HealthCheck")
        if check and is_known(check) and check["Interval"] < check["Timeout"]:
            yield "HealthCheck", "Interval cannot be shorter than Timeout"
        if properties["Listeners"] == []:
            yield "Listeners", "a load balancer needs a listener"
        listeners = list(filter(is_known, entries(properties, "Listeners")))
        ports = [each["LoadBalancerPort"] for each in listeners]
        if len(set(ports)) < len(ports):
            yield "Listeners", "two listeners cannot have the same LoadBalancerPort"
        if not all(0 < port < 65536 for port in (*ports, *(e["InstancePort"] for e in listeners))):
            yield "Listeners", "a port must be from 1 to 65535"

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        ids = want.get("Instances", [])
        addresses = (
            [_address(require(site.world, SERVERS, each)) for each in ids]
            if is_known(ids)
            else UNKNOWN
        )
        return {"$name": site.definition.name, "$addresses": addresses}

    def parameters(self, want: Properties, site: Site) -> Properties:
        outer, configured = site.template.parameters, ("Listeners", "HealthCheck", "$addresses")
        is_settled = is_known([want.get(key) for key in configured])
        return {
            "Config": haproxy_config(want, want["$addresses"]) if is_settled else UNKNOWN,
            "SecurityGroups": want.get("SecurityGroups", []),
            **{name: outer[name].value for name in _BORROWED if name in outer},
        }

    def secret_parameters(self, want: Properties, site: Site) -> frozenset[str]:
        outer = site.template.parameters
        hidden = {name for name in _BORROWED if name in outer and outer[name].hidden}
        return super().secret_parameters(want, site) | hidden

    def composed_reference(self, inside: Inside) -> Json:
        return inside.properties["$name"]

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        return "" if name in _EMPTY else super().composed_attribute(name, path, inside)


def haproxy_config(balancer: Properties, addresses: Iterable[str | None]) -> str:
    addresses = list(dict.fromkeys(filter(None, addresses)))
    lines = ["global", "  daemon", "defaults", "  balance roundrobin", "  timeout connect 5s"]
    lines += ["  timeout client 50s", "  timeout server 50s"]
    check, probe = balancer.get("HealthCheck"), ""
    if check:
        lines.append(f"  timeout check {check['Timeout']}s")
        probe = " check inter {Interval}s rise {HealthyThreshold} fall {UnhealthyThreshold}"
        probe = probe.format_map(check)
        if target := _TARGET.fullmatch(check["Target"]):
            probe += f" port {target[2]}"
            if target[1].upper() == "HTTP":
                lines.append(f"  option httpchk GET {target[3] or '/'}")
    for listener in balancer["Listeners"]:
        port, mode = listener["LoadBalancerPort"], listener["Protocol"].lower()
        lines += [f"listen port{port}", f"  bind *:{port}", f"  mode {mode}"]
        lines += ["  option forwardfor"] if mode == "http" else []
        lines += [
            f"  server server{number} {address}:{listener['InstancePort']}{probe}"
            for number, address in enumerate(addresses, 1)
        ]
    return "\n".join(lines) + "\n"


def _address(server: Json) -> str | None:
    listed = [each for network in server["addresses"].values() for each in network]
    return next((each["addr"] for each in listed if each["version"] == 4), None)


def may_be_balancer(server: Object) -> bool:
    """Whether its metadata may draw on the rest of the ledger."""
    return server.resource.endswith(f"/{_SERVER}")


def with_members(server: Object, metadata: Json, world: World) -> Json:
    """A server's metadata. If it is a balancer's, the configuration has the groups' members."""
    path = server.resource.rpartition("/")[0]
    balancer = may_be_balancer(server) and _newest(world.rows(("resource", path)))
    if not balancer or balancer.type != LoadBalancer.name or not metadata:
        return metadata
    addresses = [*balancer.properties["$addresses"], *_members(balancer, world)]
    filled = copy.deepcopy(metadata)
    files = filled["AWS::CloudFormation::Init"]["config"]["files"]
    files[_CONFIG]["content"] = haproxy_config(balancer.properties, addresses)
    return filled


def _newest(rows: Iterable[Object]) -> Object | None:
    main = (row for row in rows if row.alive and not row.owner and not row.surplus)
    return max(main, key=lambda row: (row.chosen_in, row.serial), default=None)


def _members(balancer: Object, world: World) -> Iterable[str | None]:
    """Those that are at rest. One that is being replaced serves until its successor does."""
    for type in ("AWS::AutoScaling::AutoScalingGroup", "OS::Heat::InstanceGroup"):
        for group in world.rows(("type", type)):
            named = balancer.properties["$name"] in group.properties.get("LoadBalancerNames", ())
            if not (named and group.ancestors == balancer.ancestors):
                continue
            if group is not _newest(world.rows(("resource", group.resource))):
                continue
            for member in group.properties.get("$members", ()):
                path = f"{group.resource}/{member}"
                rows = [*world.rows(("resource", path)), *world.rows(("under", path))]
                if serving := _newest(filter(_is_serving, rows)):
                    yield _address(serving.seen)


def _is_serving(row: Object) -> bool:
    is_server = isinstance(row.seen, dict) and "addresses" in row.seen
    return is_server and row.status.endswith("COMPLETE") and row.status != "SUSPEND_COMPLETE"
