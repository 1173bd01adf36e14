"""The refusals that all of Neutron shares."""

from heatproof.cloud.web import Refusal


def invalid_input(reason: str) -> Refusal:
    return Refusal(400, f"Invalid input for operation: {reason}.", "InvalidInput")


def bad_request(resource: str, reason: str) -> Refusal:
    return Refusal(400, f"Bad {resource} request: {reason}.", "BadRequest")


def forbidden(rule: str) -> Refusal:
    action, _, attribute = rule.partition(":")
    text = f"(rule:{action} and rule:{rule})" if attribute else f"rule:{action}"
    return Refusal(403, f"{text} is disallowed by policy", "PolicyNotAuthorized")


def over_quota(name: str) -> Refusal:
    return Refusal(409, f"Quota exceeded for resources: ['{name}'].", "OverQuota")


def port_in_use(port: dict[str, str]) -> Refusal:
    return Refusal(
        409,
        f"Unable to complete operation on port {port['id']} for network "
        f"{port['network_id']}. Port already has an attached device {port['device_id']}.",
        "PortInUse",
    )
