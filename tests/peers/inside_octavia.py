"""Runs in Octavia's venv: its API and its worker in one process, which share a queue in memory."""

import datetime
import functools
import sys
import threading
import time
import uuid
from importlib import import_module
from pathlib import Path
from wsgiref.simple_server import make_server

import sqlalchemy
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from octavia.api import app
from octavia.common import constants
from octavia.controller.queue.v2 import consumer, endpoints
from octavia.db import api as database
from octavia.db import base_models, models
from oslo_config import cfg

PENDING_S = 0.4
_LOOKUPS = {
    models.ProvisioningStatus: constants.SUPPORTED_PROVISIONING_STATUSES,
    models.OperatingStatus: constants.SUPPORTED_OPERATING_STATUSES,
    models.HealthMonitorType: constants.SUPPORTED_HEALTH_MONITOR_TYPES,
    models.Algorithm: constants.SUPPORTED_LB_ALGORITHMS,
    models.Protocol: constants.SUPPORTED_PROTOCOLS,
    models.SessionPersistenceType: constants.SUPPORTED_SP_TYPES,
    models.AmphoraRoles: constants.SUPPORTED_AMPHORA_ROLES,
    models.LBTopology: constants.SUPPORTED_LB_TOPOLOGIES,
    models.VRRPAuthMethod: constants.SUPPORTED_VRRP_AUTH,
    models.L7RuleType: constants.SUPPORTED_L7RULE_TYPES,
    models.L7RuleCompareType: constants.SUPPORTED_L7RULE_COMPARE_TYPES,
    models.L7PolicyAction: constants.SUPPORTED_L7POLICY_ACTIONS,
    models.ClientAuthenticationMode: constants.SUPPORTED_CLIENT_AUTH_MODES,
}
_one_writer = threading.RLock()  # SQLite takes no more.


def alone(function, after_s=0.0):
    @functools.wraps(function)
    def wrapped(*arguments, **keywords):
        time.sleep(after_s)
        with _one_writer:
            return function(*arguments, **keywords)

    return wrapped


def make_tables():
    """Its migrations do not run on SQLite, so these are the rows that they would add."""
    base_models.BASE.metadata.create_all(database.get_engine())
    nil, gone = constants.NIL_UUID, {"name": "DELETED-PLACEHOLDER", "provider_name": "DELETED"}
    rows = [model(name=name) for model, names in _LOOKUPS.items() for name in set(names)]
    rows += [
        models.FlavorProfile(id=nil, flavor_data="{}", **gone),
        models.Flavor(id=nil, flavor_profile_id=nil, name=gone["name"], enabled=False),
        models.AvailabilityZoneProfile(id=nil, availability_zone_data="{}", **gone),
        models.AvailabilityZone(name=nil, availability_zone_profile_id=nil, enabled=False),
    ]
    with database.session().begin() as session:
        for row in rows:
            session.add(row)
            session.flush()


def make_authority():
    """The worker signs a certificate for each amphora, even one that does not exist."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now(datetime.UTC)
    name, pem = x509.Name.from_rfc4514_string("CN=peer"), serialization.Encoding.PEM
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now.replace(year=2100))
    Path("ca.pem").write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    Path("ca.key").write_bytes(key.private_bytes(pem, *plain))


# The no-op drivers keep notes at a fixed path, which two runs would share.
_create_engine = sqlalchemy.create_engine
sqlalchemy.create_engine = lambda url, **options: _create_engine(
    url.replace("////tmp/octavia-", "///") if isinstance(url, str) else url, **options
)
for _name, _method in list(vars(endpoints.Endpoints).items()):
    if _name.startswith(("create_", "update_", "delete_", "failover_")):
        setattr(endpoints.Endpoints, _name, alone(_method, PENDING_S))
# Left alone, the no-op driver puts the first subnet in no network, and then loses track of the VIP.
network = import_module("octavia.network.drivers.noop_driver.driver")
network._NOOP_MANAGER_VARS["current_network"] = str(uuid.uuid4())
make_authority()
application = app.setup_app(argv=["octavia", "--config-file", sys.argv[2]])
cfg.CONF.set_override("pool_timeout", None, "database")  # SQLite has no pool.
make_tables()
consumer.ConsumerService(1, cfg.CONF).run()
make_server("127.0.0.1", int(sys.argv[1]), alone(application)).serve_forever()
