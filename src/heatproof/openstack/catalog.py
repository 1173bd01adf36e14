"""The service catalog: which endpoint a service's requests go to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from heatproof.model.values import Json

# Our name for a service, then the types under which a catalog may list it, best first.
SERVICE_TYPES = {
    "compute": ("compute",),
    "network": ("network",),
    "volume": ("block-storage", "volumev3", "volumev2", "volume", "block-store"),
    "image": ("image",),
    "identity": ("identity",),
    "placement": ("placement",),
    "alarming": ("alarming", "alarm"),
    "load-balancer": ("load-balancer",),
    "orchestration": ("orchestration",),
    "object-store": ("object-store",),
    "dns": ("dns",),
    "key-manager": ("key-manager",),
}


@dataclass(frozen=True)
class Endpoints:
    """The user's choice of endpoints. The mappings are keyed by our name for a service."""

    region: str = ""
    interfaces: tuple[str, ...] = ("public",)
    overrides: Mapping[str, str] = field(default_factory=dict)
    service_regions: Mapping[str, str] = field(default_factory=dict)
    service_interfaces: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def region_of(self, service: str) -> str:
        return self.service_regions.get(service, self.region)

    def interfaces_of(self, service: str) -> tuple[str, ...]:
        chosen = self.service_interfaces.get(service, self.interfaces)
        return tuple(interface.removesuffix("URL") for interface in chosen)


@dataclass(frozen=True)
class Entry:
    type: str
    interface: str
    region: str
    url: str


@dataclass(frozen=True)
class Catalog:
    entries: tuple[Entry, ...]

    @classmethod
    def of(cls, services: Json) -> Self:
        """Read a catalog in the form that a Keystone v3 token has."""
        return cls(
            tuple(
                Entry(
                    service["type"],
                    endpoint["interface"],
                    endpoint.get("region_id") or endpoint.get("region") or "",
                    endpoint["url"],
                )
                for service in services
                for endpoint in service.get("endpoints", [])
            )
        )

    def find(self, service: str, interfaces: tuple[str, ...], region: str) -> Entry | None:
        """With no region, the first entry that fits."""
        for service_type in SERVICE_TYPES.get(service, (service,)):
            for interface in interfaces:
                for entry in self.entries:
                    fits = entry.type == service_type and entry.interface == interface
                    if fits and region in ("", entry.region):
                        return entry
        return None

    def regions(self) -> list[str]:
        return sorted({entry.region for entry in self.entries if entry.region})


def identity_of(url: str) -> str:
    """One spelling for an identity endpoint: no version, default port, capitals or final slash."""
    parts = urlsplit(without_credentials(url))
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    path = re.sub(r"(/v\d[\d.]*)?/*$", "", parts.path, count=1)
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}{path}"


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)
