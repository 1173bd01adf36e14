"""QoS specs, and their links to volume types. The mark is a spec, until the id is recorded."""

from urllib.parse import urlencode

from heatproof.model.objects import Object
from heatproof.model.requests import Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import id_of, known, name_of
from heatproof.resources.collections import QOS_SPECS, VOLUME_TYPES
from heatproof.resources.comparing import Pair, its_keys
from heatproof.resources.link_sets import LinkSet, listed
from heatproof.resources.records import RecordType, map_changes, texts
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, List, Map, String

_MARK_KEY = "heatproof_mark"


class QoSSpecs(RecordType):
    name = "OS::Cinder::QoSSpecs"
    collection = QOS_SPECS
    properties = {"name": String(), "specs": Map(required=True, on_change=UPDATE)}
    unique = ("name",)

    def create(self, row: Object, world: World) -> Write | None:
        fields = {**texts(row.properties["specs"]), "name": name_of(row)}
        if row.properties.get("name"):
            fields[_MARK_KEY] = row.mark
        return Write(QOS_SPECS.post(fields), "create the QoS spec", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        return [
            hit["id"]
            for hit in world.search(QOS_SPECS)
            if hit["name"] == row.default_name or hit["specs"].get(_MARK_KEY) == row.mark
        ]

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        """Cinder takes `consumer` among the specs, and shows it beside them."""
        id, have = id_of(row), {**body["specs"], "consumer": body["consumer"]}
        differing, stale = map_changes(row, "specs", have)
        if "consumer" in stale and body["consumer"] != "back-end":
            differing["consumer"] = "back-end"
        if differing:
            return Write(QOS_SPECS.put(id, differing), f"set the keys of QoS spec {id}")
        if keys := [key for key in body["specs"] if key in (*stale, _MARK_KEY)]:
            request = Request("volume", "PUT", QOS_SPECS.url(id, "/delete_keys"), {"keys": keys})
            return Write(request, f"remove keys of QoS spec {id}")
        return None

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        have = {**body["specs"], "consumer": body["consumer"]}
        return {"specs": its_keys(texts(row.properties["specs"]), have)}


class QoSAssociation(LinkSet):
    """Each link is "SPEC TYPE". A volume type has one spec at a time."""

    name = "OS::Cinder::QoSAssociation"
    properties = {
        "qos_specs": String(required=True, refers_to="QoS spec"),
        "volume_types": List(String(refers_to="volume type"), required=True, on_change=UPDATE),
    }
    link_noun = "QoS association"
    shares_links = True

    def links(self, properties: Properties, id: str | None) -> list[str]:
        spec = properties.get("qos_specs")
        return [
            f"{spec} {each}" for each in listed(properties, "volume_types") if known(spec, each)
        ]

    def rival(self, link: str, world: World) -> str | None:
        volume_type = link.split()[1]
        spec = (world.get(VOLUME_TYPES, volume_type) or {}).get("qos_specs_id")
        return spec and f"{spec} {volume_type}"

    def exists(self, link: str, world: World) -> bool:
        return self.rival(link, world) == link

    def request(self, link: str, *, add: bool) -> Request:
        spec, volume_type = link.split()
        path = QOS_SPECS.url(spec, "/associate" if add else "/disassociate")
        return Request("volume", "GET", f"{path}?{urlencode({'vol_type_id': volume_type})}")
