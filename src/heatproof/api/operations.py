"""What operators and their monitors ask."""

import uuid

from prometheus_client import generate_latest

from heatproof.api import faults
from heatproof.api.call import Call, Reply
from heatproof.api.forwarding import is_among
from heatproof.api.stack_views import timestamp
from heatproof.model.values import Json
from heatproof.store.engines import REPORT_S, Engine


async def health(call: Call) -> Reply:
    """It takes a transaction, which also needs the right key and schema."""
    with call.service.store.database.writing():
        return Reply(200, {"status": "ok"})


async def metrics(call: Call) -> Reply:
    service = call.service
    if not (service.serves_users and is_among(call.address, service.config.api.metrics_clients)):
        raise faults.forbidden()
    text = generate_latest(service.metrics.registry)
    return Reply(200, text, {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


def _view(engine: Engine, is_up: bool) -> Json:
    id = str(uuid.uuid5(uuid.NAMESPACE_OID, engine.name))
    return {
        "id": id,
        "engine_id": id,
        "binary": "heat-engine",
        "topic": "engine",
        "host": engine.host,
        "hostname": engine.host,
        "report_interval": REPORT_S,
        "created_at": timestamp(engine.started_at),
        "updated_at": timestamp(engine.seen_at),
        "deleted_at": None,
        "status": "up" if is_up else "down",
    }


async def services(call: Call) -> Reply:
    engines, now = call.service.store.engines, call.service.store.now()
    return Reply(200, {"services": [_view(e, engines.is_up(e, now)) for e in engines.all()]})
