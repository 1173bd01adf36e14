"""What can go wrong with the state."""

from heatproof.model.errors import HeatproofError


class StoreError(HeatproofError):
    """The state cannot be read or written. What was committed before is intact."""


class DeletedMeanwhile(StoreError):
    """The stack's record was read just before its delete ended."""


class LeaseLost(HeatproofError):
    """Another engine has taken the stack over. Nothing was recorded."""
