"""The engine's changes to the ledger, gathered so that many share one commit."""

from collections.abc import Sequence

from msgspec.structs import replace

from heatproof.engine.redaction import Redactor
from heatproof.engine.setting import Setting
from heatproof.model.objects import Object
from heatproof.model.stacks import Event, Stack
from heatproof.plan.facts import Facts
from heatproof.plan.removal import with_status
from heatproof.store.store import LEASE_S, Changes, Lease

_MARK_ALPHABET = "abcdefghijklmnopqrstuvwxyz234567"


class Journal:
    def __init__(self, setting: Setting, lease: Lease) -> None:
        self._setting, self._lease = setting, lease
        self.stack = setting.store.stack(lease.stack_id)
        self.facts = Facts(setting.catalogue, setting.store.objects(lease.stack_id))
        self.redact = Redactor()
        self._mail = 0
        self.has_mail = False
        self.changed_at = setting.now()
        self._changes = Changes()
        rows = self.facts.objects.values()
        self._serial = max((row.serial for row in rows), default=0)
        self._doubt_until = max((row.doubt_until for row in rows), default=0.0)
        for row in rows:
            self.redact.learn_row(setting.catalogue[row.type], row)

    def reserve(self, blank: Object) -> Object:
        kind, random = self._setting.catalogue[blank.type], self._setting.random
        mark = "".join(random.choices(_MARK_ALPHABET, k=12))
        part = [kind.collection.noun] if blank.owner and kind.collection else []
        name = "-".join([self.stack.name, *blank.resource.split("/"), *part, mark])
        if len(name) > kind.name_limit:  # Shortened as Heat does, which keeps the mark.
            name = f"{name[:2]}-{name[3 - kind.name_limit :]}"
        self._serial += 1
        generated = {} if blank.external else kind.generate(blank.properties, random)
        row = replace(
            blank,
            key=mark,
            mark=blank.mark or mark,
            serial=self._serial,
            default_name=blank.default_name or name,
            data=generated | blank.data,
            created_at=self.facts.now,
        )
        self.put(row)
        return row

    def put(self, row: Object, note: str | None = None) -> None:
        old = self.facts.objects.get(row.key)
        if old is None or old.properties is not row.properties:
            self.redact.learn_row(self._setting.catalogue[row.type], row)
        moved_on = row.status != (old.status if old else "INIT_COMPLETE")
        if moved_on and row.reason:
            row = replace(row, reason=self.redact(row.reason))
        if (aliases := self._setting.catalogue[row.type].aliases(row)) != row.aliases:
            row = replace(row, aliases=aliases)
            self._changes.aliased.append(row)
        self.facts.put(row)
        self._changes.rows[row.key] = row
        self._doubt_until = max(self._doubt_until, row.doubt_until)
        if moved_on and not row.owner and not row.surplus:
            if row.status.endswith("IN_PROGRESS") and (ancestors := row.ancestors):
                self._involve(ancestors[-1])
            self.tell(row.resource, row.status, row.reason, row)
        if note:
            self.tell(row.resource, "DELETE_IN_PROGRESS" if row.surplus else row.status, note, row)

    def _involve(self, path: str) -> None:
        """A nested stack or group is in progress when anything in it is."""
        operation = self.stack.operation
        is_ours = operation.running and operation.action.has_goal and operation.covers(path)
        for outer in self.facts.rows(("resource", path)):
            if outer.alive and not outer.status.endswith("IN_PROGRESS") and is_ours:
                action = "DELETE" if operation.committed and not outer.committed else "UPDATE"
                self.put(
                    replace(with_status(outer, f"{action}_IN_PROGRESS", self.facts.now), built_in=0)
                )

    def consume(self, message_number: int, events: Sequence[Event] = ()) -> None:
        self._changes.consumed.append(message_number)
        self._changes.events += events

    def tell(self, resource: str, status: str, reason: str, row: Object | None = None) -> None:
        self._changes.events.append(self.event(resource, status, reason, row))

    def event(
        self, resource: str | None, status: str, reason: str, row: Object | None = None
    ) -> Event:
        id = self._setting.catalogue[row.type].physical_id(row) if row else None
        return Event(
            at=self._setting.now(), operation=self.stack.operation.number, resource=resource,
            status=status, reason=self.redact(reason),
            physical_id=self.redact.value(id) if row and row.secret else id,
        )  # fmt: skip

    def flush(self) -> None:
        """Commits what has gathered, and keeps the lease alive."""
        if self._changes:
            self.changed_at = self._setting.now()
        if self._changes or self._setting.now() > self._lease.until - LEASE_S * 2 / 3:
            self._setting.store.save(self._lease, self._changes, self._doubt_until)
            self._changes = Changes()

    @property
    def renew_at(self) -> float:
        return self._lease.until - LEASE_S / 2

    def check_lease(self) -> None:
        """The last thing before a request goes out, since the cloud cannot check an epoch."""
        if self._setting.now() > self._lease.until - LEASE_S / 3:
            self.flush()

    def change_stack(self, new: Stack, changes: Changes) -> bool:
        """All or nothing. It is nothing if a cancel or a new goal has come in meanwhile."""
        self.flush()
        changed = self._setting.store.save(
            self._lease, changes, self._doubt_until, (self.stack, new)
        )
        if changed:
            self.stack = changed
            for row in changes.rows.values():
                self.facts.put(row)
        return changed is not None

    def reload_stack(self) -> bool:
        store = self._setting.store
        revision, mail = store.news(self.stack.id)
        self.has_mail, self._mail = self.has_mail or mail != self._mail, mail
        if revision == self.stack.revision:
            return False
        self.stack = store.stack(self.stack.id)
        return True
