"""Revisions, their differences, rollback, and `why`."""

import json

import msgspec
import pytest

from heatproof.engine import history
from heatproof.engine.comparison import compare
from heatproof.engine.requests import Options
from heatproof.engine.why import explain
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.goal import Document, Goal
from heatproof.resources.catalogue import CATALOGUE
from tests.engine.kit import done, hot, resource, server
from tests.engine.test_scaling import group, site
from tests.simulation.serving import signal
from tests.simulation.world import goal_of

OUTER = """\
heat_template_version: 2021-04-16
resources:
  tier:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      resource_def:
        type: inner.yaml
"""
INNER = """\
heat_template_version: 2021-04-16
resources:
  net:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: net}
      cidr: 10.9.0.0/24
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{ip_address: 10.8.0.5}]
"""


def net(name):
    return hot({"net": resource("Net", name=name)})


def listed(world):
    return [
        (r.number, r.outcome, r.returns_to) for r in history.revisions(world.store, world.stack)
    ]


def why(world):
    process = world._start("why", lambda process: _nothing())
    world.settle()
    return explain(process.setting.store, world.stack, CATALOGUE)


async def _nothing():
    pass


def roll_back(world, number=None, **faults):
    async def ask(process):
        setting = process.setting
        rollback = history.rollback_to(setting, world.stack, number)
        await history.ask_rollback(setting, world.stack, rollback, Options())
        await process.driver.finish(world.stack.id)

    return world._run(lambda: world._start("rollback", ask), **faults)


def names(world):
    return {each["name"] for each in world.cloud.tables["networks"].values()} - {
        "public",
        "private",
    }


def test_each_way_to_end_is_listed(world):
    broken = hot({"bad": resource("TestResource", fail=True)})
    world.up(net("a"))
    world.up(net("b"), cancel_at_write=1)
    world.up(broken, rollback_on_failure=True)
    world.up(net("c"), kill_at_write=1)
    world.up(broken)
    assert listed(world) == [
        (1, "complete", None), (2, "cancelled", None), (3, "complete", 1), (4, "failed", None),
        (5, "complete", 1), (6, "superseded", None), (7, "failed", None),
    ]  # fmt: skip
    assert [r.number for r in history.revisions(world.store, world.stack) if r.current] == [5]
    done(roll_back(world))
    assert names(world) == {"a"}


def test_a_rollback_skips_what_failed_or_changed_nothing_and_survives_a_kill(world):
    world.up(net("a"))
    with pytest.raises(HeatproofError, match="no earlier revision"):
        roll_back(world)
    world.up(hot({"bad": resource("TestResource", fail=True)}))
    world.up(net("b"))
    world.up(net("b"))
    roll_back(world, kill_at_write=1)
    done(roll_back(world))
    assert names(world) == {"a"}
    assert listed(world)[-1] == (5, "complete", 1)
    assert [each.how for each in world.stack.operation.takeovers] == ["died"]
    done(roll_back(world, 3))
    assert names(world) == {"b"}
    with pytest.raises(BadInput, match="no revision 9"):
        history.goal_at(world.store, world.stack, 9)


def test_a_difference_shows_no_secret_wherever_it_is_written(world):
    def goal(n):
        outer = f"""\
heat_template_version: 2021-04-16
parameters:
  size: {{type: number}}
  passed_on: {{type: string}}
  users: {{type: json, hidden: true, default: {{name-{n}-SECRET: true}}}}
  key:
    type: string
    hidden: true
    default: |
      first-{n}-SECRET
      second-{n}-SECRET
resources:
  note: {{type: OS::Heat::Value, properties: {{value: &kept anchored-{n}-SECRET}}}}
  inner:
    type: inner.yaml
    properties:
      a: "literal\\x2d{n}-SECRET"
      b: {{get_param: passed_on}}
      c: {{get_file: key.pem}}
      e: *kept
"""
        inner = hot({}) | {"parameters": {k: {"type": "string", "hidden": True} for k in "abcde"}}
        environment = f"parameters: {{key: overridden-{n}-SECRET}}\n"
        environment += f"parameter_defaults: {{d: default-{n}-SECRET}}"
        return Goal(
            Document("outer.yaml", outer + f"# public {n}\n"),
            (Document("env.yaml", environment),),
            {"inner.yaml": json.dumps(inner), "key.pem": f"file-{n}-SECRET"},
            {"size": n, "key": f"given-{n}-SECRET", "passed_on": f"passed-{n}-SECRET"},
        )

    done(world.up(goal(1)))
    done(world.up(goal(2)))
    difference = compare(world.store, world.stack, CATALOGUE, 1, 2)
    assert "SECRET" not in msgspec.json.encode(difference).decode()
    assert {each.name: each.new for each in difference.parameters} == {
        "size": 2, "key": "******", "passed_on": "******", "users": "******"
    }  # fmt: skip
    changed = {f.name: [line for line in f.diff if line[0] in "+-"] for f in difference.files}
    assert changed == {"outer.yaml": ["-# public 1", "+# public 2"], "env.yaml": [], "key.pem": []}


@pytest.mark.parametrize("rolls_back", [False, True])
def test_why_finds_the_root_cause_inside_a_group(world, rolls_back):
    world.up(goal_of(OUTER, files={"inner.yaml": INNER}), rollback_on_failure=rolls_back)
    told = why(world)
    [cause] = told.failures
    assert (told.verdict, cause.resource) == ("failed", "tier/0/port")
    assert (cause.file, cause.line, cause.property) == ("inner.yaml", 14, "fixed_ips")
    assert [(each.resource, each.line) for each in cause.through] == [("tier", 3), ("tier/0", 7)]
    assert cause.request_id.startswith("req-")
    assert cause.advice


def test_why_looks_past_scaling_for_the_failure_that_a_cancel_undid(world):
    web = group(resource("None"))
    world.up(site(web))
    world.up(site(web, bad=resource("TestResource", fail=True)))
    done(signal(world, "up"))
    done(world.cancel())
    assert [each.resource for each in why(world).failures] == ["bad"]


def test_why_tells_what_an_engine_waits_for_and_that_it_has_died(world):
    template = hot({"server": server(), "pause": resource("OS::Heat::Delay", min_wait=100)})
    seen = []

    def look():
        store = next(iter(world.processes.values())).setting.store
        seen.append(explain(store, world.stack, CATALOGUE))
        world.kill_all()

    world.clock.after(30, look)
    world.up(template)
    assert [(each.verdict, [(w.resource, w.reason) for w in each.waits]) for each in seen] == [
        ("waiting", [("pause", "its delay to pass")])
    ]
    assert why(world).verdict == "interrupted"
    world.resume()
    assert why(world).verdict == "fine"
    assert not any("engine" in event.reason for event in world.events())
