"""Zones and their record sets. The mark is in the description."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Mistakes, attributes, id_of, known, name_of
from heatproof.resources.collections import RECORD_SETS, ZONES, Collection
from heatproof.resources.comparing import SAME, Pair
from heatproof.resources.records import RecordType
from heatproof.resources.world import Refusal, Waiting, World, require
from heatproof.template.schema import UPDATE, Integer, List, Map, Property, String

_TYPES = "A AAAA CNAME MX SRV TXT SPF NS PTR SSHFP SOA CAA CERT NAPTR"
_COMMON: dict[str, Property] = {
    "ttl": Integer(minimum=1, maximum=2**31 - 1, on_change=UPDATE),
    "description": String(maximum=160, on_change=UPDATE),
}
_LONGEST_LABEL = 63
_DEFAULT_TTL_S = 3600  # Designate's, unless its operator says otherwise. No API shows it.


def _records_of(zone_id: str) -> Collection:
    return replace(RECORD_SETS, path=ZONES.url(zone_id, RECORD_SETS.path))


class _Designate(RecordType):
    replace_if_failed = False  # An error is the name servers', and Designate tries them again.

    def created_id(self, row: Object, reply: Json) -> str:
        return str(reply["id"])

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        return world.search(self.home(row), **mark)

    def read(self, row: Object, world: World) -> Json:
        body = super().read(row, world)
        return body if body and body["status"] != "DELETED" else None

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if body["status"] == "PENDING":
            raise Waiting(f"the name servers to take up {self.noun} {body['name']}")

    def failure(self, row: Object, body: Json) -> str | None:
        return f"{self.noun} {body['name']} is in ERROR" if body["status"] == "ERROR" else None

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        if (body["action"], body["status"]) == ("DELETE", "PENDING"):
            raise Waiting(f"the name servers to drop {self.noun} {body['name']}")
        return super().delete(row, body, world)


class Zone(_Designate):
    name = "OS::Designate::Zone"
    collection = ZONES
    properties = {
        "name": String(required=True, maximum=255, doc="It ends with a dot."),
        **_COMMON,
        "email": String(on_change=UPDATE, doc="It and `ttl` have no effect on a secondary zone."),
        "type": String(default="PRIMARY", allowed=("PRIMARY", "SECONDARY")),
        "primaries": List(
            on_change=UPDATE, old_names=("masters",), doc="Has no effect on a primary zone."
        ),
        "attributes": Map(),
    }
    attributes = attributes("serial")
    renamed = {"primaries": "masters"}
    unique = ("name",)
    takes_users_along = True

    def mistakes(self, properties: Properties) -> Mistakes:
        for type, needed in (("PRIMARY", "email"), ("SECONDARY", "primaries")):
            if properties["type"] == type and not properties.get(needed):
                yield None, f"{needed} is required for a zone of type {type}"

    def provides(self, properties: Properties) -> Iterable[Hashable]:
        return [("zone", properties["name"])] if known(properties.get("name")) else []

    def awaits(self, properties: Properties) -> Iterable[Hashable]:
        """A zone cannot be deleted before those below it."""
        labels = properties["name"].split(".") if known(properties.get("name")) else []
        return [("zone", ".".join(labels[start:])) for start in range(1, len(labels))]

    def fields(self, row: Object, world: World) -> Properties:
        unused = ("masters",) if row.properties["type"] == "PRIMARY" else ("email", "ttl")
        fields = {k: v for k, v in super().fields(row, world).items() if k not in unused}
        if "attributes" in fields:
            fields["attributes"] = {key: str(each) for key, each in fields["attributes"].items()}
        return fields

    def default(self, field: str, row: Object, body: Json, world: World) -> Json:
        if field == "ttl" and body["type"] == "PRIMARY":
            return _DEFAULT_TTL_S
        return super().default(field, row, body, world)

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """Designate would delete with it whatever others have put in it."""
        is_open = body["type"] == "PRIMARY" and body["action"] != "DELETE"
        for each in world.search(_records_of(id_of(row))) if is_open else ():
            is_apex = each["name"] == body["name"] and each["type"] in ("SOA", "NS")
            if not (is_apex or each["action"] == "DELETE" or _is_ours(each, world)):
                what = f"record set {each['name']} {each['type']} ({each['id']})"
                raise Refusal(f"zone {body['name']} holds {what}, which is not this stack's")
        return super().delete(row, body, world)


def _is_ours(record_set: Json, world: World) -> bool:
    """It may be a twin that no sweep has found yet."""
    marks = {f"heatproof:{row.mark}" for row in world.rows(("type", RecordSet.name))}
    return bool(world.ours(record_set["id"])) or record_set["description"] in marks


class RecordSet(_Designate):
    name = "OS::Designate::RecordSet"
    collection = RECORD_SETS
    properties = {
        "name": String(maximum=255, doc="Without a final dot, the zone's name is added."),
        **_COMMON,
        "type": String(required=True, allowed=tuple(_TYPES.split())),
        "records": List(required=True, on_change=UPDATE),
        "zone": String(required=True, refers_to=ZONES.noun),
    }
    not_sent = ("zone",)
    cleared = {"ttl": None}
    name_limit = _LONGEST_LABEL

    def mistakes(self, properties: Properties) -> Mistakes:
        records = properties["records"]
        for each in records if isinstance(records, list) else ():
            if each is None or isinstance(each, dict | list):
                yield "records", "each record has to be text"
                break

    def home(self, row: Object) -> Collection:
        zone = row.properties.get("zone")
        return _records_of(zone) if zone else self.collection

    def fields(self, row: Object, world: World) -> Properties:
        name = name_of(row)
        if not name.endswith("."):
            name = f"{name}.{require(world, ZONES, row.properties['zone'])['name']}"
        records = sorted(set(map(str, row.properties["records"])))
        return super().fields(row, world) | {"name": name, "records": records}

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**super().unmarked(row, body), "records": sorted(body["records"])}

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        return super().compare(row, body, world) | {"name": SAME}  # It cannot change.

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        """A CNAME shares its name with nothing."""
        zone, name, type = (properties.get(key) for key in ("zone", "name", "type"))
        if not known(zone, name, type):
            return []
        return [
            Claim("record name", f"{name} in {zone}".lower(), None if type == "CNAME" else type)
        ]

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        """Under both spellings of its name."""
        if body is not None or not row.properties.get("name"):
            return []
        whole = self.fields(row, world)["name"]
        short = whole.removesuffix(f".{require(world, ZONES, row.properties['zone'])['name']}")
        names = dict.fromkeys((whole, short))
        return [each for n in names for each in self.claims(row.properties | {"name": n}, None)]


DNS_TYPES = (RecordSet, Zone)
