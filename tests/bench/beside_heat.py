"""The rows that are measured on the reference cloud. Heat and heatproof take turns."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from statistics import median, quantiles

from tests.bench import cloud_logs, report, templates
from tests.bench.engines import Engine, http_session, memory_mib, serving
from tests.bench.floor import AGENT, Floor
from tests.bench.report import walls
from tests.support.api import Api
from tests.support.clouds import ReferenceCloud

_STEPS = {"create": "create", "update": "no-op update", "delete": "delete"}
_BUILDING = ("create", "delete")
_READS = {"`show`": "", "Event list": "/events"}


@dataclass
class Pair:
    ours: Engine
    heat: Engine
    runs: int

    async def lives(self, request, **options):
        both = [
            [await engine.life(request, **options) for engine in (self.ours, self.heat)]
            for _ in range(self.runs)
        ]
        return zip(*both, strict=True)


@asynccontextmanager
async def pair(folder, runs):
    cloud = ReferenceCloud(exclusive=False)
    api, heat = Api(cloud.environment()), cloud.heat()
    async with serving(cloud, api, folder) as ours, http_session() as session:
        theirs = Engine("Heat", f"{heat.url}/v1/{api.project_id}", heat.pids, api, session)
        for engine in (ours, theirs):  # Neither is timed while it imports and logs in.
            await engine.life(templates.gated(10), stacks=4)
        yield Pair(ours, theirs, runs)
        peak = memory_mib(ours.pids[0], "VmHWM")
        report.at_most("`serve` through the rows above, peak RSS", [peak], 150, "MiB")


async def small(pair):
    for work, request, stacks, times in [
        ("100, gated", templates.gated(100), 1, 20),
        ("A chain of 50", templates.chain(50), 1, 10),
        ("20 stacks of 10 at once", templates.gated(10), 20, 10),
    ]:
        ours, heat = await pair.lives(request, stacks=stacks)
        for step, name in _STEPS.items():
            report.faster(f"{work}: {name}", walls(ours, step), walls(heat, step), times)


async def large(pair):
    """Heat's stacks are left, since it would take a quarter of an hour to delete each."""
    shapes = {"gated": templates.gated, "independent": templates.independent}
    shapes["as a group"] = templates.group
    lives = {name: [] for name in shapes}
    for _ in range(pair.runs):
        for name, shape in shapes.items():
            lives[name].append(await pair.ours.life(shape(1000)))
    gated = [life["create"] for life in lives["gated"]]
    for shape in shapes:
        for step, name in _STEPS.items():
            if (shape, step) != ("gated", "create"):
                ours, base = walls(lives[shape], step), [each.wall_s for each in gated]
                report.within(f"1,000, {shape}: {name}", ours, base, 1.5, "Gated create")
    heat = []
    for _ in range(pair.runs):
        heat += (await pair.heat.life(templates.gated(1000), steps=["create"])).values()
    for what, field in (("create", "wall_s"), ("CPU of the create", "cpu_s")):
        ours, theirs = ([getattr(each, field) for each in costs] for costs in (gated, heat))
        report.faster(f"1,000, gated: {what}", ours, theirs, 100)


async def three_tier(pair):
    ours, heat, floors = [], [], []
    async with http_session() as session:
        for _ in range(pair.runs):
            floors.append(await Floor(pair.ours.api, session).life())
            ours.append(await pair.ours.life(templates.three_tier()))
            heat.append(await pair.heat.life(templates.three_tier()))
    for step, name in _STEPS.items():
        work, times = f"`three-tier.yaml`: {name}", walls(ours, step)
        if step == "update":
            report.faster(work, times, walls(heat, step), 10)
        else:
            report.within(work, times, walls(floors, step), 1.2, "Floor")
            report.row(f"{work}, by Heat", "", f"Heat: {report.spread(walls(heat, step), 's')}")
        cpu_s = [report.spread([life[step].cpu_s for life in each], "s") for each in (ours, heat)]
        report.row(f"{work}, CPU", cpu_s[0], f"Heat: {cpu_s[1]}")
    _report_requests(ours, heat, floors)


def _report_requests(ours, heat, floors):
    def sent(agent, life):
        return [each for step in _BUILDING for each in cloud_logs.by(agent, life[step])]

    work = "`three-tier.yaml`: create and delete"
    own, least = [sent("heatproof", each) for each in ours], [sent(AGENT, each) for each in floors]
    made, needed = ([*map(cloud_logs.writes, each)] for each in (own, least))
    cells = report.spread(made, "writes"), f"Floor: {report.spread(needed, 'writes')}"
    report.row(f"{work}, writes", *cells, target="The same", met=median(made) == median(needed))
    heats = [
        sum(cloud_logs.by_heat(its[step], floor[step]) for step in _BUILDING)
        for its, floor in zip(heat, floors, strict=True)
    ]
    report.faster(f"{work}, requests", [*map(len, own)], heats, 3, "requests")
    reads = [len(cloud_logs.by("heatproof", life["update"])) for life in ours]
    report.at_most("`three-tier.yaml`: no-op update, requests", reads, 25, "requests")


async def _latencies_ms(engine, path, count):
    found = {name: [] for name in _READS}
    for _ in range(count):
        for name, tail in _READS.items():
            began = time.perf_counter()
            await engine.send("GET", path + tail)
            found[name].append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.01)
    return found


async def reads(pair):
    """Each of the 20 others has 100 resources, and is created and deleted over and over."""

    async def build():
        while not measured:
            await ours.delete(await ours.create(templates.distinct(templates.gated(100))))

    ours, heat = pair.ours, pair.heat
    small = await heat.create(templates.gated(100))
    large = [await ours.create(templates.gated(1000)) for _ in range(pair.runs)]
    idle = [await _latencies_ms(heat, small, 30) for _ in range(pair.runs)]
    await heat.delete(small)
    measured, others = False, [asyncio.create_task(build()) for _ in range(20)]
    busy = [await _latencies_ms(ours, each, 300) for each in large]
    measured = True
    await asyncio.gather(*others)
    for each in large:
        await ours.delete(each)
    for name in _READS:
        p99 = [quantiles(each[name], n=100)[-1] for each in busy]
        usual = [median(each[name]) for each in idle]
        work = f"{name} of 1,000 while 20 others build, p99"
        report.within(work, p99, usual, 1, "Heat's idle median for 100", "ms")
    first = [each["Event list"][0] for each in busy]
    report.row("The first of those event lists, not yet cached", report.spread(first, "ms"))


ROWS = (small, three_tier, reads, large)
