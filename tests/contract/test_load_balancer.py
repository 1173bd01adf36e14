"""Octavia. The reference cloud has none, so `make test-peers` is where these meet a real one."""

import pytest

from tests.contract.kit import NOWHERE, Service
from tests.support import wait_for

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]

STATUS = "provisioning_status"
HTTP = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
PROBE = {"delay": 5, "timeout": 4, "max_retries": 3}
_MEMBERS = {"loadbalancers": "loadbalancer", "l7policies": "l7policy"}


class Balancer(Service):
    """Paths follow /lbaas."""

    def __init__(self, api, subnet_id=None, **fields):
        super().__init__(api, "load-balancer")
        if subnet_id:
            self.made = self.ask("/loadbalancers", vip_subnet_id=subnet_id, **fields).gives(201)
            self.id, self.path = self.made["id"], f"/loadbalancers/{self.made['id']}"
            self.rest()

    def send(self, method, path, body=None, headers=None):
        return super().send(method, f"/lbaas{path}", body, headers)

    def ask(self, path, **fields):
        plural = path.rpartition("/")[2]
        return self.post(path, **{_MEMBERS.get(plural, plural[:-1]): fields})

    def rest(self):
        def status():
            found = self.get(self.path).gives(200)[STATUS]
            return not found.startswith("PENDING") and found

        assert wait_for(status, "it to be at rest") == "ACTIVE"

    def done(self, reply, status):
        found = reply.gives(status)
        self.rest()
        return found

    def add(self, path, **fields):
        made = self.done(self.ask(path, **fields), 201)
        assert made[STATUS] == "PENDING_CREATE"
        return made["id"]

    def listen(self, port=80, protocol="HTTP", **more):
        return {"loadbalancer_id": self.id, "protocol": protocol, "protocol_port": port, **more}

    def remove(self):
        self.delete(f"{self.path}?cascade=true").gives(204)
        wait_for(lambda: self.get(self.path).response.status == 404, "it to go")


def refused(reply, status, text):
    assert reply.response.status == status and text in reply.response.text, reply.response.text


@pytest.fixture
def lb(home):
    yield (made := Balancer(home.api, home.subnet["id"], name="web", tags=["a:b"]))
    made.remove()


def test_it_is_immutable_while_it_changes(lb):
    assert (lb.made[STATUS], lb.made["operating_status"]) == ("PENDING_CREATE", "OFFLINE")

    def meets_a_change():
        lb.rest()
        assert lb.put(lb.path, loadbalancer={"name": "b"}).gives(200)[STATUS] == "PENDING_UPDATE"
        replies = lb.ask("/pools", loadbalancer_id=lb.id, **HTTP), lb.put(lb.path, loadbalancer={})
        return all(each.response.status == 409 for each in replies) and replies

    part, whole = wait_for(meets_a_change, "a request to meet a change")
    refused(part, 409, f"Load Balancer {lb.id} is immutable and cannot be updated.")
    refused(whole, 409, f"Invalid state PENDING_UPDATE of loadbalancer resource {lb.id}")
    lb.rest()


def test_it_is_found_by_name_or_tag_and_only_by_its_project(lb, bare):
    for query, ids in (("name=web", [lb.id]), ("tags=a%3Ab", [lb.id]), ("tags=c", [])):
        assert [
            each["id"] for each in lb.get(f"/loadbalancers?{query}").json["loadbalancers"]
        ] == ids
    lb.get("/loadbalancers?colour=red").gives(400)
    refused(lb.get(f"/loadbalancers/{NOWHERE}"), 404, f"{NOWHERE} not found.")
    refused(lb.get(f"/pools/{NOWHERE}/members/{NOWHERE}"), 404, f"{NOWHERE} not found.")
    stranger = Balancer(bare.api)
    assert stranger.get("/loadbalancers").json["loadbalancers"] == []
    for reply in (stranger.get(lb.path), stranger.ask("/listeners", **lb.listen())):
        refused(reply, 403, "Policy does not allow")


def test_a_port_has_one_listener_and_a_listener_one_default_pool(lb):
    listener = lb.add("/listeners", **lb.listen())
    refused(lb.ask("/listeners", **lb.listen(protocol="TCP")), 409, "already using protocol HTTP")
    lb.add("/listeners", **lb.listen(protocol="UDP"))
    tcp = HTTP | {"protocol": "TCP"}
    refused(lb.ask("/pools", listener_id=listener, **tcp), 400, "pool protocol 'TCP' is invalid")
    pool, path = lb.add("/pools", listener_id=listener, **HTTP), f"/listeners/{listener}"
    refused(lb.ask("/pools", listener_id=listener, **HTTP), 409, "already has a default pool")
    lb.done(lb.put(path, listener={"default_pool_id": None}), 200)
    assert lb.get(f"/pools/{pool}").gives(200)["listeners"] == []
    lb.done(lb.put(path, listener={"default_pool_id": pool}), 200)
    lb.done(lb.delete(f"/pools/{pool}"), 204)
    assert lb.get(path).gives(200)["default_pool_id"] is None
    refused(lb.put(path, listener={"protocol_port": 81}), 400, "Unknown attribute")
    refused(lb.put(path, listener={"allowed_cidrs": ["::/0"]}), 400, "IP version incompatible")
    secure = lb.listen(443, "TERMINATED_HTTPS")
    refused(lb.ask("/listeners", **secure), 400, "container reference must be provided")


