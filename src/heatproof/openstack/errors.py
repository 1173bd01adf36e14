"""Failures that leave the client with no cloud to talk to. Any other failure is a `Reply`."""

from heatproof.model.errors import BadInput, HeatproofError


class CloudError(HeatproofError):
    """The cloud cannot be used. The message names the cause and holds no secret."""


class LoginFailed(CloudError):
    """The identity service refused the login, or a service refuses its tokens."""


class Unreachable(CloudError):
    """The identity service gave no usable answer to the first login."""


class BadCloudConfig(CloudError, BadInput):
    """clouds.yaml or the environment does not describe a usable login."""
