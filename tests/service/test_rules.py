"""The service's decisions that need no process: shares, rates, proxies, settings and the log."""

import json
import logging
import sys
from collections import Counter
from contextlib import ExitStack
from unittest.mock import Mock

import msgspec
import pytest
from aiohttp.test_utils import make_mocked_request

from heatproof.api import forwarding
from heatproof.api.admission import Admission
from heatproof.api.config import Api, Config, Limits, read_config
from heatproof.api.faults import Fault
from heatproof.api.logs import JsonLines
from heatproof.engine.sharing import choose
from heatproof.model.errors import BadInput
from heatproof.store.store import Due
from tests.support import ROOT


# A letter is a stack, and names its project.
@pytest.mark.parametrize(("busy", "waiting", "elsewhere", "free", "engines", "taken"), [
    ("",     "",       "",     "aaaaaa", 1, "aaaa"),
    ("",     "",       "",     "aaaabc", 1, "abca"),
    ("aaaa", "",       "",     "aabbb",  1, "bb"),
    ("",     "a" * 9,  "",     "aaaaa",  1, "aaaa"),
    ("",     "a" * 20, "",     "ab",     1, "b"),
    ("",     "",       "",     "aaaaaa", 3, "aa"),
    ("aa",   "",       "",     "aa",     2, ""),
    ("",     "",       "aaa",  "aaa",    2, "aaa"),
])  # fmt: skip
def test_an_engine_takes_its_share_in_turns(busy, waiting, elsewhere, free, engines, taken):
    held = {f"held{n}": project for n, project in enumerate(busy + waiting)}
    due = [Due(f"far{n}", project, True) for n, project in enumerate(elsewhere)]
    due += [Due(f"free{n}", project, False) for n, project in enumerate(free)]
    choice = choose(due, held, list(held)[: len(busy)], (), engines=engines, most=4)
    assert "".join(each.project_id for each in choice.taken) == taken
    assert choice.crowded_out == (Counter(free) - Counter(taken) if engines == 1 else {})


def test_what_other_engines_leave_lying_is_taken_after_all():
    due = [Due(id, "a", False) for id in "xyz"]
    assert choose(due, {}, [], "z", engines=3, most=4).taken == [due[0], due[2]]


def verdict(room):
    try:
        with room:
            return 200
    except Fault as fault:
        return fault.status, fault.headers["Retry-After"]


def test_a_caller_gets_a_burst_and_then_its_rate():
    clock = Mock(return_value=100.0)
    admission = Admission(Limits(requests_per_s=0.1, request_burst=2), clock)
    assert [verdict(admission.turn(who)) for who in "aaab"] == [200, 200, (429, "10"), 200]
    clock.return_value = 110.0
    assert [verdict(admission.turn(who)) for who in "aa"] == [200, (429, "10")]


def test_open_requests_are_bounded_and_one_caller_gets_half():
    admission = Admission(Limits(concurrent_requests=2))
    with ExitStack() as held:
        for each in (admission.room(), admission.room(), admission.turn("a")):
            held.enter_context(each)
        assert verdict(admission.room()) == (503, "5")
        assert [verdict(admission.turn(who)) for who in "ab"] == [(429, "1"), 200]
    assert verdict(admission.room()) == verdict(admission.turn("a")) == 200


@pytest.mark.parametrize(("api", "url", "client"), [
    (Api(), "http://inner", "10.0.0.1"),
    (Api(trusted_proxies=("10.9.0.0/16",)), "http://inner", "10.0.0.1"),
    (Api(trusted_proxies=("10.0.0.0/8",)), "https://outer", "192.0.2.7"),
    (Api(public_url="https://example.org/heat/"), "https://example.org/heat", "10.0.0.1"),
])  # fmt: skip
def test_only_a_trusted_proxy_is_believed(api, url, client):
    claims = {"For": "203.0.113.1, 192.0.2.7, 10.0.0.2", "Proto": "https", "Host": "false, outer"}
    headers = {"Host": "inner"} | {f"X-Forwarded-{k}": value for k, value in claims.items()}
    request = make_mocked_request("GET", "/", headers).clone(remote="10.0.0.1")
    assert forwarding.base_url(request, api, "http://own") == url
    assert forwarding.client_address(request, api) == client


@pytest.mark.parametrize("text", [
    "databse = 'x'", "[limits]\nactive_stacks = 0", "[api]\npublic_url = 'example.org'",
    "[api]\ntrusted_proxies = ['proxy']", "[api]\ntls_key = 'k'", "[limits]\nrequests_per_s = nan",
    "database = 'postgresql://me:hunter2@host",
])  # fmt: skip
def test_a_mistake_in_the_settings_is_refused(tmp_path, text):
    (path := tmp_path / "serve.toml").write_text(text)
    with pytest.raises(BadInput, match=r"serve\.toml") as refusal:
        read_config(path)
    assert "hunter2" not in str(refusal.value)


def test_the_manual_has_every_setting_and_the_example_loads():
    manual = (ROOT / "docs" / "service.md").read_text()
    for name, value in msgspec.to_builtins(Config()).items():
        for each in value if isinstance(value, dict) else [name]:
            assert f"`{each}`" in manual
    assert read_config(ROOT / "deploy" / "heatproof.toml").api.public_url


@pytest.mark.parametrize(("logger", "message"), [("heatproof", "failed"), ("asyncio", "lost\n{}")])
def test_a_traceback_says_where_and_quotes_no_value(logger, message):
    secret = "hunter" + str(2)
    try:
        try:
            int(secret)
        except ValueError as error:
            raise KeyError(secret) from error
    except KeyError:
        fields = {"name": logger, "msg": message.format(secret), "exc_info": sys.exc_info()}
    line = JsonLines().format(logging.makeLogRecord(fields | {"levelname": "ERROR"}))
    assert secret not in line
    assert all(each in json.loads(line)["traceback"] for each in ("ValueError", "int(secret)"))
