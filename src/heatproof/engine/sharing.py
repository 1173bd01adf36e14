"""Which of the stacks that want an engine this process takes next."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from heatproof.store.store import Due

HELD_PER_ACTIVE = 5  # A stack that only waits takes no room, but it still costs its lease.


class Choice(NamedTuple):
    taken: list[Due]
    crowded_out: Counter[str]  # By project: the stacks that there is no room for.


def choose(
    due: Sequence[Due],
    held: Mapping[str, str],
    busy: Collection[str],
    overdue: Collection[str],
    *,
    engines: int,
    most: int,
) -> Choice:
    """`held` gives the project of each stack that is here, and `busy` those that do not just wait.

    The project with the fewest busy stacks goes first, and gets its share of `most` even if others
    have filled the room. What exceeds this engine's share is left to the others until `overdue`.
    """
    load = Counter(held[id] for id in busy)
    holding = Counter(held.values())
    free = [each for each in due if not each.has_engine and each.stack_id not in held]
    turns, turn_of = load.copy(), {}
    for each in free:
        turns[each.project_id] += 1
        turn_of[each.stack_id] = turns[each.project_id]
    project_share = max(1, most // max(1, len(turns)))
    own_share = math.ceil(len({*held, *(each.stack_id for each in due)}) / engines)
    choice = Choice([], Counter())
    for each in sorted(free, key=lambda each: turn_of[each.stack_id]):
        project, added = each.project_id, len(choice.taken)
        is_full = len(held) + added >= most * HELD_PER_ACTIVE
        has_room = not is_full and len(busy) + added < most
        if not has_room and (holding if is_full else load)[project] >= project_share:
            choice.crowded_out[project] += 1
        elif len(held) + added < own_share or each.stack_id in overdue:
            choice.taken.append(each)
            load[project] += 1
            holding[project] += 1
    return choice
