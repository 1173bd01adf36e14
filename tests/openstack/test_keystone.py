"""What a service remembers of its callers' tokens."""

import asyncio
import gc
import json
import weakref
from types import SimpleNamespace

import pytest

from heatproof.openstack import keystone
from heatproof.openstack.transport import HttpResponse

TOKEN = {
    "issued_at": "2100-01-01T00:00:00.000000Z",
    "expires_at": "2100-01-01T01:00:00.000000Z",
    "project": {"id": "p1", "name": "shop"},
    "user": {"id": "u1", "name": "ann"},
}


class Vouching:
    """A Keystone for which every token is valid, and the clock of the service that asks it."""

    def __init__(self):
        self.asked, self.now = [], 0.0
        self.client = keystone.Keystone(self, None, "http://id/v3", timeout_s=1, cache_s=300)

    async def send(self, method, url, headers, body, timeout_s):
        self.asked.append(headers["X-Subject-Token"])
        return HttpResponse(200, {}, json.dumps({"token": TOKEN}).encode())

    def call_with(self, tokens, *, every_s):
        """Returns how many of their identities are still in memory."""

        async def call():
            for token in tokens:
                seen.append(weakref.ref(await self.client.identify(token)))
                self.now += every_s

        seen = []
        asyncio.run(call())
        gc.collect()
        return len({id(each()) for each in seen if each()})


@pytest.fixture
def vouching(monkeypatch):
    made = Vouching()
    clock = SimpleNamespace(monotonic=lambda: made.now, time=lambda: made.now)
    monkeypatch.setattr(keystone, "time", clock)
    return made


def test_a_token_is_checked_again_once_its_check_is_old(vouching):
    vouching.call_with(["same"] * 9, every_s=101)
    assert vouching.asked == ["same"] * 3


def test_tokens_that_are_used_once_are_forgotten_even_behind_one_in_constant_use(vouching):
    tokens = [each for number in range(200) for each in ("same", f"once-{number}")]
    assert vouching.call_with(tokens, every_s=20) <= 10


def test_a_flood_of_tokens_is_bounded(vouching):
    assert vouching.call_with([f"once-{number}" for number in range(2500)], every_s=0) == 2000
