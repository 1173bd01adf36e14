"""Domains, projects and roles."""

from contextlib import suppress

from heatproof.model.objects import Object
from heatproof.model.requests import Read
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, attributes, id_of
from heatproof.resources.collections import DOMAINS, GROUPS, PROJECTS, ROLES, SECURITY_GROUPS, USERS
from heatproof.resources.keystone.base import DESCRIPTION, DOMAIN, ENABLED, TEXT, KeystoneType
from heatproof.resources.world import Refusal, World
from heatproof.template.schema import UPDATE, List, String

# Not filtered by project, since Neutron then makes the group that it is asked about.
_DEFAULT_GROUPS = Read(
    "network",
    SECURITY_GROUPS.path,
    (("name", "default"), *(("fields", each) for each in ("id", "name", "project_id"))),
    SECURITY_GROUPS.listing,
)


class Domain(KeystoneType):
    name = "OS::Keystone::Domain"
    collection = DOMAINS
    properties = {"name": TEXT, "description": TEXT, "enabled": ENABLED}
    name_limit = 64
    unique = ("name",)
    takes_users_along = True
    contents = tuple((each, "domain_id") for each in (PROJECTS, USERS, GROUPS, ROLES))

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """Keystone deletes only a disabled domain. A template that disables it means all of it."""
        if row.properties["enabled"]:
            self.refuse_unless_empty(row, world)
        if body["enabled"]:
            request = DOMAINS.put(id_of(row), {"enabled": False})
            return Write(request, f"disable domain {row.id}", deletes=True)
        return super().delete(row, body, world)

    def delete_loses(self, row: Object) -> str | None:
        return None if row.properties["enabled"] else "all that is in the domain goes with it"


class Project(KeystoneType):
    name = "OS::Keystone::Project"
    collection = PROJECTS
    properties = {
        "name": TEXT,
        "description": DESCRIPTION,
        "domain": DOMAIN,
        "enabled": ENABLED,
        "parent": String(refers_to="project"),
        "tags": List(default=[], on_change=UPDATE),
    }
    attributes = attributes(
        "enabled",
        "name",
        **dict.fromkeys(("domain_id", "is_domain", "parent_id"), Attribute(follows=())),
    )
    renamed = {"domain": "domain_id", "parent": "parent_id"}
    name_limit = 64
    unique = ("name", "domain")

    def fields(self, row: Object, world: World) -> Properties:
        return {**super().fields(row, world), "tags": sorted({*map(str, row.properties["tags"])})}

    def unmarked(self, row: Object, body: Json) -> Json:
        return {**super().unmarked(row, body), "tags": sorted(body.get("tags", ()))}

    def delete(self, row: Object, body: Json, world: World) -> Write | None:
        """Neutron gives a project a security group unasked, and never takes it back."""
        groups = []
        with suppress(Refusal):  # The cloud may have no Neutron.
            groups = (world.fetch(_DEFAULT_GROUPS) or {}).get(SECURITY_GROUPS.listing, [])
        for group in groups:
            if (group["name"], group["project_id"]) == ("default", row.id):
                does = f"delete the default security group of project {row.id}"
                return Write(SECURITY_GROUPS.delete(group["id"]), does, deletes=True)
        return super().delete(row, body, world)

    def delete_loses(self, row: Object) -> str | None:
        return "whatever the project owns is left with no owner"


class Role(KeystoneType):
    name = "OS::Keystone::Role"
    collection = ROLES
    properties = {"name": TEXT, "domain": String(refers_to="domain")}
    renamed = {"domain": "domain_id"}
    unique = ("name", "domain")


PROJECT_TYPES = (Domain, Project, Role)
