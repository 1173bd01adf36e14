"""Protection and saved plans, judged by what is left in the cloud."""

from random import Random

import pytest
from msgspec.structs import replace

from heatproof.engine import protection, requests, saved_plans
from heatproof.engine.foresight import checked_plan
from heatproof.engine.requests import Options
from heatproof.model.errors import BadInput, HeatproofError
from heatproof.model.stacks import EVERYTHING, Action
from tests.engine.kit import attr, done, hot, param, ref, resource, server, writes
from tests.engine.test_history import roll_back, why
from tests.engine.test_scaling import ids, site
from tests.simulation import picture as pictures
from tests.simulation.edits import Editor
from tests.simulation.render import render
from tests.simulation.serving import act, row_of, signal
from tests.simulation.world import NAME, World, goal_of

VOLUME = resource("Volume", size=1)


def group(count):
    return resource("ResourceGroup", count=count, resource_def=VOLUME)


def as_goal(template):
    return goal_of(template) if isinstance(template, dict) else template


def protect(world, *paths):
    protection.protect(world.store, world.stack, paths)


def unplanned(world, template, **options):
    """As an engine meets it when nobody has made a plan."""
    world._run(lambda: world.start_up(as_goal(template), Options(**options), plan_first=False))
    return world.stack


@pytest.mark.parametrize(
    ("before", "after", "path", "harm"),
    [
        ({"a": server()}, {"a": server(user_data="new")}, "a", "replaced"),
        ({"a": server()}, {"a": server(image="cirros-alt")}, "a", "erased"),
        ({"a": VOLUME}, {"b": VOLUME}, "a", "deleted"),
        ({"a": VOLUME | {"deletion_policy": "Retain"}}, {}, "a", "deleted"),
        ({"a": VOLUME}, {"a": resource("Net")}, "a", "replaced"),
        ({"g": group(2)}, {"g": group(1)}, "g/1", "deleted"),
        ({"g": group(1)}, {}, "g/0", "deleted"),
    ],
)
def test_protection_refuses_in_the_plan_and_stops_the_engine(world, before, after, path, harm):
    world.up(hot(before))
    protect(world, path)
    picture, status = world.picture(), row_of(world, path).status
    with pytest.raises(HeatproofError, match=f"{path}: it would be {harm}.* it is protected"):
        world.up(hot(after))
    assert unplanned(world, hot(after)).operation.status == "UPDATE_FAILED"
    assert set(writes(world)) <= {"POST /volumes"}  # What is new may have begun.
    assert picture.items() <= world.picture().items()
    assert row_of(world, path).status == status
    assert [(each.resource, each.kind) for each in why(world).failures] == [(path, "protected")]
    done(world.up(hot(before)))
    assert world.picture() == picture
    protection.unprotect(world.store, world.stack, [])
    done(world.up(hot(after)))


def test_a_protected_object_is_not_deleted_early_for_its_address(world):
    def subnet(name):
        cidr = resource("Subnet", network=ref("net"), cidr="10.9.0.0/24")
        return hot({"net": resource("Net"), name: cidr})

    world.up(subnet("old"))
    protect(world, "old")
    picture = world.picture()
    assert unplanned(world, subnet("new"), rollback_on_failure=True).operation.action == "ROLLBACK"
    assert world.picture() == picture


def test_no_way_of_deleting_gets_past_protection(world):
    world.up(hot({"g": group(1)}))
    world.up(hot({"g": group(2)}))
    protect(world, "g/1")
    picture = world.picture()
    for attempt in (
        world.down,
        lambda: world.down(retain=[EVERYTHING]),
        lambda: act(world, Action.DELETE, "g"),
        lambda: requests.forget(world.store, world.stack),
        lambda: roll_back(world),
    ):
        with pytest.raises(HeatproofError, match=f"heatproof unprotect {NAME} g/1"):
            attempt()
    assert (world.picture(), world.stack.operation.status) == (picture, "UPDATE_COMPLETE")
    with pytest.raises(BadInput, match="no resource 'g/7'"):
        protect(world, "g/7")


