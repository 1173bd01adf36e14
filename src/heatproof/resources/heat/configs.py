"""Boot configuration. It lives in the ledger, and reaches the cloud in a server's user data.

A config never changes: a new text is a new object with a new id, which its users then see.
"""

import json
import posixpath
import re
import uuid
from collections.abc import Mapping
from random import Random
from typing import ClassVar

import yaml

from heatproof.model.objects import Object
from heatproof.model.requests import SOFTWARE_CONFIGS, Read
from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.base import Attribute, Mistakes, ResourceType
from heatproof.resources.heat import mime
from heatproof.resources.world import Refusal, World
from heatproof.template.limits import OverLimit, allow_text
from heatproof.template.schema import Anything, Boolean, List, Map, Property, String

UNGROUPED = "Heat::Ungrouped"
_GROUP = String(default=UNGROUPED, doc="Names the tool that a deployment hands the config to.")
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
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def look_up(id: str, world: World) -> Json:
    """The project's config that has this id, or None."""
    row = world.ours(id)
    if row and row.type in _BY_NAME:
        return described(row, world)
    return world.fetch(Read(SOFTWARE_CONFIGS, f"/{id}")) if not row and _ID.fullmatch(id) else None


def expand(value: str, world: World) -> str:
    """The text of the config that has this id or, if there is none, the value itself."""
    if (config := look_up(value, world)) is None:
        return value
    if not isinstance(config["config"], str | None):
        row = world.ours(value)
        what = (
            f"{row.resource} is a {row.type.rpartition(':')[2]}" if row else f"{value} is a config"
        )
        raise Refusal(
            f"{what}, which holds a map and not text; use a SoftwareConfig or a CloudConfig"
        )
    return config["config"] or ""


def actions_of(component: Json) -> list[str]:
    entries = component.get("configs")
    entries = (
        [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
    )
    listed = (each.get("actions") for each in entries)
    return [action for each in listed if isinstance(each, list) for action in each]


def _content(row: Object, world: World | None) -> Json:
    if "config" in row.data:
        return row.data["config"]
    return _BY_NAME[row.type].render(row.properties, world)


def shown_inputs(inputs: list[Json]) -> list[Json]:
    return [
        {key: value for key, value in each.items() if (key, value) != ("replace_on_change", False)}
        for each in inputs
    ]


def _shown(row: Object, body: Json, world: World) -> Json:
    return described(row, world) if row.id and is_known(row.properties) else UNKNOWN


def described(row: Object, world: World | None = None) -> dict[str, Json]:
    """One that is built needs no world."""
    given = row.properties
    return {
        "id": row.id,
        "name": row.default_name,
        "group": "component" if "configs" in given else given.get("group", UNGROUPED),
        "config": _content(row, world),
        "inputs": shown_inputs(given.get("inputs", [])),
        "outputs": given.get("outputs", []),
        "options": given.get("options", {}),
    }


class _Config(ResourceType):
    properties: ClassVar[Mapping[str, Property]]
    attributes = {
        "config": Attribute("What a server is given.", lambda row, _, world: _content(row, world)),
        "show": Attribute("The config with its id, group, inputs, outputs and options.", _shown),
    }

    def render(self, properties: Properties, world: World | None) -> Json:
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


class SoftwareComponent(_Config):
    name = "OS::Heat::SoftwareComponent"
    properties = {
        "configs": List(
            Map(
                {
                    "actions": List(String(), default=["CREATE", "UPDATE"], minimum=1),
                    "config": String(),
                    "tool": String(required=True),
                }
            ),
            required=True,
            minimum=1,
        ),
        **{key: each for key, each in _FOR_DEPLOYMENTS.items() if key != "group"},
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        actions = [each for each in actions_of(properties) if isinstance(each, str)]
        if len(set(actions)) < len(actions):
            yield "configs", "a component cannot have more than one config for the same action"

    def render(self, properties: Properties, world: World | None) -> Json:
        return {"configs": properties["configs"]}


class CloudConfig(_Config):
    name = "OS::Heat::CloudConfig"
    properties = {"cloud_config": Map(doc="Written out as YAML, under `#cloud-config`.")}

    def render(self, properties: Properties, world: World | None) -> Json:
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

    def render(self, properties: Properties, world: World | None) -> Json:
        if not is_known(properties["parts"]):
            return UNKNOWN
        assert world is not None
        parts: list[mime.Message] = []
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


CONFIG_TYPES = (CloudConfig, MultipartMime, SoftwareComponent, SoftwareConfig, StructuredConfig)
_BY_NAME = {kind.name: kind() for kind in CONFIG_TYPES}
NAMES = list(_BY_NAME)
