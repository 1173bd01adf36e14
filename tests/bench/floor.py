"""The writes of three-tier.yaml in dependency order, with nothing recorded or verified."""

import asyncio
import time

from tests.bench.engines import Cost, quiet

AGENT = "heatproof-floor"
_TIERS = (1, 4, 5)
_POLL_S = 0.5


class Floor:
    """Names are looked up before the clock starts."""

    def __init__(self, api, session):
        self._api, self._session = api, session
        self._image = api.id_of("image", "/images", "cirros")
        self._flavor = api.id_of("compute", "/flavors", "m1.tiny")
        self._public = api.id_of("network", "/networks", "public")

    async def _send(self, service, method, path, body=None):
        headers = {"X-Auth-Token": self._api.token, "User-Agent": AGENT}
        url = self._api.root(service) + path
        async with self._session.request(method, url, json=body, headers=headers) as response:
            assert response.ok or (method, response.status) == ("GET", 404), await response.text()
            is_shown = response.ok and response.content_type == "application/json"
            return await response.json(content_type=None) if is_shown else None

    async def _make(self, service, path, **fields):
        key = path[1:-1].replace("-", "_")
        return (await self._send(service, "POST", path, {key: fields}))[key]["id"]

    async def _until(self, service, path, status):
        """None is "gone"."""
        while True:
            await asyncio.sleep(_POLL_S)
            [found] = (await self._send(service, "GET", path) or {"": {"status": None}}).values()
            assert str(found["status"]).lower() != "error", found
            if found["status"] == status:
                return

    async def life(self):
        costs = {}
        for step, work in (("create", self._create), ("delete", self._delete)):
            await quiet()
            began_at = time.time()
            await work()
            costs[step] = Cost(time.time() - began_at, began_at=began_at)
        return costs

    async def _create(self):
        async def network():
            self._net = await self._make("network", "/networks", name="floor")
            fields = {"network_id": self._net, "cidr": "10.3.0.0/24", "ip_version": 4}
            self._subnet = await self._make("network", "/subnets", **fields)

        async def routing():
            gateway = {"network_id": self._public}
            self._router = await self._make("network", "/routers", external_gateway_info=gateway)
            await subnet_made
            await self._interface("add")

        async def security_group():
            self._group = await self._make("network", "/security-groups", name="floor")
            rule = {"security_group_id": self._group, "direction": "ingress"}
            https = {"protocol": "tcp", "port_range_min": 443, "port_range_max": 443}
            rules = {
                "security_group_rules": [rule | https, rule | {"remote_group_id": self._group}]
            }
            await self._send("network", "POST", "/security-group-rules", rules)

        subnet_made = asyncio.create_task(network())
        routed = asyncio.create_task(routing())
        await asyncio.gather(subnet_made, security_group())
        self._tiers = [await asyncio.gather(*(self._node() for _ in range(n))) for n in _TIERS]
        await routed
        ends = {"floating_network_id": self._public, "port_id": self._tiers[-1][0][0]}
        self._floating_ip = await self._make("network", "/floatingips", **ends)

    async def _interface(self, verb):
        path = f"/routers/{self._router}/{verb}_router_interface"
        await self._send("network", "PUT", path, {"subnet_id": self._subnet})

    async def _node(self):
        async def disk():
            volume = await self._make("volume", "/volumes", size=1)
            await self._until("volume", f"/volumes/{volume}", "available")
            return volume

        disk_made = asyncio.create_task(disk())
        fields = {"network_id": self._net, "security_groups": [self._group]}
        port = await self._make("network", "/ports", **fields)
        fields = {"imageRef": self._image, "flavorRef": self._flavor, "networks": [{"port": port}]}
        server = await self._make("compute", "/servers", name="floor", **fields)
        await self._until("compute", f"/servers/{server}", "ACTIVE")
        link = {"volumeAttachment": {"volumeId": (volume := await disk_made)}}
        await self._send("compute", "POST", f"/servers/{server}/os-volume_attachments", link)
        await self._until("volume", f"/volumes/{volume}", "in-use")
        return port, server, volume

    async def _delete(self):
        async def routing():
            await self._interface("remove")
            await self._send("network", "DELETE", f"/routers/{self._router}")

        async def network():
            await self._send("network", "DELETE", f"/subnets/{self._subnet}")
            await self._send("network", "DELETE", f"/networks/{self._net}")

        await self._send("network", "DELETE", f"/floatingips/{self._floating_ip}")
        unrouted = asyncio.create_task(routing())
        for tier in reversed(self._tiers):
            await asyncio.gather(*(self._delete_node(*node) for node in tier))
        await unrouted
        group_path = f"/security-groups/{self._group}"
        await asyncio.gather(network(), self._send("network", "DELETE", group_path))

    async def _delete_node(self, port, server, volume):
        async def remove(service, path):
            await self._send(service, "DELETE", path)
            await self._until(service, path, None)

        await self._send("compute", "DELETE", f"/servers/{server}/os-volume_attachments/{volume}")
        await self._until("volume", f"/volumes/{volume}", "available")
        disk_gone = asyncio.create_task(remove("volume", f"/volumes/{volume}"))
        await remove("compute", f"/servers/{server}")
        await asyncio.gather(disk_gone, self._send("network", "DELETE", f"/ports/{port}"))
