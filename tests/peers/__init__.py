"""Real services that the reference cloud lacks, each run in place of the local cloud's own.

A *peer* is a module `peer_NAME.py` here, with:

    PACKAGES    what pip installs for it, in a venv of its own outside the repository
    SERVICE     its type in the catalog
    CONTRACT    the files of tests that it and the local cloud must both pass
    TYPES       prefixes of the resource types whose examples are taken through their life on it
    start(site) starts it on loopback, and returns its endpoint
    held(api)   all that the project has in it, to be equal before and after a stack
    guest(api)  optional: called again and again while a command runs
    FOR_ADMINS  optional: those of its types that need the admin role

It checks tokens with the local cloud's Keystone, whose catalog then points at it. So any test that
uses the `cloud` fixture meets it under `pytest --peer NAME`.
"""

from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
NAMES = sorted(path.stem.removeprefix("peer_") for path in HERE.glob("peer_*.py"))


def load(name):
    return import_module(f"tests.peers.peer_{name}")
