"""The rows that are measured on the local cloud."""

import asyncio
import itertools
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median

from tests.bench import report, templates
from tests.bench.engines import cpu_of, family, machine_cpu_s, memory_mib, quiet, serving
from tests.bench.report import number, spread, walls
from tests.support.clouds import LocalCloud
from tests.support.postgres import PostgresServer
from tests.support.project import Project

_BOOT_S = 5
_MOST_GROWTH = 12
_WAVE = 20
_LIVES = 100
_ROOMY = """[limits]
resources_per_stack = 10000
stacks_per_project = 20000
template_bytes = 5000000
body_bytes = 5000000
requests_per_s = 100000
"""


@asynccontextmanager
async def _fresh(*options, count=1, apart=False):
    """A new cloud, with this many new services on it. They share their state unless `apart`."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((cloud := LocalCloud(folder / "cloud")).stop)
        (project := Project(cloud)).furnish()
        engines = []
        for index in range(count):
            home = folder / f"service{index if apart else ''}"
            service = serving(cloud, project.api, home, *options, config=_ROOMY)
            engines.append(await stack.enter_async_context(service))
            await engines[-1].life(templates.gated(10))
        yield cloud, *engines


async def slow_cloud(runs):
    """Three tiers in turn, each with a boot and then an attachment, or their undoing."""
    async with _fresh() as (cloud, engine):
        cloud.set_delay(_BOOT_S)
        steps = ("create", "delete")
        lives = [await engine.life(templates.three_tier(), steps=steps) for _ in range(runs)]
        peak = memory_mib(engine.pids[0], "VmHWM")
    for step in steps:
        work = f"`three-tier.yaml` with {_BOOT_S} s boots: {step}"
        report.within(work, walls(lives, step), [3 * 2 * _BOOT_S], 1.1, "Critical path")
    report.at_most(f"`three-tier.yaml` with {_BOOT_S} s boots: peak RSS", [peak], 150, "MiB")


def _report_growth(work, found):
    """`found` has, for each of two sizes, each run's figures by name."""
    (small, few), (large, many) = found.items()
    for what in few[0]:
        less, more = ([each[what] for each in runs] for runs in (few, many))
        unit = "MiB" if "RSS" in what else "s"
        report.within(f"{large:,} {work}: {what}", more, less, _MOST_GROWTH, f"{small:,}", unit)


async def _grows(work, sizes, runs, shape):
    found = {size: [] for size in sizes}
    for size in sizes * runs:
        async with _fresh() as (_, engine):
            idle = memory_mib(engine.pids[0], "VmRSS")
            times = {step: cost.wall_s for step, cost in (await engine.life(shape(size))).items()}
            peak = memory_mib(engine.pids[0], "VmHWM")
        found[size].append(times | {"peak RSS": peak, "RSS over idle": peak - idle})
    _report_growth(work, found)


async def many_resources(runs):
    await _grows("resources", (1000, 10_000), runs, templates.gated)


async def many_servers(runs):
    await _grows("servers", (100, 1000), runs, templates.servers)


async def _at_once(workers, count, work):
    """Does it `count` times in all. It is given the number of the turn."""

    async def worker():
        for turn in turns:
            await work(turn)

    turns = iter(range(count))
    await asyncio.gather(*(worker() for _ in range(workers)))


async def _store_s(engine, waves):
    with engine.measured() as storing:
        for _ in waves:
            paths = await asyncio.gather(*map(engine.begin, [templates.independent(1)] * _WAVE))
            for path in paths:
                await engine.wait(path, "CREATE_COMPLETE")
    return storing.wall_s


async def _with_stored(engine):
    found = {}
    for what, query in (("list all", ""), ("list a page of 20", "?limit=20")):
        await quiet()
        with engine.measured() as listing:
            await engine.send("GET", f"/stacks{query}")
        found[what] = listing.wall_s
    life = await engine.life(templates.gated(100))
    found["another's life"] = sum(cost.wall_s for cost in life.values())
    return found | {"peak RSS": memory_mib(engine.pids[0], "VmHWM")}


