"""The control plane's end of `host.protocol`. Faults never strike it."""

import hmac

import msgspec

from heatproof.cloud.compute import (
    blueprint,
    evacuation,
    guests,
    hosts,
    lifecycle,
    migrations,
    strays,
)
from heatproof.cloud.host.protocol import OPEN, Answer, Guest, Key, Outcome, Report, Standing
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, Router, Service, plain_error


def _host(request: Request, name: str) -> Row:
    host = request.state.hosts.get(name)
    given = request.headers.get("x-host-secret", "").encode(errors="replace")
    if host is None or not hmac.compare_digest(given, host["secret"].encode()):
        raise Refusal(403, "Only a host's agent may use this.")
    return host


def ask_for_news(request: Request, name: str) -> Reply:
    """The daemon holds this reply back until there is some."""
    _host(request, name)
    return 204, None


def take_report(request: Request, name: str) -> Reply:
    state, host = request.state, _host(request, name)
    try:
        report = msgspec.json.decode(request.body, type=Report)
    except msgspec.DecodeError as error:
        raise Refusal(400, f"Malformed report: {error}") from None
    contact, granted_s = state.contacts[name], state.settings.lease_s
    contact.heard = state.now
    if not (host["service_id"] or hosts.is_reachable(host)):
        hosts.register_again(state, host)
    # This answer may be lost, and then the host goes on under the lease that it has.
    lease_s = max(granted_s, report.lease_s) if granted_s and report.lease_s else 0.0
    if (host["silent"], host["off"], host["lease_s"]) != (False, False, lease_s):
        state.hosts.update(host, silent=False, off=False, lease_s=lease_s)
    for key in report.retired:
        strays.retire(state, name, key)
        lifecycle.go_on_after_retirement(state, key.server_id)
    for outcome in report.outcomes:
        _hear(state, name, outcome)
    server_ids = set(contact.news)
    contact.news.clear()
    if report.holds is not None:
        server_ids.update(_concerns(state, name))
    keys = {key for server_id in server_ids for key in _copies(state, name, server_id)}
    standings = [_standing(state, name, key) for key in sorted(keys.union(report.holds or ()))]
    return 200, Answer(standings, granted_s)


def _hear(state: State, name: str, outcome: Outcome) -> None:
    server = state.servers.get(outcome.key.server_id)
    if server is None:
        return
    if (server["host"], server["epoch"]) == (name, outcome.key.epoch):
        guests.hear(state, server, outcome)
    for migration in migrations.open_evacuations(state, server):
        if (migration["destination"], migration["epoch"]) == (name, outcome.key.epoch):
            evacuation.hear(state, migration, outcome.error)


def _concerns(state: State, name: str) -> list[str]:
    """The servers of which this host has, or should have, a copy."""
    arriving = state.migrations.where("status", "pre-migrating")
    return [
        *(row["id"] for row in state.servers.where("host", name)),
        *(row["server_id"] for row in state.strays.where("host", name)),
        *(row["server_id"] for row in arriving if row["destination"] == name),
    ]


def _copies(state: State, name: str, server_id: str) -> list[Key]:
    epochs = [
        row["epoch"] for row in state.strays.where("server_id", server_id) if row["host"] == name
    ]
    if server := state.servers.get(server_id):
        moves = migrations.open_evacuations(state, server)
        epochs += [row["epoch"] for row in moves if row["destination"] == name]
        epochs += [server["epoch"]] * (server["host"] == name)
    return [Key(server_id, epoch) for epoch in epochs]


def _standing(state: State, name: str, key: Key) -> Standing:
    server = state.servers.get(key.server_id)
    if server is None or key.server_id in state.tombstones.rows:
        return Standing(key, deleted=key.server_id in state.tombstones.rows)
    moves = migrations.of(state, server, "evacuation")
    arriving = next((row for row in moves if row["epoch"] == key.epoch), None)
    leaving = [row["status"] for row in moves if row["from_epoch"] == key.epoch]
    stray = strays.get(state, key)
    return Standing(
        key,
        owner=server["host"],
        owner_epoch=server["epoch"],
        arriving=arriving["status"] if arriving else None,
        leaving=leaving[-1] if leaving else None,
        unborn=bool(stray and stray["unborn"]),
        guest=_guest(state, name, server, key, arriving),
    )


def _guest(state: State, name: str, server: Row, key: Key, arriving: Row | None) -> Guest | None:
    if arriving and arriving["status"] in OPEN and arriving["destination"] == name:
        return blueprint.of_destination(state, server, arriving)
    if (server["host"], server["epoch"]) != (name, key.epoch):
        return None
    if server["guest"]["power"] in ("running", "paused") and strays.may_run(state, server):
        return None
    if migrations.open_evacuations(state, server):  # It would only have to stop again.
        return None
    return blueprint.of_owner(state, server)


SERVICE = Service(
    "hosts",
    open_routes=Router(
        [("POST", "/{host}/report", take_report), ("GET", "/{host}/news", ask_for_news)]
    ),
    routes=Router([]),
    error_body=plain_error,
)
