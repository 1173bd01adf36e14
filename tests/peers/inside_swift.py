"""Runs in Swift's venv: its four servers in one process, which reads nothing in /etc."""

import sys
from pathlib import Path

import eventlet.wsgi
from swift.common import utils, wsgi
from swift.common.http_protocol import SwiftHttpProtocol
from swift.common.ring import RingBuilder


def serve(kind, listener):
    app = wsgi.loadapp(str(Path(f"{kind}.conf").resolve()))
    return eventlet.spawn(eventlet.wsgi.server, listener, app, protocol=SwiftHttpProtocol)


utils.monkey_patch()
utils.HASH_PATH_PREFIX = utils.HASH_PATH_SUFFIX = b"peer"
Path("disk").mkdir()
for kind in ("account", "container", "object"):
    listener = eventlet.listen(("127.0.0.1", 0))
    ring = RingBuilder(2, 1, 1)
    address = {"ip": "127.0.0.1", "port": listener.getsockname()[1], "device": "disk"}
    ring.add_dev({"region": 1, "zone": 1, "weight": 1, **address})
    ring.rebalance()
    ring.get_ring().save(f"{kind}.ring.gz")
    serve(kind, listener)
serve("proxy", eventlet.listen(("127.0.0.1", int(sys.argv[1])))).wait()
