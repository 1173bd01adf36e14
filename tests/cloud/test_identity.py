"""What only the local Keystone can show: the passing of time, restarts and bad input."""

import json
import sqlite3
from contextlib import closing
from random import Random

import pytest

from heatproof.cloud.core import Cloud
from heatproof.cloud.state import iso
from tests.cloud.people import Crowd
from tests.cloud.test_malformed import spoiled
from tests.cloud.test_released_state import LATER, RELEASED
from tests.contract.identity_kit import sign

V3 = "/identity/v3"


@pytest.fixture
def world():
    return Crowd()


def application(world, **fields):
    path = f"/users/{world.user}/application_credentials"
    made = world.call("identity", "POST", path, {"application_credential": {"name": "a", **fields}})
    proof = {"id": made["id"], "secret": made["secret"]}
    return world.try_login("application_credential", proof).headers["X-Subject-Token"]


def trust_of(world, trustee, **fields):
    trust = {"trustor_user_id": world.user, "trustee_user_id": trustee, "impersonation": True}
    return {"trust": trust | {"project_id": world.project, "roles": [{"name": "member"}]} | fields}


def test_a_trust_and_its_token_expire_together(world):
    trustee = world.make("user", name="engine", password="secret")
    body = trust_of(world, trustee, expires_at=iso(world.now + 60))
    scope = {"OS-TRUST:trust": world.call("identity", "POST", "/OS-TRUST/trusts", body)}
    proof = {"user": {"id": trustee, "password": "secret"}}
    world.token = world.try_login("password", proof, **scope).headers["X-Subject-Token"]
    assert world.server(world.boot())["user_id"] == world.user
    world.now += 61
    assert world.send("compute", "GET", "/servers").status == 401
    assert world.try_login("password", proof, **scope).status == 401


