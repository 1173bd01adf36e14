"""The service catalog: regions, services and endpoints."""

from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import known
from heatproof.resources.collections import ENDPOINTS, REGIONS, SERVICES
from heatproof.resources.keystone.base import ENABLED, TEXT, KeystoneType
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, String


class _Container(KeystoneType):
    takes_users_along = True

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        self.refuse_unless_empty(row, world)
        return super().delete(row, body, world)


class Region(_Container):
    name = "OS::Keystone::Region"
    collection = REGIONS
    properties = {
        "id": String(),
        "description": TEXT,
        "enabled": ENABLED,
        "parent_region": String(on_change=UPDATE, refers_to="region"),
    }
    renamed = {"parent_region": "parent_region_id"}
    cleared = {"parent_region_id": None}
    unique = ("id",)
    contents = ((REGIONS, "parent_region_id"),)

    def derived_id(self, properties: Properties) -> str | None:
        return properties["id"] if known(properties.get("id")) else None

    def fields(self, row: Object, world: World) -> Properties:
        return {k: v for k, v in super().fields(row, world).items() if (k, v) != ("id", "")}


class Service(_Container):
    name = "OS::Keystone::Service"
    collection = SERVICES
    properties = {
        "name": TEXT,
        "description": TEXT,
        "enabled": ENABLED,
        "type": String(required=True, on_change=UPDATE),
    }
    contents = ((ENDPOINTS, "service_id"),)


class Endpoint(KeystoneType):
    name = "OS::Keystone::Endpoint"
    collection = ENDPOINTS
    properties = {
        "name": TEXT,
        "enabled": ENABLED,
        "interface": String(
            required=True, allowed=("public", "internal", "admin"), on_change=UPDATE
        ),
        "region": String(on_change=UPDATE, refers_to="region"),
        "service": String(required=True, on_change=UPDATE, refers_to="service"),
        "url": String(required=True, on_change=UPDATE),
    }
    renamed = {"region": "region_id", "service": "service_id"}
    cleared = {"region_id": None}


CATALOG_TYPES = (Endpoint, Region, Service)
