"""Boot configuration. It lives in the ledger, and reaches the cloud in a server's user data.

A config never changes: a new text is a new object with a new id, which its users then see.
"""

import json
import posixpath
import uuid
from collections.abc import Mapping
from email.message import Message
from random import Random
from typing import ClassVar

import yaml

from heatproof.model.objects import Object
from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.base import Attribute, ResourceType
from heatproof.resources.heat import mime
from heatproof.resources.world import Refusal, World
from heatproof.template.limits import OverLimit, allow_text
from heatproof.template.schema import Anything, Boolean, List, Map, Property, String

_UNGROUPED = "Heat::Ungrouped"
_GROUP = String(default=_UNGROUPED, doc="Names the tool that a deployment hands the config to.")
_SLOT: dict[str, Property] = {
    "name": String(required=True),
    "description": String(),
    "type": String(
        default="String", allowed=("String", "Number", "CommaDelimitedList", "Json", "Boolean")
    ),
}
_FOR_DEPLOYMENTS: dict[str, Property] = {
    "group": _GROUP,
    "inputs": List(
        Map({**_SLOT, "default": Anything(), "replace_on_change": Boolean(default=False)})
    ),
    "outputs": List(Map({**_SLOT, "error_output": Boolean(default=False)})),
    "options": Map(),
}
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def expand(value: str, world: World) -> str:
    """The text of the config that has this id or, if there is none, the value itself."""
    row = world.ours(value)
    if row is None or row.type not in _BY_NAME:
        return value
    content = _content(row, world)
    if isinstance(content, dict):
        raise Refusal(
            f"{row.resource} is a StructuredConfig, which holds a map and not text; "
            "use a SoftwareConfig or a CloudConfig"
        )
    return content or ""


def _content(row: Object, world: World) -> Json:
    if "config" in row.data:
        return row.data["config"]
    return _BY_NAME[row.type].render(row.properties, world)


def _shown(row: Object, body: Json, world: World) -> Json:
    given = row.properties
    if row.id is None or not is_known(given):
        return UNKNOWN
    return {
        "id": row.id,
        "name": row.default_name,
        "group": given.get("group", _UNGROUPED),
        "config": _content(row, world),
        "inputs": given.get("inputs", []),
        "outputs": given.get("outputs", []),
        "options": given.get("options", {}),
    }


class _Config(ResourceType):
    properties: ClassVar[Mapping[str, Property]]
    attributes = {
        "config": Attribute("What a server is given.", lambda row, _, world: _content(row, world)),
        "show": Attribute("The config with its id, group, inputs, outputs and options.", _shown),
    }

    def render(self, properties: Properties, world: World) -> Json:
        """It needs no id, so a plan can tell that an unchanged config replaces no server."""
        return properties.get("config")

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return {"id": str(uuid.UUID(int=random.getrandbits(128), version=4))}

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data["id"])

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (str(row.data["id"]),)


class SoftwareConfig(_Config):
    name = "OS::Heat::SoftwareConfig"
    properties = {"config": String(doc="A script, or any other text."), **_FOR_DEPLOYMENTS}


class StructuredConfig(_Config):
    name = "OS::Heat::StructuredConfig"
    properties = {"config": Map(doc="Stays a map, so it cannot be user data."), **_FOR_DEPLOYMENTS}


class CloudConfig(_Config):
    name = "OS::Heat::CloudConfig"
    properties = {"cloud_config": Map(doc="Written out as YAML, under `#cloud-config`.")}

    def render(self, properties: Properties, world: World) -> Json:
        if not is_known(properties):
            return UNKNOWN
        # A value that is used twice would get a YAML anchor, but not after a trip to the store.
        unshared = json.loads(json.dumps(properties.get("cloud_config")))
        mime.utf8(json.dumps(unshared, ensure_ascii=False))
        return "#cloud-config\n" + yaml.dump(unshared, Dumper=_DUMPER)


class MultipartMime(_Config):
    name = "OS::Heat::MultipartMime"
    properties = {
        "parts": List(
            Map(
                {
                    "config": String(required=True, doc="Text, or the id of another config."),
                    "filename": String(),
                    "subtype": String(doc="If absent, the filename without its extension."),
                    "type": String(
                        default="text",
                        allowed=("text", "multipart"),
                        doc="A multipart gives its own parts, and none if it has none.",
                    ),
                }
            ),
            default=[],
        ),
        "group": _GROUP,
    }

    def render(self, properties: Properties, world: World) -> Json:
        if not is_known(properties["parts"]):
            return UNKNOWN
        parts: list[Message] = []
        length = 0
        for entry in properties["parts"]:
            text, filename = expand(entry["config"], world), entry.get("filename", "")
            try:
                allow_text(length := length + len(text))
            except OverLimit as limit:
                raise Refusal(str(limit)) from None
            if entry["type"] == "multipart":
                parts += mime.parts_of(text) or ()
            else:
                subtype = entry.get("subtype") or posixpath.splitext(filename)[0]
                parts.append(mime.part(text, subtype, filename))
        return mime.join(parts)

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """The message is kept, so that its users need not look further down."""
        return {"config": _content(row, world)}


CONFIG_TYPES = (CloudConfig, MultipartMime, SoftwareConfig, StructuredConfig)
_BY_NAME = {kind.name: kind() for kind in CONFIG_TYPES}
