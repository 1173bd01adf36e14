"""What rows of an older format lack."""

from heatproof.cloud.compute import common, guests, hosts, resize, scheduler
from heatproof.cloud.placement import ledger
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row


def from_format_1(state: State) -> None:
    """It had no placement and no agents. Each host makes its servers' disks when it starts."""
    old_hosts = list(state.hosts.rows.values())
    for host in old_hosts:
        state.hosts.remove(host)
    for host in old_hosts:
        hosts.add(state, host["id"])
    for attachment in state.volume_attachments.rows.values():
        state.volume_attachments.update(attachment, plugged=attachment["status"] == "attached")
    for server in list(state.servers.rows.values()):
        _upgrade_server(state, server)


def _upgrade_server(state: State, server: Row) -> None:
    jobs = {row["work"]: row["args"] for row in state.jobs.where("queue", server["id"])}
    to_make = jobs["schedule_server"][0]["volumes"] if "schedule_server" in jobs else ()
    on_volume = common.root_attachment(state, server) or any(
        mapping.get("boot_index") == 0 for mapping in to_make
    )
    before = server["before_resize"] or jobs.get("finish_revert", [None])[0]
    vm_state = before["vm_state"] if before else server["vm_state"]
    state.servers.update(
        server,
        on_volume=bool(on_volume),
        image=common.boot_facts("raw", {}),
        zone=None,
        last_epoch=server["epoch"],
        abandoning=False,
        guest=guests.new("simulated", guests.POWER.get(vm_state)),
    )
    if server["host"]:
        _hold(state, server["id"], "INSTANCE", server, server["flavor"])
    if before and (server["vm_state"] == "resized" or "finish_revert" in jobs):
        old_id = before["flavor_id"]
        migration = resize.record(
            state, server, "finished", server["user_id"], old_flavor_id=old_id
        )
        _hold(state, migration["id"], "MIGRATION", server, before["flavor"])
    elif "finish_resize" in jobs:
        new_id = jobs["finish_resize"][0]["flavor_id"]
        resize.record(state, server, "pre-migrating", server["user_id"], new_flavor_id=new_id)


def _hold(state: State, consumer_id: str, kind: str, server: Row, flavor: Row) -> None:
    amounts = scheduler.needs(server, flavor | {"extra_specs": {}})
    provider_id = state.hosts[server["host"]]["provider_id"]
    ledger.record(state, consumer_id, server, kind, {provider_id: amounts})
