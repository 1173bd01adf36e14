"""One seed's servers, outages, evacuations and faults."""

from collections import Counter
from itertools import pairwise
from random import Random

from tests.hosts.promises import require
from tests.hosts.world import HOSTS, START, World

TRAPS = (
    *("kill the control plane", "kill the source", "kill the destination", "revive the source"),
    *("isolate the source", "isolate the destination", "kill an agent", "freeze an agent"),
    "delete in mid-move",
)
OUTAGES = ("power cut", "unreported power cut", "isolation", "forced down but alive")
OTHERS = ("no valid host", "fail-claim", "fail-prepare", "fail-start", "bad cables", "second move")
FAULTS = (*TRAPS, *OUTAGES, *OTHERS)
SITUATIONS = ("leases", "there and back", "parallel moves", "a failed move")
_ACTIONS = (
    *({"os-stop": None}, {"os-start": None}, {"pause": None}, {"unpause": None}),
    {"os-resetState": {"state": "error"}},
    *({"reboot": {"type": "SOFT"}}, {"reboot": {"type": "HARD"}}, {"resize": {"flavorRef": "2"}}),
    *({"confirmResize": None}, {"revertResize": None}, "rebuild", "attach", "detach", "halt"),
)


class Story:
    def __init__(self, seed, trace=None):
        self.random = Random(f"{seed} story")
        self.world = World(seed, trace)
        self.happened = Counter()
        self.servers = []
        self._destination = None

    def tell(self):
        world, random = self.world, self.random
        self._furnish()
        source = random.choice(HOSTS)
        for _ in range(random.randint(1, 3)):
            source = self._outage(source)
        self._heal()
        self._take_stock()
        for row in world.rows("servers"):  # Whatever went wrong, a hard reboot must work.
            if row["vm_state"] == "error" and row["launched_at"]:
                self._act(row["id"], {"reboot": {"type": "HARD"}})
        self._settle()
        broken = [
            r["fault"] for r in world.rows("servers") if r["vm_state"] == "error" and r["host"]
        ]
        require(not broken, f"a hard reboot did not bring a server back: {broken}")
        return self

    def _furnish(self):
        world, random = self.world, self.random
        settings = {"host_timeout_s": 6, "lease_s": random.choice((0, 5))}
        self._count("leases", settings["lease_s"])
        world.ask("PATCH", "/settings", {"settings": settings}, "control")
        group = {"server_group": {"name": "apart", "policy": "anti-affinity"}}
        hints = {"group": world.call("compute", "POST", "/os-server-groups", group)["id"]}
        root = {"source_type": "image", "destination_type": "volume", "volume_size": 1}
        root |= {"uuid": world.image, "boot_index": 0}
        self._spare = world.volume()
        for number in range(random.randint(4, 7)):
            fields = {"networks": [{"uuid": world.network}] if number == 0 else "none"}
            if random.random() < 0.4:
                fields |= {"imageRef": "", "block_device_mapping_v2": [root]}
            self.servers.append(world.boot(hints if number < 2 else None, **fields))
        world.run(0.5)
        delay = {"delay_s": random.choice((0, 0, 0.5, 3))}
        world.ask("PATCH", "/settings", {"settings": delay}, "control")
        world.run(2)

    def _count(self, what, condition=True):
        if condition:
            self.world.say("==", what)
            self.happened[what] += 1
        return condition

    def _on(self, host):
        return [row["id"] for row in self.world.rows("servers") if row["host"] == host]

    def _service(self, host, **changes):
        service_id = self.world.cloud.tables["hosts"][host]["service_id"]
        return self.world.ask("PUT", f"/os-services/{service_id}", changes)

    def _act(self, server_id, action):
        return self.world.ask("POST", f"/servers/{server_id}/action", action)

    def _use(self):
        """Something that a user does, whatever state the server is in."""
        world, server_id = self.world, self.random.choice(self.servers)
        action, path = self.random.choice(_ACTIONS), f"/servers/{server_id}/os-volume_attachments"
        if action == "attach":
            world.ask("POST", path, {"volumeAttachment": {"volumeId": self._spare}})
        elif action == "detach":
            for row in world.rows("volume_attachments"):
                if row["volume_id"] == self._spare:
                    path = f"/servers/{row['server_id']}/os-volume_attachments/{self._spare}"
                    world.ask("DELETE", path)
        elif action == "halt":
            for machine in world.machines.values():
                for copy in machine.running():
                    if copy.key.server_id == server_id and copy.power == "running":
                        copy.stops_at = world.now
        elif action == "rebuild":
            if self._act(server_id, {"rebuild": {"imageRef": world.image}}) in (202, None):
                world.judge.rebuilds[server_id] += 1
        else:
            self._act(server_id, action)

    def _outage(self, source):
        """A host fails and is evacuated. Returns the host to fail next."""
        world, random = self.world, self.random
        for _ in range(random.randint(0, 3)):
            world.after(random.uniform(0, 8), self._use)
        self._use()
        world.run(random.choice((0, 0.021, 0.03, 1)))
        self._count(how := random.choice(OUTAGES))
        if how.endswith("power cut"):
            world.kill_host(source, known=how == "power cut")
        elif how == "isolation":
            world.isolated.add(source)
        if how == "forced down but alive" or random.random() < 0.6:
            self._service(source, forced_down=True)
        else:
            world.run(8)
        others = [name for name in HOSTS if name != source]
        if self._count("no valid host", random.random() < 0.12):
            for name in others:
                self._service(name, status="disabled")
        for kind in ("fail-claim", "fail-prepare", "fail-start"):
            if self._count(kind, random.random() < 0.1):
                world.ask("POST", "/faults", {"fault": {"kind": kind}}, "control")
        world.noise = 0.3 * self._count("bad cables", random.random() < 0.3)
        target = self._evacuate(source, others)
        world.run(random.choice((0.5, 4, 8)))
        world.noise = 0
        for name in others:
            self._service(name, status="enabled")
        if random.random() < 0.8:
            self._revive(source)
            world.run(random.choice((0.1, 2.5)))
            self._service(source, forced_down=False)
        self._destination = source
        return target

    def _evacuate(self, source, others):
        world, random = self.world, self.random
        target = self._destination if self._destination in others else random.choice(others)
        moving = self._on(source)
        for _ in range(random.randint(1, 2) * bool(moving)):
            steps = random.randrange(random.choice((8, 20, 50)))
            kind, server_id = random.choice(TRAPS), random.choice(moving)
            world.traps.append(
                [steps, lambda k=kind, s=server_id: self._spring(k, source, target, s)]
            )
        for server_id in moving:
            for attempt in range(1 + self._count("second move", random.random() < 0.12)):
                named = {"host": target} if not attempt and random.random() < 0.5 else {}
                world.version = random.choice(("2.94", "2.94", "2.95"))
                self._act(server_id, {"evacuate": named})
                world.run(random.choice((0, 0, 0.02, 0.05, 1)))
        return target

    def _spring(self, kind, source, target, server_id):
        world, random = self.world, self.random
        self._count(kind)
        heading = [
            r["destination"] for r in world.rows("migrations") if r["server_id"] == server_id
        ]
        host = source if "source" in kind else (heading and heading[-1]) or target
        host = random.choice(HOSTS) if "agent" in kind else host
        lasts_s = random.choice((0.1, 1, 4, 10))
        if kind == "kill the control plane":
            world.kill_control()
            world.after(lasts_s, world.start_control)
        elif kind.startswith("kill the"):
            world.kill_host(host, known=random.random() < 0.5)
            world.after(lasts_s, world.start_host, host)
        elif kind.startswith("isolate"):
            world.isolated.add(host)
            world.after(lasts_s, world.isolated.discard, host)
        elif kind == "revive the source":
            world.after(0, self._revive, source)
        elif kind == "kill an agent":
            world.kill_agent(host)
            world.after(lasts_s, world.start_agent, host)
        elif kind == "freeze an agent":
            world.frozen_until[host] = world.now + lasts_s
        else:
            world.judge.doomed.add(server_id)
            world.after(0, world.ask, "DELETE", f"/servers/{server_id}")

    def _revive(self, host):
        self.world.isolated.discard(host)
        self.world.start_host(host)

    def _heal(self):
        world = self.world
        world.traps.clear()
        world.say("== faults stop")
        world.start_control()
        world.ask("DELETE", "/faults", service="control")
        for host in HOSTS:
            self._revive(host)
        world.run(8)  # For what the users have yet to do.
        self._settle()
        for host in HOSTS:
            require(self._service(host, forced_down=False) == 200, f"{host} cannot be forced up")

    def _settle(self):
        self.world.run(90, self.world.judge.is_at_rest)
        self.world.run(2.5)  # One more heartbeat.
        self.world.run(90, self.world.judge.is_at_rest)
        self.world.judge.at_the_end()

    def _take_stock(self):
        moves = [row for row in self.world.rows("migrations") if row["type"] == "evacuation"]
        done = [row for row in moves if row["status"] == "completed"]
        self.moves, self.completed = len(moves), len(done)
        self._count("a failed move", len(done) < len(moves))
        self._count(
            "parallel moves", any(a["updated_at"] >= b["created_at"] for a, b in pairwise(moves))
        )
        routes = {(row["server_id"], row["source"], row["destination"]) for row in done}
        self._count("there and back", any((id, b, a) in routes for id, a, b in routes))
        self.faults = sum(self.happened[kind] for kind in FAULTS)
        self.seconds = self.world.now - START
