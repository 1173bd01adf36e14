"""Running services, as an operator and awkward clients meet them."""

import http.client
import json
import signal
import socket
import ssl
import subprocess
from collections import Counter
from urllib.parse import urlsplit

import pytest

from tests.engine.kit import hot, resource
from tests.service.kit import ENDLESS, QUICK, holders, trusts_of
from tests.support import PATIENCE_S, wait_for
from tests.support.api import send
from tests.support.postgres import PASSWORD
from tests.support.service import Heat

pytestmark = [pytest.mark.exhaustive, pytest.mark.local]


def connect(served, first_bytes):
    parts = urlsplit(served.url)
    client = socket.create_connection((parts.hostname, parts.port), PATIENCE_S)
    client.sendall(first_bytes)
    return client


def answer(served, request):
    with connect(served, request) as client:
        (response := http.client.HTTPResponse(client)).begin()
        body = json.loads(response.read())
    assert body["code"] == response.status and response.headers["X-Openstack-Request-Id"]
    return response.status, body["error"]["type"]


def test_a_service_on_postgresql_from_start_to_stop(serve, postgres, cloud, new_project):
    url, project = postgres.new_database(), new_project(furnished=False)
    heat = Heat(served := serve("--db", url), project.api)
    path = heat.create(QUICK)

    with postgres.stopped():
        for refusal in (heat.request("GET", path), send("GET", f"{served.url}/healthz")):
            assert (refusal.status, refusal.headers["retry-after"]) == (503, "5")
        assert "heatproof_database_up 0.0" in send("GET", f"{served.url}/metrics").text
    wait_for(lambda: send("GET", f"{served.url}/healthz").status == 200, "the database")

    assert heat.request("GET", "/services").status == 403
    [engine] = Heat(served, cloud.admin).get("/services")
    assert (engine["binary"], engine["hostname"]) == ("heat-engine", socket.gethostname())

    for request in (
        b"GET /hunter2\x01 HTTP/9\r\n\r\n",
        b"GET / HTTP/1.1\r\nX-Auth-Token: hunter2" + b"x" * 9000 + b"\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nhunter2\r\n",
    ):
        assert answer(served, request) == (400, "HTTPBadRequest")
    assert heat.request("POST", "/stacks", b" " * 2_000_000).json["code"] == 400
    assert heat.request("GET", "/stacks/a%00b").status == 400
    heat.create(hot({"a\0b": resource("None")}), "nul", tags=["c\0d"])
    id = heat.request("GET", f"{path}?Signature=hunter2").headers["x-openstack-request-id"]

    heat.delete(path)
    figures = send("GET", f"{served.url}/metrics").text
    assert 'requests_total{method="POST",route="/v1/{project}/stacks",status="201"} 2.0' in figures
    assert 'heatproof_operations_total{status="DELETE_COMPLETE"} 1.0' in figures
    assert project.id not in figures

    heat.create(ENDLESS, "endless", until=None)
    wait_for(lambda: "endless" in holders(postgres, url), "the engine")
    served.process.send_signal(signal.SIGTERM)
    served.process.wait()
    assert holders(postgres, url) == {}
    [line] = [each for each in served.log if each.get("request_id") == id]
    assert (line["status"], line["project_id"]) == (200, project.id) and path in line["path"]
    assert not [s for s in ("hunter2", PASSWORD, project.api.token) if s in served.process.output]


def test_slow_and_hasty_clients_are_bounded(serve, new_project):
    config = "[api]\nclient_timeout_s = 2\nmetrics_clients = ['192.0.2.0/24']\n[limits]\n"
    served = serve(config=f"{config}requests_per_s = 0.001\nrequest_burst = 3")
    one, other = (Heat(served, new_project(furnished=False).api) for _ in range(2))
    replies = [one.request("GET", "/stacks") for _ in range(4)]
    assert [each.status for each in replies] == [200, 200, 200, 429]
    assert int(replies[-1].headers["retry-after"]) > 1
    assert other.get("/stacks") == []
    assert send("GET", f"{served.url}/metrics").status == 403
    with connect(served, b"GET / HTTP/1.1\r\nHo") as silent:
        unfinished = b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n{"
        assert answer(served, unfinished) == (408, "HTTPRequestTimeout")
        assert silent.recv(1) == b""


def test_idle_connections_make_way_for_new_ones(serve):
    served = serve(config="[api]\nclient_timeout_s = 3600\n[limits]\nidle_connections = 2")
    with connect(served, b"") as oldest, connect(served, b""):
        assert send("GET", f"{served.url}/healthz").status == 200
        assert oldest.recv(1) == b""


def test_tls_and_a_renewed_certificate(serve, tmp_path):
    certificate, key = tmp_path / "certificate", tmp_path / "private"

    def issue():
        command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext"
        rest = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
        subprocess.run([*command.split(), *rest], check=True, capture_output=True)

    def own_link():
        context = ssl.create_default_context(cafile=certificate)
        client = http.client.HTTPSConnection(urlsplit(served.url).netloc, context=context)
        client.request("GET", "/")
        return json.load(client.getresponse())["versions"][0]["links"][0]["href"]

    issue()
    served = serve(config=f"[api]\ntls_certificate = '{certificate}'\ntls_key = '{key}'")
    assert own_link() == f"{served.url}/v1/" and served.url.startswith("https://")
    issue()
    served.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "certificate again" in served.process.stderr, "the renewal")
    assert own_link()


def test_a_full_queue_refuses_only_more_from_those_who_fill_it(serve, new_project):
    served = serve(config="[limits]\nactive_stacks = 1\nqueued_stacks = 1")
    one, other = (Heat(served, new_project(furnished=False).api) for _ in range(2))
    for n in range(6):  # Each only waits, so it makes room for the next, until five are held.
        one.create(ENDLESS, f"s{n}", until=None)
        if n < 5:
            wait_for(lambda: 'waiting"} ' + str(n + 1) in figures(served), "room")  # noqa: B023
    wait_for(lambda: 'queued"} 1' in figures(served), "the queue")
    refusal = one.request("POST", "/stacks", {"stack_name": "more", "template": QUICK})
    assert (refusal.status, refusal.headers["retry-after"]) == (503, "5")
    other.create(QUICK)


def figures(served):
    return send("GET", f"{served.url}/metrics").text


def test_two_machines_share_work_a_rotation_and_a_stop(serve, postgres, cloud, new_project):
    url, project = postgres.new_database(), new_project(furnished=False)
    one, two = (serve("--db", url, machine=machine) for machine in ("one", "two"))
    heat = Heat(one, project.api)
    wait_for(lambda: "heatproof_engines 2.0" in figures(one), "both engines")
    paths = [heat.create(ENDLESS, f"s{n}", until=None) for n in range(6)]
    wait_for(lambda: len(holders(postgres, url)) == 6, "the engines")
    assert len(Counter(pid for pid, _ in holders(postgres, url).values())) == 2

    assert one.cli.run("rotate-key", "--db", url, "--json").json["records"] > 6
    one.process.send_signal(signal.SIGTERM)
    one.process.wait()
    heat.served = two
    assert len(Heat(two, cloud.admin).get("/services")) == 1
    for path in paths:
        heat.delete(path)
    assert not [line for line in two.log if "taking over" in line["message"]]

    def purged():
        return not one.cli.run("purge", "--older-than", "0", "--db", url, "--json").json["kept"]

    assert one.cli.run("purge", "--db", url, "--json").json == {"purged": 0, "kept": 0}
    wait_for(purged, "the purge")
    assert (heat.get("/stacks?show_deleted=true"), trusts_of(project)) == ([], [])
