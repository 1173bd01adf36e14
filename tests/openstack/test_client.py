"""The client on a virtual clock, against a scripted cloud."""

import asyncio
import functools
import json
from random import Random

import looptime
import pytest

from heatproof.model.requests import Outcome, Read, Request
from heatproof.openstack.catalog import identity_of
from heatproof.openstack.client import Client, Endpoints, Limits, PasswordLogin
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.openstack.throttle import Slots
from heatproof.openstack.transport import HttpResponse, NoReply, NotSent

PORTS = Read("network", "/ports", listing="ports")
CREATE = Request("network", "POST", "/ports", {"port": {}})


def response(status, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return HttpResponse(status, headers, json.dumps(body).encode())


def now():
    return asyncio.get_running_loop().time()


def nothing():
    pass


class Scripted:
    """Answers from `script` while it lasts, then with an empty list of ports."""

    def __init__(self, *script, catalog=None, documents=None):
        self.script = list(script)
        self.catalog = catalog or [("network", "public", "one", "http://net/v2.0")]
        self.documents = documents or {}
        self.login_script = []
        self.logins = self.in_flight = self.most_in_flight = 0
        self.valid_token, self.takes_s = None, 0.05
        self.urls, self.times, self.headers = [], [], []

    def client(self, endpoints=None, **options):
        login = PasswordLogin("http://id/v3", "ann", "s3cret", "shop")
        return Client(self, login, endpoints, random=Random(1), **options)

    async def send(self, method, url, headers, body, timeout_s):
        if url == "http://id/v3/auth/tokens":
            self.logins += 1
            await asyncio.sleep(0.1)
            return self._next(self.login_script) or self._token()
        if url.endswith("/"):
            return response(200, self.documents[url]) if url in self.documents else response(404)
        self.urls.append(url)
        self.times.append(now())
        self.headers.append(headers)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(self.takes_s)
        self.in_flight -= 1
        if headers["X-Auth-Token"] != self.valid_token:
            return response(401)
        return self._next(self.script) or response(200, {"ports": []})

    def _next(self, script):
        if script and isinstance(script[0], Exception):
            raise script.pop(0)
        return script.pop(0) if script else None

    def _token(self):
        self.valid_token = f"token-{self.logins}"
        token = {
            "issued_at": "2030-01-01T00:00:00.000000Z",
            "expires_at": "2030-01-01T01:00:00.000000Z",
            "project": {"id": "p1", "name": "shop"},
            "user": {"id": "u1", "name": "ann"},
            "catalog": [
                {"type": kind, "endpoints": [{"interface": face, "region": region, "url": url}]}
                for kind, face, region, url in self.catalog
            ],
        }
        return response(201, {"token": token}, X_Subject_Token=self.valid_token)


def on_virtual_clock(test):
    @functools.wraps(test)
    def run(**arguments):
        with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(_enabled=True)) as runner:
            runner.run(test(**arguments))

    return run


@pytest.mark.parametrize(("failure", "outcome"), [
    (NotSent("refused"), Outcome.UNAVAILABLE),
    (NoReply("timed out"), Outcome.LOST),
    (response(500), Outcome.ERROR),
    (response(503), Outcome.LOST),
    (response(307, Location="http://net/v2.0/other"), Outcome.REFUSED),
])  # fmt: skip
@on_virtual_clock
async def test_a_write_is_sent_once(failure, outcome):
    cloud = Scripted(failure)
    assert (await cloud.client().write(CREATE, nothing)).outcome is outcome
    assert len(cloud.urls) == 1


@on_virtual_clock
async def test_a_read_is_tried_a_few_times_and_then_reports_the_failure():
    cloud = Scripted(NoReply(), response(500))
    assert (await cloud.client().read(PORTS)).outcome is Outcome.OK
    cloud = Scripted(*[response(500)] * 9)
    assert (await cloud.client().read(PORTS)).outcome is Outcome.ERROR
    assert len(cloud.urls) == 4
    assert cloud.times[-1] - cloud.times[0] < 5


@on_virtual_clock
async def test_an_expired_token_is_renewed_once_for_everyone():
    cloud = Scripted()
    client = cloud.client()
    await client.connect()
    cloud.valid_token = None
    checks = []
    writes = [client.write(CREATE, lambda: checks.append(now())) for _ in range(20)]
    assert {reply.outcome for reply in await asyncio.gather(*writes)} == {Outcome.OK}
    assert cloud.logins == 2
    assert len(cloud.urls) > 20
    assert checks == cloud.times  # Every attempt was checked at the instant it was sent.


