"""A world that can say what its cloud holds, by the names of the stack's resources.

world = World()
world.up(template)
before = world.picture()
world.up(template, {"flavor": "m1.small"}, cancel_at_write=2)
assert world.stack.operation.status == "ROLLBACK_COMPLETE"
assert world.picture() == before
"""

from heatproof.engine.report import resources_of
from heatproof.rig import world
from heatproof.rig.world import NAME, POINTS, Endless, goal_of
from tests.simulation import picture

__all__ = ["NAME", "POINTS", "Endless", "World", "goal_of"]

_ATTACHMENT = "OS::Cinder::VolumeAttachment"


class World(world.World):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.foreign = picture.ids_in(self.cloud.tables)

    def physical_ids(self, stack=None):
        """By resource, as `heatproof show` gives them. An attachment would give its volume's."""
        stack = stack or self.stack
        if stack is None:
            return {}
        reports = resources_of(stack, self.store.objects(stack.id), self.catalogue, nested=True)
        return {report.name: report.physical_id for report in reports if report.type != _ATTACHMENT}

    def picture(self, stack=None):
        """All that the cloud holds and did not hold at first, by the name of its resource."""
        return picture.take(self.cloud.tables, self.physical_ids(stack), self.foreign)