@pytest.mark.parametrize("kind", ["user", "project", "role"])
def test_tokens_and_credentials_go_with_what_they_rest_on(world, kind):
    ids = {"role": world.make("role", name="guest"), "project": world.project}
    world.token = world.newcomer("visitor", "guest")
    world.user = ids["user"] = world.id_of("users", "visitor")
    tokens = [world.token, application(world)]
    assert {world.ask(token, "GET", f"{V3}/auth/catalog").status for token in tokens} == {200}
    world.manage("DELETE", f"{V3}/{kind}s/{ids[kind]}")
    assert {world.ask(token, "GET", f"{V3}/auth/catalog").status for token in tokens} == {401}
    assert not world.rows("application_credentials")
    assert not [row for row in world.rows("assignments") if ids[kind] in row["id"]]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/v2.1/flavors/*", ["/flavors/1"]),
        ("/compute/v2.1/flavors/{id}/os-extra_specs", ["/flavors/1/os-extra_specs"]),
        ("/v2.1/flavors/**", ["/flavors/1", "/flavors/1/os-extra_specs"]),
        ("/v2.1/flavors", ["/flavors"]),
        ("/" + "**" * 100 + "x", []),
    ],
)
def test_access_rules_bind_the_other_services(world, path, allowed):
    token = application(world, access_rules=[{"service": "compute", "method": "GET", "path": path}])
    for each in ("/flavors", "/flavors/1", "/flavors/1/os-extra_specs", "/servers"):
        status = world.send("compute", "GET", each, token=token).status
        assert status == (200 if each in allowed else 401), each
    assert world.send("compute", "DELETE", "/flavors/1", token=token).status == 401


def test_the_catalog_follows_the_cloud_to_a_new_address(tmp_path):
    world = Crowd(path=tmp_path / "cloud.db")
    heat = world.make("service", type="orchestration", name="heat")
    world.make("endpoint", service_id=heat, interface="public", url="http://h/$(tenant_id)s")
    world.cloud.close()
    world.cloud = Cloud(lambda: world.now, Random(2), "http://moved", tmp_path / "cloud.db")
    catalog = world.call("identity", "GET", "/auth/catalog")
    urls = {service["type"]: service["endpoints"][0]["url"] for service in catalog}
    assert urls["compute"] == "http://moved/compute/v2.1"
    assert urls["orchestration"] == f"http://h/{world.project}"


def test_tokens_and_credentials_of_format_1_outlive_a_change(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cloud.db")) as database:
        database.executescript((RELEASED / "1.sql").read_text())
    world = Crowd(seed=2, path=tmp_path / "cloud.db", now=LATER)
    old_token, [credential] = world.rows("tokens")[0], world.rows("application_credentials")
    world.manage("PATCH", f"{V3}/users/{world.user}", {"user": {"email": "a@example.org"}})
    assert world.send("compute", "GET", "/servers", token=old_token["id"]).status == 200
    login = world.try_login("application_credential", {"id": credential["id"], "secret": "s3cret"})
    assert [role["name"] for role in json.loads(login.body)["token"]["roles"]] == [
        "member",
        "reader",
    ]


def test_extra_attributes_cannot_reach_the_bookkeeping(world):
    extras = {"_secret": "x", "_name": "admin", "": 1, "original_password": "x", "shoe": 9}
    user = world.make("user", name="a", password="secret", **extras)
    shown = world.manage("GET", f"{V3}/users/{user}")["user"]
    assert shown["shoe"] == 9 and "secret" not in shown.values()
    assert "original_password" not in shown
    assert world.try_login("password", {"user": {"id": user, "password": "secret"}}).status == 201


def test_a_stale_signature_is_refused(world):
    path = f"/users/{world.user}/credentials/OS-EC2"
    key = world.call("identity", "POST", path, {"tenant_id": world.project})
    body = {"credentials": sign(key["secret"], 4) | {"access": key["access"]}}
    assert world.ask(world.admin, "POST", f"{V3}/ec2tokens", body).status == 200
    world.now += 20 * 365 * 86400
    assert b"expired" in world.ask(world.log_in("admin"), "POST", f"{V3}/ec2tokens", body).body


def test_lists_are_paged_and_filtered(world):
    made = [world.make("project", name=f"team-{n}", tags=[f"t{n % 2}"]) for n in range(5)]
    url, seen = f"{V3}/projects?limit=2&name__startswith=TEAM&not-tags=t1", []
    while url:
        page = world.manage("GET", url)
        seen.append([row["id"] for row in page["projects"]])
        url = page["links"]["next"]
    assert seen == [sorted(made[::2])[:2], sorted(made[::2])[2:]]


def test_spoiled_bodies(world):
    world.user, world.project = world.id_of("users", "admin"), world.id_of("projects", "admin")
    service, user = world.rows("catalog_services")[0]["id"], world.make("user", name="u")
    project = world.make("project", name="p")
    key = {"type": "ec2", "user_id": user, "project_id": project}
    world.make("credential", blob=json.dumps({"access": "k", "secret": "s"}), **key)
    named = {"name": "a", "options": {"immutable": False}, "domain_id": "default"}
    place = {"parent_id": project, "tags": ["a"], "enabled": True}
    endpoint = {"service_id": service, "interface": "admin", "url": "a:b", "region": "new"}
    call = {"access": "k", "signature": "s", "verb": "GET", "host": "[:", "path": "/"}
    headers = {"Authorization": "AWS4-HMAC-SHA256 Credential=k/1/r/s/a", "X-Amz-Date": "1"}
    rule = {"service": "compute", "method": "GET", "path": "/"}
    identity = {"methods": ["token"], "token": {"id": world.admin}}
    scopes = {"domain": {"name": "Default"}, "system": {"all": True}, "OS-TRUST:trust": {"id": "a"}}
    for method, path, body in [
        ("POST", "/domains", {"domain": named | {"explicit_domain_id": "a" * 32}}),
        ("POST", "/projects", {"project": named | place}),
        ("PATCH", f"/projects/{project}", {"project": named | place}),
        ("PUT", f"/projects/{project}/tags", {"tags": ["a"]}),
        ("PATCH", f"/users/{user}", {"user": {"password": "a", "default_project_id": project}}),
        ("POST", f"/users/{user}/password", {"user": {"password": "a", "original_password": "a"}}),
        ("POST", "/roles", {"role": named}),
        ("POST", "/regions", {"region": {"id": "a", "parent_region_id": "RegionOne"}}),
        ("POST", "/endpoints", {"endpoint": endpoint}),
        ("POST", "/credentials", {"credential": key | {"blob": '{"access": "a"}'}}),
        ("POST", "/ec2tokens", {"credentials": call | {"params": {"SignatureVersion": "2"}}}),
        ("POST", "/ec2tokens", {"credentials": call | {"headers": headers}}),
        ("POST", "/OS-TRUST/trusts", trust_of(world, user, expires_at="9999-12-31T23:59-23:00")),
        (
            "POST",
            f"/users/{world.user}/application_credentials",
            {"application_credential": {"access_rules": [rule], "name": "a"}},
        ),
        *(
            ("POST", "/auth/tokens", {"auth": {"identity": identity, "scope": {name: scope}}})
            for name, scope in scopes.items()
        ),
    ]:
        for variant in (*spoiled(body), body):
            assert world.ask(world.admin, method, V3 + path, variant).status < 500, (path, variant)