@pytest.mark.exhaustive
def test_a_protected_stack_is_still_updated_cancelled_and_mended(world):
    world.up(hot({"a": VOLUME}))
    protect(world)
    picture = world.picture()
    done(world.up(hot({"a": VOLUME, "b": server()}), cancel_at_write=2))
    assert world.picture() == picture
    done(world.up(hot({"a": resource("Volume", size=2)})))
    lost = world.physical_ids()["a"]
    assert world.api("DELETE", f"/volume/v3/volumes/{lost}")[0] == 202
    world.settle()
    done(world.up(hot({"a": VOLUME})))
    assert world.physical_ids()["a"] != lost
    with pytest.raises(BadInput, match="part of the whole stack"):
        protection.unprotect(world.store, world.stack, ["a"])


def test_protection_that_comes_during_a_delete_stops_it(world):
    world.up(hot({"a": VOLUME, "b": resource("Net") | {"depends_on": "a"}}))
    world.down(kill_at_write=1)
    protect(world, "a")
    assert world.resume().operation.status == "DELETE_FAILED"
    assert list(world.picture()) == ["a"]


def test_a_cancel_does_not_delete_what_was_protected_before_its_commit(world):
    world.up(hot({"a": VOLUME, "b": resource("Net") | {"depends_on": "a"}}), kill_at_write=2)
    protect(world, "a")
    with pytest.raises(HeatproofError, match="rolling back would delete a"):
        world.cancel()
    done(world.resume())


@pytest.mark.exhaustive
def test_scaling_in_passes_over_protected_members_and_then_stops(world):
    world.up(site())
    signal(world, "up")
    protect(world, "web/0", "web/1")
    signal(world, "down")
    kept = ids(world)
    assert sorted(kept) == ["web/0", "web/1"]
    assert signal(world, "down").operation.status == "UPDATE_FAILED"
    done(world.up(site()))
    assert ids(world) == kept


def save(world, template):
    saved = []

    async def plan(process):
        setting, goal = process.setting, as_goal(template)
        stack = requests.find_here(setting, NAME) or requests.draft(setting, NAME)
        made = await checked_plan(setting, stack, setting.graph(stack, goal), Options())
        saved.append(await saved_plans.save(setting, stack, goal, made))

    world._run(world._start, "plan", plan)
    return saved[0]


def apply(world, saved, **faults):
    async def up(process):
        setting = process.setting
        stack, graph, _ = await saved_plans.take_up(setting, saved)
        requests.set_goal(setting, stack, saved.goal, graph, saved_plans.limited(Options(), saved))
        await process.driver.finish(stack.id)

    return world._run(world._start, "up", up, **faults)


def test_a_saved_plan_is_applied_once_even_across_a_kill(world):
    first = save(world, hot({"a": server(), "b": VOLUME, "c": server()}))
    done(apply(world, first))
    old = world.physical_ids()
    saved = save(world, hot({"a": server(user_data="new"), "c": server(image="cirros-alt")}))
    apply(world, saved, kill_at_write=2)
    done(apply(world, saved))
    assert [world.physical_ids()[name] == old[name] for name in "ac"] == [False, True]
    assert old["b"] not in world.cloud.tables["volumes"]
    for stale, words in ((saved, "applied already"), (first, "the stack has changed")):
        with pytest.raises(HeatproofError, match=words):
            apply(world, stale)
    world.down()
    with pytest.raises(HeatproofError, match="it has been deleted"):
        apply(world, first)


@pytest.mark.parametrize(
    ("method", "body", "words"),
    [("PUT", {"network": {"name": "x"}}, "net: name changed"), ("DELETE", None, "net: .* gone")],
)
def test_a_saved_plan_is_refused_if_the_cloud_has_changed(world, method, body, words):
    world.up(hot({"net": resource("Net")}))
    saved = save(world, hot({"net": resource("Net"), "b": VOLUME}))
    world.api(method, f"/network/v2.0/networks/{world.physical_ids()['net']}", body)
    with pytest.raises(HeatproofError, match=words):
        apply(world, saved)
    assert writes(world) == []


