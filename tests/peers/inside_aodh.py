"""Runs in Aodh's venv: its API, with the two answers of Gnocchi's that it needs."""

import json
import sys
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

from aodh import service, storage
from aodh.api import app


class Server(ThreadingMixIn, WSGIServer):
    pass


def application(environ, start_response):
    if not environ["PATH_INFO"].startswith("/gnocchi"):
        return aodh(environ, start_response)
    environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"aggregation_methods": ["mean", "rate:mean"], "measures": {}}).encode()]


settings = service.prepare_service(argv=[], config_files=[sys.argv[2]])
storage.get_connection_from_config(settings).upgrade()
aodh = app.load_app(settings)
make_server("127.0.0.1", int(sys.argv[1]), application, Server).serve_forever()
