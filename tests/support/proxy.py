"""A proxy in front of every service. It logs calls, and hands chosen ones to a fault."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support import wait_for
from tests.support.api import SERVICES, send

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|(?<=/os-keypairs/)[^/]+")
_PER_CONNECTION = {"host", "connection", "content-length", "transfer-encoding", "keep-alive"}


@dataclass
class Call:
    """One request. `status` is the cloud's answer, or None if it has not seen the request."""

    service: str
    method: str
    url: str
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)
    status: int | None = None

    @property
    def json(self):
        return json.loads(self.body) if self.body else None

    @property
    def path(self):
        """The part after the service's versioned root."""
        return re.sub(r"^.*?/v\d[\d.]*(/(AUTH_)?[0-9a-f]{32})?", "", urlsplit(self.url).path)

    @property
    def label(self):
        """The same in every run: "DELETE /ports/ID", "POST /servers/ID/action resize"."""
        action = f" {next(iter(self.json))}" if self.path.endswith("/action") else ""
        return f"{self.method} {_ID.sub('ID', self.path)}{action}"

    @property
    def is_write(self):
        return self.method not in ("GET", "HEAD") and self.path != "/auth/tokens"

    def forward(self):
        response = send(self.method, self.url, self.headers, self.body or None)
        self.status = response.status
        return response


class Rule:
    def __init__(self, pattern, fault, nth, times):
        self._pattern = pattern
        self._to_skip = nth - 1
        self._times = times
        self.fault = fault
        self.calls = []  # Those that the fault was given.

    def takes(self, call):
        fits = re.fullmatch(self._pattern, call.label) if self._pattern else call.is_write
        if not fits or len(self.calls) == self._times:
            return False
        if self._to_skip:
            self._to_skip -= 1
            return False
        self.calls.append(call)
        return True


class FaultProxy:
    """A context manager. `environment` is the project's login, led through the proxy."""

    def __init__(self, project):
        self.calls = []
        self._rules = []
        self._faults = []
        self._lock = threading.Lock()
        self._in_flight = 0
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self._origins = {}
        self.environment = dict(project.environment)
        address = f"http://127.0.0.1:{self._server.server_port}"
        for service, endpoint in project.api.endpoints.items():
            types, parts = SERVICES[service][0], urlsplit(endpoint)
            self._origins[service] = f"{parts.scheme}://{parts.netloc}"
            variable = f"OS_{types[0].upper().replace('-', '_')}_ENDPOINT_OVERRIDE"
            self.environment[variable] = f"{address}/{service}{parts.path}"
        auth_path = urlsplit(project.environment["OS_AUTH_URL"]).path
        self.environment["OS_AUTH_URL"] = f"{address}/identity{auth_path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for fault in self._faults:
            if hasattr(fault, "release"):
                fault.release()
        self._server.shutdown()
        self._server.server_close()
        self.drain()

    @property
    def writes(self):
        return [call for call in self.calls if call.is_write]

    def on(self, pattern, fault, nth=1, times=1):
        """From the `nth` call whose label matches, give `times` calls (None: all) to `fault`.

        With no pattern, every write matches. A fault takes a `Call` and returns the `Response`
        to pass on, or None to close the connection instead.
        """
        rule = Rule(pattern, fault, nth, times)
        with self._lock:
            self._rules.append(rule)
            self._faults.append(fault)
        return rule

    def front(self, service, url):
        """The URL by which a further service is reached through the proxy."""
        parts = urlsplit(url)
        self._origins[service] = f"{parts.scheme}://{parts.netloc}"
        return f"http://127.0.0.1:{self._server.server_port}/{service}{parts.path}"

    def reset(self):
        """Forget the rules and the log."""
        with self._lock:
            self._rules, self.calls = [], []

    def drain(self):
        """Wait for the calls that the cloud is still working on, such as a killed process's."""
        wait_for(lambda: not self._in_flight, "the calls in flight to end")

    def _handle(self, method, target, headers, body):
        service, _, rest = target[1:].partition("/")
        call = Call(service, method, f"{self._origins[service]}/{rest}", headers, body)
        with self._lock:
            self.calls.append(call)
            self._in_flight += 1
            rule = next((rule for rule in self._rules if rule.takes(call)), None)
        try:
            return rule.fault(call) if rule else call.forward()
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The caller was killed.
            super().handle()

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        response = None
        if len(body) == length:
            headers = {k: v for k, v in self.headers.items() if k.lower() not in _PER_CONNECTION}
            response = self.server.proxy._handle(self.command, self.path, headers, body)
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            if name not in _PER_CONNECTION:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass
