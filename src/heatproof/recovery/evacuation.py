"""Carries out a plan, a few servers at a time."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from heatproof.model.errors import HeatproofError
from heatproof.recovery.move import End, Move, Result, Run
from heatproof.recovery.nova import ReadFailed
from heatproof.recovery.plan import Entry, Step
from heatproof.recovery.room import foretell


async def evacuate(
    run: Run, plan: Sequence[Entry], parallel: int, tell: Callable[[Result], None]
) -> dict[str, Result]:
    """The result of every server of the plan, by id. `tell` hears each as it comes."""
    results: dict[str, Result] = {}
    slots = asyncio.Semaphore(parallel)
    # Members of a group that are scheduled at once can be sent to one host, where one then fails.
    turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
    groups = await run.nova.groups() if plan else []
    group_of = {member: each.id for each in groups if each.is_strict for member in each.members}

    def record(result: Result) -> None:
        results[result.server.id] = result
        tell(result)

    async def move(entry: Entry) -> None:
        server = entry.server
        async with turns[group_of.get(server.id, server.id)], slots:
            if run.halted and entry.step in (Step.MOVE, Step.NO_ROOM):
                record(Result(End.SKIPPED, server, run.halted))
            else:
                record(await Move(run, entry).carry_out())

    async def move_all(entries: Sequence[Entry]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for entry in entries:
                    tasks.create_task(move(entry))
        except* HeatproofError as errors:
            raise errors.exceptions[0] from None

    def planned(*steps: Step) -> list[Entry]:
        return [entry for step in steps for entry in plan if entry.step is step]

    # Moves that are under way take their slots first, so that they count towards the bound.
    await move_all(planned(Step.ARRIVED, Step.WAIT, Step.MOVE))
    if results and not run.halted:
        await move_all(await _fitting_after_all(run, planned(Step.NO_ROOM)))
    for entry in plan:
        if entry.server.id not in results:
            record(Result(End.SKIPPED, entry.server, entry.note))
    return results


async def _fitting_after_all(run: Run, entries: Sequence[Entry]) -> list[Entry]:
    """The scheduler may have packed the others more tightly than was foretold."""
    if not entries:
        return []
    try:
        services, servers = await run.nova.services(), [each.server for each in entries]
        verdicts = await foretell(run.nova, services, run.host, run.target, servers)
    except ReadFailed:
        return []  # They are reported as skipped, for the reason that the plan gave.
    return [each for each in entries if verdicts[each.server.id].fits]
