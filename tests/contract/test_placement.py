import json
from contextlib import ExitStack
from uuid import uuid4

import pytest

from tests.contract.kit import NOWHERE, Reply
from tests.support.api import send

GENERATION = "resource_provider_generation"


class Placement:
    def __init__(self, api, undo=None):
        [service] = [
            s for s in api.get("identity", "/auth/catalog")["catalog"] if s["type"] == "placement"
        ]
        self.url, self.token, self.undo = service["endpoints"][0]["url"], api.token, undo

    def __call__(self, method, path, body=None, version="1.39"):
        headers = {"X-Auth-Token": self.token, "OpenStack-API-Version": f"placement {version}"}
        headers |= dict.fromkeys(("Accept", "Content-Type"), "application/json")
        return Reply(send(method, self.url + path, headers, body and json.dumps(body)))

    def provider(self, parent=None, traits=(), aggregates=(), **totals):
        body = {"name": str(uuid4()), "parent_provider_uuid": parent}
        made = self("POST", "/resource_providers", body).gives(200)["uuid"]
        path = f"/resource_providers/{made}"
        self.undo.callback(self, "DELETE", path)
        inventories = {name: {"total": total} for name, total in totals.items()}
        parts = {"inventories": inventories, "traits": traits, "aggregates": aggregates}
        for generation, name in enumerate(name for name in parts if parts[name]):
            self("PUT", f"{path}/{name}", {name: parts[name], GENERATION: generation}).gives(200)
        return made

    def consumer(self):
        consumer = str(uuid4())
        self.undo.callback(self, "DELETE", f"/allocations/{consumer}")
        return consumer

    def candidates(self, query, version="1.39"):
        found = self("GET", f"/allocation_candidates?{query}", version=version).gives(200)
        return sorted(sorted(each["allocations"]) for each in found["allocation_requests"])


def holding(provider, generation=None, project_id="p", **amounts):
    return {
        "allocations": {provider: {"resources": amounts}} if amounts else {},
        "consumer_generation": generation,
        "consumer_type": "INSTANCE",
        "project_id": project_id,
        "user_id": "u",
    }


def code(reply, status):
    [error] = reply.gives(status)
    assert error["status"] == status and error["request_id"].startswith("req-")
    return error["code"].removeprefix("placement.")


@pytest.fixture
def placement(home):
    with ExitStack() as undo:
        yield Placement(home.admin, undo)


def test_microversions(placement):
    [version] = placement("GET", "/").gives(200)
    assert (version["min_version"], version["max_version"]) == ("1.0", "1.39")
    assert placement("GET", "/traits", version="1.99").gives(406)[0]["max_version"] == "1.39"
    assert "code" not in placement("GET", "/traits", version="1.5").gives(404)[0]
    placement("GET", f"/resource_providers?in_tree={NOWHERE}", version="1.13").gives(400)


def test_a_member_may_only_read_its_own_usage(home):
    mine = Placement(home.api)
    assert code(mine("GET", "/resource_providers"), 403) == "undefined_code"
    mine("GET", f"/usages?project_id={home.id}").gives(200)
    mine("GET", f"/usages?project_id={home.admin.project_id}").gives(403)


def test_providers_form_trees(placement):
    root, other = placement.provider(), placement.provider()
    child = placement.provider(root)
    tree = placement("GET", f"/resource_providers?in_tree={child}").gives(200)
    assert {row["uuid"]: row["root_provider_uuid"] for row in tree} == {root: root, child: root}
    refused = placement("DELETE", f"/resource_providers/{root}")
    assert code(refused, 409) == "resource_provider.cannot_delete_parent"
    twin = placement("POST", "/resource_providers", {"name": tree[0]["name"]})
    assert code(twin, 409) == "duplicate_name"
    loop = {"name": root, "parent_provider_uuid": child}
    placement("PUT", f"/resource_providers/{root}", loop).gives(400)
    move = ("PUT", f"/resource_providers/{child}", {"name": child, "parent_provider_uuid": other})
    placement(*move, version="1.36").gives(400)
    assert placement(*move).gives(200)["root_provider_uuid"] == other


