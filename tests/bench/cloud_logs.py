"""Requests to the reference cloud, counted from its services' own logs."""

import os
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(os.environ.get("REFERENCE_CLOUD_DIR") or Path.home() / ".cache/reference-cloud")
_SERVICES = ("keystone", "glance", "neutron", "cinder-api", "nova-api")
_LIBRARIES = ("python-", "heat-engine", "openstacksdk")


class Request(NamedTuple):
    service: str
    method: str
    path: str
    agent: str


def during(cost):
    found = []
    for service in _SERVICES:
        with (FOLDER / f"run/logs/{service}.log").open(errors="replace") as log:
            for line in filter(lambda line: line.startswith("ACCESS "), log):
                _, at, method, path, _, _, agent = line.rstrip().split(" ", 6)
                if 0 <= float(at) - cost.began_at < cost.wall_s:
                    found.append(Request(service, method, path, agent))
    return found


def by(agent, cost):
    return [each for each in during(cost) if each.agent == agent]


def writes(requests):
    return sum(each.method != "GET" and each.service != "keystone" for each in requests)


def _by_libraries(cost):
    """Without those that Nova and the token middleware make for each request that they get."""
    return sum(
        each.agent.startswith(_LIBRARIES)
        and not (each.method == "GET" and each.path.startswith("/v3/auth/tokens"))
        and "fields=security_groups" not in each.path
        for each in during(cost)
    )


def by_heat(cost, floors_cost):
    """Heat and Nova use the same client libraries, so the floor's run gives Nova's share."""
    return _by_libraries(cost) - _by_libraries(floors_cost)
