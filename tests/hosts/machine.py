"""A host's disks and guests in memory. It tells the judge of everything that is done to them."""

from dataclasses import dataclass, field

from heatproof.cloud.host.machine import VolumeLocked


@dataclass(eq=False)
class Copy:
    key: tuple
    disk: int
    is_local: bool  # It has a disk of its own.
    has_run: bool = False
    power: str = "stopped"
    booted: int | None = None
    volumes: list = field(default_factory=list)
    stops_at: float | None = None  # When it will have shut itself down.


class Machine:
    def __init__(self, name, world):
        self.name, self._world = name, world
        self.held, self.shelved = {}, []
        self._lease = None

    def _step(self, what, key):
        """A kill may strike here, before the call takes effect."""
        self._world.step(self.name, what, key)

    def copies(self):
        return sorted(self.held)

    def disk(self, key):
        return self.held[key].disk if key in self.held else None

    def booted(self, key):
        return self.held[key].booted if key in self.held else None

    def make(self, key, guest, recipe):
        self._step("make", key)
        self.remove(key)
        self.held[key] = Copy(key, guest.disk, recipe.image is not None)
        self._step("made", key)

    def remove(self, key):
        if key in self.held:
            self._step("remove", key)
            self._world.judge.removes(self.name, self.held.pop(key))

    def quarantine(self, key):
        if key in self.held:
            self._step("quarantine", key)
            self._world.judge.shelves(self.name, self.held[key])
            self.shelved.append(self.held.pop(key))

    def power(self, key):
        copy = self.held.get(key)
        if copy and copy.stops_at is not None and copy.stops_at <= self._world.now:
            copy.power, copy.volumes, copy.stops_at = "stopped", [], None
        return copy.power if copy else "stopped"

    def running(self):
        return [copy for key, copy in self.held.items() if self.power(key) != "stopped"]

    def start(self, key, guest):
        self._step("start", key)
        copy = self.held[key]
        self._world.judge.starts(self.name, copy)
        self._take_volumes(copy, guest)
        copy.power, copy.has_run = "running", True
        self._step("started", key)
        copy.booted = guest.boot

    def plug(self, key, guest):
        if self.held[key].volumes != [volume.id for volume in guest.volumes]:
            self._step("plug", key)
            self._take_volumes(self.held[key], guest)
        return True

    def _take_volumes(self, copy, guest):
        wanted = [volume.id for volume in guest.volumes]
        for machine in self._world.machines.values():
            for other in machine.running():
                if other is not copy and (shared := [v for v in wanted if v in other.volumes]):
                    self._world.judge.meets_lock(copy, machine.name, other)
                    raise VolumeLocked(shared[0])
        copy.volumes = wanted

    def set_paused(self, key, paused):
        self.held[key].power = "paused" if paused else "running"

    def ask_to_stop(self, key):
        if self.held[key].stops_at is None:
            self.held[key].stops_at = self._world.now + self._world.random.choice((0, 0, 0.3, 2))

    def stop(self, key):
        if key in self.held:
            self._step("stop", key)
            self._cut(self.held[key])

    def cut_power(self):
        for copy in self.running():
            self._cut(copy)

    def _cut(self, copy):
        copy.power, copy.booted, copy.volumes, copy.stops_at = "stopped", None, [], None

    def lease(self):
        return self._lease

    def hold_lease(self, lease):
        self._lease = lease
