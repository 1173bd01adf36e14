"""Boxes: containers through which a guest and its stack talk, with no address for either.

Each has a key of its own for temporary URLs, so the account is left alone and a URL ends with its
container. A guest's signal is an object, which the resource that waits for it polls.
"""

import hashlib
import hmac
import json
import re
from datetime import UTC, datetime
from random import Random
from typing import ClassVar
from urllib.parse import quote, unquote

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources.base import id_of, name_of
from heatproof.resources.swift.base import (
    META,
    VERSIONS,
    SwiftType,
    entries,
    fetch,
    path_of,
    reading,
)
from heatproof.resources.world import Noting, Refusal, Waiting, World

WIRING = "$box"
SIGNAL = "signal"  # The object that a handle's guests write.
MOST_BYTES = 2_000_000  # Of all the signals in one box.
_FOREVER = 2**31 - 61
_VERSIONED = re.compile(r".*?//[^/]+.*?(?=/v1(\.0)?/)")


class Box(SwiftType):
    """As a part. With `versioned`, a signal does not take the place of the one before."""

    name: ClassVar[str] = "signal container"
    secret_data = ("key",)
    retainable = False

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return {"key": f"{random.getrandbits(128):032x}"}

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (alias(row.id),) if row.id and row.owner else ()

    def is_versioned(self, properties: Properties) -> bool:
        return bool(properties.get("versioned"))

    def headers(self, properties: Properties, row: Object) -> dict[str, str]:
        kept = {VERSIONS: quote(name_of(row), safe="")} if self.is_versioned(properties) else {}
        return {f"{META}temp-url-key": row.data["key"], **kept}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        """It keeps the address that it first gave out, so that a new one replaces no server."""
        if "url" not in row.data:
            raise Noting({"url": body["url"]})

    def purges(self, row: Object) -> bool:
        return True


def alias(container: str) -> str:
    return f"box {hashlib.sha256(container.encode()).hexdigest()}"


def box_of(row: Object, world: World) -> Object | None:
    """The row's own part, or None if it has no use for one."""
    if WIRING not in row.properties:
        return None
    for box in reversed(world.rows(("id", row.properties[WIRING] or ""))):
        if box.owner and not box.surplus and "url" in box.data:
            return box
    raise Refusal("Swift does not let this user make a container, which the transport needs")


def temp_url(box: Object, method: str, name: str) -> str:
    url = box.data["url"] + path_of("x", name).removeprefix("/x")
    if (root := _VERSIONED.match(url)) is None:
        raise Refusal("Swift's endpoint has no /v1/ in it, so no temporary URL can be made")
    signed = f"{method}\n{_FOREVER}\n{unquote(url[root.end() :])}"
    signature = hmac.digest(box.data["key"].encode(), signed.encode(), "sha256").hex()
    return f"{url}?temp_url_sig={signature}&temp_url_expires={_FOREVER}"


def arrivals(box: Object, name: str, world: World) -> list[tuple[float, Json]]:
    """The time and the listing of each version of the object, oldest first."""
    older, found = f"{len(name):03x}{name}/", {}
    listed = entries(fetch(world, path_of(id_of(box)), format="json"))
    for entry in listed:
        # While a signal comes in, the one before it is listed twice, with the same time.
        if entry["name"] == name:
            written = datetime.fromisoformat(entry["last_modified"]).replace(tzinfo=UTC)
            found[round(written.timestamp(), 5)] = entry
        elif match := re.match(re.escape(older) + r"(\d+\.\d{5})", entry["name"]):
            found.setdefault(float(match[1]), entry)
    if sum(entry["bytes"] for entry in found.values()) > MOST_BYTES:
        raise Refusal(f"the signals in container {box.id} are over {MOST_BYTES} bytes")
    return sorted(found.items(), key=lambda pair: pair[0])


def text_of(box: Object, entry: Json, world: World) -> str:
    if not entry["bytes"]:
        return ""
    reply = world.fetch(reading(path_of(id_of(box), entry["name"]), most_bytes=entry["bytes"]))
    if reply is None or reply["headers"].get("etag", "").strip('"') != entry["hash"]:
        raise Waiting("Swift to show the signal that it lists", patience_s=300)
    return str(reply["text"])


def details_of(text: str) -> dict[str, Json] | None:
    """None if it is not a JSON object."""
    try:
        details = json.loads(text.strip() or "{}", parse_constant=str)
        json.dumps(details, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return details if isinstance(details, dict) else None


def signals_in(box: Object, texts: dict[str, str], world: World) -> dict[str, Json]:
    """A handle's signals, by id. `texts` has what was fetched before, by hash, and is added to."""
    received: dict[str, Json] = {}
    for at, entry in arrivals(box, SIGNAL, world):
        if entry["hash"] not in texts:
            texts[entry["hash"]] = text_of(box, entry, world)
        number = len(received) + 1
        while str(number) in received:
            number += 1
        given = details_of(texts[entry["hash"]])
        if given is None:
            given = {"status": "FAILURE", "reason": "Failed to parse JSON data"}
        id, status = given.get("id", number), given.get("status", "SUCCESS")
        reason = given.get("reason", f"Signal {id} received")
        if status not in ("SUCCESS", "FAILURE"):
            status, reason = "FAILURE", f"Unknown status: {status}"
        received[str(id)] = {
            "status": status,
            "reason": reason,
            "data": given.get("data"),
            "at": at,
        }
    return received
