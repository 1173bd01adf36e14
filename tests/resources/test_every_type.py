"""Every type through create, update, replace and delete, judged from the cloud's own tables."""

import pytest

from heatproof.resources.catalogue import CATALOGUE
from heatproof.rig.bench import Bench
from heatproof.rig.checks import CHECKS
from tests.resources.examples import EXAMPLES, FILES
from tests.simulation.world import World

_FEW = ("OS::Keystone::Project", "OS::Neutron::ExtraRoute", "OS::Nova::Flavor")
SAMPLED = dict.fromkeys(CHECKS, _FEW) | {"cancel": _FEW[:1], "rename": _FEW[:2]}
# With one end in the stack, a link that exists is taken for the stack's own.
TAKE_OVER = (
    *("OS::Neutron::FloatingIPAssociation", "OS::Nova::FloatingIPAssociation"),
    *("OS::Neutron::RouterGateway", "AWS::EC2::EIPAssociation", "AWS::EC2::VPCGatewayAttachment"),
)
CASES = [
    pytest.param(type, check, marks=[pytest.mark.exhaustive] * (type not in SAMPLED[check]))
    for type in CATALOGUE
    for check in CHECKS
    if not (check == "look-alike" and type in TAKE_OVER)
]


def test_every_type_has_an_example():
    assert CATALOGUE.keys() == EXAMPLES.keys()


@pytest.mark.parametrize(("type", "check"), CASES)
def test_type(type, check):
    CHECKS[check](Bench(World(user="admin"), type, EXAMPLES[type], FILES))
