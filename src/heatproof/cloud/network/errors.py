"""The refusals that all of Neutron shares."""

from heatproof.cloud.web import Refusal


def invalid_input(reason: str) -> Refusal:
    return Refusal(400, f"Invalid input for operation: {reason}.", "InvalidInput")


def bad_request(resource: str, reason: str) -> Refusal:
    return Refusal(400, f"Bad {resource} request: {reason}.", "BadRequest")


def forbidden(action: str, attribute: str = "") -> Refusal:
    rule = f"(rule:{action} and rule:{action}:{attribute})" if attribute else f"rule:{action}"
    return Refusal(403, f"{rule} is disallowed by policy", "PolicyNotAuthorized")
