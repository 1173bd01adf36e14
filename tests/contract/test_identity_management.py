from contextlib import ExitStack
from uuid import uuid4

import pytest
from keystoneauth1.access import service_catalog

from tests.contract.identity_kit import PASSWORD, Keystone, sign
from tests.contract.kit import Reply
from tests.support.api import send

MEMBER = {"member", "reader"}


@pytest.fixture
def keystone(cloud):
    cloud.admin.log_in()
    with ExitStack() as undo:
        yield Keystone(cloud.admin.environment["OS_AUTH_URL"], cloud.admin.token, undo)


def test_a_domain_has_its_own_names_and_takes_its_users_with_it(keystone):
    domain = keystone.make("domain")
    user, project = keystone.member(name="admin", domain_id=domain)
    twin = keystone("POST", "/users", user={"name": "ADMIN", "domain_id": domain})
    twin.refused(409, "error", "Duplicate")
    named = {"name": "admin", "domain": {"id": domain}}
    login = keystone.ask("password", {"user": {**named, "password": PASSWORD}}, project=named)
    holder = keystone.holder(login)
    assert holder.about["project"]["id"] == project
    keystone("DELETE", f"/domains/{domain}").refused(403, "error", "disable it first")
    keystone.change("domain", domain, enabled=False).gives(200)
    assert keystone.roles_of(holder) is None
    keystone("DELETE", f"/domains/{domain}").gives(204)
    keystone("GET", f"/users/{user}").gives(404)


def test_a_manager_runs_only_their_own_domain(keystone, home):
    domain = keystone.make("domain")
    boss = keystone.make("user", domain_id=domain)
    keystone.grant(f"/domains/{domain}/users/{boss}", "manager")
    manager = keystone.login(boss, domain=domain)
    user, project = manager.member(domain_id=domain)
    assert {row["id"] for row in manager("GET", "/users").gives(200)["users"]} == {boss, user}
    for method, path in [
        ("PUT", f"/projects/{project}/users/{user}/roles/{keystone.role('admin')}"),
        ("PUT", f"/projects/{home.id}/users/{user}/roles/{keystone.role('member')}"),
        ("DELETE", f"/users/{home.user_id}"),
        ("GET", f"/projects/{home.id}"),
        ("GET", "/users/nobody"),
    ]:
        manager(method, path).refused(403, "error", "not authorized")
    manager("POST", "/users", user={"name": "x", "domain_id": "default"}).gives(403)
    keystone.login(user, project=project)("DELETE", f"/users/{user}").gives(403)
    manager("DELETE", f"/users/{user}").gives(204)


def test_a_reader_of_the_system_sees_keystone_and_no_servers(keystone, cloud):
    user = keystone.make("user")
    proof = {"user": {"id": user, "password": PASSWORD}}
    keystone.ask("password", proof, system={"all": True}).gives(401)
    keystone.grant(f"/system/users/{user}", "reader")
    reader = keystone.holder(keystone.ask("password", proof, system={"all": True}))
    assert reader.about["system"] == {"all": True}
    reader("GET", "/users?name=admin").gives(200)
    reader("DELETE", f"/users/{user}").gives(403)
    reader("GET", "/auth/catalog").gives(403)
    servers = cloud.admin.root("compute") + "/servers"
    Reply(send("GET", servers, {"X-Auth-Token": reader.token})).gives(403)


def test_projects_nest(keystone):
    parent = keystone.make("project", tags=["a"], colour="red")
    child, user = keystone.make("project", parent_id=parent), keystone.make("user")
    shown = keystone("GET", f"/projects/{parent}?subtree_as_ids&parents_as_ids").gives(200)
    assert (shown["subtree"], shown["parents"]) == ({child: None}, {"default": None})
    assert (shown["tags"], shown["colour"]) == (["a"], "red")
    keystone("DELETE", f"/projects/{parent}").gives(403)
    keystone.change("project", parent, enabled=False).gives(403)
    keystone.change("project", child, parent_id="default").gives(403)
    grant = f"/projects/{parent}/users/{user}/roles/{keystone.role('member')}"
    keystone("PUT", f"/OS-INHERIT{grant}/inherited_to_projects").gives(204)
    keystone.try_login(user, project=parent).gives(401)
    holder = keystone.login(user, project=child)
    keystone.change("project", child, enabled=False).gives(200)
    assert keystone.roles_of(holder) is None


