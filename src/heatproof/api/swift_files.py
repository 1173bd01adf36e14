"""`files_container`: a stack's files, read from Swift with the caller's own token."""

import asyncio
from collections.abc import Container

from heatproof.api import faults
from heatproof.api.call import Call
from heatproof.model.requests import Outcome, Read
from heatproof.model.values import Json
from heatproof.resources.swift.base import entries, path_of, reading

_MOST_FILES = 1000


async def files_in(call: Call, container: str, but: Container[str]) -> dict[str, str]:
    """Together they may be as large as a request."""
    setting, most = call.setting(), call.service.config.limits.body_bytes

    def refuse(why: str) -> faults.Fault:
        message = f"Could not fetch files from container {container[:256]}, reason: {why}."
        return faults.Fault(404, "NotFound", message)

    async def fetch(read: Read) -> Json:
        if (reply := await setting.read(read)).outcome is not Outcome.OK:
            raise refuse(reply.message)
        return reply.body

    async def text_of(entry: Json) -> str:
        if not entry["bytes"]:
            return ""
        body = await fetch(reading(path_of(container, entry["name"]), most_bytes=entry["bytes"]))
        if body["is_binary"]:
            raise faults.bad_request(f"The file {entry['name']!r} is not UTF-8 text.")
        if body["headers"].get("etag", "").strip('"') != entry.get("slo_etag", entry["hash"]).strip(
            '"'
        ):
            raise refuse(f"{entry['name']} changed while it was being read")
        return str(body["text"])

    if "/" in container or len(container) > 256:
        raise faults.bad_request("files_container is not the name of a container.")
    query = (("format", "json"), ("limit", str(_MOST_FILES + 1)))
    listed = entries(await fetch(reading(path_of(container), query)))
    if len(listed) > _MOST_FILES or sum(each["bytes"] for each in listed) > most:
        raise faults.over_limit(f"files_container may hold {_MOST_FILES} files and {most} bytes.")
    wanted = [each for each in listed if each["name"] not in but]
    texts = await asyncio.gather(*map(text_of, wanted), return_exceptions=True)
    for failure in (each for each in texts if isinstance(each, BaseException)):
        raise failure
    return {each["name"]: str(text) for each, text in zip(wanted, texts, strict=True)}
