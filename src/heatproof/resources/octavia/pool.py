"""Pools, their members and their health monitors."""

from collections.abc import Iterable
from ipaddress import ip_address

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes, Release, attributes, known
from heatproof.resources.collections import LISTENERS, LOAD_BALANCERS, MEMBERS, MONITORS, POOLS
from heatproof.resources.octavia.balancer import PARTS_PROJECT, PROTOCOL, PROTOCOL_PORT
from heatproof.resources.octavia.base import ADMIN_STATE_UP, DESCRIPTION, NAME, Balanced, Inner
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String

_POOL = String(required=True, refers_to="pool")
_ALGORITHMS = ("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_PERSISTENCE = {
    "type": String(required=True, allowed=("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE")),
    "cookie_name": String(),
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")


class Pool(Balanced):
    """Being its listener's default pool is a link, which is handed to a successor and back."""

    name = "OS::Octavia::Pool"
    collection = POOLS
    properties = {
        "admin_state_up": ADMIN_STATE_UP,
        "description": DESCRIPTION,
        "lb_algorithm": String(required=True, allowed=_ALGORITHMS, on_change=UPDATE),
        "listener": String(refers_to="listener"),
        "loadbalancer": String(refers_to="load balancer"),
        "name": NAME,
        "protocol": PROTOCOL,
        "session_persistence": Map(_PERSISTENCE, on_change=UPDATE),
        "tls_enabled": Boolean(default=False, on_change=UPDATE),
    }
    attributes = attributes("healthmonitor_id", "listeners", "members")
    parents = (("loadbalancer", LOAD_BALANCERS), ("listener", LISTENERS))
    renamed = {"listener": "listener_id", "loadbalancer": "loadbalancer_id"}
    cleared = {"session_persistence": None}

    def mistakes(self, properties: Properties) -> Mistakes:
        if not properties.keys() & {"listener", "loadbalancer"}:
            yield None, "one of listener, loadbalancer is required"
        kept = properties.get("session_persistence")
        if isinstance(kept, dict) and is_known(kept.get("cookie_name")):
            if kept.get("type") == "APP_COOKIE" and not kept.get("cookie_name"):
                yield "session_persistence", "APP_COOKIE needs a cookie_name"
            if kept.get("type") == "SOURCE_IP" and kept.get("cookie_name"):
                yield "session_persistence", "SOURCE_IP takes no cookie_name"

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        if "session_persistence" in fields:
            kept = {key: value for key, value in fields["session_persistence"].items() if value}
            fields["session_persistence"] = kept or None
        return fields

    def needs(self, properties: Properties, seen: Json) -> Iterable[str]:
        balancers = [each["id"] for each in seen["loadbalancers"]] if seen else []
        return [*super().needs(properties, seen), *balancers]

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        listener = properties.get("listener", "")
        return [Claim("default pool of listener", listener)] if known(listener) else []

    def _listener(self, row: Object, world: World) -> Json:
        id = row.properties.get("listener")
        return world.get(LISTENERS, id) if id else None

    def _point(self, row: Object, listener: str, world: World, *, away: bool) -> Write:
        request = LISTENERS.put(listener, {"default_pool_id": None if away else row.id})
        does = f"{'take' if away else 'put'} pool {row.id} {'off' if away else 'on'} its listener"
        return self.in_turn(Write(request, does, subject=listener, releases=away), row, world)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        listener = self._listener(row, world)
        if listener and listener["default_pool_id"] != row.id:
            owner = world.ours(listener["id"])
            # Whoever owns the listener has the last word on where it sends.
            if not listener["default_pool_id"] or (
                owner and "default_pool" not in owner.properties
            ):
                return self._point(row, listener["id"], world, away=False)
        return super().update(row, body, world)

    def can_release(self, row: Object, claim: Claim, body: Json) -> bool:
        return True

    def release(
        self, row: Object, claim: Claim, body: Json, world: World
    ) -> Write | Release | None:
        listener = self._listener(row, world)
        if listener and listener["default_pool_id"] == row.id:
            return self._point(row, listener["id"], world, away=True)
        if listener and listener["provisioning_status"].startswith("PENDING"):
            self.await_gone(row, world)
        return None


class PoolMember(Inner):
    name = "OS::Octavia::PoolMember"
    collection = MEMBERS
    properties = {
        "address": String(required=True, format="ip_addr"),
        "admin_state_up": ADMIN_STATE_UP,
        "monitor_address": String(format="ip_addr"),
        "monitor_port": Integer(minimum=1, maximum=65535),
        "pool": _POOL,
        "protocol_port": PROTOCOL_PORT,
        "subnet": String(refers_to="subnet"),
        "tags": List(on_change=UPDATE),
        "weight": Integer(default=1, minimum=0, maximum=256, on_change=UPDATE),
    }
    parents = (("pool", POOLS),)
    renamed = {"subnet": "subnet_id"}
    cleared = {"tags": []}

    def fields(self, row: Object, world: World) -> Properties:
        fields = super().fields(row, world)
        return fields | (
            {"tags": sorted(set(map(str, fields["tags"])))} if "tags" in fields else {}
        )

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**body, "tags": sorted(body.get("tags") or ())}

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        address, port, pool = (properties.get(key) for key in ("address", "protocol_port", "pool"))
        if known(address, pool) and is_known(port):
            yield Claim("address", f"{ip_address(str(address))} port {port} in pool {pool}")


class HealthMonitor(Balanced):
    name = "OS::Octavia::HealthMonitor"
    collection = MONITORS
    properties = {
        "admin_state_up": ADMIN_STATE_UP,
        "delay": Integer(required=True, minimum=0, on_change=UPDATE, doc="In seconds."),
        "expected_codes": String(on_change=UPDATE),
        "http_method": String(allowed=_METHODS, on_change=UPDATE),
        "max_retries": Integer(required=True, minimum=1, maximum=10, on_change=UPDATE),
        "pool": _POOL,
        "tenant_id": PARTS_PROJECT,
        "timeout": Integer(required=True, minimum=0, on_change=UPDATE, doc="In seconds."),
        "type": String(required=True, allowed=("PING", "TCP", "HTTP", "HTTPS", "UDP-CONNECT")),
        "url_path": String(on_change=UPDATE),
    }
    attributes = attributes("pools")
    parents = (("pool", POOLS),)
    renamed = {"pool": "pool_id", "tenant_id": "project_id"}
    cleared = {"expected_codes": "200", "http_method": "GET", "url_path": "/"}

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        return super().default(field, row, body, world) if "HTTP" in body["type"] else None

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        pool = properties.get("pool", "")
        return [Claim("health monitor of pool", pool)] if known(pool) else []
