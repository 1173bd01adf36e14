"""The crash tests that every built-in type passes, for a plug-in's type. See docs/plugins.md."""

from collections.abc import Callable, Iterable, Mapping

from heatproof.installed import Installed, why_reserved
from heatproof.installed.loading import checked
from heatproof.resources.base import ResourceType
from heatproof.rig.bench import Bench, Example, require
from heatproof.rig.checks import CHECKS
from heatproof.rig.fakes import Fake
from heatproof.rig.wire import BASE_URL
from heatproof.rig.world import World

__all__ = ["Example", "Fake", "crash_tests"]


def crash_tests(
    kind: type[ResourceType],
    example: Example,
    *,
    services: Mapping[str, Callable[[], Fake]] | None = None,
    others: Iterable[type[ResourceType]] = (),
) -> type:
    """A class of tests for pytest. Give it a name that starts with `Test`.

    `services` makes a fake of each service that the local cloud lacks, by its type in the catalog.
    `others` are types beside the example that are not installed.
    """
    declared = (kind, *others)

    def bench() -> Bench:
        given = {each.name: each for each in map(checked, declared)}
        for name in given:
            require(not why_reserved(name), f"{name} cannot be used: {why_reserved(name)}")
        world = World(user="admin", catalogue=Installed(given))
        for service, make in (services or {}).items():
            world.fakes.add(world, service, make(), BASE_URL)
        return Bench(world, kind.name, example)

    def test(check: Callable[[Bench], None]) -> Callable[[object], None]:
        return lambda self: check(bench())

    tests = {f"test_{name.replace('-', '_')}": test(check) for name, check in CHECKS.items()}
    return type("CrashTests", (), tests)
