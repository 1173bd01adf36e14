"""What happens to a server after the reply: its build, its tasks and its deletion.

A build goes through `schedule_server`, `map_block_devices`, `spawn_server` and `launch_server`.
Each is a job in the server's queue, so a delete waits for the step under way, and the build goes no
further.
"""

from heatproof.cloud import faults
from heatproof.cloud.compute import (
    attachments,
    evacuation,
    guests,
    history,
    hosts,
    interfaces,
    migrations,
    resize,
    scheduler,
    strays,
)
from heatproof.cloud.compute.common import ports_of, revise, root_attachment
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State, job, rescues
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import volumes
from heatproof.cloud.web import Refusal

# The action that each task is part of.
ACTIONS = {
    "powering-on": "start",
    "powering-off": "stop",
    "pausing": "pause",
    "unpausing": "unpause",
    "suspending": "suspend",
    "resuming": "resume",
    "restoring": "restore",
    "soft-deleting": "delete",
    "rebooting": "reboot",
    "rebooting_hard": "reboot",
    "rebuilding": "rebuild",
}
_BOOTING = ("powering-on", "restoring", "rebooting", "rebooting_hard", "rebuilding")
_GENTLE = ("powering-off", "rebooting")


def _fail(state: State, server: Row, message: str) -> None:
    strays.add(state, server["host"], guests.key_of(server), may_run=False, unborn=True)
    _give_back(state, server)
    guests.fail(state, server, message)
    guests.change(state, server, blocked=False)
    history.finish(state, server, "create", message)


@rescues("servers")
def _rescue(state: State, server: Row, message: str) -> None:
    if server["task_state"] == "deleting":
        forget(state, server)
    elif server["vm_state"] == "building" and server["host"]:
        _abort(state, server, message)
    elif server["vm_state"] == "building":
        _fail_unplaced(state, server, message)
    else:
        history.finish(state, server, ACTIONS.get(server["task_state"], ""), message)
        guests.fail(state, server, message)


def _fail_unplaced(state: State, server: Row, message: str) -> None:
    for attachment in attachments.of(state, server):
        attachments.release(state, attachment)
    guests.fail(state, server, message)
    history.finish(state, server, "create", message)


def _abort(state: State, server: Row, reason: str) -> None:
    _fail(state, server, f"Build of instance {server['id']} aborted: {reason}")


def _give_back(state: State, server: Row) -> None:
    for port in ports_of(state, server):
        interfaces.unplug(state, server, port)
    for attachment in attachments.of(state, server):
        attachments.release(state, attachment, terminating=True)
    ledger.release(state, server["id"])
    revise(state, server, host=None)


@job
def schedule_server(state: State, server: Row, plan: Row) -> None:
    """`plan` holds the networks, security groups and new volumes that the request asked for."""
    host = scheduler.choose(state, server, plan.get("host"))
    if host is None:
        _fail_unplaced(state, server, scheduler.NO_HOST)
        return
    scheduler.claim(state, server["id"], host, server, server["flavor"])
    epoch = server["last_epoch"] + 1
    revise(state, server, host=host["id"], epoch=epoch, last_epoch=epoch)
    try:
        for wanted in plan["networks"]:
            interfaces.plug(state, server, wanted, plan["security_groups"])
    except Refusal as refusal:
        generic = "Failed to allocate the network(s), not rescheduling."
        _abort(state, server, refusal.message if refusal.kind == "InvalidIpForNetwork" else generic)
        return
    try:
        for mapping in plan["volumes"]:
            volume = volumes.make(state, interfaces.owner(server), mapping["volume"])
            attachments.add(state, server, volume, mapping)
    except Refusal as refusal:
        _abort(state, server, refusal.message)
        return
    revise(state, server, task_state="block_device_mapping")
    state.later(map_block_devices, server, slow=bool(plan["volumes"]), queue=server["id"])


@job
def map_block_devices(state: State, server: Row) -> None:
    if server["task_state"] != "block_device_mapping":
        return
    for attachment in attachments.of(state, server):
        volume = state.volumes.get(attachment["volume_id"])
        if attachment["status"] == "detached":
            status = volume["status"] if volume else "deleted"
            if status == "creating":
                state.later(map_block_devices, server, queue=server["id"])
                return
            if volume is None or status != "available":
                reason = f"Volume {attachment['volume_id']} did not finish being created"
                _abort(state, server, f"{reason}. And its status is {status}.")
                return
            attachments.reserve(state, attachment, volume)
        attachments.connect(state, attachment)
    revise(state, server, task_state="spawning")
    state.later(spawn_server, server, queue=server["id"])


@job
def spawn_server(state: State, server: Row) -> None:
    if server["task_state"] != "spawning":
        return
    if failure := faults.for_work(state, "fail-build", server["project_id"]):
        _fail(state, server, failure)
    else:
        guests.order(state, server, {"power": "running"}, launch_server, server)


@job
def launch_server(state: State, server: Row, error: str | None) -> None:
    if server["task_state"] != "spawning":
        return
    if error:
        _abort(state, server, error)
    else:
        revise(state, server, vm_state="active", task_state=None, launched_at=state.stamp())
        history.finish(state, server, "create")


