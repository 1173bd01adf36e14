"""Every type's example, changed behind its stack: reported, repaired, and judged by the cloud."""

import json

import pytest

from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Action
from heatproof.plan.drift import NOT_READ
from heatproof.resources.catalogue import CATALOGUE
from heatproof.resources.comparing import EMPTY
from heatproof.resources.heat.composite import Composite
from heatproof.rig.bench import Bench, Example, complete
from heatproof.template.schema import UPDATE
from tests.engine.drift_kit import behind_the_stack, check, found, repair
from tests.resources.examples import EXAMPLES, FILES
from tests.resources.test_importing_every_type import take_over
from tests.simulation.serving import act
from tests.simulation.world import World

SAMPLED = ("OS::Neutron::Net", "OS::Keystone::UserRoleAssignment")
each_type = pytest.mark.parametrize(
    "type", [pytest.param(t, marks=[pytest.mark.exhaustive] * (t not in SAMPLED)) for t in EXAMPLES]
)
# Changes that a repair says it cannot undo.
ONE_WAY = {
    ("OS::Cinder::Volume", "size"),
    ("OS::Neutron::AddressScope", "shared"),
}
# What else the change takes with it.
ALONG = {("OS::Aodh::Alarm", "matching_metadata"): ["query"]}
NO_CHANGE = {
    ("OS::Heat::DeployedServer", "software_config_transport"),  # It only deletes a user.
}


def bench_of(type, example=None):
    world = World(user="admin")
    return Bench(world, type, example or EXAMPLES[type], FILES)


def holds(whole, part):
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(holds(whole.get(key), value) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return all(any(holds(each, value) for each in whole) for value in part)
    return whole == part


def lacking(bench, picture):
    """What others have added may stay, but all that the stack made has to be as it was."""

    def parsed(rows):
        tables_and_texts = (row.replace(",,", ",").split(" ", 1) for row in rows)
        return [
            (t, json.loads(s.replace("{,", "{").replace(",}", "}"))) for t, s in tables_and_texts
        ]

    now = bench.picture()
    others = parsed(now - picture)
    return [
        f"{table} {row}, where there is {[each for t, each in others if t == table]}"
        for table, row in parsed(picture - now)
        if not any(t == table and holds(each, row) for t, each in others)
    ]


def another(declared, value):
    if isinstance(value, bool):
        return not value
    if declared.allowed:
        return next((each for each in declared.allowed if each != value), value)
    if isinstance(value, int | float):
        return value + 1
    is_free_text = isinstance(value, str) and not (declared.refers_to or declared.format)
    return f"{value}x" if is_free_text else value


def changes(type):
    """Properties, and one change to them: the example's update both ways, and a new plain value."""
    kind, stages = CATALOGUE[type], EXAMPLES[type].stages
    first, last = stages["create"], stages.get("update", stages["create"])
    updatable = {
        key: each
        for key, each in (kind.properties or {}).items()
        if each.on_change is UPDATE and not each.secret and (type, key) not in NO_CHANGE
    }
    for own, other in ((first, last), (last, first)):
        for key in updatable:
            if own.get(key) not in EMPTY and own[key] != other.get(key):
                value = other.get(key)
                # A key that the template lacks is not the stack's to take away.
                if type == "OS::Cinder::QoSSpecs":
                    value = {name: "other" for name in own[key] if name != "consumer"}
                yield own, key, value
    for key, declared in updatable.items():
        value = last.get(key, "a text" if key in ("name", "description") else declared.default)
        if value not in EMPTY and another(declared, value) != value:
            yield last | {key: value}, key, another(declared, value)


@each_type
def test_an_untouched_stack_reports_nothing_and_a_deletion_is_repaired(type):
    bench = bench_of(type)
    for stage in bench.stages[:-1]:
        bench.up(stage)
        assert found(bench.world) == {}, f"after the {stage}"
    for action in (Action.CHECK, Action.SUSPEND, Action.RESUME):
        complete(act(bench.world, action), f"the {action}")
        assert found(bench.world) == {}, f"after the {action}"
    picture = bench.picture()
    complete(repair(bench.world), "a repair of nothing")
    assert bench.world.writes == []

    with behind_the_stack(bench.world):
        bench.up("delete")
        is_in_the_cloud = bool(bench.world.writes)
    reported = found(bench.world)
    assert any(name.split("/")[0] == "it" for name in reported) == is_in_the_cloud, reported
    complete(repair(bench.world), "the repair")
    assert found(bench.world) == {}
    assert lacking(bench, picture) == []
    bench.down()


@each_type
def test_each_changed_property_is_reported_and_repaired(type, record_property):
    example = EXAMPLES[type]
    for own, key, value in () if isinstance(CATALOGUE[type], Composite) else changes(type):
        bench = bench_of(
            type, Example(own, {key: value}, None, None, example.beside, example.guest)
        )
        world, what = bench.world, f"{key} changed from {own[key]!r} to {value!r}"
        bench.up("create")
        assert found(world) == {}
        picture, row = bench.picture(), bench.key()
        with behind_the_stack(world):
            try:
                is_done = bench.attempt("update").operation.status == "UPDATE_COMPLETE"
            except HeatproofError:
                continue
            in_place = is_done and bench.key() == row
        if not in_place or not lacking(bench, picture):
            continue  # It is no change that can be made to the object.
        record_property("changed", key)
        differences = {
            one.property: one for each in check(world).resources for one in each.differences
        }
        assert {key} <= differences.keys() <= {key, *ALONG.get((type, key), ())}, what
        assert differences[key].found not in (differences[key].expected, NOT_READ), what
        assert differences[key].repairable != ((type, key) in ONE_WAY), what
        if differences[key].repairable:
            complete(repair(world), f"the repair of {what}")
            assert (bench.key(), found(world), lacking(bench, picture)) == (row, {}, []), what


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", EXAMPLES)
def test_an_imported_stack_reports_nothing(type):
    """It has no note of how the cloud first read each value back."""
    bench = bench_of(type)
    bench.up("create")
    if all(CATALOGUE[row.type].retainable for row in bench.world.ledger()):
        take_over(bench.world)
        assert found(bench.world) == {}
