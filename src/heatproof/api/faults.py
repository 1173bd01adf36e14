"""Errors, in Heat's shape and by Heat's names for them."""

from http import HTTPStatus

from heatproof.api.mistakes import in_heats_terms
from heatproof.engine.observer import Outage
from heatproof.model.errors import Busy, HeatproofError, NameTaken, Protected
from heatproof.model.values import Json
from heatproof.openstack.errors import LoginFailed, Unreachable
from heatproof.store.errors import StoreError
from heatproof.template.problems import InvalidTemplate

RETRY = {"Retry-After": "5"}


class Fault(Exception):
    def __init__(
        self, status: int, type: str, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.type, self.message, self.headers = status, type, message, headers or {}

    def body(self) -> Json:
        status = HTTPStatus(self.status)
        # An error that is not the engine's has its message as the explanation too.
        explanation = self.message if self.type.startswith("HTTP") else status.description
        error = {"type": self.type, "message": self.message, "traceback": None}
        return {
            "code": self.status,
            "title": status.phrase,
            "explanation": explanation,
            "error": error,
        }


def bad_request(message: str, type: str = "HTTPBadRequest") -> Fault:
    return Fault(400, type, message)


def not_found(entity: str, name: str) -> Fault:
    return Fault(404, "EntityNotFound", f"The {entity} ({name[:255]}) could not be found.")


def forbidden(message: str = "You are not authorized to complete this action.") -> Fault:
    return Fault(403, "Forbidden", message)


def not_supported(feature: str) -> Fault:
    return Fault(400, "NotSupported", f"{feature} is not supported.")


def over_limit(message: str) -> Fault:
    return Fault(400, "RequestLimitExceeded", f"Request limit exceeded: {message}")


def fault_of(error: HeatproofError, region: str | None = None) -> Fault:
    if isinstance(error, InvalidTemplate):
        return bad_request(*in_heats_terms(error.problems, region))
    if isinstance(error, StoreError):  # Its message names the operator's files and servers.
        return Fault(503, "ServiceUnavailable", "The service cannot use its database.", RETRY)
    if isinstance(error, Unreachable | Outage):
        return Fault(503, "ServiceUnavailable", str(error), RETRY)
    for kind, status, type in (
        (Busy, 409, "ActionInProgress"),
        (NameTaken, 409, "StackExists"),
        (Protected, 409, "StackProtected"),  # Heat's clients do not show the message of a 403.
        (LoginFailed, 403, "Forbidden"),
    ):
        if isinstance(error, kind):
            return Fault(status, type, str(error))
    return bad_request(str(error), "Invalid" if error.exit_status == 2 else "NotSupported")