def test_a_token_follows_its_roles(keystone):
    user, project = keystone.member()
    name, group = uuid4().hex, keystone.make("group")
    role = keystone.make("role", name=name)
    keystone("PUT", f"/roles/{role}/implies/{keystone.role('reader')}").gives(201)
    keystone("PUT", f"/roles/{role}/implies/{keystone.role('admin')}").gives(403)
    keystone("PUT", f"/groups/{group}/users/{user}").gives(204)
    keystone.grant(f"/projects/{project}/groups/{group}", name)
    holder = keystone.login(user, project=project)
    assert keystone.roles_of(holder) == {name, *MEMBER}
    query = f"/role_assignments?user.id={user}&include_names"
    for more, expected in (("", {"member"}), ("&effective", {name, *MEMBER})):
        found = keystone("GET", query + more).gives(200)["role_assignments"]
        assert {row["role"]["name"] for row in found} == expected
    keystone("DELETE", f"/projects/{project}/users/{user}/roles/{keystone.role('member')}")
    assert keystone.roles_of(holder) == {name, "reader"}
    keystone("DELETE", f"/groups/{group}/users/{user}").gives(204)
    assert keystone.roles_of(holder) is None


def test_a_new_password_ends_the_old_tokens(keystone):
    user = keystone.make("user")
    holder, path = keystone.login(user), f"/users/{user}/password"
    nobody = Keystone(keystone.url)
    nobody("POST", path, user={"original_password": "wrong", "password": "new"}).gives(401)
    nobody("POST", path, user={"original_password": PASSWORD, "password": "new"}).gives(204)
    assert keystone.roles_of(holder) is None
    keystone.try_login(user).gives(401)
    keystone.try_login(user, "new").gives(201)


def test_a_registered_endpoint_reaches_the_catalog(keystone, home):
    kind = uuid4().hex
    service = keystone.make("service", type=kind)
    endpoint = {"service_id": service, "interface": "public", "region_id": "RegionOne"}
    keystone("POST", "/endpoints", endpoint=endpoint | {"url": "http://x/%(no)s"}).gives(400)
    keystone.make("endpoint", url="http://heat.test/v1/%(project_id)s", **endpoint)
    token = keystone.login(home.user_id, password=home.password, project=home.id).about
    url = service_catalog.ServiceCatalogV3(token["catalog"]).url_for(service_type=kind)
    assert url == f"http://heat.test/v1/{home.id}"


def offer(holder, trustee, project, **fields):
    trust = {"trustor_user_id": holder.about["user"]["id"], "trustee_user_id": trustee}
    trust |= {"project_id": project, "impersonation": True, "roles": [{"name": "member"}]}
    return holder("POST", "/OS-TRUST/trusts", trust=trust | fields)


def test_a_trust_lends_roles_while_the_trustor_has_them(keystone):
    (user, project), trustee = keystone.member(), keystone.make("user")
    trustor = keystone.login(user, project=project)
    offer(trustor, trustee, project, roles=[{"name": "admin"}]).gives(404)
    offer(trustor, trustee, project, trustor_user_id=trustee).gives(403)
    trust = offer(trustor, trustee, project, mark="stack-1").gives(201)["id"]
    [listed] = trustor("GET", f"/OS-TRUST/trusts?trustor_user_id={user}").gives(200)["trusts"]
    assert (listed["mark"], listed["redelegation_count"]) == ("stack-1", 0)
    keystone.try_login(user, trust=trust).gives(403)
    agent = keystone.login(trustee, trust=trust)
    assert (agent.about["user"]["id"], keystone.roles_of(agent)) == (user, MEMBER)
    keystone.ask("token", {"id": agent.token}).gives(403)
    offer(agent, trustee, project).gives(403)
    credentials = f"/users/{user}/application_credentials"
    agent("POST", credentials, application_credential={"name": "a"}).gives(403)
    agent("POST", f"/users/{user}/credentials/OS-EC2", tenant_id=project).gives(403)
    keystone.grant(f"/projects/{project}/users/{user}", "reader")
    keystone("DELETE", f"/projects/{project}/users/{user}/roles/{keystone.role('member')}")
    keystone.try_login(trustee, trust=trust).gives(403)
    keystone("DELETE", f"/users/{trustee}").gives(204)
    keystone("GET", f"/OS-TRUST/trusts/{trust}").gives(404)