async def many_stacks(runs):
    """One service stores 10,000, a part in each run. Before each part, another stores 1,000."""
    found = {1000: [], 10_000: []}
    async with _fresh(count=runs + 1, apart=True) as (_, large, *smalls):
        few_s, many_s = [], 0.0
        for run, small in enumerate(smalls):
            few_s.append(await _store_s(small, range(1000 // _WAVE)))
            many_s += await _store_s(large, range(run, 10_000 // _WAVE, runs))
        for small, each_s in zip(smalls, few_s, strict=True):
            found[1000].append(await _with_stored(small) | {"create all": each_s})
            found[10_000].append(await _with_stored(large) | {"create all": many_s})
    _report_growth("stored stacks", found)


async def _stacks_per_s(server, count):
    """Also how many cores the engines, the database and the whole machine used."""

    async def life(turn):
        engine = engines[turn % count]
        await engine.delete(await engine.create(templates.distinct(templates.gated(100))))

    def cpu_s():
        pids = ([each.pids[0] for each in engines], family(server.pid))
        return [*(sum(map(cpu_of, each)) for each in pids), machine_cpu_s()]

    async with _fresh("--db", server.new_database(), count=count) as (_, *engines):
        before, began = cpu_s(), time.perf_counter()
        await _at_once(20, _LIVES, life)
        wall_s = time.perf_counter() - began
        return _LIVES / wall_s, *(
            (now - then) / wall_s for now, then in zip(cpu_s(), before, strict=True)
        )


async def two_engines(runs):
    with PostgresServer(synced=True) as server:
        found = [await _stacks_per_s(server, count) for count in (1, 2) * runs]
    one, two = found[::2], found[1::2]
    for index, (what, unit) in enumerate(
        [
            ("stacks of 100 made and deleted", "a second"),
            ("engines' CPU", "cores"),
            ("PostgreSQL's CPU", "cores"),
            ("the machine's CPU", "cores"),
        ]
    ):
        single, double = ([each[index] for each in found] for found in (one, two))
        gain = f"{number(median(double) / median(single))} times"
        work = f"Two engines on PostgreSQL: {what}"
        report.row(work, spread(double, unit), f"One: {spread(single, unit)}", gain)


async def churn(runs, minutes=60):
    """Five stacks at a time are created, updated, read and deleted."""
    requests = itertools.cycle(
        [templates.gated(100), templates.three_tier(), templates.group(300), templates.chain(50)]
    )

    async def worker():
        while time.monotonic() < ends_at:
            path = await engine.create(request := templates.distinct(next(requests)))
            await engine.update(path, request)
            for tail in ("", "/events", "/resources?nested_depth=2"):
                await engine.send("GET", path + tail)
            await engine.delete(path)
            done.append(path)

    async with _fresh() as (_, engine):
        ends_at, sizes, done = time.monotonic() + minutes * 60, [], []
        workers = asyncio.gather(*(worker() for _ in range(5)))
        while not workers.done():
            await asyncio.wait([workers], timeout=minutes / 6)
            sizes.append(memory_mib(engine.pids[0], "VmRSS"))
            engine.api.log_in()  # The run outlasts a token.
        await workers
        peak = memory_mib(engine.pids[0], "VmHWM")
    sixth, work = len(sizes) // 6, f"{minutes} minutes of churn, {len(done):,} stacks"
    early, late = sizes[sixth : 2 * sixth], sizes[-sixth:]
    report.within(f"{work}: RSS in the last sixth", late, early, 1.05, "The second sixth", "MiB")
    report.at_most(f"{work}: peak RSS", [peak], 150, "MiB")


ROWS = (slow_cloud, many_resources, many_servers, many_stacks, two_engines, churn)
