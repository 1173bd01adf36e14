"""Resizing. A server stays on its host, which holds both sizes until the resize has ended."""

from typing import Any

from heatproof.cloud import checks
from heatproof.cloud.compute import (
    common,
    flavors,
    guests,
    history,
    limits,
    migrations,
    scheduler,
)
from heatproof.cloud.compute.common import require, revise
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_RESIZE = checks.record({"flavorRef": common.reference}, ["flavorRef"], extra=True)


def begin(request: Request, server: Row, body: Any) -> Reply:
    state, flavor_id = request.state, checks.checked("resize", body, _RESIZE)["flavorRef"]
    require(request, server, "resize", "active", "stopped")
    common.require_host_up(state, server)
    new, old = flavors.find(request, flavor_id, 400), server["flavor"]
    if new["id"] == server["flavor_id"]:
        raise Refusal(400, "When resizing, instances must change flavor!")
    if old["disk"] and not (new["disk"] or server["on_volume"]):
        raise Refusal(400, "Server disk was unable to be resized because: Resize to zero disk.")
    scheduler.check_specs(flavors.specs(new))
    more = {"cores": new["vcpus"] - old["vcpus"], "ram": new["ram"] - old["ram"]}
    limits.check_room(state, server["project_id"], server["user_id"], **more)
    record(state, server, "pre-migrating", request.caller.user_id, new_flavor_id=new["id"])
    history.begin(request, server, "resize")
    revise(state, server, task_state="resize_prep")
    state.later(finish_resize, server, flavors.embedded(new), queue=server["id"])
    return 202, None


def record(state: State, server: Row, status: str, user_id: str, **fields: Any) -> Row:
    return migrations.add(
        state, server, "resize", status, user_id, destination=server["host"], **fields
    )


def end(state: State, server: Row, status: str) -> None:
    """Unless it is confirmed, the server takes its old allocation back."""
    if migration := migrations.open_resize(state, server):
        if status == "confirmed":
            ledger.release(state, migration["id"])
        elif migration["id"] in state.allocations.rows:
            ledger.hand_over(state, migration["id"], server["id"], "INSTANCE")
        migrations.revise(state, migration, status=status)


def cut_short(state: State, server: Row) -> None:
    """Before a change of state after which nothing could end a resize."""
    if migrations.open_resize(state, server):
        guests.abandon(state, server)
        end(state, server, "confirmed")
        revise(state, server, before_resize=None)


def _restart(state: State, server: Row, vm_state: str, then: Any, before: Row) -> None:
    changes = guests.fresh_boot(server) | {"power": guests.POWER[vm_state], "gently": True}
    guests.order(state, server, changes, then, server, before)


@job
def finish_resize(state: State, server: Row, new: Row) -> None:
    """If the new size does not fit, nothing changes."""
    migration, host = migrations.open_resize(state, server), state.hosts[server["host"]]
    is_wanted = server["task_state"] == "resize_prep"
    if not (migration and is_wanted and scheduler.fits(state, host, server, new["flavor"])):
        end(state, server, "error")
        history.finish(state, server, "resize", scheduler.NO_HOST)
        if is_wanted:
            revise(state, server, task_state=None)
        return
    before = {name: server[name] for name in ("flavor", "flavor_id", "vm_state")}
    ledger.hand_over(state, server["id"], migration["id"], "MIGRATION")
    scheduler.claim(state, server["id"], host, server, new["flavor"])
    migrations.revise(state, migration, status="migrating")
    revise(state, server, **new)
    _restart(state, server, server["vm_state"], after_resize, before)


@job
def after_resize(state: State, server: Row, error: str | None, before: Row) -> None:
    history.finish(state, server, "resize", error)
    migration, is_wanted = (
        migrations.open_resize(state, server),
        server["task_state"] == "resize_prep",
    )
    if migration and is_wanted and not error:
        migrations.revise(state, migration, status="finished")
        revise(state, server, task_state=None, vm_state="resized", before_resize=before)
        return
    end(state, server, "error")
    revise(state, server, **before)
    if is_wanted and error:
        guests.fail(state, server, error)


def _decide(request: Request, server: Row, action: str) -> Row:
    require(request, server, action, "resized")
    before: Row | None = server["before_resize"]
    if before is None:
        raise Refusal(400, "Instance has not been resized.")
    history.begin(request, server, action)
    revise(request.state, server, before_resize=None)
    return before


def confirm(request: Request, server: Row, body: Any) -> Reply:
    before = _decide(request, server, "confirmResize")
    request.state.later(finish_confirm, server, before["vm_state"], slow=False, queue=server["id"])
    return 204, None


@job
def finish_confirm(state: State, server: Row, vm_state: str) -> None:
    end(state, server, "confirmed")
    history.finish(state, server, "confirmResize")
    if server["task_state"] is None:
        revise(state, server, vm_state=vm_state)


def revert(request: Request, server: Row, body: Any) -> Reply:
    before = _decide(request, server, "revertResize")
    revise(request.state, server, task_state="resize_reverting")
    request.state.later(finish_revert, server, before, queue=server["id"])
    return 202, None


@job
def finish_revert(state: State, server: Row, before: Row) -> None:
    if server["task_state"] == "resize_reverting":
        end(state, server, "reverted")
        revise(state, server, flavor=before["flavor"], flavor_id=before["flavor_id"])
        _restart(state, server, before["vm_state"], after_revert, before)


@job
def after_revert(state: State, server: Row, error: str | None, before: Row) -> None:
    history.finish(state, server, "revertResize", error)
    if server["task_state"] != "resize_reverting":
        return
    if error:
        guests.fail(state, server, error)
    else:
        revise(state, server, task_state=None, vm_state=before["vm_state"])
