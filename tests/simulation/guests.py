"""Gives a world an address and a stack domain, and plays its guests."""

from heatproof.model.messages import Signal
from heatproof.resources.heat.wait_conditions import Handle
from heatproof.rig.bench import give_site
from tests.engine.kit import ref, resource


def heat(kind, **properties):
    return resource(f"OS::Heat::{kind}", **properties)


def waiting(count=1, timeout=600, **handle):
    condition = heat("WaitCondition", handle=ref("handle"), count=count, timeout=timeout)
    return {"handle": heat("WaitConditionHandle", **handle), "wait": condition}


def answer_everything(world):
    """Closes each open deployment, and sees that each handle has two signals."""
    for row in (row for row in world.ledger() if row.alive):
        kind, details = world.catalogue[row.type], None
        if row.data.get("run", {}).get("status") == "IN_PROGRESS":
            details = {"deploy_status_code": 0}
        elif isinstance(kind, Handle) and row.id and (n := len(row.data.get("signals", ()))) < 2:
            details = dict(zip(kind.fields, (str(n), "SUCCESS", "done", n), strict=True))
        if details:
            world.store.post(world.stack.id, Signal(row.key, world.clock.now(), details))


class Guests:
    def __init__(self, world):
        self.world, self.applied = world, []
        give_site(world)
        self._at_first = {kind: set(self._table(kind)) for kind in ("users", "projects")}

    def _table(self, kind):
        return {row["id"]: row for row in self.world.cloud.tables[kind].values()}

    def made(self, kind):
        """The ids of Keystone's "users" or "projects" that were not there at first."""
        return set(self._table(kind)) - self._at_first[kind]

    def row(self, name):
        rows = [r for r in self.world.ledger() if r.resource == name and r.alive and not r.owner]
        return rows[-1] if rows else None

    def signal(self, name, details=None):
        self._post(self.row(name), details)

    def _post(self, row, details):
        world = self.world
        world.store.post(world.stack.id, Signal(row.key, world.clock.now(), details))

    def signal_in(self, delay_s, name, details=None):
        self.world.clock.after(delay_s, self.signal, name, details)

    def run_agents(self, for_s=60, answer=lambda inputs: {}):
        """They poll each second, and apply each config once. `applied` has its inputs."""
        for second in range(1, for_s):
            self.world.clock.after(second, self._poll, answer)

    def _poll(self, answer):
        for row in self.world.ledger():
            config = row.alive and row.data.get("run", {}).get("config")
            if config and config["id"] not in [each["id"] for each in self.applied]:
                inputs = {each["name"]: each["value"] for each in config["inputs"]}
                self.applied.append(inputs | {"id": config["id"], "config": config["config"]})
                self._post(row, answer(inputs))

    def actions(self):
        return [each["deploy_action"] for each in self.applied]
