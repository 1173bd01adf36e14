import json

import pytest

from tests.contract.kit import Client, Reply
from tests.support.api import send


def log_in(project, method, proof, **scope):
    auth = {"identity": {"methods": [method], method: proof}, **scope}
    url = f"{project.environment['OS_AUTH_URL']}/auth/tokens"
    return Reply(
        send("POST", url, {"Content-Type": "application/json"}, json.dumps({"auth": auth}))
    )


def by_password(project, password=None, project_id=None):
    user = {"id": project.user_id, "password": password or project.password}
    scope = {"project": {"id": project_id or project.id}}
    return log_in(project, "password", {"user": user}, scope=scope)


def test_a_login_gives_roles_and_a_catalog(home):
    token = by_password(home).gives(201)
    assert {role["name"] for role in token["roles"]} == {"member", "reader"}
    types = {service["type"] for service in token["catalog"]}
    assert types >= {"identity", "image", "compute", "network", "block-storage"}
    assert token["catalog"][0]["endpoints"][0]["region_id"] == "RegionOne"


def test_a_wrong_password_or_project_is_unauthorized(home):
    by_password(home, password="wrong").refused(401, "error", "requires authentication")
    by_password(home, project_id=home.admin.project_id).refused(401, "error")


def test_a_token_made_from_a_token_keeps_its_expiry(home):
    first = by_password(home)
    proof = {"id": first.response.headers["x-subject-token"]}
    second = log_in(home, "token", proof, scope={"project": {"id": home.id}}).gives(201)
    assert second["expires_at"] == first.gives(201)["expires_at"]


def test_a_revoked_token_is_not_valid(home, me):
    subject = {"X-Subject-Token": by_password(home).response.headers["x-subject-token"]}
    assert me.keystone.send("GET", "/auth/tokens", headers=subject).gives(200)["user"]
    me.keystone.send("DELETE", "/auth/tokens", headers=subject).gives(204)
    me.keystone.send("GET", "/auth/tokens", headers=subject).refused(404, "error")


@pytest.mark.parametrize(
    ("service", "path"),
    [("nova", "/servers"), ("neutron", "/ports"), ("cinder", "/volumes"), ("keystone", "/users")],
)
def test_every_service_wants_a_token(me, service, path):
    reply = getattr(me, service).send("GET", path, headers={"X-Auth-Token": "stale"})
    reply.refused(401, "error", "requires authentication")


def test_application_credentials(home, me):
    path = f"/users/{home.user_id}/application_credentials"
    made = me.keystone.post(path, application_credential={"name": "app"}).gives(201)
    me.keystone.post(path, application_credential={"name": "app"}).refused(409, "error", "app")
    proof = {"id": made["id"], "secret": made["secret"]}
    assert log_in(home, "application_credential", proof).gives(201)["project"]["id"] == home.id
    log_in(home, "application_credential", proof | {"secret": "x"}).refused(401, "error")
    scoped = log_in(home, "application_credential", proof, scope={"project": {"id": home.id}})
    scoped.refused(401, "error", "cannot request a scope")
    assert "secret" not in me.keystone.get(f"{path}/{made['id']}").gives(200)
    me.keystone.delete(f"{path}/{made['id']}").gives(204)
    log_in(home, "application_credential", proof).refused(404, "error", made["id"])


def test_only_an_admin_manages_accounts(home, me, admin):
    me.keystone.get("/users").refused(403, "error", "identity:list_users")
    me.keystone.post("/projects", project={"name": "x"}).refused(403, "error", "create_project")
    admin.keystone.post("/projects", project={"name": home.name}).refused(409, "error", home.name)
    admin.keystone.post("/users", user={"name": home.name}).refused(409, "error", "Duplicate")
    admin.keystone.post("/projects", project={}).refused(400, "error", "'name' is a required")
    admin.keystone.get("/projects/zz").refused(404, "error", "Could not find project: zz.")


def test_a_user_without_a_role_cannot_log_in(cloud, bare, admin):
    grant = f"/projects/{bare.id}/users/{bare.user_id}/roles/{cloud.member_role_id}"
    admin.keystone.delete(grant).gives(204)
    by_password(bare).refused(401, "error")
    admin.keystone.send("PUT", grant).gives(204)
    by_password(bare).gives(201)


def test_projects_cannot_see_each_other(home, me, bare):
    other, volume_id = Client(bare.api), me.volume()
    other.neutron.get(f"/networks/{home.network['id']}").refused(404, "NetworkNotFound")
    other.neutron.delete(f"/routers/{home.router['id']}").refused(404, "RouterNotFound")
    other.cinder.get(f"/volumes/{volume_id}").refused(404, "itemNotFound")
    other.nova.get(me.server()).refused(404, "itemNotFound")
    assert other.nova.ids("/servers") == other.cinder.ids("/volumes") == set()
    assert other.neutron.ids("/ports") == set()
    assert other.neutron.ids("/networks?name=public") == {home.cloud.public_network_id}
