"""What happens to a server after the reply: its build, and its deletion.

A build goes through `schedule_server`, `map_block_devices` and `spawn_server`. Each is a job in the
server's queue, so a delete waits for the step under way, and the build goes no further.
"""

from heatproof.cloud import faults
from heatproof.cloud.compute import attachments, hosts, interfaces
from heatproof.cloud.compute.common import ports_of, revise
from heatproof.cloud.state import State, job
from heatproof.cloud.tables import Row
from heatproof.cloud.volume import volumes
from heatproof.cloud.web import Refusal

_NO_HOST = "No valid host was found. There are not enough hosts available."


def _fail(state: State, server: Row, message: str) -> None:
    _give_back(state, server)
    fault = {"code": 500, "created": f"{state.stamp()}Z", "message": message}
    revise(state, server, vm_state="error", task_state=None, fault=fault)


def _abort(state: State, server: Row, reason: str) -> None:
    _fail(state, server, f"Build of instance {server['id']} aborted: {reason}")


def _give_back(state: State, server: Row) -> None:
    for port in ports_of(state, server):
        interfaces.unplug(state, server, port)
    for attachment in attachments.of(state, server):
        attachments.release(state, attachment, terminating=True)
    hosts.vacate(state, server)


@job
def schedule_server(state: State, server: Row, plan: Row) -> None:
    """`plan` holds the networks, security groups and new volumes that the request asked for."""
    if not hosts.place(state, server):
        for attachment in attachments.of(state, server):
            attachments.release(state, attachment)
        fault = {"code": 500, "created": f"{state.stamp()}Z", "message": _NO_HOST}
        revise(state, server, vm_state="error", task_state=None, fault=fault)
        return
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
        revise(state, server, vm_state="active", task_state=None, launched_at=state.stamp())


@job
def finish_server_task(state: State, server: Row, task: str | None, changes: Row) -> None:
    if server["task_state"] == task:
        revise(state, server, task_state=None, **changes)


def run_task(state: State, server: Row, task: str | None, *, slow: bool, **result: object) -> None:
    """Show this task state for a while, and then apply the result, unless a delete comes first."""
    revise(state, server, task_state=task)
    state.later(finish_server_task, server, task, result, slow=slow, queue=server["id"])


def delete(state: State, server: Row, *, force: bool = False) -> None:
    if server["task_state"] == "deleting":
        return
    if server["host"] is None:
        destroy_server(state, server)
    elif state.settings.soft_delete and server["launched_at"] and not force:
        run_task(state, server, "soft-deleting", slow=False, vm_state="soft-delete")
    else:
        revise(state, server, task_state="deleting")
        state.later(destroy_server, server, queue=server["id"])


@job
def destroy_server(state: State, server: Row) -> None:
    _give_back(state, server)
    state.volume_attachments.remove_where("server_id", server["id"])
    state.jobs.remove_where("queue", server["id"])
    state.servers.remove(server)