@pytest.mark.parametrize("key", ["version", "last_updated", "status"])
def test_a_saved_plan_is_refused_whatever_the_changed_metadata_is_called(world, key):
    world.up(template := hot({"a": VOLUME}))
    saved = save(world, template)
    path = f"/volume/v3/volumes/{world.physical_ids()['a']}/metadata"
    assert world.api("POST", path, {"metadata": {key: "2"}})[0] == 200
    with pytest.raises(HeatproofError, match="a: metadata changed"):
        apply(world, saved)


def test_a_plan_shows_no_hidden_value_as_an_id_or_in_a_problem(world):
    def goal(**more):
        inner = hot({"key": resource("KeyPair", name=param("a")), **more})
        inner["parameters"] = {name: {"type": "string", "hidden": True} for name in "ab"}
        outer = hot({"inner": resource("inner.yaml", a="SECRET-key", b="SECRET-image")})
        return goal_of(outer, files={"inner.yaml": inner})

    done(world.up(goal()))
    done(world.up(goal()))
    assert "SECRET" not in str(world.plan)
    with pytest.raises(HeatproofError, match="there is no image"):
        world.up(lacking := goal(vm=server(image=param("b"))))
    assert "SECRET" not in str(world.plan)
    assert "there is no image" in unplanned(world, lacking).operation.reason
    assert "SECRET" not in str([world.events(), why(world)])


def test_a_saved_plan_is_refused_for_another_project(world):
    saved = save(world, hot({"b": VOLUME}))
    with pytest.raises(HeatproofError, match="but this login is for"):
        apply(world, replace(saved, place=replace(saved.place, project_id="another")))


def test_a_resumed_plan_stops_before_a_replacement_that_it_did_not_name(world):
    def template(name):
        user = server(user_data=ref("net")) | {"depends_on": "b"}
        return hot({"net": resource("Net"), "b": resource("Volume", size=1, name=name), "a": user})

    world.up(template("one"))
    old = world.physical_ids()
    apply(world, save(world, template("two")), kill_at_write=1)
    world.api("DELETE", f"/network/v2.0/networks/{old['net']}")
    assert world.resume().operation.status == "UPDATE_FAILED"
    assert list(world.cloud.tables["servers"]) == [old["a"]]
    assert [(each.resource, each.kind) for each in why(world).failures] == [("a", "unplanned")]
    done(world.up(template("two")))


@pytest.mark.exhaustive
def test_what_a_plan_says_may_be_replaced_may_be(world):
    def template(length):
        word = resource("RandomString", length=length)
        return hot({"word": word, "a": server(user_data=attr("word", "value"))})

    world.up(template(8))
    old = world.physical_ids()["a"]
    done(apply(world, save(world, template(9))))
    assert world.physical_ids()["a"] != old


def designs(seed):
    editor = Editor(Random(seed))
    yield (design := editor.first_design(8))
    for _ in range(3):
        yield (design := editor.edited(design, 3)[0])


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(60))
def test_a_saved_plan_names_all_that_an_undisturbed_update_does(seed):
    world = World(seed)
    for design in designs(seed):
        try:
            saved = save(world, render(design))
        except HeatproofError as error:
            assert "this cannot be built" in str(error)
            continue
        operation = apply(world, saved).operation
        assert not any(map(operation.was_barred, operation.failures)), operation.reason


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(60))
def test_no_update_costs_a_protected_object(seed):
    world, random = World(seed), Random(seed)
    first, *later = designs(seed)
    done(world.up(render(first)))
    rows = [row for row in world.ledger() if world.physical_ids().get(row.resource) == row.id]
    there = pictures.ids_in(world.cloud.tables)
    kept = [row for row in random.sample(rows, len(rows)) if row.id in there][:3]
    protect(world, *(row.resource for row in kept))
    for design in later:
        unplanned(world, render(design), rollback_on_failure=random.random() < 0.5)
        assert {row.id for row in kept} <= {*pictures.ids_in(world.cloud.tables)}
