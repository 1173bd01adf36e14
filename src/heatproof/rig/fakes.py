"""Services that the local cloud lacks, played by a plug-in author's own objects."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol
from urllib.parse import parse_qsl

import msgspec

from heatproof.cloud.web import Response
from heatproof.model.values import Json

if TYPE_CHECKING:
    from heatproof.rig.world import World


class Fake(Protocol):
    @property
    def tables(self) -> Mapping[str, Mapping[str, Json]]:
        """All that it holds: for each kind, the objects by id. The tests judge by these."""

    def handle(self, method: str, path: str, query: dict[str, str], body: Json) -> tuple[int, Json]:
        """The status and body of the reply. `path` follows the service's versioned root."""


class Fakes(dict[str, Fake]):
    """By the service's type in the catalog."""

    def add(self, world: "World", service: str, fake: Fake, base_url: str) -> None:
        """Puts it in the catalog, in the place of the local cloud's own. It takes an admin."""
        self[service], root = fake, "/identity/v3"
        for other in world.api("GET", f"{root}/services")[1]["services"]:
            if other["type"] == service:
                world.api("DELETE", f"{root}/services/{other['id']}")
        entry = world.api("POST", f"{root}/services", {"service": {"type": service}})[1]["service"]
        endpoint = {"service_id": entry["id"], "interface": "public", "region_id": "RegionOne"}
        endpoint["url"] = f"{base_url}/fake/{service}/v1"
        world.api("POST", f"{root}/endpoints", {"endpoint": endpoint})

    def answer(self, method: str, url: str, body: bytes | None) -> Response | None:
        """None if the request is for the local cloud."""
        if not url.startswith("/fake/"):
            return None
        path, _, query = url.partition("?")
        _, _, service, _, rest = path.split("/", 4)
        sent = msgspec.json.decode(body) if body else None
        status, reply = self[service].handle(method, f"/{rest}", dict(parse_qsl(query)), sent)
        return Response(status, {}, b"" if reply is None else msgspec.json.encode(reply))