def test_a_pool_has_each_member_and_one_monitor_and_takes_them_along(lb):
    pool = lb.add("/pools", loadbalancer_id=lb.id, **HTTP)
    members, given = f"/pools/{pool}/members", {"address": "10.0.0.9", "protocol_port": 80}
    member = lb.add(members, name="m", **given)
    refused(lb.ask(members, **given), 409, "already using ip 10.0.0.9 on protocol_port 80")
    [shown] = lb.get(f"{members}?name=m").json["members"]
    assert (shown["id"], shown["weight"], shown["operating_status"]) == (member, 1, "NO_MONITOR")
    tcp = {"pool_id": pool, "type": "TCP", **PROBE}
    refused(lb.ask("/healthmonitors", url_path="/", **tcp), 400, "url_path is not a valid option")
    monitor = lb.add("/healthmonitors", **tcp | {"type": "HTTP"})
    assert lb.get(f"/healthmonitors/{monitor}").gives(200)["expected_codes"] == "200"
    refused(lb.ask("/healthmonitors", **tcp), 409, "already has a health monitor")
    refused(lb.delete(lb.path), 400, "it has children")
    lb.done(lb.delete(f"/pools/{pool}"), 204)
    lb.get(f"{members}/{member}").gives(404)
    lb.get(f"/healthmonitors/{monitor}").gives(404)


def test_policies_close_ranks_hold_their_pool_and_go_with_their_listener(lb):
    listener = lb.add("/listeners", **lb.listen())
    pool = lb.add("/pools", loadbalancer_id=lb.id, **HTTP)
    to_pool = {"listener_id": listener, "action": "REDIRECT_TO_POOL"}
    refused(lb.ask("/l7policies", **to_pool), 400, "must not be None")
    last = lb.add("/l7policies", redirect_pool_id=pool, position=9, **to_pool)
    assert lb.get(f"/l7policies/{last}").gives(200)["position"] == 1
    lb.add("/l7policies", listener_id=listener, action="REJECT", position=1)
    assert lb.get(f"/l7policies/{last}").gives(200)["position"] == 2
    rules, rule = f"/l7policies/{last}/rules", {"compare_type": "EQUAL_TO", "value": "a"}
    refused(lb.ask(rules, type="HEADER", **rule), 400, "Error parsing L7Rule")
    made = lb.add(rules, type="PATH", tags=["t"], **rule)
    assert [each["id"] for each in lb.get(f"{rules}?tags=t").json["rules"]] == [made]
    refused(lb.delete(f"/pools/{pool}"), 409, f"is in use by L7 policy {last}")
    plain = lb.add("/listeners", **lb.listen(81, "TCP"))
    lb.ask("/l7policies", listener_id=plain, action="REJECT").gives(501)
    lb.done(lb.delete(f"/listeners/{listener}"), 204)
    lb.get(f"/l7policies/{last}").gives(404)
    lb.get(f"/pools/{pool}").gives(200)


def test_a_quota_is_an_admins_to_set(lb, home):
    admin, path = Balancer(home.admin), f"/quotas/{home.id}"
    lb.put(path, quota={"pool": 0}).gives(403)
    assert admin.put(path, quota={"pool": 0, "loadbalancer": 5}).gives(202)["load_balancer"] == 5
    refused(lb.ask("/pools", loadbalancer_id=lb.id, **HTTP), 403, "Quota has been met")
    admin.delete(path).gives(202)
    assert lb.get(path).gives(200)["pool"] == lb.get(f"{path}/default").gives(200)["pool"] == -1


def test_a_flavor_holds_its_profile_and_is_held_by_a_load_balancer(home):
    admin, given = Balancer(home.admin), {"name": "p", "provider_name": "amphora"}
    admin.ask("/flavorprofiles", flavor_data='{"colour": 1}', **given).gives(501)
    Balancer(home.api).ask("/flavorprofiles", flavor_data="{}", **given).gives(403)
    profile = admin.ask("/flavorprofiles", flavor_data="{}", **given).gives(201)["id"]
    flavor = admin.ask("/flavors", name=home.name, flavor_profile_id=profile).gives(201)["id"]
    refused(admin.ask("/flavors", name=home.name, flavor_profile_id=profile), 409, "already exists")
    path = f"/flavorprofiles/{profile}"
    for reply in (admin.delete(path), admin.put(path, flavorprofile={"flavor_data": "{}"})):
        refused(reply, 409, "is in use")
    made = Balancer(home.api, home.subnet["id"], flavor_id=flavor)
    refused(admin.delete(f"/flavors/{flavor}"), 409, "is in use")
    made.remove()
    admin.delete(f"/flavors/{flavor}").gives(204)
    admin.delete(path).gives(204)
