"""A host's agent: it compares what the host holds with what it owns, and acts on the difference.

It has no clock, socket or file of its own, so that a simulation can run it. It remembers nothing
that a restart would lose for good, and it acts only on an answer.
"""

import logging
from collections.abc import Callable
from enum import Enum

from heatproof.cloud.host.machine import GuestError, Machine, VolumeLocked
from heatproof.cloud.host.protocol import OPEN, Answer, Guest, Key, Outcome, Report, Standing

SHUTDOWN_S = 60.0  # How long a guest may take to shut down, as in Nova.
PLUG_S = 120.0  # How long it may take to accept or let go of a device.
_TURN_S = 1.0
_log = logging.getLogger(__name__)


class Fate(Enum):
    KEEP = "keep"
    QUARANTINE = "quarantine"
    REMOVE = "remove"


def fate(host: str, standing: Standing) -> Fate:
    """Only a tombstone, or proof that a copy never ran, lets it be destroyed."""
    if standing.deleted:
        return Fate.REMOVE
    if (standing.owner, standing.owner_epoch) == (host, standing.key.epoch):
        return Fate.KEEP
    if standing.arriving in OPEN:
        return Fate.KEEP
    if standing.unborn or standing.arriving in ("error", "failed"):
        return Fate.REMOVE
    return Fate.QUARANTINE if standing.key.epoch < standing.owner_epoch else Fate.KEEP


class Agent:
    def __init__(self, host: str, machine: Machine, now: Callable[[], float]) -> None:
        self._host, self._machine, self._now = host, machine, now
        self._under_way: dict[Key, tuple[Guest, float]] = {}  # And since when.
        self._settled: dict[Key, Guest] = {}
        self._outcomes: dict[Key, Outcome] = {}
        self._retired: list[Key] = []
        self._asked_at = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    @property
    def has_news(self) -> bool:
        return bool(self._outcomes or self._retired)

    def report(self, heartbeat: bool) -> Report:
        """Follow it with `obey` or `give_up`, and never use an earlier report's answer."""
        self._asked_at = self._now()
        lease = self._machine.lease()
        return Report(
            holds=self._machine.copies() if heartbeat else None,
            outcomes=list(self._outcomes.values()),
            retired=list(self._retired),
            lease_s=lease[0] if lease else 0.0,
        )

    def give_up(self) -> None:
        """No answer means no action."""
        self._under_way.clear()

    def obey(self, answer: Answer) -> None:
        self._outcomes.clear()
        self._retired.clear()
        lease_s = answer.lease_s
        self._machine.hold_lease((lease_s, self._asked_at + lease_s) if lease_s else None)
        for standing in answer.standings:
            key, guest = standing.key, standing.guest
            before = self._under_way.pop(key, None)
            if (verdict := fate(self._host, standing)) is not Fate.KEEP:
                self._retire(key, verdict)
            elif guest and not self._is_settled(key, guest):
                same_order = before and before[0].revision == guest.revision
                self._under_way[key] = guest, before[1] if before and same_order else self._now()

    def work(self) -> None:
        """Take each guest as far as it will go without waiting, until a heartbeat is at stake."""
        until = self._now() + _TURN_S
        for key, (guest, since) in list(self._under_way.items()):
            if self._now() > until:
                break
            self._under_way[key] = self._under_way.pop(key)  # The others come first next time.
            try:
                outcome = self._converge(key, guest, self._now() - since)
            except GuestError as error:
                outcome = Outcome(key, guest.revision, str(error), isinstance(error, VolumeLocked))
            if outcome:
                del self._under_way[key]
                self._outcomes[key] = outcome
                self._settled.pop(key, None)
                if not (outcome.error or outcome.halted):  # Those are told until they are heeded.
                    self._settled[key] = guest

    def _is_settled(self, key: Key, guest: Guest) -> bool:
        try:
            return self._settled.get(key) == guest and guest.power in (
                None,
                self._machine.power(key),
            )
        except GuestError:
            return False

    def _retire(self, key: Key, verdict: Fate) -> None:
        try:
            self._machine.stop(key)
            (self._machine.remove if verdict is Fate.REMOVE else self._machine.quarantine)(key)
        except GuestError as error:  # The next answer asks again.
            _log.error("%s: %s", key, error)
            return
        self._settled.pop(key, None)
        self._retired.append(key)

    def _converge(self, key: Key, guest: Guest, waited_s: float) -> Outcome | None:
        machine, done = self._machine, Outcome(key, guest.revision)
        if guest.power is None:  # It stays on or off, but never with a volume that was taken away.
            is_on = machine.disk(key) is not None and machine.power(key) != "stopped"
            return self._plug(key, guest, waited_s) if is_on else done
        if guest.sabotage:
            raise GuestError(guest.sabotage)
        disk = machine.disk(key)
        is_made = disk is not None and (guest.recipe is None or disk == guest.disk)
        is_this_boot = is_made and machine.booted(key) == guest.boot
        if (guest.power == "stopped" or not is_this_boot) and not self._stop(key, guest, waited_s):
            return None
        if not is_made and guest.recipe:
            machine.make(key, guest, guest.recipe)
        elif not is_made and guest.power != "stopped":
            raise GuestError(f"The server's disk is missing on {self._host}.")
        if guest.power == "stopped":
            return done
        if machine.power(key) == "stopped":
            if machine.booted(key) == guest.boot:
                return Outcome(key, guest.revision, halted=True)
            lease = machine.lease()
            if lease and lease[1] <= self._now():
                return None
            machine.start(key, guest)
        if machine.power(key) not in (guest.power, "stopped"):
            machine.set_paused(key, guest.power == "paused")
        return self._plug(key, guest, waited_s)

    def _plug(self, key: Key, guest: Guest, waited_s: float) -> Outcome | None:
        if self._machine.plug(key, guest):
            return Outcome(key, guest.revision)
        if waited_s > PLUG_S:
            raise GuestError("The guest did not accept or let go of a device in time.")
        return None

    def _stop(self, key: Key, guest: Guest, waited_s: float) -> bool:
        power = self._machine.power(key)
        if power == "running" and guest.gently and waited_s < SHUTDOWN_S:
            self._machine.ask_to_stop(key)
            return self._machine.power(key) == "stopped"
        if power != "stopped":
            self._machine.stop(key)
        return True
