"""Each type's object, named by `external_id` in a stack that did not make it."""

import pytest

from heatproof.model.stacks import Action
from heatproof.resources.catalogue import CATALOGUE
from heatproof.rig.bench import Bench
from tests.engine.kit import attr, done, hot, ref
from tests.resources.examples import EXAMPLES, FILES
from tests.simulation import serving
from tests.simulation.world import World

TYPES = [
    pytest.param(type, marks=[pytest.mark.exhaustive] * (type != "AWS::EC2::VPC"))
    for type, kind in CATALOGUE.items()
    if kind.collection or kind.may_be_external
]


@pytest.mark.parametrize("type", TYPES)
def test_it_is_only_read_or_is_refused(type):
    bench = Bench(world := World(user="admin"), type, EXAMPLES[type], FILES)
    bench.up("create")
    id = world.physical_ids()["it"]
    done(world.down(retain=["it", *bench.example.beside]))
    written = len(world.wire.writes)
    outputs = {name: attr("it", name) for name in CATALOGUE[type].attributes} | {"ref": ref("it")}
    outputs.pop("console_urls", None)  # Nova takes that question as a POST.
    template = hot({"it": {"type": type, "external_id": id}}, outputs)
    operation = world.up(template).operation
    if operation.status == "CREATE_FAILED":
        assert "external_id" in operation.reason
    else:
        assert [each.error for each in world.stack.outputs.values() if each.error] == []
        done(world.up(template))
        done(serving.act(world, Action.CHECK))
    done(world.down())
    assert world.wire.writes[written:] == []
