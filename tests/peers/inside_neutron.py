"""Runs in Neutron's venv: makes its tables in SQLite, and serves its API on loopback."""

import sys
from wsgiref.simple_server import make_server

from oslo_utils import netutils

netutils.get_my_ipv4 = lambda: "127.0.0.1"  # Or it looks for the machine's outside address.
netutils.get_my_ipv6 = lambda: "::1"


def main(port):
    from neutron.db.migration.models import head
    from sqlalchemy import create_engine

    head.get_metadata().create_all(create_engine("sqlite:///neutron.db"))
    from neutron.wsgi.api import application

    make_server("127.0.0.1", port, application).serve_forever()


main(int(sys.argv.pop()))
