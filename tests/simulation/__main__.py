"""Runs many seeds and sums them up, or replays one."""

import argparse
import gc
import multiprocessing
import re
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from statistics import mean

from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.heat.retired import RETIRED_TYPES
from tests.simulation import balancers, faults
from tests.simulation.mixtures import FIRST_SEED
from tests.simulation.safeguards import SAFEGUARDS, first_to_miss, without
from tests.simulation.seeds import simulate
from tests.simulation.world import Endless

_LONGEST_SEED_CPU_S = 20
_PARTICULARS = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[a-z2-7]{12}\b|[\d.]*\d")


def _interrupt(*_):
    raise Endless("it spins without ever coming to an await")


def run(seed, *arguments):
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _LONGEST_SEED_CPU_S)
    try:
        return simulate(seed, *arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def run_all(seeds, jobs):
    """A long run tells of its progress, and of each failure as it happens."""
    results = []
    with multiprocessing.Pool(jobs) if jobs > 1 else nullcontext() as pool:
        for result in pool.imap(run, seeds, chunksize=20) if pool else map(run, seeds):
            results.append(result)
            if result.promise:
                print(f"Seed {result.seed}: {result.promise}: {result.detail[:200]}", flush=True)
            if not len(results) % 500:
                print(f"{len(results)} of {len(seeds)} seeds are done.", flush=True)
    return results


def print_figures(results, wall_s):
    count = len(results)
    struck = [sum(r.faults[kind] for kind in faults.WEIGHTS) for r in results]
    print(
        f"{count} seeds in {wall_s:.0f} s: {sum(r.simulated_s for r in results) / 3600:.1f} "
        f"simulated hours, {sum(r.requests for r in results)} requests\n"
        f"On average {mean(size for r in results for size in r.sizes):.1f} resources in a goal, "
        f"{mean(len(r.sizes) for r in results):.1f} goals before the delete, "
        f"and {mean(struck):.1f} faults that struck\n\nShare of seeds with"
    )
    seen = Counter(each for result in results for each in (*result.types, *result.faults))
    retired = {kind.name for kind in RETIRED_TYPES}
    types = [name for name in CATALOGUE if name not in retired]
    for name in (*types, "template resource", *faults.KINDS):
        print(f"  {seen[name] / count:6.1%}  {name}")


def print_failures(failures):
    groups = defaultdict(list)
    for result in failures:
        groups[result.promise, _PARTICULARS.sub("", result.detail)[:70]].append(result)
    for group in sorted(groups.values(), key=len, reverse=True):
        shortest = min(group, key=lambda result: result.requests)
        print(f"\nBroken in {len(group)}: {shortest.promise}: {shortest.detail[:500]}")
        if len(group) > 1:
            print(f"  seeds {' '.join(str(result.seed) for result in group[:12])}")
        print(f"  python -m tests.simulation --seed {shortest.seed} --trace")
    print(f"\n{len(failures)} seeds broke a promise." if failures else "\nNo promise was broken.")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to start at")
    parser.add_argument(
        "--mixed", type=int, help="how many more to mix from the examples [a quarter]"
    )
    parser.add_argument("--balancers", type=int, help="how many of load balancers [a fortieth]")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--seed", type=int, help="replay this one")
    parser.add_argument("--trace", action="store_true", help="show goals, faults, writes, events")
    parser.add_argument("--reads", action="store_true", help="show the reads too")
    parser.add_argument("--without", choices=SAFEGUARDS, help="take this safeguard out")
    arguments = parser.parse_args()
    if arguments.seed is None and (arguments.trace or arguments.reads):
        parser.error("only one seed can be traced: give --seed")
    if arguments.mixed is None:
        arguments.mixed = arguments.seeds // 4
    if arguments.balancers is None:
        arguments.balancers = arguments.seeds // 40
    counts = arguments.seeds, arguments.mixed, arguments.balancers
    if min(counts) < 0 or min(max(counts), arguments.jobs) < 1:
        parser.error("it takes at least one seed and one job")
    return arguments


def main():
    arguments = parse_arguments()
    first, safeguard = arguments.first, arguments.without
    seeds = [*range(first, first + arguments.seeds)]
    seeds += range(FIRST_SEED + first, FIRST_SEED + first + arguments.mixed)
    seeds += [balancers.FIRST_SEED + first + n for n in range(arguments.balancers)]
    gc.freeze()
    gc.set_threshold(50_000)
    if arguments.seed is not None:
        trace = print if arguments.trace or arguments.reads else None
        with without(safeguard) if safeguard else nullcontext():
            result = run(arguments.seed, trace, arguments.reads)
        print(f"Broken: {result.promise}: {result.detail}" if result.promise else "It passed.")
        return bool(result.promise)
    if safeguard:
        if (result := first_to_miss(safeguard, seeds, run)) is None:
            print(f"{len(seeds)} seeds did not notice that {safeguard} was out.")
            return True
        print(f"Without {safeguard}, caught after {seeds.index(result.seed) + 1} seeds.")
        print(f"Broken: {result.promise}: {result.detail}")
        print(f"  python -m tests.simulation --seed {result.seed} --trace --without {safeguard}")
        return False
    began = time.monotonic()
    results = run_all(seeds, arguments.jobs)
    print_figures(results, time.monotonic() - began)
    print_failures(failures := [result for result in results if result.promise])
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
