"""Keystone users for guests, and the project that a stack's users share.

Both are parts of the resource that hands the password out. They are made and deleted with the
service's own login, so no user's rights ever stand in the way of a delete. No template can name
these types. The name is the mark, and Keystone lets no two in a domain have the same.
"""

from collections.abc import Sequence
from random import Random

from heatproof.model.objects import Object, State
from heatproof.model.requests import STACK_DOMAIN, Outcome, Read, Request
from heatproof.model.steps import Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import CloudType
from heatproof.resources.collections import Collection
from heatproof.resources.world import Noting, Refusal, Waiting, World

_PROJECTS = Collection("stack project", STACK_DOMAIN, "/projects", "project", "projects")
_USERS = Collection("stack user", STACK_DOMAIN, "/users", "user", "users")
# A guest cannot answer Keystone's demands for a new password.
_EXEMPTIONS = ("ignore_change_password_upon_first_use", "ignore_password_expiry")
_WIRING = ("$project", "$user")


def _name(row: Object, world: World) -> str:
    return f"{world.stack.id}-{row.mark}"


def project_alias(stack_id: str) -> str:
    return f"project of {stack_id}"


class _InStackDomain(CloudType):
    retainable = False

    def fields(self, row: Object) -> dict[str, Json]:
        return {}

    def create(self, row: Object, world: World) -> Write | None:
        fields = {"name": _name(row, world), "domain_id": row.properties["domain_id"]}
        request = self.collection.post(fields | self.fields(row))
        return Write(request, f"create the {self.collection.noun}", creates=True)

    def find(self, row: Object, world: World) -> list[str]:
        name = _name(row, world)
        hits = world.search(self.collection, name=name, domain_id=row.properties["domain_id"])
        return [hit["id"] for hit in hits if hit["name"] == name]

    def read(self, row: Object, world: World) -> Json:
        """The login is an admin's, so what is not this stack's counts as absent."""
        body = super().read(row, world)
        return body if body and body["name"].startswith(f"{world.stack.id}-") else None


class StackProject(_InStackDomain):
    """Each resource has a row for it, and all have the same id. The last to go deletes it."""

    name = "stack project"
    collection = _PROJECTS

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (project_alias(row.properties["stack_id"]),) if row.id and row.alive else ()

    def create(self, row: Object, world: World) -> Write | None:
        if "shared" in row.data:
            return None
        others = world.rows(("type", self.name)) if row.state is State.PLANNED else ()
        for other in (each for each in others if each.properties == row.properties):
            if other.state is State.PRESENT and not other.surplus and self.read(other, world):
                raise Noting({"shared": other.id})
            is_wanted = other.chosen_in == world.operation.number and not world.operation.stopping
            if other.state is State.CREATING and is_wanted:
                raise Waiting("the stack's project")
        return super().create(row, world)

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data.get("shared") or super().created_id(row, reply))


class StackUser(_InStackDomain):
    """Its role is read and granted like a link, and goes when the user does."""

    name = "stack user"
    collection = _USERS
    secret_data = ("password",)

    def aliases(self, row: Object) -> tuple[str, ...]:
        return (row.id,) if row.id else ()

    def generate(self, properties: Properties, random: Random) -> dict[str, Json]:
        return {"password": f"{random.getrandbits(128):032x}Aa1@"}  # For any password rule.

    def fields(self, row: Object) -> dict[str, Json]:
        return {"password": row.data["password"], "options": dict.fromkeys(_EXEMPTIONS, True)}

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        rows = world.rows(("resource", row.resource))
        beside = [r for r in rows if r.type == StackProject.name and r.owner == row.owner]
        project = max((r for r in beside if not r.surplus), key=lambda r: r.serial, default=None)
        if project is None or not project.alive or project.id is None:
            is_refused = project and project.intent and project.intent.outcome is Outcome.FORBIDDEN
            if is_refused or world.operation.stopping or not world.operation.running:
                return None
            raise Waiting("the stack's project")
        path, role_id = f"/projects/{project.id}/users/{row.id}/roles", row.properties["role_id"]
        held = world.fetch(Read(STACK_DOMAIN, path, listing="roles")) or {"roles": ()}
        if any(role["id"] == role_id for role in held["roles"]):
            return None
        request = Request(STACK_DOMAIN, "PUT", f"{path}/{role_id}")
        return Write(request, "give the stack user its role")


def are_available(world: World) -> bool:
    return bool(world.stack.site and world.stack.site.domain_id)


def parts(world: World, transport: str) -> list[tuple[str, Properties]]:
    site = world.stack.site
    if site is None or not site.domain_id:
        raise Refusal(
            f"{transport} gives the guest a Keystone user. Only `heatproof serve` makes those, "
            "and only if its login may manage the stack domain; the default transport needs none"
        )
    domain = {"domain_id": site.domain_id}
    return [
        (StackProject.name, domain | {"stack_id": world.stack.id}),
        (StackUser.name, domain | {"role_id": site.role_id}),
    ]


def wire(properties: Properties, part_ids: Sequence[str | None]) -> Properties:
    return properties | dict(zip(_WIRING, part_ids, strict=False))


def needs(properties: Properties) -> list[str]:
    return [properties[key] for key in _WIRING if properties.get(key)]


def credentials(row: Object, world: World) -> dict[str, Json] | None:
    """None for a resource that has no user."""
    if "$user" not in row.properties:
        return None
    user, site = world.ours(row.properties["$user"] or ""), world.stack.site
    if user is None or site is None or not row.properties["$project"]:
        raise Refusal("Keystone does not let the service's login make users in the stack domain")
    return {
        "auth_url": site.auth_url,
        "username": _name(user, world),
        "user_id": user.id,
        "password": user.data["password"],
        "project_id": row.properties["$project"],
        "domain_id": user.properties["domain_id"],
        "region_name": world.stack.place.region,
    }
