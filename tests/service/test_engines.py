"""Three engines on PostgreSQL, under fire: `make test-engines`.

HEATPROOF_TEST_STACKS sets the number of stacks, and HEATPROOF_TEST_SEED the order of the faults.
"""

import http.client
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from threading import Event

import pytest

from tests.engine.kit import hot, resource, server
from tests.service.kit import ENDLESS, holders, trusts_of
from tests.support import wait_for
from tests.support.service import Heat

pytestmark = [pytest.mark.exhaustive, pytest.mark.local]
STACKS = int(os.environ.get("HEATPROOF_TEST_STACKS", 200))
SEED = int(os.environ.get("HEATPROOF_TEST_SEED", 1))
PROJECTS = 4
FIRST = hot({"net": resource("Net"), "server": server(user_data="one")})
SECOND = hot({"volume": resource("Volume", size=1), "server": server(user_data="two")})


@pytest.fixture
def tell(capsys):
    def tell(line):
        with capsys.disabled():
            print(f"\n{line}", end="", flush=True)

    return tell


class Fleet:
    """Each engine has a state folder of its own, as if on a machine of its own."""

    def __init__(self, serve, postgres):
        self.postgres, self.url, self.random = postgres, postgres.new_database(), Random(SEED)
        self.faults, self._ahead_s = Counter(), 0
        self.pass_time(0)
        self.engines = [serve("--db", self.url, machine=name, wait=False) for name in "abc"]
        for engine in self.engines:
            engine.wait_until_ready()
        self.healthy = list(self.engines)

    def pass_time(self, seconds):
        self._ahead_s += seconds
        self.postgres.set_clock(self.url, self._ahead_s)

    def ask(self, project, method, path, body=None):
        """As a client behind a load balancer: again, until there is an answer."""

        def attempt():
            with suppress(OSError, http.client.HTTPException):
                engine = Random().choice(list(self.healthy))
                reply = Heat(engine, project.api).request(method, path, body)
                return reply.status not in (429, 503) and reply

        return wait_for(attempt, f"an answer to {method} {path}")

    @contextmanager
    def under_fire(self):
        """Two gunners, so that faults overlap. Each starts with a fault of its own kind."""
        calm = Event()

        def fire(random, faults):
            first = list(faults)
            while not calm.wait(random.uniform(1, 4)):
                fault = first.pop(0) if first else random.choice(faults)
                self.faults[fault.__name__] += 1
                fault(random)

        with ThreadPoolExecutor(2) as pool:
            gunners = [
                pool.submit(fire, Random(self.random.random()), faults)
                for faults in ((self.kill, self.restart_database, self.kill), (self.freeze,))
            ]
            try:
                yield
            finally:
                calm.set()
            for gunner in gunners:
                gunner.result()

    @contextmanager
    def _victim(self, random):
        self.healthy.remove(engine := random.choice(self.healthy))
        yield engine
        self.healthy.append(engine)

    def kill(self, random):
        with self._victim(random) as engine:
            engine.kill()
            time.sleep(random.choice([0, 0, 12]))
            engine.start()

    def freeze(self, random):
        with self._victim(random) as engine:
            engine.process.send_signal(signal.SIGSTOP)
            time.sleep(random.choice([2, 14, 14]))
            engine.process.send_signal(signal.SIGCONT)

    def restart_database(self, random):
        with self.postgres.stopped():
            time.sleep(random.uniform(0, 3))

    def wait_for_all(self, projects, status):
        """It is patient for as long as stacks go on ending."""

        def unfinished():
            time.sleep(1)
            lists = (self.ask(each, "GET", "/stacks?show_deleted=true") for each in projects)
            stacks = [stack for reply in lists for stack in reply.json["stacks"]]
            assert len(stacks) == STACKS
            for stack in stacks:
                assert stack["stack_status"] in (
                    status,
                    status.replace("COMPLETE", "IN_PROGRESS"),
                ), stack
            return sum(stack["stack_status"] != status for stack in stacks)

        left = STACKS
        while left:
            [left] = wait_for(lambda was=left: (now := unfinished()) < was and [now], status)