def test_allocations_have_generations_and_must_fit(placement):
    provider, consumer = placement.provider(FPGA=4), placement.consumer()
    path, held = f"/resource_providers/{provider}", f"/allocations/{consumer}"
    assert code(placement("PUT", held, holding(provider, FPGA=5)), 409) == "undefined_code"
    placement("PUT", held, holding(provider, FPGA=3)).gives(204)
    assert code(placement("PUT", held, holding(provider, FPGA=2)), 409) == "concurrent_update"
    placement("PUT", held, holding(provider, 1, FPGA=4)).gives(204)
    assert placement("GET", f"{path}/allocations").gives(200)["allocations"] == {
        consumer: {"resources": {"FPGA": 4}, "consumer_generation": 2}
    }
    assert placement("GET", f"{path}/usages").gives(200)["usages"] == {"FPGA": 4}
    stale = placement("PUT", f"{path}/inventories/FPGA", {"total": 9, GENERATION: 1})
    assert code(stale, 409) == "concurrent_update"
    assert code(placement("DELETE", f"{path}/inventories"), 409) == "inventory.inuse"
    assert code(placement("DELETE", path), 409) == "resource_provider.inuse"
    placement("DELETE", held).gives(204)
    placement("DELETE", held).gives(404)
    assert placement("GET", held).gives(200) == {}


def test_one_consumer_takes_what_another_gives_up(placement):
    provider, project = placement.provider(FPGA=2), uuid4().hex
    giver, taker = placement.consumer(), placement.consumer()
    placement("PUT", f"/allocations/{giver}", holding(provider, None, project, FPGA=2)).gives(204)
    both = {taker: holding(provider, None, project, FPGA=2), giver: holding(provider, 1, project)}
    placement("POST", "/allocations", both).gives(204)
    assert placement("GET", f"/allocations/{giver}").gives(200) == {}
    usages = f"/usages?project_id={project}"
    assert placement("GET", usages).gives(200) == {"INSTANCE": {"FPGA": 2, "consumer_count": 1}}
    assert placement("GET", usages, version="1.9").gives(200) == {"FPGA": 2}


@pytest.mark.parametrize(
    ("kind", "standard"), [("traits", "HW_CPU_X86_AVX2"), ("resource_classes", "PGPU")]
)
def test_custom_names(placement, kind, standard):
    name = f"CUSTOM_{uuid4().hex.upper()}"
    placement("PUT", f"/{kind}/{name}").gives(201)
    placement("PUT", f"/{kind}/{name}").gives(204)
    provider = placement.provider(**{"traits": [name]} if kind == "traits" else {name: 1})
    placement("DELETE", f"/{kind}/{name}").gives(409)
    placement("DELETE", f"/resource_providers/{provider}").gives(204)
    placement("DELETE", f"/{kind}/{name}").gives(204)
    placement("GET", f"/{kind}/{name}").gives(404)
    placement("PUT", f"/{kind}/PLAIN").gives(400)
    placement("DELETE", f"/{kind}/{standard}").gives(400)


def test_candidates_span_a_tree_and_what_is_shared_with_it(placement):
    group = str(uuid4())
    root = placement.provider(aggregates=[group], PGPU=2)
    fast, slow = (
        placement.provider(root, ["HW_CPU_X86_AVX2"], FPGA=1),
        placement.provider(root, FPGA=1),
    )
    pool = placement.provider(None, ["MISC_SHARES_VIA_AGGREGATE"], [group], IPV4_ADDRESS=9)
    both, apart = "resources=PGPU:1,FPGA:1", "resources1=FPGA:1&resources2=FPGA:1"
    for query, expected in {
        both: [[root, fast], [root, slow]],
        f"{both}&required=HW_CPU_X86_AVX2": [[root, fast]],
        f"{both}&required=!HW_CPU_X86_AVX2&member_of={group}": [[root, slow]],
        f"{both}&member_of=!{group}": [],
        f"{both}&in_tree={pool}": [],
        f"{both}&root_required=HW_CPU_X86_AVX2": [],
        "resources=PGPU:3": [],
        "resources=PGPU:1,IPV4_ADDRESS:1": [[root, pool]],
        f"{apart}&required1=HW_CPU_X86_AVX2&group_policy=none": [[fast, slow]],
        f"{apart}&group_policy=none&same_subtree=1,2": [],
    }.items():
        assert placement.candidates(query) == sorted(map(sorted, expected)), query
    assert len(placement.candidates(f"{both}&limit=1")) == 1
    assert placement.candidates(both, version="1.28") == []
    found = placement("GET", "/allocation_candidates?resources=PGPU:1").gives(200)
    assert found["allocation_requests"][0]["mappings"] == {"": [root]}
    assert found["provider_summaries"].keys() == {root, fast, slow}
    for query in ("", apart, "resources=NOTHING:1", "resources=FPGA:0", f"{both}&required=NO"):
        placement("GET", f"/allocation_candidates?{query}").gives(400)
