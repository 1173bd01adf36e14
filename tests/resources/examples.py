"""A small example of each type, gathered from every `examples_*.py` in this folder.

Each of those has `EXAMPLES`, by the type's full name, and may have `FILES`: templates that its
examples name, without `.yaml`. `example_kit.py` has what they are written with.
"""

from importlib import import_module
from pathlib import Path

EXAMPLES, FILES = {}, {}
for _path in sorted(Path(__file__).parent.glob("examples_*.py")):
    _family = import_module(f"tests.resources.{_path.stem}")
    assert not EXAMPLES.keys() & _family.EXAMPLES.keys(), f"{_path.name} repeats an example"
    EXAMPLES |= _family.EXAMPLES
    FILES |= {f"{name}.yaml": each for name, each in getattr(_family, "FILES", {}).items()}
