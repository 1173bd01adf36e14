"""A wait condition and its handle that need nothing but Swift."""

from urllib.parse import unquote

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import UNKNOWN, Json, Properties
from heatproof.resources.base import INHERITED, Attribute, attributes
from heatproof.resources.heat.wait_conditions import WaitCondition
from heatproof.resources.swift import boxes
from heatproof.resources.world import World
from heatproof.template.schema import Integer, String


def _url(row: Object) -> str:
    return boxes.temp_url(row, "PUT", boxes.SIGNAL)


def container_in(url: str) -> str:
    return unquote(f"/{url}".partition("?")[0].split("/")[-2])


class SwiftSignalHandle(boxes.Box):
    """One that was imported keeps Heat's URL. Heat gives all of a stack's one container."""

    name = "OS::Heat::SwiftSignalHandle"
    attributes = attributes(
        token=Attribute("Empty.", lambda *_: "", ()),
        endpoint=Attribute("A temporary URL to PUT to.", lambda row, *_: _url(row), (), True),
        curl_cli=Attribute("", lambda row, *_: f"curl -i -X PUT '{_url(row)}'", (), True),
        show=Attribute(read=lambda *_: None),
    )
    reference_is_secret = True
    retainable = True

    def is_versioned(self, properties: Properties) -> bool:
        return True

    def reference(self, row: Object) -> Json:
        if INHERITED in row.data:
            return row.data[INHERITED].get("endpoint")
        return _url(row) if "url" in row.data else UNKNOWN

    def read(self, row: Object, world: World) -> Json:
        shared = {"url": "", "headers": {}} if INHERITED in row.data else None
        return super().read(row, world) or shared

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        return super().delete(row, body, world) if body["url"] else None

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        if INHERITED in row.data:
            return row.data[INHERITED].get(name)
        return super().attribute(name, row, body, world) if "url" in row.data else None


class SwiftSignal(WaitCondition):
    name = "OS::Heat::SwiftSignal"
    properties = {
        **WaitCondition.properties,
        "handle": String(required=True, doc="The URL of a `SwiftSignalHandle` of this stack."),
        "count": Integer(default=1, minimum=1, maximum=1000),
    }
    handles = "SwiftSignalHandle"
    known_as = "SwiftSignal"
    no_data = None

    def handle_of(self, row: Object, world: World) -> Object | None:
        *_, container, name = f"/{row.properties['handle']}".partition("?")[0].split("/")
        rows = world.rows(("id", unquote(container))) if name == boxes.SIGNAL else []
        return next((each for each in rows if each.type == SwiftSignalHandle.name), None)

    def box_of(self, handle: Object, world: World) -> Object | None:
        return handle