def test_a_trust_is_used_up_or_passed_on(keystone):
    (user, project), trustee = keystone.member(), keystone.make("user")
    trustor = keystone.login(user, project=project)
    once = offer(trustor, trustee, project, remaining_uses=1, impersonation=False).gives(201)["id"]
    assert keystone.login(trustee, trust=once).about["user"]["id"] == trustee
    keystone.try_login(trustee, trust=once).gives(401)
    until = {"expires_at": "2035-01-01T00:00:00.000000Z"}
    first = offer(trustor, trustee, project, allow_redelegation=True, **until).gives(201)
    agent, third = keystone.login(trustee, trust=first["id"]), keystone.make("user")
    offer(agent, third, project, expires_at="2036-01-01T00:00:00.000000Z").gives(403)
    second = offer(agent, third, project, allow_redelegation=True).gives(201)
    assert (first["redelegation_count"], second["redelegation_count"]) == (3, 2)
    assert second["expires_at"] == until["expires_at"]
    last = keystone.login(third, trust=second["id"])
    trustor("DELETE", f"/OS-TRUST/trusts/{first['id']}").gives(204)
    assert keystone.roles_of(last) is None


def test_an_application_credential_is_narrower_than_its_user(keystone):
    user, project = keystone.member()
    owner, path = keystone.login(user, project=project), f"/users/{user}/application_credentials"

    def application(**fields):
        made = owner("POST", path, application_credential={"name": uuid4().hex, **fields})
        proof = {name: made.gives(201)[name] for name in ("id", "secret")}
        return keystone.holder(keystone.ask("application_credential", proof))

    free = application(unrestricted=True)
    offer(free, user, project).gives(403)
    free("POST", path, application_credential={"name": "child"}).gives(201)
    application()("POST", path, application_credential={"name": "no"}).gives(403)
    rule = {"service": "identity", "method": "GET", "path": "/v3/users/*"}
    narrow = application(access_rules=[rule])
    narrow("GET", f"/users/{user}").gives(200)
    narrow("GET", f"/users/{user}/projects").gives(401)
    keystone("DELETE", f"/projects/{project}/users/{user}/roles/{keystone.role('member')}")
    assert keystone.roles_of(free) is None
    keystone.change("user", user, enabled=False).gives(200)
    assert len(keystone("GET", path).gives(200)["application_credentials"]) == 4


@pytest.mark.parametrize("version", [2, 4])
def test_a_signed_call_gives_a_token(keystone, version):
    user, project = keystone.member()
    owner, path = keystone.login(user, project=project), f"/users/{user}/credentials/OS-EC2"
    key = owner("POST", path, tenant_id=project).gives(201)
    call = sign(key["secret"], version) | {"access": key["access"]}
    owner("POST", "/ec2tokens", credentials=call).gives(403)
    keystone("POST", "/ec2tokens", credentials=call | {"path": "/v2"}).gives(401)
    holder = keystone.holder(keystone("POST", "/ec2tokens", credentials=call), 200)
    assert (holder.about["user"]["id"], holder.about["project"]["id"]) == (user, project)
    owner("DELETE", f"{path}/{key['access']}").gives(204)
    keystone("POST", "/ec2tokens", credentials=call).gives(404)
