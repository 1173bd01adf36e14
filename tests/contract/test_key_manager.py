"""Barbican. The reference cloud has none, so `make test-peers` is where these meet a real one."""

import pytest

from tests.contract.kit import NOWHERE, Service
from tests.support import wait_for

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]
TEXT = {"payload": " words ", "payload_content_type": "text/plain"}
BINARY = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}


@pytest.fixture
def keys(home):
    return Service(home.api, "key-manager")


def path_of(reference):
    return reference.partition("/v1")[2]


def payload(keys, reference, type="application/octet-stream"):
    return keys.send("GET", f"{path_of(reference)}/payload", headers={"Accept": type}).response


def test_a_secrets_life(keys, bare):
    reference = keys.post("/secrets", name=" mine ", **TEXT).gives(201)
    shown = keys.get(path := path_of(reference)).gives(200)
    assert (shown["name"], shown["status"], shown["secret_type"]) == ("mine", "ACTIVE", "opaque")
    assert (shown["secret_ref"], shown["content_types"]) == (reference, {"default": "text/plain"})
    assert "words" not in str(shown) and payload(keys, reference, "text/plain").body == b"words"
    other = Service(bare.api, "key-manager")
    assert other.get("/secrets").json == {"secrets": [], "total": 0}
    refused = other.get(path).response, payload(other, reference), other.delete(path).response
    assert [each.status for each in refused] == [403] * 3
    keys.delete(path).gives(204)
    assert "Secret not found" in keys.get(path).gives(404)["description"]


def test_a_payload_may_be_binary_or_absent(keys):
    assert (
        payload(keys, keys.post("/secrets", payload="/wAB", **BINARY).gives(201)).body
        == b"\xff\0\1"
    )
    empty = keys.post("/secrets", name="empty").gives(201)
    assert "content_types" not in keys.get(path_of(empty)).json
    assert payload(keys, empty).status == 404


@pytest.mark.parametrize(
    "fields",
    [
        {"payload": "x"},
        {"payload_content_type": "text/plain"},
        TEXT | {"payload": " "},
        TEXT | {"payload_content_encoding": "base64"},
        TEXT | {"payload_content_type": "application/octet-stream"},
        BINARY | {"payload": "abc"},
        {"bit_length": 0},
        {"secret_type": "other"},
        {"name": "x" * 256},
        {"expiration": "2001-01-01T00:00:00"},
        {"expiration": "soon"},
    ],
    ids=lambda fields: str(fields)[:60],
)
def test_a_bad_secret_is_refused(keys, fields):
    keys.post("/secrets", **fields).gives(400)


def test_a_large_payload_is_refused(keys):
    keys.post("/secrets", **TEXT | {"payload": "x" * 20_001}).gives(413)


def test_only_a_list_of_secrets_keeps_its_filter_from_page_to_page(keys):
    for kind, fields in (("secrets", {}), ("containers", {"type": "generic"})):
        for _ in range(3):
            keys.post(f"/{kind}", name="paged", **fields).gives(201)
        page = keys.get(f"/{kind}?name=paged&limit=2").json
        assert (len(page[kind]), page["total"]) == (2, 3)
        assert "offset=2" in page["next"] and ("paged" in page["next"]) is (kind == "secrets")


def test_a_container_names_secrets_of_its_project(keys):
    a, b = (keys.post("/secrets", **TEXT).gives(201) for _ in "ab")

    def make(type, **held):
        entries = [{"name": name, "secret_ref": each} for name, each in held.items()]
        return keys.post("/containers", type=type, secret_refs=entries)

    for wrong in (
        make("rsa", private_key=a),
        make("certificate", certificate=a, other=b),
        make("generic", x=a, y=a),
        make("generic", x=f"http://elsewhere.test/v1{path_of(a)}"),
        make("other"),
    ):
        wrong.gives(400)
    make("generic", x=a[: -len(NOWHERE)] + NOWHERE).gives(404)
    path = path_of(make("rsa", private_key=a, public_key=b).gives(201))
    shown = keys.get(path).gives(200)
    held = {each["name"]: each["secret_ref"] for each in shown["secret_refs"]}
    assert (held, shown["consumers"]) == ({"private_key": a, "public_key": b}, [])
    keys.delete(path_of(a)).gives(204)
    keys.delete(path).gives(204)
    assert "container not found" in keys.get(path).gives(404)["description"]
    keys.get(path_of(b)).gives(200)


def filled(keys, type, **meta):
    path = path_of(keys.post("/orders", type=type, meta=meta).gives(202))
    return wait_for(lambda: (row := keys.get(path).json)["status"] != "PENDING" and row, path)


def test_an_orders_key_outlives_it(keys):
    order = filled(keys, "key", algorithm="aes", bit_length=256, name="mine")
    assert (order["status"], order["meta"]["name"]) == ("ACTIVE", "mine")
    keys.delete(path := path_of(order["order_ref"])).gives(204)
    assert "Order not found" in keys.get(path).gives(404)["description"]
    assert len(payload(keys, order["secret_ref"]).body) == 32


@pytest.mark.parametrize(("word", "is_sealed"), [("passphrase", True), ("pass_phrase", False)])
def test_a_key_pair_is_in_a_container(keys, word, is_sealed):
    order = filled(keys, "asymmetric", algorithm="rsa", bit_length=1024, **{word: "sesame"})
    entries = keys.get(path_of(order["container_ref"])).json["secret_refs"]
    held = {each["name"]: payload(keys, each["secret_ref"]).body for each in entries}
    assert held["public_key"].startswith(b"-----BEGIN PUBLIC KEY")
    assert (b"ENCRYPTED" in held["private_key"], len(held)) == (is_sealed, 2 + is_sealed)


def test_a_bad_order_is_refused_or_fails(keys):
    for type, meta in (
        ("certificate", {}),
        ("key", {}),
        ("key", {"algorithm": "aes", "bit_length": 7}),
    ):
        keys.post("/orders", type=type, meta=meta).gives(400)
    order = filled(keys, "key", algorithm="rot13", bit_length=8)
    assert order["status"] == "ERROR" and order["error_reason"]
