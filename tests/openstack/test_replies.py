import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatproof.model.requests import Outcome
from heatproof.openstack.replies import classify
from heatproof.openstack.transport import HttpResponse


def nova(message, key="conflictingRequest"):
    return {key: {"code": 0, "message": message}}


def neutron(kind, message):
    return {"NeutronError": {"type": kind, "message": message, "detail": ""}}


def webob(message):
    return {
        "message": f"{message}<br /><br />\n\n\n",
        "code": "404 Not Found",
        "title": "Not Found",
    }


def reply(status, body, headers=None, needs_body=True, secret=""):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return classify(HttpResponse(status, headers or {}, raw), needs_body=needs_body, secret=secret)


IN_STATE = "Cannot 'detach_interface' instance 1 while it is in"
TO_RESERVE = (
    "Invalid input received: Invalid volume: Volume 1 status must be available or downloading"
    " to reserve, but the current status is"
)
NO_ROUTE = "The resource could not be found."


@pytest.mark.parametrize(("status", "body", "outcome"), [
    (409, nova(f"{IN_STATE} vm_state building"), "BUSY"),
    (409, nova(f"{IN_STATE} task_state rebuilding"), "BUSY"),
    (409, nova(f"{IN_STATE} vm_state error"), "REFUSED"),
    (409, nova(f"{IN_STATE} vm_state resized"), "REFUSED"),
    (409, nova("Instance 1 is locked"), "REFUSED"),
    (409, nova("Port 1 is still in use."), "CONFLICT"),
    (409, neutron("NetworkInUse", "Unable to complete operation on network 1."), "CONFLICT"),
    (400, nova(f"{TO_RESERVE} detaching.", "badRequest"), "BUSY"),
    (400, nova(f"{TO_RESERVE} error.", "badRequest"), "REFUSED"),
    (400, nova("Invalid volume: Volume status must be available or error", "badRequest"), "BUSY"),
    (400, nova("Invalid volume: volume 1 is already attached to x", "badRequest"), "CONFLICT"),
    (400, neutron("InvalidInput", "cidr: 10.0.0.0/24 overlaps with another subnet."), "CONFLICT"),
    (400, neutron("BadRequest", "Router already has a port on subnet 1."), "CONFLICT"),
    (400, nova("Flavor 9 could not be found.", "badRequest"), "REFUSED"),
    (403, nova("Quota exceeded for instances: Requested 1", "forbidden"), "OVER_QUOTA"),
    (403, nova("Maximum number of ports exceeded", "forbidden"), "OVER_QUOTA"),
    (409, neutron("OverQuota", "Quota exceeded for resources: ['port']."), "OVER_QUOTA"),
    (413, nova("VolumeSizeExceedsAvailableQuota: too large", "overLimit"), "OVER_QUOTA"),
    (413, b"<h1>413 Request Entity Too Large</h1>", "REFUSED"),
    (403, neutron("PolicyNotAuthorized", "rule:delete_port is disallowed"), "FORBIDDEN"),
    (404, nova("Instance 1 could not be found.", "itemNotFound"), "NOT_FOUND"),
    (404, neutron("RouterInterfaceNotFoundForSubnet", "Router 1 has no interface"), "NOT_FOUND"),
    (404, webob("No image found with ID 1"), "NOT_FOUND"),
    (404, {"error": {"code": 404, "message": "Could not find user: 1."}}, "NOT_FOUND"),
    (404, webob(NO_ROUTE), "REFUSED"),
    (404, nova(NO_ROUTE, "itemNotFound"), "REFUSED"),
    (404, neutron("HTTPNotFound", NO_ROUTE), "REFUSED"),
    (404, b"<p>The page you asked for could not be found.</p>", "UNAVAILABLE"),
    (404, {"message": "no Route matched with those values"}, "UNAVAILABLE"),
    (404, {"code": 404, "title": "Not Found", "description": None}, "UNAVAILABLE"),
    (404, b"", "UNAVAILABLE"),
    (429, b"slow down", "UNAVAILABLE"),
    (500, nova("Quota exceeded, and then we crashed", "computeFault"), "ERROR"),
    (502, b"<html>Bad Gateway</html>", "LOST"),
    (504, b"", "LOST"),
    (302, b"", "REFUSED"),
    (201, b'{"port": {"id": "1', "LOST"),
    (200, b"<html>Please log in to the hotel's network</html>", "LOST"),
    (202, b"", "LOST"),
    (201, {"port": {}}, "OK"),
])  # fmt: skip
def test_outcome_follows_status_and_body(status, body, outcome):
    assert reply(status, body).outcome is Outcome[outcome]


@pytest.mark.parametrize("body", [b"", b"null", b"202 Accepted\n\nThe request is accepted."])
def test_an_action_may_succeed_without_a_body(body):
    assert reply(202, body, needs_body=False).outcome is Outcome.OK


def test_message_is_the_clouds_own_but_short_plain_and_without_the_token():
    message = reply(400, nova("No\n\x1b[31mway for TOKEN " + "x" * 70_000), secret="TOKEN").message
    assert message.startswith("No [31mway for *** xxx")
    assert len(message) == 500


@pytest.mark.parametrize(("status", "headers", "seconds"), [
    (429, {"Retry-After": "7"}, 7),
    (429, {"Retry-After": "86400"}, 60),
    (429, {"Retry-After": "nan"}, None),
    (429, {"Retry-After": "soon"}, None),
    (413, {"Retry-After": "0"}, None),
    (503, {"retry-after": "1 Jan 2030 00:00:09 GMT", "date": "1 Jan 2030 00:00:00 GMT"}, 9),
])  # fmt: skip
def test_retry_after(status, headers, seconds):
    assert reply(status, b"", headers).retry_after_s == seconds


KEYS = st.sampled_from(["message", "type", "error", "errors", "detail", "NeutronError"])
BODIES = st.binary() | st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@given(st.integers(300, 599), BODIES)
def test_any_failure_gets_one_printable_line(status, body):
    result = reply(status, body)
    assert result.outcome is not Outcome.OK
    assert result.message.isprintable()
    assert 0 < len(result.message) <= 500
