"""The judgements that take minutes, or a cloud of another shape, on a virtual clock."""

from datetime import UTC, datetime

import msgspec
import pytest

from heatproof.recovery.audit import audit
from heatproof.recovery.records import (
    Candidates,
    Group,
    Migration,
    Provider,
    Server,
    Service,
    Services,
)
from heatproof.recovery.room import Room
from heatproof.rig.clock import EPOCH, Clock, Loop

PROVIDERS = {
    **{name: Provider(name, name, name, name) for name in "abc"},
    "gpu": Provider("gpu", "gpu", "a", "a"),
    "nfs": Provider("nfs", "nfs", "nfs"),
}
CPU = {"VCPU": 1}


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class StillCloud:
    """One server on host `a`. Its evacuation to `b`, if any, began just now."""

    def __init__(self, status=None, held=None, silent=(), scheduled_after_s=None):
        self.clock, self.status, self.silent = Clock(), status, silent
        self.held = held or {"a": CPU}
        if scheduled_after_s:
            self.clock.after(scheduled_after_s, setattr, self, "status", "pre-migrating")

    async def services(self):
        beat = self.clock.time // 10 * 10
        return Services(
            [
                Service(
                    "nova-compute", it, "up", updated_at=at(EPOCH if it in self.silent else beat)
                )
                for it in "abc"
            ]
        )

    async def providers(self):
        return PROVIDERS

    async def allocations(self, providers):
        return {"s": self.held}

    async def servers(self):
        task = self.status and "rebuilding"
        return [Server("s", "ACTIVE", host="a", node="a", vm_state="active", task=task)]

    async def migrations(self, status=None, **_):
        move = Migration("m", self.status, at(EPOCH), "s", "evacuation", "a", "b")
        return [move] if self.status and status in (None, self.status) else []


@pytest.mark.parametrize(
    ("cloud", "kinds"),
    [
        ({"status": "accepted"}, ["stuck_evacuation"]),
        ({"status": "accepted", "scheduled_after_s": 8, "held": {"a": CPU, "b": CPU}}, []),
        ({"status": "pre-migrating", "held": {"a": CPU, "b": CPU}}, []),
        ({"status": "pre-migrating", "silent": "ab"}, ["stuck_evacuation"]),
        ({"status": "pre-migrating", "silent": "abc"}, []),  # Heartbeats may just be rare.
        ({"held": {"a": CPU, "gpu": {"VGPU": 1}, "nfs": {"DISK_GB": 1}}}, []),
        ({"held": {"nfs": {"DISK_GB": 1}}}, ["missing_allocation"]),
        ({"held": {"b": CPU, "gpu": {"VGPU": 1}}}, ["doubled_allocation"]),
    ],
)
def test_audit_tells_wrong_from_changing(cloud, kinds):
    nova = StillCloud(**cloud)
    task = Loop(nova.clock, None).create_task(audit(nova, stuck_after_s=900))
    nova.clock.run(lambda loop: None)
    assert [each.kind for each in task.result().findings] == kinds


def group(policy, **rules):
    return Group("g", "g", ["s", "peer"], policy, rules=rules)


@pytest.mark.parametrize(
    ("free_on", "pinned", "groups", "peer_on", "goes_to", "note"),
    [
        ("bc", "", [], None, "b", ""),
        ("c", "", [], None, "c", "only outside zone east"),
        ("c", None, [], None, "c", ""),
        ("c", "east", [], None, None, "no host in zone east"),
        ("a", None, [], None, None, "no host has room"),
        ("bc", None, [group("anti-affinity")], "b", "c", ""),
        ("b", None, [group("anti-affinity")], "b", None, "server group"),
        ("b", None, [group("anti-affinity", max_server_per_host=2)], "b", "b", ""),
        ("bc", None, [group("affinity")], "a", None, "server group"),
        ("bc", None, [group("affinity")], "c", "c", ""),
    ],
)
def test_room_heeds_zones_and_groups(free_on, pinned, groups, peer_on, goes_to, note):
    document = {
        "allocation_requests": [{"allocations": {it: {"resources": CPU}}} for it in free_on],
        "provider_summaries": {
            it: {"resources": {"VCPU": {"capacity": 1, "used": 0}}} for it in free_on
        },
    }
    room = Room({"b": "east", "c": "west"}, PROVIDERS, groups, {"peer": peer_on})
    server = Server("s", "ACTIVE", zone="east", pinned_zone=pinned)
    verdict = room.take(server, msgspec.convert(document, Candidates))
    assert (verdict.fits, room.host_of.get("s")) == (bool(goes_to), goes_to)
    assert note in verdict.note if note else not verdict.note
