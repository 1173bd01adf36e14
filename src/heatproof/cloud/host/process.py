"""The agent as a process: it carries reports and answers over HTTP, and keeps the time."""

import http.client
import json
import os
import sys
import time
from pathlib import Path

import msgspec

from heatproof.cloud.host import clock, layout, power
from heatproof.cloud.host.agent import Agent
from heatproof.cloud.host.folders import FolderMachine
from heatproof.cloud.host.protocol import HEARTBEAT_S, Answer, Report

_TIMEOUT_S = 10.0
_RETRY_S = 0.25
_POLL_S = 0.1  # While a guest is being waited for.


class NoAnswer(Exception):
    pass


class Cable:
    def __init__(self, host: layout.Host) -> None:
        self._host = host
        self._connection: http.client.HTTPConnection | None = None
        self._secret = ""

    def exchange(self, report: Report) -> Answer:
        reply = self.send("POST", "report", msgspec.json.encode(report))
        try:
            return msgspec.json.decode(reply, type=Answer)
        except msgspec.DecodeError as error:
            raise NoAnswer from error

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        try:
            self._require_plugged()
            connection = self._connection or self._connect()
            headers = {"X-Host-Secret": self._secret}
            connection.request(method, f"/hosts/{self._host.name}/{path}", body, headers)
            response = connection.getresponse()
            content = response.read()
            self._require_plugged()
            if response.status >= 300:
                raise ConnectionError(response.status)
        except (OSError, http.client.HTTPException) as error:
            if self._connection:
                self._connection.close()
            self._connection = None
            raise NoAnswer from error
        return content

    def _require_plugged(self) -> None:
        if self._host.isolated.exists():
            raise ConnectionError("isolated")

    def _connect(self) -> http.client.HTTPConnection:
        link = json.loads(self._host.link.read_text())
        self._secret = link["secret"]
        address = link["url"].removeprefix("http://")
        self._connection = http.client.HTTPConnection(address, timeout=_TIMEOUT_S)
        return self._connection


def run(host: layout.Host) -> None:
    machine = FolderMachine(host)
    agent, cable = Agent(host.name, machine, clock.now), Cable(host)
    next_heartbeat = sent = 0.0
    while host.link.exists():
        if heartbeat := clock.now() >= next_heartbeat:
            next_heartbeat, sent = clock.now() + HEARTBEAT_S, time.time()
        try:
            answer = cable.exchange(agent.report(heartbeat))
            agent.obey(answer)
            if answer.lease_s:
                power.ensure_watchdog(host)
            agent.work()
            if not agent.has_news:
                if sent:
                    host.heartbeat.touch()
                    os.utime(host.heartbeat, (sent, sent))
                    sent = 0.0
                wait_s = _POLL_S if agent.is_busy else max(0.0, next_heartbeat - clock.now())
                cable.send("GET", f"news?wait={wait_s:.3f}")
        except NoAnswer:
            agent.give_up()
            next_heartbeat = 0.0
            time.sleep(_RETRY_S)


if __name__ == "__main__":
    run(layout.Host(Path(sys.argv[1]), sys.argv[2]))
