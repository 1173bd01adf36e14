"""What is wrong in one reading of Nova and placement, and how to put each thing right."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from heatproof.recovery.records import Amounts, Migration, Provider, Server, Services

_COMPUTE_CLASSES = {"VCPU", "PCPU", "MEMORY_MB"}
# The tasks during which Nova changes a server's allocation.
_MOVING = ("resize", "migrating", "shelving", "unshelving", "spawning", "deleting", "scheduling")
_PLACEMENT = "openstack --os-placement-api-version 1.28 resource provider allocation"


class Kind(StrEnum):
    STUCK = "stuck_evacuation"
    DOUBLED = "doubled_allocation"
    ORPHANED = "orphaned_allocation"
    MISSING = "missing_allocation"


class Finding(Struct, frozen=True, kw_only=True):
    """`providers` are those that should not be held."""

    kind: Kind
    server_id: str | None = None
    server_name: str | None = None
    migration_id: str | None = None
    consumer_id: str | None = None
    host: str | None = None
    providers: tuple[str, ...] = ()
    problem: str
    remedy: str


@dataclass(frozen=True)
class Reading:
    services: Services
    providers: dict[str, Provider]
    allocations: dict[str, dict[str, Amounts]]  # By consumer, then by provider.
    servers: dict[str, Server]
    migrations: Sequence[Migration]

    @property
    def open_evacuations(self) -> list[Migration]:
        return [each for each in self.migrations if each.is_evacuation and each.is_open]


def findings(reading: Reading, stuck: Collection[str]) -> Iterator[Finding]:
    """`stuck` has the ids of the open evacuations that are not under way."""
    history: dict[str, list[Migration]] = defaultdict(list)
    for move in reading.migrations:
        history[move.server_id].append(move)
        server = reading.servers.get(move.server_id)
        came_back = move.status == "done" and server and server.host == move.source
        if move.uuid in stuck or (move.is_evacuation and came_back):
            yield _stuck(move, server)

    in_flight = set()
    for server in reading.servers.values():
        moves = history[server.id]
        under_way = any(it.is_evacuation and it.is_open and it.uuid not in stuck for it in moves)
        moving = server.vm_state in ("building", "resized") or (server.task or "").startswith(
            _MOVING
        )
        if under_way or moving or server.status == "UNKNOWN":
            in_flight.add(server.id)
        else:
            yield from _of_server(reading, server, moves)

    by_id = {each.uuid: each for each in reading.migrations}
    for consumer, held in reading.allocations.items():
        its = by_id.get(consumer)
        if consumer not in reading.servers and not (
            its and (its.is_open or its.server_id in in_flight)
        ):
            yield _orphan(reading, consumer, held, its)


def _stuck(move: Migration, server: Server | None) -> Finding:
    source = move.source
    start = f"evacuation {move.uuid} of {_name(server, move.server_id)} stays {move.status}"
    close = f"UPDATE migrations SET status='error' WHERE uuid='{move.uuid}'"
    if server is None or server.host != source:
        problem = f"{start}. If the server returns to {source}, a restart there destroys it."
        remedy = (
            f"Restart nova-compute on {source} while the server is elsewhere. "
            "Each restart closes one of a server's evacuations."
        )
    else:
        problem = (
            f"{start}. When nova-compute starts on {source}, "
            "it destroys the server and its local disk, which are still there."
        )
        remedy = f"Do not start nova-compute on {source}. "
        if move.status == "done":
            remedy += f"First close the record in the cell's database: `{close}`."
        else:
            service = (
                "nova-conductor and nova-scheduler"
                if move.status == "accepted"
                else f"nova-conductor, and nova-compute on {move.destination},"
            )
            remedy += (
                f"See that {service} are running: the request may still be queued. If the record "
                f"stays, move the server with `heatproof evacuate {source} --retry-stuck`. "
                f"To keep it and its disk on {source} instead, run `{close}` in the cell's "
                f"database and `openstack server set --state error {server.id}`, "
                "then start the host and hard-reboot the server. Either way, audit again."
            )
    return Finding(
        kind=Kind.STUCK,
        server_id=move.server_id,
        server_name=server.name if server else None,
        migration_id=move.uuid,
        host=source,
        problem=problem,
        remedy=remedy,
    )


def _of_server(reading: Reading, server: Server, moves: Sequence[Migration]) -> Iterator[Finding]:
    held, providers = reading.allocations.get(server.id, {}), reading.providers
    # A provider that hosts share, of disk say, is in no compute node's tree.
    trees: dict[str, list[str]] = defaultdict(list)
    for uuid, amounts in held.items():
        if providers[uuid].host or _COMPUTE_CLASSES & amounts.keys():
            trees[providers[uuid].root].append(uuid)
    own = [root for root in trees if server.host and providers[root].host == server.host]
    own = [root for root in own if providers[root].name == server.node] or own
    name = _name(server, server.id)

    def finding(
        kind: Kind, problem: str, remedy: str, wrong: Sequence[str] = (), move: str | None = None
    ) -> Finding:
        return Finding(
            kind=kind,
            server_id=server.id,
            server_name=server.name,
            migration_id=move,
            consumer_id=server.id,
            host=server.host,
            providers=tuple(wrong),
            problem=problem,
            remedy=remedy,
        )

    heal = f"`nova-manage placement heal_allocations --instance {server.id}`"
    if server.host and not trees and server.vm_state != "soft-delete":
        problem = f"{name} holds nothing on {server.host}, so the scheduler may overfill that host."
        yield finding(Kind.MISSING, problem, f"Run {heal}.")
    for root, wrong in trees.items():
        if root in own:
            continue
        other = providers[root].host or providers[root].name
        where = f"is on {server.host}" if server.host else "is on no host"
        problem = f"{name} {where}, but {'also ' * bool(own)}holds resources on {other}"
        options = " ".join(f"--provider {each}" for each in wrong)
        unset = f"`{_PLACEMENT} unset {options} {server.id}`"
        evacuations = [each for each in moves if each.is_evacuation]
        left = next((it for it in evacuations if (it.status, it.source) == ("done", other)), None)
        if left and own:
            remedy = f"Restart nova-compute on {other}. If that host is gone for good, run {unset}."
            problem = f"{problem}, which it was evacuated from."
            yield finding(Kind.DOUBLED, problem, remedy, wrong, left.uuid)
            continue
        first = "Settle its stuck evacuation. If this stays, run"
        remedy = f"{first if any(each.is_open for each in evacuations) else 'Run'} {unset}"
        remedy += f", then {heal}." if server.host and not own else "."
        yield finding(Kind.DOUBLED, f"{problem}.", remedy, wrong)


def _orphan(
    reading: Reading, consumer: str, held: dict[str, Amounts], move: Migration | None
) -> Finding:
    providers = [reading.providers[each] for each in held]
    what = f"migration {consumer} has ended as {move.status}, but" if move else f"{consumer}"
    unknown = "" if move else " is neither a server nor a migration, but"
    caution = "Run" if move else "Unless a service other than Nova owns it, run"
    return Finding(
        kind=Kind.ORPHANED,
        server_id=move.server_id if move else None,
        migration_id=move.uuid if move else None,
        consumer_id=consumer,
        host=next((each.host for each in providers if each.host), None),
        providers=tuple(held),
        problem=f"{what}{unknown} holds resources on {', '.join(it.name for it in providers)}.",
        remedy=f"{caution} `{_PLACEMENT} delete {consumer}`.",
    )


def _name(server: Server | None, server_id: str) -> str:
    return f"server {server.name} ({server_id})" if server else f"server {server_id}"
