"""What every type that is a Swift container shares. The name is the id.

A PUT makes a container or changes the one that is there, so nothing but a look beforehand tells
the two apart. The mark is the *name* of an item of metadata, so that no PUT overwrites another's.
A container that the template names is made with the mark alone, and gets the rest once it is ours.
"""

import json
from collections.abc import Iterable, Mapping
from typing import ClassVar
from urllib.parse import quote, unquote

from heatproof.model.objects import Object, State
from heatproof.model.requests import OBJECT_STORE, Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import ResourceType, id_of, known, name_of
from heatproof.resources.collections import CONTAINERS
from heatproof.resources.world import Noting, Refusal, World

META, VERSIONS = "x-container-meta-", "x-versions-location"
READ, WRITE = "x-container-read", "x-container-write"
SLASH = "a container's name cannot hold a slash"
_MARK = META + "heatproof-"
_NEWEST = (("X-Newest", "true"),)  # Any one replica may be behind.


def path_of(container: str, name: str = "") -> str:
    """No name may act as a path segment such as "..", which a proxy could resolve."""
    if name and all(part.strip(".") for part in name.split("/")):
        return CONTAINERS.url(container, "/" + quote(name))
    return CONTAINERS.url(container) + (CONTAINERS.url(name) if name else "")


def reading(path: str, query: tuple[tuple[str, str], ...] = (), most_bytes: int = 0) -> Read:
    """`most_bytes` guards against an object that is swapped for a huge one after it is listed."""
    part = (("Range", f"bytes=0-{most_bytes - 1}"),) if most_bytes else ()
    return Read(OBJECT_STORE, path, query, headers=(*_NEWEST, *part), plain=True)


def fetch(world: World, path: str, **query: str) -> Json:
    return world.fetch(reading(path, tuple(query.items())))


def entries(reply: Json) -> list[Json]:
    try:
        return list(json.loads(reply["text"] or "[]")) if reply else []
    except ValueError:
        raise Refusal("Swift's list of objects is not JSON") from None


def look_at(world: World, container: str) -> Json:
    return fetch(world, path_of(container), format="json", limit="1")


def with_headers(method: str, path: str, headers: Mapping[str, str]) -> Request:
    return Request(OBJECT_STORE, method, path, headers=tuple(sorted(headers.items())))


def _has_only(mark: str, headers: Mapping[str, str]) -> bool:
    own = {name for name in headers if name.startswith((META, READ, WRITE, VERSIONS))}
    return own == {_MARK + mark} and headers.get("x-container-object-count") == "0"


def _not_ours(name: str) -> str:
    return f"a container named {name} exists already, and is not this stack's"


class SwiftType(ResourceType):
    collection = CONTAINERS
    id_is_name = True
    if_not_empty: ClassVar[str] = "empty it, or retain it"

    def headers(self, properties: Properties, row: Object) -> dict[str, str]:
        """Those that the container is to have, in lower case."""
        return {}

    def purges(self, row: Object) -> bool:
        return False

    def derived_id(self, properties: Properties) -> str | None:
        return properties["name"] if known(properties.get("name")) else None

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return [Claim("container name", name)] if (name := self.derived_id(properties)) else []

    def create(self, row: Object, world: World) -> Write | None:
        name, headers = name_of(row), {_MARK + row.mark: "1"}
        if name == row.default_name:
            headers |= self.headers(row.properties, row)
        elif "/" in name:  # Swift would make an object, in a container that is not ours.
            raise Refusal(SLASH)
        elif look_at(world, name):
            raise Refusal(_not_ours(name))
        request, does = with_headers("PUT", path_of(name), headers), f"create container {name}"
        return Write(request, does, remember={"mark": row.mark}, creates=True)

    def is_marked(self, row: Object) -> bool:
        return True

    def find(self, row: Object, world: World) -> list[str]:
        name = name_of(row)
        headers = (look_at(world, name) or {}).get("headers", {})
        if row.state is not State.CREATING and name != row.default_name:
            # A late PUT may have marked a container that someone has made since.
            return [name] if _has_only(row.mark, headers) else []
        return [name] if _MARK + row.mark in headers else []

    def read(self, row: Object, world: World) -> Json:
        """One that was adopted has no mark."""
        reply, mark = look_at(world, id_of(row)), row.data.get("mark")
        if reply is None or (mark and _MARK + mark not in reply["headers"]):
            return None
        headers = {k: v for k, v in reply["headers"].items() if k != "content-type"}
        return {"url": reply["url"], "headers": headers}

    def unmarked(self, row: Object, body: Json) -> Json:
        headers = {k: v for k, v in body["headers"].items() if not k.startswith(_MARK)}
        return {**body, "headers": headers}

    def _give_back(self, row: Object, body: Json) -> Write | None:
        """If someone made the container between our look and our PUT, the mark comes off again."""
        name, intent = id_of(row), row.intent
        if row.data.get("foreign"):
            request = with_headers("POST", path_of(name), {_MARK + row.data["mark"]: ""})
            return Write(request, f"take the mark off container {name}")
        was_there = intent and (intent.does, intent.status) == (f"create container {name}", 202)
        if was_there and name != row.default_name and not _has_only(row.mark, body["headers"]):
            raise Noting({"foreign": True}, _not_ours(name))
        return None

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        if (write := self._give_back(row, body)) or not (row.changed or row.seen is None):
            return write
        had = {name: "" for each in row.past for name in self.headers(each, row)}
        differing = {
            name: value
            for name, value in (had | self.headers(row.properties, row)).items()
            if body["headers"].get(name, "") != value
        }
        if not differing:
            return None
        request = with_headers("POST", path_of(id_of(row)), differing)
        return Write(request, f"set {', '.join(differing)} of container {row.id}")

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        name = id_of(row)
        if write := self._give_back(row, body):
            return write
        if not (held := entries(look_at(world, name))):
            return Write(CONTAINERS.delete(name), f"delete container {name}", deletes=True)
        if not self.purges(row):
            raise Refusal(f"container {name} is not empty: {self.if_not_empty}")
        for header in (VERSIONS, "x-history-location"):
            if unquote(body["headers"].get(header, "")) not in ("", name):
                # Or each delete would take a version out of that other container.
                request = with_headers("POST", path_of(name), {f"x-remove{header[1:]}": "x"})
                return Write(request, f"turn off the versions of container {name}", deletes=True)
        first = held[0]["name"]  # An older version sorts before its object.
        request = Request(OBJECT_STORE, "DELETE", path_of(name, first))
        return Write(request, f"delete an object of container {name}", deletes=True)
