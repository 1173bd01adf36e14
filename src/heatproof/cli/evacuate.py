"""`heatproof evacuate`."""

import asyncio
import fcntl
import hashlib
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from heatproof.cli import text
from heatproof.cli.as_admin import Duration, as_admin, cloud_option, json_option
from heatproof.cli.home import state_home
from heatproof.model.errors import HeatproofError
from heatproof.model.values import Json
from heatproof.openstack.client import Account
from heatproof.recovery import evacuation
from heatproof.recovery.move import End, Result, Run
from heatproof.recovery.nova import Nova
from heatproof.recovery.plan import Entry, Step, make_plan
from heatproof.recovery.records import Server

_GOOD = (End.MOVED, End.DELETED)
_WORDS = {  # For the table, the heading over their notes, and the tally.
    Step.MOVE: ("move", "May fail:", "to move"),
    Step.WAIT: ("wait", "Being evacuated already:", "to wait for"),
    Step.ARRIVED: ("arrived", "Moved earlier:", "moved earlier"),
    Step.NO_ROOM: ("no room", "Cannot fit anywhere:", "that cannot fit"),
    Step.BLOCKED: ("blocked", "Cannot be evacuated:", "that cannot be evacuated"),
}


@click.command()
@click.argument("host")
@click.option("--target", metavar="HOST", help="Move every server to this host.")
@click.option(
    "--parallel",
    type=click.IntRange(1),
    default=4,
    show_default=True,
    metavar="N",
    help="How many servers move at once.",
)
@click.option(
    "--timeout",
    type=Duration(),
    default=60,
    show_default=True,
    metavar="MINUTES",
    help="Stop starting and awaiting moves after this long.",
)
@click.option(
    "--stuck-after",
    type=Duration(),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Give up on an evacuation that stays `accepted` for this long.",
)
@click.option("--retry-stuck", is_flag=True, help="Evacuate again where an earlier try is stuck.")
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@cloud_option
@json_option
def evacuate(
    host: str,
    target: str | None,
    parallel: int,
    timeout: float,
    stuck_after: float,
    retry_stuck: bool,
    dry_run: bool,
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Move every server off a dead compute host. Run again after a kill, it carries on.

    It needs an admin. Fence the host first: Nova does not check that it is really off.
    """
    has_begun = False

    def say(line: str) -> None:
        click.echo(line, err=as_json)

    async def work(nova: Nova, account: Account) -> tuple[list[Entry], dict[str, Result]]:
        nonlocal has_begun
        plan = await make_plan(nova, host, target)
        say("\n".join(_plan_lines(host, plan)))
        if dry_run or not plan:
            return plan, {}
        if not yes and any(each.may_write for each in plan):
            _confirm(f"Is {text.plain(host)} fenced, and shall its servers move?")
        with _alone(account, host):
            has_begun = True
            deadline = asyncio.get_running_loop().time() + timeout * 60
            run = Run(
                nova,
                host,
                target,
                deadline,
                stuck_after,
                retry_stuck,
                lambda line: say(text.plain(line)),
            )
            return plan, await evacuation.evacuate(
                run, plan, parallel, lambda result: say(_result_line(result))
            )

    try:
        plan, results = as_admin(os_cloud, work)
    except HeatproofError as error:
        if not has_begun:
            raise
        raise HeatproofError(
            f"{error}\nMoves that have begun go on. Keep {text.plain(host)} off, "
            "and run the same command again."
        ) from None
    if as_json:
        text.print_json(_report(host, plan, results))
    if results:
        counts = Counter(each.end for each in results.values())
        tally = ", ".join(f"{counts[end]} {end}" for end in End if counts[end])
        say(f"\nEvacuation of {text.plain(host)}: {tally}.")
    sys.exit(0 if all(each.end in _GOOD for each in results.values()) else 1)


def _confirm(question: str) -> None:
    """Reading the answer blocks the loop, so signals must not wait for the loop meanwhile."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(each, signal.default_int_handler) for each in numbers]
    try:
        text.ask(question)
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)


@contextmanager
def _alone(account: Account, host: str) -> Iterator[None]:
    """Two runs in step would both see no migration, and both make one."""
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = state_home() / "evacuations"
    folder.mkdir(mode=0o700, exist_ok=True)
    name = hashlib.sha256(repr((account.identity_url, account.region, host)).encode()).hexdigest()
    (path := folder / name[:32]).touch(0o600)
    with path.open("r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HeatproofError(f"another process is evacuating {text.plain(host)}") from None
        yield


def _named(server: Server) -> str:
    return text.plain(f"{server.name} ({server.id})")


def _plan_lines(host: str, plan: Sequence[Entry]) -> Iterator[str]:
    if not plan:
        yield f"There are no servers on {text.plain(host)}."
        return
    rows = [("STEP", "SERVER", "ID", "PROJECT", "STATUS")]
    for entry in plan:
        server = entry.server
        rows.append(
            (_WORDS[entry.step][0], server.name, server.id, server.project_id, server.status)
        )
    yield from text.table(rows)
    losses = [(each, " and ".join(each.loses)) for each in plan]
    sections = {"Loses a local disk, unless the hosts share their storage:": losses}
    for step, (_, heading, _) in _WORDS.items():
        sections[heading] = [(each, each.note) for each in plan if each.step is step]
    for heading, notes in sections.items():
        if lines := [f"  {_named(it.server)}: {text.plain(note)}" for it, note in notes if note]:
            yield "\n" + click.style(heading, bold=True)
            yield from lines
    counts = Counter(each.step for each in plan)
    tally = ", ".join(f"{count} {_WORDS[step][2]}" for step, count in counts.items())
    yield f"\nPlan for {text.plain(host)}: {tally}."


def _result_line(result: Result) -> str:
    end = click.style(result.end.ljust(10), fg="green" if result.end in _GOOD else "red")
    detail = result.reason or f"on {result.server.host}, {result.server.status}"
    return f"{end}  {_named(result.server)}: {text.plain(detail)}"


def _report(host: str, plan: Sequence[Entry], results: Mapping[str, Result]) -> Json:
    servers = []
    for entry in plan:
        result = results.get(entry.server.id)
        server = result.server if result else entry.server
        gone = result is not None and result.end is End.DELETED
        servers.append(
            {
                "id": server.id,
                "name": server.name,
                "project_id": server.project_id,
                "step": entry.step,
                "note": entry.note,
                "loses": entry.loses,
                "power": "stopped" if entry.stopped else "running",
                "outcome": result and result.end,
                "reason": result.reason if result else "",
                "migration_id": result and result.migration_id,
                "host": None if gone else server.host,
                "status": "DELETED" if gone else server.status,
            }
        )
    return {"host": host, "servers": servers}
