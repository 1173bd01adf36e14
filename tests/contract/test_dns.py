"""Designate. The reference cloud has none, so `make test-peers` is where these meet a real one."""

import secrets

import pytest

from tests.contract.kit import NOWHERE, Service
from tests.support import wait_for

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]
EMAIL = "me@example.org"


def refusal(reply):
    return reply.response.status, reply.json.get("type")


def settled(dns, path):
    return wait_for(lambda: (row := dns.get(path).gives(200))["status"] == "ACTIVE" and row, path)


@pytest.fixture
def dns(home):
    return Service(home.api, "dns")


@pytest.fixture
def zone(dns):
    """Its path and its name."""
    made = dns.post("/zones", name=f"z{secrets.token_hex(4)}.test.", email=EMAIL).gives(202)
    assert (made["status"], made["action"], made["ttl"]) == ("PENDING", "CREATE", 3600)
    path = f"/zones/{made['id']}"
    settled(dns, path)
    yield path, made["name"]
    dns.delete(path)


def test_a_zones_life(dns, zone):
    path, name = zone
    before = dns.get(path).gives(200)
    assert [before[key] for key in ("description", "masters", "attributes")] == [None, [], {}]
    assert {each["type"] for each in dns.get(f"{path}/recordsets").json["recordsets"]} == {
        "SOA",
        "NS",
    }
    changed = dns.send("PATCH", path, {"ttl": 60, "description": "a:b"}).gives(202)
    assert (changed["status"], changed["action"]) == ("PENDING", "UPDATE")
    assert settled(dns, path)["serial"] > before["serial"]
    for query in (f"name={name}", "description=a%3Ab"):
        assert [each["id"] for each in dns.get(f"/zones?{query}").json["zones"]] == [before["id"]]
    assert refusal(dns.send("PATCH", path, {"name": "other.test."})) == (400, "invalid_object")
    assert dns.delete(path).gives(202)["action"] == "DELETE"
    dns.goes(path)
    assert (
        refusal(dns.get(path)) == refusal(dns.get(f"{path}/recordsets")) == (404, "zone_not_found")
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "no-dot.test"},
        {"name": "a b.test."},
        {"email": None},
        {"email": "nobody"},
        {"ttl": -1},
        {"description": "x" * 161},
        {"colour": "red"},
        {"masters": ["192.0.2.1"]},
        {"type": "SECONDARY", "email": None},
        {"type": "SECONDARY", "masters": ["192.0.2.1"]},
    ],
    ids=str,
)
def test_a_bad_zone_is_refused(dns, fields):
    given = {k: v for k, v in ({"name": "ok.test.", "email": EMAIL} | fields).items() if v}
    assert refusal(dns.post("/zones", **given)) == (400, "invalid_object")


def test_a_name_belongs_to_one_project(dns, zone, bare):
    (path, name), other = zone, Service(bare.api, "dns")
    assert refusal(dns.post("/zones", name="test.", email=EMAIL)) == (400, "invalid_zone_name")
    for who in (dns, other):
        assert refusal(who.post("/zones", name=name, email=EMAIL)) == (409, "duplicate_zone")
    assert refusal(other.post("/zones", name=f"a.{name}", email=EMAIL)) == (403, "illegal_child")
    assert refusal(other.get(path)) == refusal(other.delete(path)) == (404, "zone_not_found")
    assert other.get("/zones").json["zones"] == []
    child = f"/zones/{dns.post('/zones', name=f'a.{name}', email=EMAIL).gives(202)['id']}"
    settled(dns, child)
    assert refusal(dns.delete(path)) == (400, "zone_has_sub_zone")
    inside = dns.post(f"{path}/recordsets", name=f"x.a.{name}", type="A", records=["10.0.0.1"])
    assert refusal(inside) == (400, "invalid_recordset_location")
    dns.delete(child)
    dns.goes(child)


def test_a_record_sets_life(dns, zone):
    path, name = zone

    def add(name, type="A", records=("10.0.0.1",)):
        return dns.post(f"{path}/recordsets", name=name, type=type, records=records)

    made = add(f"www.{name}").gives(202)
    assert (made["status"], made["ttl"], made["zone_name"]) == ("PENDING", None, name)
    one = f"{path}/recordsets/{made['id']}"
    settled(dns, one)
    assert refusal(add(f"www.{name}")) == (409, "duplicate_recordset")
    for misplaced in (
        add("www.other.test."),
        *(add(x, "CNAME", ["a.b."]) for x in (name, made["name"])),
    ):
        assert refusal(misplaced) == (400, "invalid_recordset_location")
    assert dns.put(one, records=["10.0.0.3", "10.0.0.2"], ttl=5).gives(202)["status"] == "PENDING"
    assert sorted(settled(dns, one)["records"]) == ["10.0.0.2", "10.0.0.3"]
    assert dns.put(one, ttl=None, description="").gives(202)["ttl"] is None
    assert refusal(dns.put(one, type="TXT")) == (400, "invalid_object")
    assert dns.get(f"/recordsets/{made['id']}").response.headers["location"].endswith(one)
    page = dns.get(f"{path}/recordsets?limit=2").json
    rest = dns.get(f"{path}/recordsets?{page['links']['next'].partition('?')[2]}").json
    assert (len(page["recordsets"]), len(rest["recordsets"])) == (2, 1)
    [soa] = dns.get(f"{path}/recordsets?type=SOA").json["recordsets"]
    assert refusal(dns.delete(f"{path}/recordsets/{soa['id']}")) == (400, "bad_request")
    assert dns.delete(one).gives(202)["action"] == "DELETE"
    for gone in (one, f"{path}/recordsets/{NOWHERE}"):
        assert refusal(dns.get(gone)) == (404, "recordset_not_found")


def test_records_are_checked_by_their_type(dns, zone):
    path, name = zone
    for type, good, bad in [
        ("A", "10.0.0.1", "10.0.0"),
        ("AAAA", "2001:db8::1", "10.0.0.1"),
        ("CNAME", "a.example.", "a.example"),
        ("MX", "10 mail.example.", "mail.example."),
        ("TXT", '"two words"', "two words"),
        ("SRV", "1 2 443 a.example.", "1 2 70000 a.example."),
        ("SSHFP", f"1 2 {'a' * 64}", "9 2 abc"),
        ("CAA", "0 issue ca.example.net", "0 own ca.example.net"),
    ]:
        label = "_sip._tcp" if type == "SRV" else type.lower()
        replies = [
            dns.post(f"{path}/recordsets", name=f"{label}.{name}", type=type, records=[each])
            for each in (bad, good)
        ]
        assert [each.response.status for each in replies] == [400, 202], type
