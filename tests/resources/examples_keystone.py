"""Keystone's types."""

from tests.engine.kit import ref
from tests.resources.example_kit import PROJECTS, RENAME, Example, family, of, pair

ON_B, ON_DOMAIN = {"role": "member", "project": ref("b")}, {"role": "reader", "domain": "Default"}


def grants(actor):
    beside = PROJECTS | {"who": of("Keystone", actor.title())}
    create = {actor: ref("who"), "roles": [{"role": "reader", "project": ref("a")}, ON_DOMAIN]}
    shows = "assignments", {f"{actor}_id": "<who>", "project_id": "<b>"}
    return Example(create, {"roles": [ON_B, ON_DOMAIN]}, None, shows, beside)


# fmt: off
EXAMPLES = family("OS::Keystone", {
    "Domain": Example({"name": "old"}, RENAME, None, ("domains", {"enabled": True, **RENAME})),
    "Endpoint": Example(
        {"service": ref("a"), "interface": "public", "url": "http://a.test", "name": "old"},
        {"service": ref("b"), "region": "RegionOne"}, None,
        ("endpoints", {"service_id": "<b>", "region_id": "RegionOne"}),
        pair(of("Keystone", "Service", type="example")),
    ),
    "Group": Example(
        {"name": "old", "roles": [ON_DOMAIN]}, {"roles": [ON_B], **RENAME}, None,
        ("assignments", {"group_id": "<it>", "project_id": "<b>"}), PROJECTS,
    ),
    "GroupRoleAssignment": grants("group"),
    "Project": Example(
        {"name": "p", "description": "one"}, {"description": None, "tags": ["y", "x"]},
        {"parent": ref("a")}, ("projects", {"name": "p", "tags": ["x", "y"]}), PROJECTS,
    ),
    "Region": Example(
        {"id": "East"}, {"parent_region": "RegionOne"}, {"id": None},
        ("regions", {"id": "<it>", "parent_region_id": "RegionOne"}),
    ),
    "Role": Example({"name": "old"}, RENAME, {"domain": "default"}, ("roles", RENAME)),
    "Service": Example(
        {"type": "example", "name": "old"}, {"description": "x"}, None,
        ("catalog_services", {"type": "example", "description": "x"}),
    ),
    "User": Example(
        {"name": "u", "password": "first", "email": "u@a.test", "groups": [ref("x")]},
        {"password": "second", "email": None, "groups": [ref("y")], "roles": [ON_B]}, None,
        ("memberships", {"user_id": "<it>", "group_id": "<y>"}),
        PROJECTS | dict.fromkeys("xy", of("Keystone", "Group")),
    ),
    "UserRoleAssignment": grants("user"),
})
# fmt: on
