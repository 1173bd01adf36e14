"""From a catalog entry, versioned or not, to the root of the API version that we speak."""

import re
from dataclasses import dataclass
from typing import Self, TypeAlias

from heatproof.model.values import Json

Version: TypeAlias = tuple[int, ...]

_SPOKEN = {"compute": "v2.1", "network": "v2.0", "volume": "v3", "image": "v2", "identity": "v3"}
_SPOKEN |= {"dns": "v2", "key-manager": "v1"}
_SPOKEN |= {"alarming": "v2", "load-balancer": "v2"}
_HAS_MICROVERSIONS = ("compute", "volume")
_CINDER_WITHOUT_PROJECT = (3, 67)
_VERSIONED = re.compile(r"(?P<base>.*://[^/]+.*)/(?P<version>v\d[\d.]*)(?P<project>/[^/]+)?")


@dataclass(frozen=True)
class Root:
    """Request paths are appended to `url`. `newest` is the last microversion, where known."""

    url: str
    newest: Version | None = None


@dataclass(frozen=True)
class Location:
    """An endpoint taken apart: `base`, then `/version` and `/project` where it has them."""

    service: str
    base: str
    version: str
    project: str

    @classmethod
    def of(cls, service: str, url: str, project_id: str) -> Self:
        url = re.sub(r"[%$]\((project|tenant)_id\)s", project_id, url).rstrip("/")
        if parts := _VERSIONED.fullmatch(url):
            # An entry for an older version, such as Nova's /v2, has ours beside it.
            version = _SPOKEN.get(service, parts["version"])
            return cls(service, parts["base"], f"/{version}", parts["project"] or "")
        return cls(service, url, "", "")

    @property
    def document_url(self) -> str | None:
        """Where the version document is, or None if it has nothing to add."""
        if self.version and self.service not in _HAS_MICROVERSIONS:
            return None
        return f"{self.base}{self.version}/"

    def root(self, document: Json, project_id: str) -> Root:
        """Links in the document are not followed: behind a proxy they often name a wrong host."""
        spoken = _SPOKEN.get(self.service, "")
        version = self.version
        is_versioned_already = isinstance(document, dict) and "version" in document
        if spoken and not version and not is_versioned_already:
            version = f"/{spoken}"
        newest = _newest_microversion(document, spoken)
        project = self.project
        if (
            self.service == "volume"
            and not project
            and not (newest or ()) >= _CINDER_WITHOUT_PROJECT
        ):
            project = f"/{project_id}"
        return Root(self.base + version + project, newest)


def parse_version(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def _newest_microversion(document: Json, spoken: str) -> Version | None:
    try:
        versions = document.get("versions") or [document["version"]]
        return max(
            parse_version(entry.get("max_version") or entry["version"])
            for entry in versions
            if entry["id"].startswith(spoken)
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None  # The service itself will refuse a microversion that it lacks.
