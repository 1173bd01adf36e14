"""The rows that are measured on the local cloud."""

import asyncio
import itertools
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median

from tests.bench import report, templates
from tests.bench.engines import cpu_of, family, memory_mib, serving
from tests.bench.report import number, spread, walls
from tests.support.clouds import LocalCloud
from tests.support.postgres import PostgresServer
from tests.support.project import Project

_BOOT_S = 5
_MOST_GROWTH = 12
_ROOMY = """[limits]
resources_per_stack = 10000
stacks_per_project = 20000
template_bytes = 5000000
body_bytes = 5000000
requests_per_s = 100000
"""


@asynccontextmanager
async def _fresh(*options, count=1):
    """A new cloud, with this many new services on it."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((cloud := LocalCloud(folder / "cloud")).stop)
        (project := Project(cloud)).furnish()
        engines = []
        for _ in range(count):
            service = serving(cloud, project.api, folder / "service", *options, config=_ROOMY)
            engines.append(await stack.enter_async_context(service))
            await engines[-1].life(templates.gated(10))
        yield cloud, *engines


async def slow_cloud(runs):
    """Three tiers in turn, each with a boot and then an attachment, or their undoing."""
    async with _fresh() as (cloud, engine):
        cloud.set_delay(_BOOT_S)
        steps = ("create", "delete")
        lives = [await engine.life(templates.three_tier(), steps=steps) for _ in range(runs)]
    for step in steps:
        work = f"`three-tier.yaml` with {_BOOT_S} s boots: {step}"
        report.within(work, walls(lives, step), [3 * 2 * _BOOT_S], 1.1, "Critical path")


async def _grows(work, sizes, runs, measure):
    """`measure` gives seconds by step. Memory is the peak's excess over the idle service."""
    found = []
    for size in sizes:
        found.append([])
        for _ in range(runs):
            async with _fresh() as (_, engine):
                idle = memory_mib(engine.pids[0], "VmRSS")
                times = await measure(engine, size)
                peak = memory_mib(engine.pids[0], "VmHWM")
                found[-1].append(times | {"peak RSS": peak, "RSS over idle": max(peak - idle, 1)})
    for what in found[0][0]:
        few, many = ([each[what] for each in runs] for runs in found)
        unit = "MiB" if "RSS" in what else "s"
        report.within(
            f"{sizes[1]:,} {work}: {what}", many, few, _MOST_GROWTH, f"{sizes[0]:,}", unit
        )


def _life_of(shape):
    async def measure(engine, size):
        return {step: cost.wall_s for step, cost in (await engine.life(shape(size))).items()}

    return measure


async def many_resources(runs):
    await _grows("resources", (1000, 10_000), runs, _life_of(templates.gated))


async def many_servers(runs):
    await _grows("servers", (100, 1000), runs, _life_of(templates.servers))


async def _at_once(workers, count, work):
    """Does it `count` times in all. It is given the number of the turn."""

    async def worker():
        for turn in turns:
            await work(turn)

    turns = iter(range(count))
    await asyncio.gather(*(worker() for _ in range(workers)))


async def many_stacks(runs):
    async def measure(engine, size):
        with engine.measured() as storing:
            await _at_once(8, size, lambda _: engine.create(templates.independent(1)))
        with engine.measured() as listing:
            await engine.send("GET", "/stacks")
        life = await engine.life(templates.gated(100))
        one_more = sum(cost.wall_s for cost in life.values())
        return {"create all": storing.wall_s, "list": listing.wall_s, "another's life": one_more}

    await _grows("stored stacks", (1000, 10_000), runs, measure)


async def _stacks_per_s(server, count):
    """Also the share of one core that the engines and the database each used."""

    async def life(turn):
        engine = engines[turn % count]
        await engine.delete(await engine.create(templates.gated(100)))

    def cpu_s():
        pids = ([each.pids[0] for each in engines], family(server.pid))
        return [sum(map(cpu_of, each)) for each in pids]

    async with _fresh("--db", server.new_database(), count=count) as (_, *engines):
        before, began = cpu_s(), time.perf_counter()
        await _at_once(20, 200, life)
        wall_s = time.perf_counter() - began
        return 200 / wall_s, *(
            (now - then) / wall_s for now, then in zip(cpu_s(), before, strict=True)
        )


async def two_engines(runs):
    with PostgresServer(synced=True) as server:
        one, two = [[await _stacks_per_s(server, count) for _ in range(runs)] for count in (1, 2)]
    for index, (what, unit) in enumerate(
        [
            ("stacks of 100 made and deleted", "a second"),
            ("engines' CPU", "cores"),
            ("its CPU", "cores"),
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
            path = await engine.create(request := next(requests))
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
