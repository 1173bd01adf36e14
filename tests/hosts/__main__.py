"""Run many seeds of the hosts' simulation, or replay one."""

import argparse
import sys
import traceback
from collections import Counter
from functools import partial
from multiprocessing import Pool

from tests.hosts.promises import Broken
from tests.hosts.safeguards import SAFEGUARDS, without
from tests.hosts.story import FAULTS, SITUATIONS, Story


def run(safeguard, seed):
    """The seed, and either its figures or what broke."""
    try:
        with without(safeguard):
            story = Story(seed).tell()
    except Broken as broken:
        return seed, str(broken)
    except Exception:
        return seed, traceback.format_exc(limit=-3)
    figures = Counter(servers=len(story.servers), moves=story.moves, faults=story.faults)
    return seed, figures + Counter(list(story.happened), completed=story.completed, s=story.seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, help="replay this one, with a trace")
    parser.add_argument("--without", choices=SAFEGUARDS, help="and stop at the first failure")
    arguments = parser.parse_args()
    if arguments.seed is not None:
        with without(arguments.without):
            Story(arguments.seed, print).tell()
        return 0
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    totals, failures = Counter(), 0
    with Pool(arguments.jobs) as pool:
        for seed, result in pool.imap(partial(run, arguments.without), seeds, 10):
            if isinstance(result, Counter):
                totals += result
                continue
            failures += 1
            print(f"python -m tests.hosts --seed {seed}: {result[:600]}", flush=True)
            if arguments.without:
                print(f"Caught after {seed - arguments.first + 1} seeds.")
                return 1
    passed = len(seeds) - failures
    print(f"{passed} of {len(seeds)} seeds pass, in {totals['s'] / 3600:.1f} simulated hours.")
    for name in ("servers", "moves", "completed", "faults") if passed else ():
        print(f"{totals[name] / passed:6.1f}  {name} on average")
    for name in (*FAULTS, *SITUATIONS) if passed else ():
        print(f"{totals[name] / passed:6.1%}  {name}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
