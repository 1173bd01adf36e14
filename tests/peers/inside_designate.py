"""Runs in Designate's venv: its API, central, worker and producer in one process.

There is no name server. So nothing is notified, and a poll is answered from the database.
"""

import sys
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import designate.cmd  # noqa: F401  It chooses how services run.
import yaml
from designate import context
from designate.api import wsgi
from designate.central import service as central
from designate.objects.adapters import DesignateAdapter
from designate.producer import service as producer
from designate.worker import service as worker
from designate.worker.tasks import zone


class Server(ThreadingMixIn, WSGIServer):
    pass


def served_serial(task):
    return 0 if task.zone.action == "DELETE" else hub.storage.get_zone(admin, task.zone.id).serial


zone.SendNotify.__call__ = lambda task: True
zone.PollForZone._get_serial = served_serial

application = wsgi.init_application()
hub, admin = central.Service(), context.DesignateContext.get_admin_context(all_tenants=True)
[described] = yaml.safe_load(Path("pools.yaml").read_text())
pool = hub.storage.find_pool(admin, {"name": "default"})
hub.storage.update_pool(admin, DesignateAdapter.parse("YAML", described, pool))
for service in (hub, worker.Service(), producer.Service()):
    service.start()
make_server("127.0.0.1", int(sys.argv[1]), application, Server).serve_forever()