def run_task(state: State, server: Row, task: str, *, slow: bool, **result: object) -> None:
    """Show this task state until the host has done it, and then apply the result."""
    revise(state, server, task_state=task)
    state.later(finish_server_task, server, task, result, slow=slow, queue=server["id"])


@job
def finish_server_task(state: State, server: Row, task: str | None, result: Row) -> None:
    if task is None:  # Format 1's way to confirm a resize.
        resize.finish_confirm(state, server, result["vm_state"])
    elif server["task_state"] != task:
        history.finish(state, server, ACTIONS[task], "Another action took its place.")
    elif task == "rebuilding":
        guests.order(state, server, {"power": "stopped"}, reimage_server, server, result)
    else:
        _order_task(state, server, task, result, {})


@job
def reimage_server(state: State, server: Row, error: str | None, result: Row) -> None:
    """The guest has stopped. `result` names, as `reimage`, any image for its root volume."""
    image_id, root = result.get("reimage"), root_attachment(state, server)
    result = {name: value for name, value in result.items() if name != "reimage"}
    if error or server["task_state"] != "rebuilding":
        end_server_task(state, server, error, "rebuilding", result)
        return
    if image_id and root and (volume := state.volumes.get(root["volume_id"])):
        if (image := state.images.get(image_id)) is None:
            error = f"Image {image_id} could not be found."
            end_server_task(state, server, error, "rebuilding", result)
            return
        volumes.reimage(state, volume, image)
    _order_task(state, server, "rebuilding", result, guests.fresh_disk(server))


def _order_task(state: State, server: Row, task: str, result: Row, changes: Row) -> None:
    changes |= {"power": guests.POWER[result["vm_state"]], "gently": task in _GENTLE}
    if task in _BOOTING:
        changes |= guests.fresh_boot(server)
    guests.order(state, server, changes, end_server_task, server, task, result)


@job
def end_server_task(state: State, server: Row, error: str | None, task: str, result: Row) -> None:
    history.finish(state, server, ACTIONS.get(task, ""), error)
    if task in ("rebuilding", "restoring_disk") and not server["guest"]["made"]:
        # The host has the old disk or the new, and keeps whichever it has.
        guests.change(state, server, made=True, restore=None)
    if server["task_state"] != task:
        return
    if error:
        guests.fail(state, server, error)
    else:
        revise(state, server, task_state=None, **result)


def restore_disk(state: State, server: Row, entry: Row) -> None:
    revise(state, server, task_state="restoring_disk")
    state.later(exchange_disk, server, entry, slow=False, queue=server["id"])


@job
def exchange_disk(state: State, server: Row, entry: Row) -> None:
    if server["task_state"] == "restoring_disk":
        changes = guests.fresh_disk(server, entry) | {"power": "stopped"}
        result = {"vm_state": "stopped"}
        guests.order(state, server, changes, end_server_task, server, "restoring_disk", result)


def delete(state: State, server: Row, *, force: bool = False) -> None:
    host = state.hosts.get(server["host"])
    if host is None or not hosts.is_up(host):
        forget(state, server)
    elif server["task_state"] == "deleting":
        return
    elif state.settings.soft_delete and server["launched_at"] and not force:
        _stop_moving(state, server)
        resize.cut_short(state, server)
        run_task(state, server, "soft-deleting", slow=False, vm_state="soft-delete")
    else:
        revise(state, server, task_state="deleting")
        _stop_moving(state, server)
        if parked := state.parked(server["id"]):  # The host may never get to it.
            state.resume(parked, "The server is being deleted.")
        state.later(destroy_server, server, queue=server["id"])


def _stop_moving(state: State, server: Row) -> None:
    for migration in migrations.open_evacuations(state, server):
        evacuation.end(state, migration, "error", "The server was deleted.")


@job
def destroy_server(state: State, server: Row) -> None:
    """Its ports and volumes are let go only when the host has stopped the guest."""
    strays.bury(state, server)
    strays.add(state, server["host"], guests.key_of(server), may_run=True)
    go_on_after_retirement(state, server["id"])


def go_on_after_retirement(state: State, server_id: str) -> None:
    """Finish a delete, or a start, that was waiting for a copy to go."""
    server = state.servers.get(server_id)
    if server is None:
        return
    if server_id in state.tombstones.rows:
        if not strays.get(state, guests.key_of(server)):
            _erase(state, server)
    elif server["guest"]["blocked"] and (server["vm_state"], server["task_state"]) == (
        "error",
        None,
    ):
        run_task(state, server, "rebooting_hard", slow=False, vm_state="active")


def forget(state: State, server: Row) -> None:
    """Delete a server without its host, which reads the tombstone when it is back."""
    revise(state, server, task_state="deleting")
    _stop_moving(state, server)
    strays.bury(state, server)
    if server["host"]:
        strays.add(state, server["host"], guests.key_of(server), may_run=True)
    _erase(state, server)


def _erase(state: State, server: Row) -> None:
    resize.end(state, server, "confirmed" if server["vm_state"] == "resized" else "error")
    _give_back(state, server)
    history.finish(state, server, "delete")
    state.volume_attachments.remove_where("server_id", server["id"])
    state.jobs.remove_where("queue", server["id"])
    state.servers.remove(server)
