"""What the generic test does not ask of Designate's and Barbican's types."""

import json

import msgspec
import pytest

from heatproof.model.errors import HeatproofError
from tests.engine.kit import attr, done, hot, ref, resource

exhaustive = pytest.mark.exhaustive
PAYLOAD = "correct horse battery"


def zone(name="example.org.", **more):
    return resource("OS::Designate::Zone", name=name, email="me@example.org", **more)


def records(**given):
    usual = {"zone": "example.org.", "name": "www", "type": "A", "records": ["10.0.0.1"]}
    return resource("OS::Designate::RecordSet", **usual | given)


def barbican(kind, **properties):
    return resource(f"OS::Barbican::{kind}", **properties)


def rows(world, table):
    return list(world.cloud.tables[table].values())


def test_a_zone_is_not_deleted_from_under_anothers_records(world):
    world.up(hot({"zone": zone(), "www": records()}))
    path = f"/dns/v2/zones/{rows(world, 'dns_zones')[0]['id']}/recordsets"
    theirs = {"name": "mail.example.org.", "type": "A", "records": ["10.0.0.2"]}
    _, made = world.api("POST", path, theirs)
    assert f"mail.example.org. A ({made['id']})" in world.down().operation.reason
    assert world.api("DELETE", f"{path}/{made['id']}")[0] == 202
    done(world.down())
    assert rows(world, "dns_zones") == []


@exhaustive
def test_zones_below_one_another_need_no_depends_on(world):
    names = {"a": "a.b.example.org.", "top": "example.org.", "b": "b.example.org."}
    unnamed = records(zone=ref("a"), name=None)
    done(world.up(hot({key: zone(name) for key, name in names.items()} | {"x": unnamed})))
    done(world.down())
    assert [each.status for each in world.writes] == [202] * 4


@exhaustive
def test_a_dropped_ttl_and_a_secondary_zone(world):
    second = zone("second.org.", type="SECONDARY", masters=["192.0.2.1:53"], ttl=5)
    done(world.up(hot({"zone": zone(ttl=60), "second": second})))
    second["properties"] |= {"masters": ["192.0.2.2"], "ttl": None}
    done(world.up(hot({"zone": zone(), "second": second})))
    shown = {row["type"]: (row["ttl"], row["masters"]) for row in rows(world, "dns_zones")}
    assert shown == {"PRIMARY": (3600, []), "SECONDARY": (3600, ["192.0.2.2"])}


@exhaustive
def test_designates_reason_is_passed_on(world):
    stack = world.up(hot({"zone": zone(), "www": records(records=["10.0.0"])}))
    assert "'10.0.0' is not a 'A' Record" in stack.operation.reason


def test_a_payload_reaches_only_what_asks_for_it(world):
    resources = {
        "secret": barbican("Secret", name="db", payload=PAYLOAD),
        "copy": resource("Value", value=attr("secret", "decrypted_payload")),
        "box": barbican("GenericContainer", secrets=[{"name": "db", "ref": ref("secret")}]),
    }
    outputs = {"copy": attr("copy", "value"), "refs": attr("box", "secret_refs")}
    plans = []
    for payload in (PAYLOAD, f"{PAYLOAD} staple"):
        resources["secret"]["properties"]["payload"] = payload
        shown = done(world.up(hot(resources, outputs | {"show": attr("secret", "show")})))
        assert (shown["copy"], shown["refs"]) == (payload, {"db": shown["show"]["secret_ref"]})
        plans.append(world.plan)
    assert "horse" not in msgspec.json.encode([plans, world.events(), shown["show"]]).decode()


@exhaustive
def test_a_namesake_with_another_payload_is_not_taken_for_ours(world):
    theirs = {"name": "db", "payload": "theirs", "payload_content_type": "text/plain"}
    world.when("write", 1, lambda *_: world.api("POST", "/key-manager/v1/secrets", theirs))
    template = hot({"secret": barbican("Secret", name="db", payload=PAYLOAD)})
    done(world.up(template, mishaps={1: "lost request"}))
    assert len(rows(world, "secrets")) == 2
    done(world.down())
    assert [row["_secret"] for row in rows(world, "secrets")] == ["dGhlaXJz"]


@exhaustive
def test_an_order_gives_its_keys_and_hides_its_pass_phrase(world):
    pair = {"algorithm": "rsa", "bit_length": 1024, "pass_phrase": PAYLOAD}
    outputs = {key: attr("it", key) for key in ("public_key", "private_key", "certificate", "show")}
    shown = done(world.up(hot({"it": barbican("Order", type="asymmetric", **pair)}, outputs)))
    assert "PUBLIC KEY" in shown["public_key"] and "ENCRYPTED" in shown["private_key"]
    assert shown["show"]["meta"].keys() == {"name", "algorithm", "bit_length"}  # Its client's.
    assert shown["certificate"] is None and "horse" not in json.dumps(shown)
    failing = barbican("Order", type="key", algorithm="rot13", bit_length=8)
    assert "the order failed: 400" in world.up(hot({"it": failing})).operation.reason
    done(world.down())
    assert rows(world, "secrets") == rows(world, "secret_orders") == []


@pytest.mark.parametrize(
    ("it", "reason"),
    [
        (resource("OS::Designate::Zone", name="a.b."), "email is required"),
        (records(zone="other.org."), "no DNS zone named"),
        (records(type="TXT", records=[None]), "each record has to be text"),
        (barbican("Secret", payload_content_type="text/plain"), "needs a payload"),
        (barbican("Order", type="key", algorithm="aes"), "needs algorithm and bit_length"),
        (barbican("Order", type="certificate", mode="cbc"), "takes no mode"),
        (barbican("RSAContainer", public_key_ref="http://other.test/.."), "no secret with"),
        (barbican("RSAContainer", public_key_ref="a", private_key_ref="a"), "same secret twice"),
    ],
)
@exhaustive
def test_a_mistake_is_refused_before_anything_is_built(world, it, reason):
    with pytest.raises(HeatproofError, match=reason):
        world.up(hot({"it": it}))
    assert world.writes == []


@exhaustive
def test_what_a_template_leaves_empty_is_not_sent_to_barbican(world):
    empty = barbican("Secret", name="db", payload="", algorithm="", mode="", bit_length=0)
    done(world.up(hot({"it": empty}), mishaps={1: "lost reply"}))
    [secret] = rows(world, "secrets")
    assert "_secret" not in secret and secret["bit_length"] is None
