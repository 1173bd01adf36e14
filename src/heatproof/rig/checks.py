"""What every type has to pass, built in or plugged in. Each raises `AssertionError`."""

from collections.abc import Callable
from functools import partial

from heatproof.model.errors import HeatproofError
from heatproof.rig.bench import Bench, require
from heatproof.rig.pictures import Camera, Picture, tables_of


def _undisturbed(bench: Bench) -> dict[str, tuple[Picture, int]]:
    """The picture and the number of writes of each stage."""
    found = {}
    for stage in bench.stages:
        bench.up(stage)
        found[stage] = bench.picture(), len(bench.world.writes)
    return found


def _check_shown(bench: Bench) -> None:
    if bench.example.shows:
        table, fields = bench.example.shows
        rows = [row.get("limits", row) for row in Camera(bench.world).rows(table)]
        shown = [{key: row.get(key) for key in fields} for row in rows]
        require(fields in shown, f"no row of {table} has {fields}; they have {shown}")


def life(bench: Bench) -> None:
    keys = {}
    for stage in bench.stages[:-1]:
        bench.up(stage)
        keys[stage], picture = bench.key(), bench.picture()
        bench.up(stage)
        writes = ", ".join(map(str, bench.world.writes))
        require(not writes, f"after the {stage}, the same template again sends {writes}")
        if stage == ("update" if "update" in bench.stages else "create"):
            _check_shown(bench)
    require(keys.get("update", keys["create"]) == keys["create"], "the update replaced it")
    require(keys.get("replace") != keys["create"], "the replacement kept the object")
    bench.up("delete")
    bench.expect(bench.without, "after the delete")
    bench.up(bench.stages[-2])
    bench.expect(picture, "when it is created with the properties that the changes gave it")
    bench.down()


def _fault_at_each_write(fault: str, bench: Bench) -> None:
    expected = _undisturbed(bench)
    for write in range(1, 1 + max(writes for _, writes in expected.values())):
        faults = {"kill_at_write": write} if fault == "kill" else {"mishaps": {write: fault}}
        for stage, (picture, _) in expected.items():
            bench.up(stage, **faults)
            bench.expect(picture, f"after a {fault} at write {write} of the {stage}")
    bench.down()


def cancel_at_each_write(bench: Bench) -> None:
    expected, before = _undisturbed(bench), "delete"
    for stage in bench.stages[:-1]:
        for write in range(1, 1 + expected[stage][1]):
            if bench.up(stage, cancel_at_write=write).operation.status != "ROLLBACK_COMPLETE":
                break  # It was committed by then.
            bench.expect(expected[before][0], f"after a cancel at write {write} of the {stage}")
        bench.up(before := stage)


def rename(bench: Bench) -> None:
    bench.up("create")
    picture = bench.picture()
    bench.up("create", name="other")
    bench.up("create")
    bench.expect(picture, "after its resource was renamed, and renamed back")
    bench.up("delete")
    bench.expect(bench.without, "after the delete")


def look_alike(bench: Bench) -> None:
    """An object with the same properties is there already, and the create's request is lost."""
    bench.up("create", policy="Retain")
    bench.up("delete")
    picture = bench.picture(named=False)
    ids = {name: set(rows) for name, rows in tables_of(bench.world).items() if name != "tokens"}
    try:
        bench.attempt("create", mishaps={1: "lost request"})
    except HeatproofError as refusal:
        require("cannot be built" in str(refusal), str(refusal))
    bench.up("delete")
    bench.expect(picture, "after a life beside a look-alike", named=False)
    tables = tables_of(bench.world)
    lost = [name for name in ids if not ids[name] <= set(tables[name])]
    require(not lost, f"a look-alike in {', '.join(lost)} was deleted")


CHECKS: dict[str, Callable[[Bench], None]] = {
    "life": life,
    "kill": partial(_fault_at_each_write, "kill"),
    "lost-reply": partial(_fault_at_each_write, "lost reply"),
    "cancel": cancel_at_each_write,
    "rename": rename,
    "look-alike": look_alike,
}
