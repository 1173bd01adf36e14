"""The same values through real Heat's functions and through ours."""

import json
import secrets

import pytest
from hypothesis import HealthCheck, Phase, given, settings

from heatproof.template.versions import VERSION_KEYS, Form
from tests.support import wait_for
from tests.support.api import Api, send
from tests.template import strategies
from tests.template.function_cases import (
    FAILS,
    FILES,
    REFUSED,
    VERSIONS,
    cases,
    our_answer,
    template,
)

pytestmark = pytest.mark.reference


class Heat:
    def __init__(self, api):
        self.headers = {"X-Auth-Token": api.token, "Content-Type": "application/json"}
        [self.root] = [
            endpoint["url"]
            for service in api.get("identity", "/auth/catalog")["catalog"]
            for endpoint in service["endpoints"]
            if service["type"] == "orchestration" and endpoint["interface"] == "public"
        ]

    def answers(self, version, values):
        """Builds one stack with an output for each value, and halves it if Heat refuses."""
        name = f"functions-{secrets.token_hex(5)}"
        body = {"stack_name": name, "template": template(version, values), "files": FILES}
        reply = send("POST", f"{self.root}/stacks", self.headers, json.dumps(body))
        if reply.status in (400, 500):
            if len(values) == 1:
                return [REFUSED]
            half = len(values) // 2
            return self.answers(version, values[:half]) + self.answers(version, values[half:])
        assert reply.status == 201, reply.text
        url = f"{self.root}/stacks/{name}/{reply.json['stack']['id']}"

        def settled():
            stack = send("GET", f"{url}?resolve_outputs=false", self.headers).json["stack"]
            return not stack["stack_status"].endswith("IN_PROGRESS")

        try:
            wait_for(settled, f"{name} to be built")
            shown = send("GET", url, self.headers).json["stack"]["outputs"]
        finally:
            send("DELETE", url, self.headers)
            wait_for(settled, f"{name} to go")
        found = {
            o["output_key"]: FAILS if "output_error" in o else o["output_value"] for o in shown
        }
        return [found[f"o{number}"] for number in range(len(values))]

    def disagreements(self, version, expected):
        accepted = [(value, gives) for value, gives in expected if gives != REFUSED]
        refused = [(value, gives) for value, gives in expected if gives == REFUSED]
        answers = self.answers(version, [value for value, _ in accepted])
        answers += [self.answers(version, [value])[0] for value, _ in refused]
        return [
            {"value": value, "ours": gives, "Heat's": answer}
            for (value, gives), answer in zip(accepted + refused, answers, strict=True)
            if json.dumps(gives, sort_keys=True) != json.dumps(answer, sort_keys=True)
        ]


@pytest.fixture(scope="module")
def heat(cloud):
    return Heat(Api(cloud.environment()))


@pytest.mark.parametrize("version", VERSIONS)
def test_heat_agrees_with_the_table(heat, version):
    assert heat.disagreements(version, cases(version)) == []


@pytest.mark.parametrize("version", ["2013-05-23", "2015-10-15", "2021-04-16"])
def test_heat_agrees_on_generated_calls(heat, version):
    functions = VERSION_KEYS["heat_template_version"][version].functions
    names = [name for name, function in functions.items() if function is not Form.REMOVED]
    values = []

    @settings(
        max_examples=500,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.calls(strategies.data, names))
    def collect(value):
        values.append(value)

    collect()
    expected = [(value, our_answer(version, value)) for value in values]
    refused = [pair for pair in expected if pair[1] == REFUSED]
    accepted = [pair for pair in expected if pair[1] != REFUSED]
    assert len(accepted) > 200
    assert heat.disagreements(version, accepted + refused[:10]) == []