@on_virtual_clock
async def test_a_token_is_renewed_before_it_expires_and_kept_if_that_fails():
    cloud = Scripted()
    client = cloud.client()
    await client.connect()
    await asyncio.sleep(3400)
    cloud.login_script = [NotSent()]
    assert (await client.write(CREATE, nothing)).outcome is Outcome.OK
    await asyncio.sleep(30)
    await client.write(CREATE, nothing)
    assert [headers["X-Auth-Token"] for headers in cloud.headers] == ["token-1", "token-3"]


@on_virtual_clock
async def test_a_refused_renewal_is_tried_once_and_told_to_everyone():
    cloud = Scripted()
    client = cloud.client()
    await client.connect()
    cloud.valid_token = None
    cloud.login_script = [response(401, {"error": {"message": "s3cret is wrong"}})] * 9
    errors = await asyncio.gather(*[client.read(PORTS) for _ in range(5)], return_exceptions=True)
    assert {type(error) for error in errors} == {LoginFailed}
    assert "could not be renewed" in str(errors[0])
    assert "s3cret" not in str(errors[0])
    assert cloud.logins == 2


@on_virtual_clock
async def test_a_service_that_refuses_every_token_fails_the_login():
    with pytest.raises(LoginFailed, match="network service refuses"):
        await Scripted(*[response(401)] * 9).client().read(PORTS)


@on_virtual_clock
async def test_an_identity_outage_is_an_error_only_in_connect():
    cloud = Scripted()
    cloud.login_script = [NotSent("connection refused")] * 5
    client = cloud.client()
    with pytest.raises(Unreachable, match="http://id/v3: connection refused"):
        await client.connect()
    assert (await client.write(CREATE, nothing)).outcome is Outcome.UNAVAILABLE
    assert (await client.write(CREATE, nothing)).outcome is Outcome.OK


@on_virtual_clock
async def test_before_send_can_stop_a_write():
    def lease_lost():
        raise LookupError

    cloud = Scripted()
    client = cloud.client(limits=Limits(concurrency=1))
    with pytest.raises(LookupError):
        await client.write(CREATE, lease_lost)
    assert cloud.urls == []
    assert (await client.write(CREATE, nothing)).outcome is Outcome.OK


@pytest.mark.parametrize("link", [
    {"ports_links": [{"rel": "previous", "href": "?x"}, {"rel": "next", "href": "http://far/?m=1"}]},
    {"next": "/v2/ports?m=1"},
    {"links": {"next": "http://far/ports?m=1"}},
])  # fmt: skip
@on_virtual_clock
async def test_pages_are_fetched_from_our_own_endpoint(link):
    cloud = Scripted(response(200, {"ports": [1], **link}), response(200, {"ports": [2]}))
    assert (await cloud.client().read(PORTS)).body == {"ports": [1, 2]}
    assert cloud.urls == ["http://net/v2.0/ports", "http://net/v2.0/ports?m=1"]


@on_virtual_clock
async def test_a_list_starts_again_when_its_marker_is_deleted():
    gone = response(404, {"NeutronError": {"type": "PortNotFound", "message": "gone"}})
    cloud = Scripted(response(200, {"ports": [1], "next": "?m=1"}), gone)
    assert (await cloud.client().read(PORTS)).body == {"ports": []}


@pytest.mark.parametrize("page", [{"ports": [1], "next": "?m=1"}, {"status": "fine"}])
@on_virtual_clock
async def test_an_endless_or_missing_list_is_not_an_answer(page):
    cloud = Scripted(*[response(200, page)] * 20)
    assert (await cloud.client().read(PORTS)).outcome is Outcome.LOST


@on_virtual_clock
async def test_a_redirect_is_followed_only_within_the_origin():
    cloud = Scripted(response(302, Location="/moved"), response(302, Location="http://far/"))
    assert (await cloud.client().read(PORTS)).outcome is Outcome.REFUSED
    assert cloud.urls == ["http://net/v2.0/ports", "http://net/moved"]


@on_virtual_clock
async def test_concurrency_and_rate_are_bounded():
    cloud = Scripted()
    client = cloud.client(limits=Limits(concurrency=3, rate_per_s=10))
    await asyncio.gather(*[client.read(PORTS) for _ in range(53)])
    assert cloud.most_in_flight == 3
    assert cloud.times[-1] - cloud.times[0] == pytest.approx(5)


@pytest.mark.parametrize("strain", ["errors", "latency"])
@on_virtual_clock
async def test_a_strained_service_gets_fewer_requests_at_once(strain):
    cloud = Scripted()
    client = cloud.client(limits=Limits(rate_per_s=10_000))

    async def most_at_once(count):
        cloud.most_in_flight = 0
        await asyncio.gather(*[client.write(CREATE, nothing) for _ in range(count)])
        return cloud.most_in_flight

    assert await most_at_once(20) == 8
    cloud.script, cloud.takes_s = ([response(503)] * 30, 0.05) if strain == "errors" else ([], 5)
    await most_at_once(20)
    assert await most_at_once(10) == 2
    cloud.takes_s = 0.05
    assert await most_at_once(100) == 8


