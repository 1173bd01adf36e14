"""Users, groups and their roles. A grant or a membership is a link, named by its path."""

from collections.abc import Iterable
from typing import ClassVar

from heatproof.model.objects import Object
from heatproof.model.requests import Read, Request
from heatproof.model.steps import Claim, Write
from heatproof.model.values import Json, Properties
from heatproof.resources.base import Attribute, Mistakes, attributes, id_of, known
from heatproof.resources.collections import DOMAINS, GROUPS, PROJECTS, ROLES, USERS, Collection
from heatproof.resources.comparing import Pair
from heatproof.resources.keystone.base import DESCRIPTION, DOMAIN, ENABLED, TEXT, KeystoneType
from heatproof.resources.link_sets import HoldsLinks, LinkSet, listed
from heatproof.resources.world import World
from heatproof.template.schema import UPDATE, List, Map, String

_SCOPES = {"project": PROJECTS, "domain": DOMAINS}
_GRANT = {
    "role": String(required=True, refers_to="role"),
    **{key: String(refers_to=key) for key in _SCOPES},
}
_ROLES = List(Map(_GRANT), on_change=UPDATE)


class _Grants(HoldsLinks):
    actors: ClassVar[Collection]
    link_noun = "grant"
    shares_links = True

    def mistakes(self, properties: Properties) -> Mistakes:
        for each in listed(properties, "roles"):
            if isinstance(each, dict) and sum(bool(each.get(key)) for key in _SCOPES) != 1:
                yield "roles", "each of roles needs either a project or a domain"

    def links(self, properties: Properties, id: str | None) -> list[str]:
        actor: Json = properties.get(self.actors.noun, id)
        grants = [
            scopes.url(each[key], self.actors.url(actor, ROLES.url(each["role"])))
            for each in listed(properties, "roles")
            for key, scopes in _SCOPES.items()
            if isinstance(each, dict) and known(actor, each.get(key), each.get("role"))
        ]
        groups = [each for each in listed(properties, "groups") if known(actor, each)]
        return [*grants, *(GROUPS.url(each, USERS.url(actor)) for each in groups)]

    def exists(self, link: str, world: World) -> bool:
        _, outer, outer_id, inner, inner_id, *role = link.split("/")
        if role:
            path, listing, wanted = link.rpartition("/")[0], "roles", role[1]
        else:  # A user's groups are fewer than a group's users.
            path, listing, wanted = f"/{inner}/{inner_id}/{outer}", outer, outer_id
        found = world.fetch(Read("identity", path, listing=listing)) or {}
        return any(each["id"] == wanted for each in found.get(listing, ()))

    def request(self, link: str, *, add: bool) -> Request:
        return Request("identity", "PUT" if add else "DELETE", link)


class _Actor(_Grants, KeystoneType):
    renamed = {"domain": "domain_id", "default_project": "default_project_id"}
    not_sent = ("roles", "groups", "password")
    unique = ("name", "domain")

    def claims(self, properties: Properties, id: str | None) -> Iterable[Claim]:
        return [*super().claims(properties, id), *self.link_claims(properties, id)]

    def wants(self, row: Object, body: Json, world: World) -> Iterable[Claim]:
        return super().claims(row.properties, row.id)

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        return super().update(row, body, world) or self.next_link(row, world)

    def compare(self, row: Object, body: Json, world: World) -> dict[str, Pair]:
        return super().compare(row, body, world) | self.compare_links(row, world)


class User(_Actor):
    name = "OS::Keystone::User"
    collection = actors = USERS
    properties = {
        "name": TEXT,
        "default_project": String(on_change=UPDATE, refers_to="project"),
        "description": DESCRIPTION,
        "domain": DOMAIN,
        "email": TEXT,
        "enabled": ENABLED,
        "groups": List(String(refers_to="group"), on_change=UPDATE),
        "password": String(on_change=UPDATE, secret=True),
        "roles": _ROLES,
    }
    attributes = attributes(
        "default_project_id",
        "enabled",
        "name",
        "password_expires_at",
        domain_id=Attribute(follows=()),
    )
    cleared = {"default_project_id": None, "email": None}

    def first_fields(self, row: Object, world: World) -> Properties:
        password = row.properties.get("password")
        return self.fields(row, world) | ({"password": password} if password else {})

    def update(self, row: Object, body: Json, world: World) -> Write | None:
        if "password" not in row.changed:
            return super().update(row, body, world)
        request = USERS.put(id_of(row), {"password": row.properties.get("password") or None})
        return Write(request, f"set the password of user {row.id}", settles=("password",))


class Group(_Actor):
    name = "OS::Keystone::Group"
    collection = actors = GROUPS
    properties = {"name": TEXT, "description": DESCRIPTION, "domain": DOMAIN, "roles": _ROLES}
    name_limit = 64


class UserRoleAssignment(_Grants, LinkSet):
    name = "OS::Keystone::UserRoleAssignment"
    actors = USERS
    properties = {
        "user": String(required=True, on_change=UPDATE, refers_to="user"),
        "roles": _ROLES,
    }


class GroupRoleAssignment(_Grants, LinkSet):
    name = "OS::Keystone::GroupRoleAssignment"
    actors = GROUPS
    properties = {
        "group": String(required=True, on_change=UPDATE, refers_to="group"),
        "roles": _ROLES,
    }


USER_TYPES = (Group, GroupRoleAssignment, User, UserRoleAssignment)
