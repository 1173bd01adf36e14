"""What the fault proxy can do to a call. See `FaultProxy.on`."""

import json
import threading

from tests.support import PATIENCE_S, wait_for
from tests.support.api import Response


def lose_request(call):
    return None


def lose_reply(call):
    call.forward()


def garble_reply(call):
    response = call.forward()
    return Response(response.status, response.headers, response.body[: len(response.body) // 2])


def answer(status, body):
    """Answer in the cloud's place. `body` is JSON, or a string for an HTML page."""
    is_page = isinstance(body, str)
    headers = {"content-type": "text/html" if is_page else "application/json"}
    return lambda call: Response(status, headers, (body if is_page else json.dumps(body)).encode())


error_before = answer(500, {"computeFault": {"code": 500, "message": "Unexpected API Error."}})
unauthorized = answer(401, {"error": {"code": 401, "message": "Authentication is required."}})


def error_after(call):
    call.forward()
    return error_before(call)


def kill_before(cli):
    """SIGKILL the running commands. The cloud never sees the request."""
    return lambda call: cli.kill()


def kill_after(cli):
    """SIGKILL the running commands once the cloud has answered, before they hear it."""

    def fault(call):
        call.forward()
        cli.kill()

    return fault


class Late:
    """The caller's connection breaks, and the cloud gets the request only on `deliver()`."""

    def __call__(self, call):
        self.call = call

    def deliver(self):
        return self.call.forward()


class Hold:
    """Keeps a request (or, with `after`, its reply) waiting until `release()`."""

    def __init__(self, after=False):
        self._after = after
        self._reached = threading.Event()
        self._released = threading.Event()

    def __call__(self, call):
        response = call.forward() if self._after else None
        self._reached.set()
        self._released.wait(PATIENCE_S)
        return response or call.forward()

    def wait(self, process):
        """Wait until `process` has sent the request."""
        wait_for(lambda: self._reached.is_set() or not process.running, "the request to hold")
        assert self._reached.is_set(), f"ended before it sent the request: {process.wait(None)}"

    def release(self):
        self._released.set()
