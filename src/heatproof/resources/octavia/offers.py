"""What an operator offers: flavors, availability zones, their profiles, and quotas."""

from heatproof.model.objects import Object
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, attributes, known, name_of
from heatproof.resources.collections import (
    BALANCER_FLAVORS,
    BALANCER_ZONES,
    FLAVOR_PROFILES,
    ZONE_PROFILES,
    Collection,
)
from heatproof.resources.octavia.base import DESCRIPTION, NAME
from heatproof.resources.quotas import Quota, quota_properties
from heatproof.resources.records import RecordType
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, Boolean, String

_ENABLED = Boolean(default=True, on_change=UPDATE)
_DATA = String(required=True, format="json_string", on_change=UPDATE)
_OLD_NAMES = ("load_balancer", "health_monitor", "project_id", "tenant_id")
_PROVIDER = String(on_change=UPDATE, doc="Octavia requires it.")


class FlavorProfile(RecordType):
    name = "OS::Octavia::FlavorProfile"
    collection = FLAVOR_PROFILES
    properties = {"flavor_data": _DATA, "name": NAME, "provider_name": _PROVIDER}
    marked_by = "name"


class AvailabilityZoneProfile(RecordType):
    name = "OS::Octavia::AvailabilityZoneProfile"
    collection = ZONE_PROFILES
    properties = {"availability_zone_data": _DATA, "name": NAME, "provider_name": _PROVIDER}
    marked_by = "name"


class Flavor(RecordType):
    name = "OS::Octavia::Flavor"
    collection = BALANCER_FLAVORS
    properties = {
        "description": DESCRIPTION,
        "enabled": _ENABLED,
        "flavor_profile": String(required=True, refers_to="flavor profile"),
        "name": NAME,
    }
    attributes = attributes(flavor_profile_id=Attribute(follows=()))
    renamed = {"flavor_profile": "flavor_profile_id"}
    unique = ("name",)
    keeps_mark = False


class AvailabilityZone(RecordType):
    """Its name is its id."""

    name = "OS::Octavia::AvailabilityZone"
    collection = BALANCER_ZONES
    properties = {
        "availability_zone_profile": String(required=True, refers_to="zone profile"),
        "description": DESCRIPTION,
        "enabled": _ENABLED,
        "name": String(),
    }
    attributes = attributes(availability_zone_profile_id=Attribute(follows=()))
    renamed = {"availability_zone_profile": "availability_zone_profile_id"}
    unique = ("name",)
    keeps_mark = False
    id_is_name = True

    def derived_id(self, properties: Properties) -> str | None:
        return properties["name"] if known(properties.get("name")) else None

    def created_id(self, row: Object, reply: Json) -> str:
        return name_of(row)

    def candidates(self, row: Object, world: World, **mark: str) -> list[Json]:
        zone = world.get(self.collection, name_of(row))
        return [{**zone, "id": zone["name"]}] if zone else []

    def read(self, row: Object, world: World) -> Json:
        """One with another profile is a namesake that has taken its place."""
        zone, profile = super().read(row, world), row.properties.get("availability_zone_profile")
        is_it = row.external or (zone and zone["availability_zone_profile_id"] == profile)
        return zone if is_it else None


class OctaviaQuota(Quota):
    name = "OS::Octavia::Quota"
    sets = Collection("load balancer quota", "load-balancer", "/lbaas/quotas", "quota", "")
    defaults = "/default"
    properties = quota_properties("healthmonitor", "listener", "loadbalancer", "member", "pool")

    def read(self, row: Object, world: World) -> Json:
        """Octavia shows two of them a second time, under an older name."""
        body = super().read(row, world)
        return body and {key: each for key, each in body.items() if key not in _OLD_NAMES}
