"""Placement's routes."""

from heatproof.cloud.web import Router, Service, plain_error

SERVICE = Service("placement", open_routes=Router([]), routes=Router([]), error_body=plain_error)
