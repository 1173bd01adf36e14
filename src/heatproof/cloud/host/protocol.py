"""What an agent and the control plane say to each other.

The agent sends a `Report` and gets an `Answer`. Everything in a report stays true once it has been
said, so a report that is lost, late or doubled does no harm.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

DRIVERS = ("simulated", "qemu")
HEARTBEAT_S = 2.0
SHORTEST_SILENCE_S = 2.5 * HEARTBEAT_S  # A shorter one says nothing about a host.
LEASE_MARGIN_S = 3.0  # For a host to stop its guests after its lease has run out.
OPEN = ("accepted", "pre-migrating")  # The statuses of an evacuation that may still succeed.

Power = Literal["running", "paused", "stopped"]


class Key(NamedTuple):
    """Names one copy of a server."""

    server_id: str
    epoch: int


class Image(Struct, frozen=True):
    id: str
    format: str


class Volume(Struct, frozen=True):
    id: str
    device: str
    size_gb: int
    format: str
    is_root: bool
    shareable: bool
    read_only: bool


class Address(Struct, frozen=True):
    ip: str
    cidr: str
    gateway: str | None
    nameservers: tuple[str, ...]


class Port(Struct, frozen=True):
    id: str
    network_id: str
    mac: str
    addresses: tuple[Address, ...]


class Entry(Struct, frozen=True):
    """A disk in a host's quarantine."""

    host: str
    name: str


class Recipe(Struct, frozen=True):
    """How to make a copy."""

    image: Image | None  # None if the root disk is a volume.
    kernel_id: str | None  # Empty, as is the next, if it names no image that the project may use.
    ramdisk_id: str | None
    command_line: str | None
    name: str
    hostname: str
    project_id: str
    zone: str
    metadata: dict[str, str]
    public_keys: dict[str, str]
    user_data: str | None  # In base64.
    restore: Entry | None  # The disk comes from here, and the one it replaces is kept.


class Guest(Struct, frozen=True):
    """How a copy should be."""

    revision: int  # Rises with each order.
    driver: str
    power: Power | None  # None leaves it as it is.
    boot: int  # Rises when the guest must start afresh.
    gently: bool  # It is asked to shut down before its power is cut.
    disk: int  # Rises when the copy must be made anew.
    recipe: Recipe | None  # None once it has been: a lost disk is never replaced unasked.
    vcpus: int
    ram_mb: int
    disk_gb: int
    volumes: tuple[Volume, ...]
    ports: tuple[Port, ...]
    sabotage: str | None  # The order fails with this text.


class Standing(Struct, frozen=True):
    """The facts from which an agent decides the fate of a copy."""

    key: Key
    deleted: bool = False  # The server has a tombstone.
    owner: str | None = None
    owner_epoch: int = 0
    arriving: str | None = None  # The status of the evacuation that reserved this epoch.
    leaving: str | None = None  # The status of the newest one that started from it.
    unborn: bool = False  # It was made for a build that failed.
    guest: Guest | None = None


class Outcome(Struct, frozen=True):
    key: Key
    revision: int
    error: str | None = None
    blocked: bool = False  # The error is another guest's lock on a volume.
    halted: bool = False  # The guest shut itself down.


class Report(Struct, frozen=True):
    holds: list[Key] | None  # None between heartbeats, when only news is wanted.
    outcomes: list[Outcome]
    retired: list[Key]  # Stopped, and removed or in quarantine.
    lease_s: float  # The length of the last lease it was given, or 0.


class Answer(Struct, frozen=True):
    standings: list[Standing]
    lease_s: float  # From when the report was sent. 0 means that the host needs none.
