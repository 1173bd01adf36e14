"""What must hold, judged by what the hosts hold and run."""

from collections import Counter

from heatproof.cloud.host.protocol import SHORTEST_SILENCE_S


class Broken(BaseException):
    """Not an `Exception`, so that nothing on the way can swallow it."""


def require(holds, message):
    if not holds:
        raise Broken(message)


class Judge:
    def __init__(self, world):
        self._world = world
        self.doomed = set()  # Servers that a user has asked to delete.
        self.rebuilds = Counter()  # How many disks of each server a user has given up.
        self.maligned = set()  # Copies that ran while the operator's word was that they did not.

    def _tables(self):
        return self._world.cloud.tables

    def watch(self):
        state = self._world.cloud._state
        for name, machine in self._world.machines.items():
            is_silent = self._world.now - state.contacts[name].heard > SHORTEST_SILENCE_S
            if state.hosts[name]["forced_down"] and is_silent and not machine.lease():
                self.maligned.update(machine.held.values())

    def removes(self, host, copy):
        server_id = copy.key.server_id
        require(copy.power == "stopped", f"{host} removed {copy.key} under its guest")
        if copy.has_run and copy.is_local and server_id not in self.doomed:
            require(self.rebuilds[server_id], f"{host} destroyed the only copy of {copy.key}")
            self.rebuilds[server_id] -= 1

    def shelves(self, host, copy):
        server = self._tables()["servers"].get(copy.key.server_id)
        require(copy.power == "stopped", f"{host} quarantined {copy.key} under its guest")
        is_owner = server and (server["host"], server["epoch"]) == (host, copy.key.epoch)
        require(not is_owner, f"{host} quarantined {copy.key}, which it owns")

    def starts(self, host, copy):
        for name, machine in self._world.machines.items():
            for other in machine.running():
                if other.key.server_id == copy.key.server_id:
                    excused = {copy, other} & self.maligned
                    require(excused, f"{host} started {copy.key} while {name} ran {other.key}")

    def meets_lock(self, copy, host, other):
        """The lock is the last defence. Only a false word or a forgotten server may need it."""
        excused = {copy, other} & self.maligned or {copy.key[0], other.key[0]} & self.doomed
        require(excused, f"{copy.key} would write to a volume beside {other.key} on {host}")

    def is_at_rest(self):
        tables = self._tables()
        return not (
            tables["jobs"]
            or tables["strays"]
            or any(row["task_state"] for row in tables["servers"].values())
            or any(row["status"] in _UNDER_WAY for row in tables["migrations"].values())
        )

    def at_the_end(self):
        tables = self._tables()
        unfinished = [row for row in tables["migrations"].values() if row["status"] in _UNDER_WAY]
        require(not unfinished, f"migrations are left open: {unfinished}")
        stuck = [(row["id"], row["task_state"]) for row in tables["servers"].values()]
        require(self.is_at_rest(), f"it did not settle: {stuck} {list(tables['jobs'].values())}")
        self._check_copies(tables)
        self._check_allocations(tables)
        self._check_links(tables)

    def _check_copies(self, tables):
        machines = self._world.machines
        held = {(name, *key) for name, machine in machines.items() for key in machine.held}
        servers = [row for row in tables["servers"].values() if row["host"]]
        owned = {(row["host"], row["id"], row["epoch"]) for row in servers}
        require(held == owned, f"held but not owned: {held - owned}; missing: {owned - held}")
        for row in servers:
            power = machines[row["host"]].power((row["id"], row["epoch"]))
            wanted = _POWER.get(row["vm_state"], power)
            require(power == wanted, f"{row['id']} is {row['vm_state']} and its guest is {power}")
        for group in tables["server_groups"].values():
            places = [row["host"] for row in servers if row["group_id"] == group["id"]]
            require(len(set(places)) == len(places), f"anti-affinity is broken: {places}")

    def _check_allocations(self, tables):
        def amounts(row, flavor):
            sizes = {"VCPU": flavor["vcpus"], "MEMORY_MB": flavor["ram"], "DISK_GB": flavor["disk"]}
            if not row["image_id"]:
                del sizes["DISK_GB"]
            return {tables["hosts"][row["host"]]["provider_id"]: sizes}

        servers = tables["servers"]
        real = {id: amounts(row, row["flavor"]) for id, row in servers.items() if row["host"]}
        for row in tables["migrations"].values():
            if row["status"] == "finished":  # A resize that waits to be confirmed.
                old = tables["flavors"][row["old_flavor_id"]]
                real[row["id"]] = amounts(servers[row["server_id"]], old)
        recorded = {id: row["resources"] for id, row in tables["allocations"].items()}
        wrong = sorted(id for id in real | recorded if real.get(id) != recorded.get(id))
        require(not wrong, f"allocations differ from reality: {wrong}")
        for id, provider in tables["resource_providers"].items():
            used = sum((Counter(each.get(id, {})) for each in real.values()), Counter())
            require(+Counter(provider["used"]) == used, f"the usage of {provider['name']} is off")

    def _check_links(self, tables):
        servers = tables["servers"]
        for port in tables["ports"].values():
            if port["device_owner"].startswith("compute:"):
                host = servers.get(port["device_id"], {}).get("host")
                require(port["binding:host_id"] == host, f"port {port['id']} is bound elsewhere")
        attached = [a for a in tables["volume_attachments"].values() if a["status"] != "detached"]
        for id, volume in tables["volumes"].items():
            wanted = "in-use" if any(row["volume_id"] == id for row in attached) else "available"
            require(volume["status"] == wanted, f"volume {id} is {volume['status']}")
        for machine in self._world.machines.values():
            for copy in machine.running():
                wanted = [a["volume_id"] for a in attached if a["server_id"] == copy.key.server_id]
                require(sorted(copy.volumes) == sorted(wanted), f"{copy.key} has other volumes")


_UNDER_WAY = ("accepted", "pre-migrating", "migrating", "done")
_POWER = {"active": "running", "stopped": "stopped", "paused": "paused"}
