"""Lets the local cloud's QEMU guests reach a command that listens on loopback."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from heatproof.cli.cloud_calls import call, directory
from heatproof.cloud import control
from heatproof.cloud.host import doors
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.openstack.catalog import identity_of


def address_in(identity_url: str) -> str | None:
    """What guests call this machine, if that cloud is this state folder's and runs real ones."""
    running = control.find(directory())
    if not running or identity_url != identity_of(f"{running.url}/identity"):
        return None
    return doors.ADDRESS if call("GET", "/settings")["settings"].get("driver") == "qemu" else None


def _port_of(guest_url: str) -> int | None:
    parts = urlsplit(guest_url)
    if parts.hostname != doors.ADDRESS:
        return None
    return parts.port or (443 if parts.scheme == "https" else 80)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HeatproofError(f"cannot let the local cloud's guests in: {error}") from None


@contextmanager
def expected(guest_url: str, *, for_the_last_time: bool) -> Iterator[None]:
    """Guests that start from now on get a way to the URL, though nothing may listen there yet."""
    if port := _port_of(guest_url):
        with _explained():
            doors.add(directory(), port)
    yield
    if port and for_the_last_time:
        doors.remove(directory(), port)


@contextmanager
def admitted(guest_url: str, listener: socket.socket) -> Iterator[None]:
    """Does nothing unless the URL has the address that only these guests know."""
    with ExitStack() as held:
        if port := _port_of(guest_url):
            if listener.getsockname() not in (("127.0.0.1", port), ("0.0.0.0", port)):
                raise BadInput(f"for guests to reach {guest_url}, listen on 127.0.0.1:{port}")
            with _explained():
                held.enter_context(doors.held_open(directory(), port))
        yield
