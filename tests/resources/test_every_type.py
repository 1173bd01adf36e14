"""Every type through create, update, replace and delete, judged from the cloud's own tables."""

import pytest

from heatproof.resources.catalogue import CATALOGUE
from tests.engine.kit import done
from tests.resources.bench import Bench
from tests.resources.examples import EXAMPLES, EXCEPTIONS

SAMPLED = ("OS::Keystone::Project", "OS::Neutron::ExtraRoute", "OS::Nova::Flavor")
# With one end in the stack, a link that exists is taken for the stack's own.
TAKE_OVER = (
    *("OS::Neutron::FloatingIPAssociation", "OS::Nova::FloatingIPAssociation"),
    "OS::Neutron::RouterGateway",
)


def each_type(sampled=SAMPLED, but=()):
    cases = [
        pytest.param(name, marks=[] if name in sampled else pytest.mark.exhaustive)
        for name in EXAMPLES
        if name not in but
    ]
    return pytest.mark.parametrize("type", cases)


def undisturbed(bench):
    """The picture and the number of writes of each stage."""
    found = {}
    for stage in bench.stages:
        done(bench.up(stage))
        found[stage] = bench.picture(), len(bench.world.writes)
    return found


def test_every_type_has_an_example_or_a_reason_for_none():
    assert CATALOGUE.keys() - EXCEPTIONS.keys() == EXAMPLES.keys()


@each_type()
def test_a_life_with_no_faults(type):
    bench, keys = Bench(type), {}
    for stage in bench.stages:
        done(bench.up(stage))
        if stage == "delete":
            break
        keys[stage], picture = bench.key(), bench.picture()
        done(bench.up(stage))
        assert bench.world.writes == [], f"the {stage} is not at rest"
        if bench.example.shows and stage == ("update" if "update" in bench.stages else "create"):
            table, fields = bench.example.shows
            rows = [row.get("limits", row) for row in bench.rows(table)]
            assert fields in [{key: row.get(key) for key in fields} for row in rows]
    assert keys.get("update", keys["create"]) == keys["create"] != keys.get("replace")
    assert bench.differences(bench.without) == []

    done(bench.up([*keys][-1]))
    assert bench.differences(picture) == [], "a create gives something else than the changes did"
    done(bench.world.down())
    assert bench.differences(bench.empty) == []


@pytest.mark.parametrize("fault", ["kill", "lost reply"])
@each_type()
def test_a_fault_at_each_write(type, fault):
    bench = Bench(type)
    expected = undisturbed(bench)
    for write in range(1, 1 + max(writes for _, writes in expected.values())):
        faults = {"kill_at_write": write} if fault == "kill" else {"mishaps": {write: fault}}
        for stage, (picture, _) in expected.items():
            done(bench.up(stage, **faults))
            assert bench.differences(picture) == [], f"write {write} of the {stage}"
    done(bench.world.down())
    assert bench.differences(bench.empty) == []


@each_type(SAMPLED[:1])
def test_a_cancel_at_each_write(type):
    bench = Bench(type)
    expected, before = undisturbed(bench), "delete"
    for stage in [*bench.stages][:-1]:
        for write in range(1, 1 + expected[stage][1]):
            stack = bench.up(stage, cancel_at_write=write)
            done(stack)
            if stack.operation.status != "ROLLBACK_COMPLETE":
                break  # It was committed by then.
            assert bench.differences(expected[before][0]) == [], f"write {write} of the {stage}"
        done(bench.up(before := stage))


@each_type(SAMPLED[:2])
def test_a_resource_can_be_renamed(type):
    bench = Bench(type)
    done(bench.up("create"))
    picture = bench.picture()
    done(bench.up("create", name="other"))
    done(bench.up("create"))
    assert bench.differences(picture) == []
    done(bench.up("delete"))
    assert bench.differences(bench.without) == []


@each_type(but=TAKE_OVER)
def test_a_look_alike_is_left_alone(type):
    bench = Bench(type)
    done(bench.up("create", policy="Retain"))
    done(bench.up("delete"))
    picture = bench.picture(named=False)
    ids = {table: set(rows) for table, rows in bench.tables.items() if table != "tokens"}
    bench.attempt("create", mishaps={1: "lost request"})
    done(bench.up("delete"))
    assert bench.differences(picture, named=False) == []
    assert [table for table in ids if not ids[table] <= set(bench.tables[table])] == []
