"""The parts of Nova's and placement's objects that recovery reads."""

from datetime import UTC, datetime
from typing import Any, TypeAlias

from msgspec import Struct, field

Amounts: TypeAlias = dict[str, int]  # By resource class.

_ENDED = ("done", "completed", "confirmed", "reverted", "cancelled", "error", "failed")


def _seconds(stamp: datetime) -> float:
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()


class Service(Struct, frozen=True):
    binary: str
    host: str
    state: str = "unknown"  # A service in a cell that does not answer has only a name.
    status: str = ""
    zone: str | None = None
    forced_down: bool = False
    updated_at: datetime | None = None

    @property
    def is_down(self) -> bool:
        return self.state == "down" or self.forced_down

    @property
    def takes_servers(self) -> bool:
        return self.state == "up" and self.status == "enabled" and not self.forced_down


class Services(Struct, frozen=True):
    all: list[Service]

    @property
    def computes(self) -> dict[str, Service]:
        return {each.host: each for each in self.all if each.binary == "nova-compute"}

    def is_down(self, host: str | None) -> bool:
        service = self.computes.get(host or "")
        return service is None or service.is_down

    def age_s(self, migration: "Migration") -> float:
        """At least how long it has been unchanged. Heartbeats give Nova's own clock."""
        changed = _seconds(migration.updated_at or migration.created_at)
        beats = [_seconds(each.updated_at) for each in self.all if each.updated_at]
        return max([changed, *beats]) - changed


class Flavor(Struct, frozen=True):
    vcpus: int = 0
    ram: int = 0
    disk: int = 0
    ephemeral: int = 0
    extra_specs: dict[str, str] = {}


class Server(Struct, frozen=True):
    id: str
    status: str
    name: str = ""
    project_id: str = field(name="tenant_id", default="")
    host: str | None = field(name="OS-EXT-SRV-ATTR:host", default=None)
    node: str | None = field(name="OS-EXT-SRV-ATTR:hypervisor_hostname", default=None)
    vm_state: str | None = field(name="OS-EXT-STS:vm_state", default=None)
    task: str | None = field(name="OS-EXT-STS:task_state", default=None)
    power_state: int | None = field(name="OS-EXT-STS:power_state", default=None)
    zone: str | None = field(name="OS-EXT-AZ:availability_zone", default=None)
    # None if the server may leave its zone, and "" if Nova is too old to say.
    pinned_zone: str | None = field(name="pinned_availability_zone", default="")
    image: Any = None
    flavor: Flavor = Flavor()
    fault: dict[str, Any] = {}

    @property
    def is_rebuilding(self) -> bool:
        return (self.task or "").startswith("rebuild")

    @property
    def local_disks(self) -> list[str]:
        return ["root"] * bool(self.image) + ["ephemeral"] * bool(self.flavor.ephemeral)


class Migration(Struct, frozen=True):
    uuid: str
    status: str
    created_at: datetime
    server_id: str = field(name="instance_uuid")
    kind: str | None = field(name="migration_type", default=None)
    source: str | None = field(name="source_compute", default=None)
    destination: str | None = field(name="dest_compute", default=None)
    updated_at: datetime | None = None

    @property
    def is_evacuation(self) -> bool:
        return self.kind == "evacuation"

    @property
    def is_open(self) -> bool:
        return self.status not in _ENDED


class Action(Struct, frozen=True):
    action: str
    message: str | None = None  # Set if it failed.


class Group(Struct, frozen=True):
    id: str
    name: str
    members: list[str]
    policy: str = ""
    policies: list[str] = []  # Before microversion 2.64.
    rules: dict[str, int] = {}

    def has(self, policy: str) -> bool:
        return policy in (self.policy, *self.policies)

    @property
    def is_strict(self) -> bool:
        return self.has("affinity") or self.has("anti-affinity")


class _ServiceName(Struct, frozen=True):
    host: str


class Hypervisor(Struct, frozen=True):
    id: str
    hypervisor_hostname: str
    service: _ServiceName


class Provider(Struct, frozen=True):
    """`host` is the compute host whose tree it is in, if any."""

    uuid: str
    name: str
    root: str = field(name="root_provider_uuid")
    host: str | None = None


class Allocation(Struct, frozen=True):
    resources: Amounts


class _Claim(Struct, frozen=True):
    allocations: dict[str, Allocation]


class _Usage(Struct, frozen=True):
    capacity: int
    used: int


class _Summary(Struct, frozen=True):
    resources: dict[str, _Usage]


class Candidates(Struct, frozen=True):
    """The ways in which placement could meet one demand, and how full their providers are."""

    allocation_requests: list[_Claim]
    provider_summaries: dict[str, _Summary]
