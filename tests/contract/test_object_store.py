"""Swift. The reference cloud has none, so `make test-peers` is where these meet a real one."""

import hashlib
import hmac
import json
import secrets
from urllib.parse import quote

import pytest

from tests.support.api import send

pytestmark = [pytest.mark.local, pytest.mark.exhaustive]


class Box:
    """A container's name, and requests about it. Keywords are headers."""

    def __init__(self, api):
        self.api, self.name = api, f"box-{secrets.token_hex(4)}"
        self.account = api.root("object-store")
        self.url = f"{self.account}/{self.name}"

    def __call__(self, method, tail="", body=None, *, by="owner", at=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if by:
            headers["X-Auth-Token"] = (self.api if by == "owner" else by).token
        return send(method, (at or self.url) + tail, headers, body)

    def names(self, query=""):
        listed = self("GET", f"?format=json&{query}").json
        return [each.get("name") or each["subdir"] for each in listed]

    def signed(self, method, name, key="key", expires=2**31 - 61, digest="sha256"):
        path = f"{self.url[self.url.index('/v1/') :]}/{name}"
        signature = hmac.digest(key.encode(), f"{method}\n{expires}\n{path}".encode(), digest)
        return f"/{quote(name)}?temp_url_sig={signature.hex()}&temp_url_expires={expires}"


@pytest.fixture
def box(home):
    box = Box(home.api)
    assert box("PUT").status == 201
    return box


def test_a_containers_life(home):
    box = Box(home.api)
    for method in ("GET", "HEAD", "POST", "DELETE"):
        reply = box(method)
        assert reply.status == 404 and reply.headers["x-trans-id"]
    assert box("PUT", "/a", b"").status == 404
    assert [box("PUT", X_Container_Meta_A="1").status, box("PUT").status] == [201, 202]
    assert [box("GET").status, box("HEAD").status, box.names()] == [204, 204, []]
    assert box("PUT", "/a", b"12345").status == 201
    shown = box("HEAD").headers
    assert [shown[f"x-container-{x}"] for x in ("object-count", "bytes-used", "meta-a")] == [*"151"]
    [listed] = box("GET", f"?format=json&prefix={box.name}", at=box.account).json
    assert listed["name"] == box.name
    assert box("DELETE").status == 409
    assert [box("DELETE", "/a").status, box("DELETE", "/a").status] == [204, 404]
    assert [box("DELETE").status, box("HEAD").status] == [204, 404]


@pytest.mark.parametrize("level", ["account", "container"])
def test_metadata_is_merged(box, level):
    at = box.account if level == "account" else box.url

    def post(**items):
        sent = {f"X-{k.replace('M', f'{level}-Meta-')}": v.encode() for k, v in items.items()}
        reply = send("POST", at, {"X-Auth-Token": box.api.token} | sent)
        return reply.status

    def shown():
        prefix = f"x-{level}-meta-"
        found = box("HEAD", at=at).headers.items()
        return {k[len(prefix) :]: v.encode("latin-1").decode() for k, v in found if prefix in k}

    assert post(Ma="1", Mb="2", Mc="é", Md_e="4") == 204
    assert post(Ma="", **{"Remove-Mb": "x"}) == 204
    assert shown() == {"c": "é"}
    assert post(Ma="x" * 257) == post(**{"M" + "x" * 129: "1"}) == post(M="1") == 400
    assert post(**{f"Mk{n}": "x" * 250 for n in range(17)}) == 400


def test_names_have_limits(box):
    assert box("PUT", "x" * 256).status == box("PUT", "/" + "x" * 1025, b"").status == 400
    assert box("PUT", "/%FF", b"").status == box("PUT", "/a%00", b"").status == 412
    assert box("PUT", at=box.account).status == box("DELETE", at=box.account).status == 405


def test_an_object_keeps_its_bytes_and_its_name(box):
    name, data = "a//b/../é ?.txt", bytes(range(256))
    digest = hashlib.md5(data, usedforsecurity=False).hexdigest()
    path = "/" + quote(name, safe="")
    assert box("PUT", path, data, ETag="0" * 32).status == 422
    assert box("PUT", path, data, X_Object_Meta_A="1").headers["etag"] == digest
    assert box("PUT", path, data, If_None_Match="*").status == 412
    [entry] = box("GET", "?format=json").json
    assert [entry[key] for key in ("name", "hash", "bytes")] == [name, digest, 256]
    assert box("POST", path, X_Object_Meta_B="2").status == 202
    got = box("GET", "/" + quote(name))
    assert (got.body, got.headers["etag"], got.headers["x-object-meta-b"]) == (data, digest, "2")
    assert "x-object-meta-a" not in got.headers
    assert box("HEAD", path).headers["content-length"] == "256"


def test_listings(box):
    for name in ("b", "a/2", "a/1", "c"):
        box("PUT", f"/{name}", b"")
    assert box("GET").text == "a/1\na/2\nb\nc\n"
    assert box.names("limit=2&marker=a/1") == ["a/2", "b"]
    assert box.names("delimiter=/&end_marker=c") == ["a/", "b"]
    assert box.names("prefix=a/&reverse=on") == ["a/2", "a/1"]
    assert box("GET", "?limit=10001").status == 412


def test_acls(box, bare):
    def statuses(by):
        calls = [("GET", ""), ("GET", "/a"), ("PUT", "/b", b""), ("POST", "")]
        return [box(*call, by=by).status for call in calls]

    box("PUT", "/a", b"1")
    assert statuses(None) == [401] * 4
    assert statuses(bare.api) == statuses(bare.admin) == [403] * 4
    box("POST", X_Container_Read=" .referrer: *", X_Container_Write="*:*")
    assert box("HEAD").headers["x-container-read"] == ".r:*"
    assert statuses(None) == [401, 200, 401, 401]
    assert statuses(bare.api) == [403, 200, 201, 403]
    box("POST", X_Container_Read=f"{bare.id}:*", X_Remove_Container_Write="x")
    assert statuses(bare.api) == [200, 200, 403, 403]
    box("POST", X_Container_Read=".r:*,.rlistings", X_Container_Meta_Temp_URL_Key="key")
    assert statuses(None) == [200, 200, 401, 401]
    assert not [name for name in box("HEAD", by=None).headers if name.endswith(("read", "key"))]
    assert box("POST", X_Container_Write=".r:*").status == 400
    assert box("POST", X_Container_Read=".x:y").status == 400


def test_temporary_urls(box):
    def put(url):
        return box("PUT", url, b"1", by=None).status

    assert put(box.signed("PUT", "a b")) == 401
    box("POST", X_Container_Meta_Temp_URL_Key="key")
    assert [put(box.signed("PUT", "a b", digest=x)) for x in ("sha256", "sha512")] == [201, 201]
    assert box("GET", box.signed("GET", "a b"), by=None).body == b"1"
    assert box("HEAD", box.signed("PUT", "a b"), by=None).status == 200
    wrong = [box.signed("GET", "a"), box.signed("PUT", "a", "other")]
    wrong += [box.signed("PUT", "a", expires=1), box.signed("PUT", "a").replace("/a?", "/b?")]
    assert [put(url) for url in (*wrong, "/a?temp_url_sig=x")] == [401] * 5
    box("POST", at=box.account, X_Account_Meta_Temp_URL_Key_2="other")
    assert put(wrong[1]) == 201
    box("POST", at=box.account, X_Account_Meta_Temp_URL_Key_2="")


def test_versions_are_named_by_the_time_of_what_they_keep(box):
    box("POST", X_Versions_Location=box.name)
    stamps = []
    for number in range(3):
        box("PUT", "/signal", json.dumps(number))
        stamps.append(box("HEAD", "/signal").headers["x-timestamp"])
    assert box.names() == [*(f"006signal/{each}" for each in stamps[:2]), "signal"]
    listed_at = box("GET", "?format=json").json[-1]["last_modified"]
    assert listed_at.endswith(f".{stamps[2].partition('.')[2]}0")
    assert box("DELETE", f"/006signal/{stamps[0]}").status == 204
    assert box("DELETE", "/signal").status == 204
    assert (box.names(), box("GET", "/signal").text) == (["signal"], "1")
    box("POST", X_Remove_Versions_Location="x")
    box("PUT", "/signal", b"")
    assert box.names() == ["signal"]
