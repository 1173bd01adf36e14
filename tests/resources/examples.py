"""A small example of each type, gathered from every `examples_*.py` in this folder.

Each of those has `EXAMPLES`, by the type's full name, and may have `FILES`: templates that its
examples name, without `.yaml`. `example_kit.py` has what they are written with.
"""

from importlib import import_module
from pathlib import Path

from heatproof.resources.heat.guest_types import GUEST_TYPES
from heatproof.resources.heat.retired import RETIRED_TYPES
from heatproof.resources.manila.shares import MANILA_TYPES

EXAMPLES, FILES = {}, {}
for _path in sorted(Path(__file__).parent.glob("examples_*.py")):
    _family = import_module(f"tests.resources.{_path.stem}")
    assert not EXAMPLES.keys() & _family.EXAMPLES.keys(), f"{_path.name} repeats an example"
    EXAMPLES |= _family.EXAMPLES
    FILES |= getattr(_family, "FILES", {})
EXAMPLES |= {kind.name: EXAMPLES["OS::Heat::None"] for kind in RETIRED_TYPES[:1]}

# Each type that has no example, and why.
EXCEPTIONS = {
    **{kind.name: "it is the same code as the first retired type" for kind in RETIRED_TYPES[1:]},
    **{kind.name: "it is only declared" for kind in MANILA_TYPES},
    **{kind.name: "it needs a service and a guest: see test_guests.py" for kind in GUEST_TYPES},
}
