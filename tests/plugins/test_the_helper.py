"""The crash tests pass a sound type, and catch each kind of unsound one."""

import sys
from types import ModuleType

import pytest

from heatproof.plugin.testing import crash_tests
from tests.plugins.kit import FILES


@pytest.fixture
def page(monkeypatch):
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))
    exec(FILES["test_queue.py"], vars(module))
    return module


def test_the_queue_of_the_page_survives_kills(page):
    page.TestQueue().test_kill()


def by_content(self, row, world):
    return [each["id"] for each in world.search(self.collection)]


@pytest.mark.parametrize(
    ("flaw", "check", "complaint"),
    [
        ({"find": lambda *_: []}, "lost_reply", "after a lost reply at write 1 of the create"),
        ({"find": by_content}, "look_alike", "look-alike"),
        ({"update": lambda *_: None}, "life", "no row of queues.queues has"),
        ({"delete": lambda *_: None}, "life", "after the delete, the cloud has too much"),
    ],
)
def test_a_flaw_is_caught(page, flaw, check, complaint):
    flawed = type("Flawed", (page.Queue,), flaw | {"__module__": __name__})
    tests = crash_tests(flawed, page.example, services={"queues": page.FakeQueues})
    with pytest.raises(AssertionError, match=complaint):
        getattr(tests(), f"test_{check}")()
