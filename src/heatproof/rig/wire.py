"""The network between the processes and the cloud. What was sent lands, sender or no sender."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING

from heatproof.cloud.web import REPLY_AFTER, Response
from heatproof.openstack.transport import HttpResponse, NoReply

if TYPE_CHECKING:
    from heatproof.rig.process import Process
    from heatproof.rig.world import World

Replying = asyncio.Future[HttpResponse]
BASE_URL = "http://cloud.test"
MISHAPS = (
    *("lost request", "lost reply", "late request", "doubled request"),
    *("5xx before", "5xx after"),
)


@dataclass(eq=False)
class Call:
    """One request. Set `mishap` before it leaves, to one of `MISHAPS`."""

    process: "Process"
    method: str
    path: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes | None
    is_write: bool
    mishap: str | None = None
    status: int | None = None  # What the cloud answered, whether or not anyone heard.
    landed_at: float | None = None
    late: bool = False  # It landed after its sender had been given up on, or had given up.

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class Wire:
    def __init__(self, world: "World", random: Random) -> None:
        self._world, self._clock, self._random = world, world.clock, random
        self.writes: list[Call] = []
        self.requests = 0
        self.paths: dict[str, None] = {}  # All that have been asked for.

    def _latency_s(self) -> float:
        return 0.002 + 0.05 * self._random.random() ** 3

    async def send(
        self,
        process: "Process",
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout_s: float,
    ) -> HttpResponse:
        process.check_alive()
        path = url.removeprefix(BASE_URL)
        changes = method != "GET" or "associate?" in path  # Cinder's QoS specs.
        is_write = changes and not path.startswith("/identity/v3/auth")
        call = Call(process, method, path, headers, body, is_write)
        self.requests += 1
        self.paths[path] = None
        if is_write:
            self.writes.append(call)
        self._world.reach("write" if is_write else "read", process, call)
        if process.loop.held is not None:  # Frozen between the check of its lease and the send.
            call.late = True
            await asyncio.sleep(0)
        reply: Replying = process.loop.create_future()
        if call.mishap:
            self._spoil(call, reply, timeout_s)
        else:
            self._clock.after(self._latency_s(), self._serve, call, reply)
        process.check_alive()
        return await reply

    def _serve(self, call: Call, reply: Replying) -> None:
        response = self._land(call)
        wait_s = self._latency_s() + float(response.headers.get(REPLY_AFTER, 0))
        self._clock.after(wait_s, _settle, reply, response)

    def _land(self, call: Call) -> HttpResponse:
        fake = self._world.fakes.answer(call.method, call.path, call.body)
        response = _sent(
            fake or self._world.cloud.handle(call.method, call.path, call.headers, call.body)
        )
        call.status, call.landed_at = response.status, self._clock.time
        if self._world.trace and (call.is_write or self._world.trace_reads):
            sent = (call.body or b"").decode(errors="replace")
            answer = response.body.decode(errors="replace")[: 400 if response.status >= 400 else 70]
            how = " (late)" if call.late else ""
            self._world.say(f"{call.process.name}{how} {call} {sent} -> {response.status} {answer}")
        return response

    def _spoil(self, call: Call, reply: Replying, timeout_s: float) -> None:
        """The sender never learns the outcome, or it could not be expected to look for a twin."""
        random, clock, mishap = self._random, self._clock, call.mishap or ""
        landings = {"lost request": 0, "5xx before": 0, "doubled request": 2}.get(mishap, 1)
        call.late = call.late or mishap == "late request"
        wait_s = 0.0
        for _ in range(landings):
            wait_s += self._latency_s()
            lag_s = random.uniform(0.5, timeout_s) if mishap == "late request" else wait_s
            clock.after(lag_s, self._land, call)
        wait_s += self._latency_s()
        if mishap.startswith("5xx") or (not mishap.startswith("lost") and random.random() < 0.5):
            status = random.choice((500, 502, 503, 504))
            error = self._world.cloud.refuse(call.path, status, "Something went wrong on the way.")
            clock.after(wait_s, _settle, reply, _sent(error))
        elif random.random() < 0.25:
            clock.after(timeout_s, _settle, reply, NoReply("no reply in time"))
        else:
            clock.after(wait_s, _settle, reply, NoReply("the connection was reset"))


def _sent(response: Response) -> HttpResponse:
    status, headers, body = response
    return HttpResponse(status, headers, body if isinstance(body, bytes) else body.read_bytes())


def _settle(reply: Replying, result: HttpResponse | NoReply) -> None:
    if reply.done():
        return
    if isinstance(result, NoReply):
        reply.set_exception(result)
    else:
        reply.set_result(result)
