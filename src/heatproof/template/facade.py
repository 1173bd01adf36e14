"""What `resource_facade` shows a nested template of the resource that holds it."""

from heatproof.template.definitions import Resource
from heatproof.template.expressions import Constant, IsSecretAttribute, Scope


def facade_of(
    resource: Resource, scope: Scope, is_secret: IsSecretAttribute
) -> dict[str, Constant]:
    """The `facade` for `Template.nested`. A part that draws on a secret stays one in there."""
    parts = {"metadata": resource.metadata, "update_policy": resource.update_policy}
    return {
        "deletion_policy": Constant(resource.deletion_policy),
        **{
            name: Constant(part.evaluate(scope), part.is_secret(is_secret))
            for name, part in parts.items()
        },
    }