def test_every_accepted_request_finishes_and_nothing_leaks_or_doubles(
    serve, postgres, new_project, tell
):
    fleet, projects = Fleet(serve, postgres), [new_project() for _ in range(PROJECTS)]
    before, paths = [project.inventory() for project in projects], {}
    each = STACKS // PROJECTS

    def create(project, n):
        reply = fleet.ask(project, "POST", "/stacks", {"stack_name": f"s{n}", "template": FIRST})
        assert reply.status in (201, 409), reply.text  # An earlier try was stored after all.
        [stack] = fleet.ask(project, "GET", f"/stacks?name=s{n}").json["stacks"]
        paths[n] = f"/stacks/s{n}/{stack['id']}"

    def update(project, n):
        assert fleet.ask(project, "PUT", paths[n], {"template": SECOND}).status == 202

    def delete(project, n):
        assert fleet.ask(project, "DELETE", paths[n]).status in (204, 404)

    def held():
        time.sleep(1)
        return [
            Counter((project.inventory() - was).counts(), trust=len(trusts_of(project)))
            for project, was in zip(projects, before, strict=True)
        ]

    # What a lost reply has left is swept within five minutes. Its trust stays for the hour.
    for ask, sweep_s, kinds in (
        (create, 310, "server port network trust"),
        (update, 310, "server port volume trust"),
        (delete, 3700, ""),
    ):
        started = time.monotonic()
        with fleet.under_fire(), ThreadPoolExecutor(8) as clients:
            list(clients.map(ask, projects * each, range(STACKS)))
            fleet.wait_for_all(projects, f"{ask.__name__.upper()}_COMPLETE")
        took_s, at_the_end = time.monotonic() - started, sum(held(), Counter())
        tell(f"{ask.__name__}: {took_s:.0f} s; before the sweep: {dict(at_the_end)}")
        fleet.pass_time(sweep_s)
        wanted = [Counter(kinds.split() * each)] * PROJECTS
        with suppress(AssertionError):
            wait_for(lambda wanted=wanted: held() == wanted, "the sweep")
        assert held() == wanted
    assert [each.inventory().exact() for each in projects] == [each.exact() for each in before]
    lines = [each.stderr for engine in fleet.engines for each in engine.cli.processes]
    takeovers = sum(text.count("taking over") for text in lines)
    tell(f"{STACKS} stacks; faults: {dict(fleet.faults)}; expired leases taken: {takeovers}")
    assert len(fleet.faults) == 3


def test_a_stack_is_taken_over_however_its_engine_goes(serve, postgres, new_project, tell):
    """The times are printed, and are no condition."""
    fleet = Fleet(serve, postgres)
    project = new_project(furnished=False)
    Heat(fleet.engines[0], project.api).create(ENDLESS, until=None)

    def holder():
        return holders(postgres, fleet.url).get("s")

    def measure(what, fault):
        pid, epoch = wait_for(holder, "an engine")
        [engine] = [each for each in fleet.engines if each.process.pid == pid]
        fault(engine)
        started = time.monotonic()
        wait_for(lambda: (holder() or (0, 0))[1] > epoch, "the next engine")
        tell(f"{what}: {time.monotonic() - started:.1f} s")
        return engine

    def restart(engine):
        engine.kill()
        engine.start()

    measure("SIGTERM", lambda engine: engine.process.send_signal(signal.SIGTERM)).start()
    measure("SIGKILL, on another machine", lambda engine: engine.kill())
    measure("SIGSTOP", lambda engine: engine.process.send_signal(signal.SIGSTOP)).kill()
    last = measure("SIGKILL, once the same machine serves again", restart)
    assert holder()[0] == last.process.pid
    assert not [line for line in last.log if "taking over" in line["message"]]
