from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support.cli import Cli
from tests.support.project import Project
from tests.support.proxy import FaultProxy
from tests.support.stack import Stack


@pytest.fixture
def stack_of(project, proxy, cli):
    """Makes the test's stack from a template, once the project holds all else that it needs.

    When the test ends, `down` must work and leave the project as it was at this call.
    """
    made = []

    def make(template):
        made.append((Stack(cli, template), project.inventory().exact()))
        return made[-1][0]

    yield make
    for stack, before in made:
        stack.kill()
        proxy.reset()
        stack.down()
        assert project.inventory().exact() == before


@dataclass
class Undisturbed:
    """The picture of a project that holds one-of-each.yaml, and the writes by label."""

    picture: list
    creating: Counter
    deleting: Counter


@pytest.fixture(scope="session")
def undisturbed(cloud, tmp_path_factory):
    with ExitStack() as cleanup:
        project = Project(cloud)
        cleanup.callback(project.purge)
        project.furnish()
        proxy = cleanup.enter_context(FaultProxy(project))
        cli = cleanup.enter_context(Cli(tmp_path_factory.mktemp("user"), proxy.environment))
        stack = Stack(cli, "one-of-each.yaml")
        stack.up()
        picture = project.inventory().picture()
        creating = Counter(call.label for call in proxy.writes if call.status < 300)
        proxy.reset()
        stack.down()
        deleting = Counter(call.label for call in proxy.writes if call.status < 300)
    return Undisturbed(picture, creating, deleting)