@on_virtual_clock
async def test_clients_that_share_slots_are_bounded_together():
    cloud, shared = Scripted(), {"network": Slots(3, 1)}
    clients = [cloud.client(shared=shared) for _ in range(2)]
    cloud._token = functools.cache(cloud._token)
    reads = [asyncio.create_task(each.read(PORTS)) for each in clients * 10]
    await asyncio.sleep(0.17)
    for read in reads[::2]:
        read.cancel()
    await asyncio.gather(*reads, return_exceptions=True)
    cloud.in_flight = cloud.most_in_flight = 0
    await asyncio.gather(*[each.read(PORTS) for each in clients * 10])
    assert cloud.most_in_flight == 3


@on_virtual_clock
async def test_retry_after_holds_back_the_whole_service():
    cloud = Scripted(response(429, Retry_After="20"))
    client = cloud.client()
    assert (await client.read(PORTS)).retry_after_s == 20
    await client.write(CREATE, nothing)
    assert cloud.times[1] - cloud.times[0] >= 20


def versions(name, newest):
    return {"versions": [{"id": "v1.0", "version": "9.9"}, {"id": name, "version": newest}]}


@pytest.mark.parametrize(("service", "kind", "url", "documents", "root"), [
    ("network", "network", "http://h:9696/", {}, "http://h:9696/v2.0"),
    ("image", "image", "http://v2/image", {}, "http://v2/image/v2"),
    ("image", "image", "http://h/opaque", {"http://h/opaque/": {"version": {}}}, "http://h/opaque"),
    ("compute", "compute", "http://h/v2/p1", {}, "http://h/v2.1/p1"),
    ("compute", "compute", "http://h/v2.1/%(project_id)s", {}, "http://h/v2.1/p1"),
    ("volume", "volumev3", "http://h/volume/v3/p1", {}, "http://h/volume/v3/p1"),
    ("volume", "block-storage", "http://h", {"http://h/": versions("v3.0", "3.71")}, "http://h/v3"),
    ("volume", "volume", "http://h", {"http://h/": versions("v3.0", "3.9")}, "http://h/v3/p1"),
])  # fmt: skip
@on_virtual_clock
async def test_discovery_finds_the_root(service, kind, url, documents, root):
    cloud = Scripted(catalog=[(kind, "public", "one", url)], documents=documents)
    await cloud.client().read(Read(service, "/things"))
    assert cloud.urls == [f"{root}/things"]


@on_virtual_clock
async def test_a_missing_service_or_microversion_is_refused_by_name():
    cloud = Scripted(
        catalog=[("compute", "public", "one", "http://h/v2.1")],
        documents={"http://h/v2.1/": {"version": {"id": "v2.1", "version": "2.60"}}},
    )
    client = cloud.client()
    missing = await client.read(PORTS)
    too_new = await client.write(Request("compute", "PUT", "/x", {}, "2.100"), nothing)
    assert missing.outcome is too_new.outcome is Outcome.REFUSED
    assert "no public network endpoint" in missing.message
    assert "2.100" in too_new.message
    assert "2.60" in too_new.message
    await client.read(Read("compute", "/x", microversion="2.9"))
    assert [headers["OpenStack-API-Version"] for headers in cloud.headers] == ["compute 2.9"]


@pytest.mark.parametrize(("endpoints", "host", "region"), [
    (Endpoints(), "a", "one"),
    (Endpoints("two"), "b", "two"),
    (Endpoints("two", ("admin", "internalURL")), "c", "two"),
    (Endpoints(overrides={"network": "http://d"}), "d", "one"),
])  # fmt: skip
@on_virtual_clock
async def test_the_user_chooses_the_endpoint(endpoints, host, region):
    cloud = Scripted(
        catalog=[
            ("network", "public", "one", "http://a"),
            ("network", "public", "two", "http://b"),
            ("network", "internal", "two", "http://c"),
            ("identity", "public", "one", "https://ID.example:443/v3/"),
        ]
    )
    client = cloud.client(endpoints)
    account = await client.connect()
    await client.read(PORTS)
    assert cloud.urls == [f"http://{host}/v2.0/ports"]
    assert (account.identity_url, account.region) == ("https://id.example", region)


@on_virtual_clock
async def test_an_unknown_region_is_named():
    with pytest.raises(LoginFailed, match="no region 'One'; it has one"):
        await Scripted().client(Endpoints("One")).connect()


def test_different_clouds_keep_different_identities():
    urls = ["http://h/v3", "http://h:5000/v3", "http://h/a/v3", "https://h/v3"]
    assert len(set(map(identity_of, urls))) == len(urls)
