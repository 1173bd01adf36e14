"""A cloud's settings, and the reading of the commonest ones without openstacksdk."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heatproof.openstack.aiohttp_transport import Tls
from heatproof.openstack.catalog import SERVICE_TYPES, Endpoints
from heatproof.openstack.errors import BadCloudConfig
from heatproof.openstack.login import Login, PasswordLogin

DEFAULT_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class Settings:
    login: Login
    endpoints: Endpoints
    tls: Tls
    request_timeout_s: float


def os_options(environment: Mapping[str, str]) -> dict[str, str]:
    """The OS_* variables that have a value, under the names that clouds.yaml gives them."""
    return {
        name.removeprefix("OS_").lower(): value
        for name, value in environment.items()
        if value and name.startswith("OS_") and not name.startswith(("OS_TEST", "OS_STD", "OS_LOG"))
    }


def plain_password_settings(options: Mapping[str, str]) -> Settings | None:
    """The settings of an ordinary openrc file, or None if any option needs openstacksdk.

    Importing openstacksdk takes longer than the rest of a short command does.
    """
    left = {name: value for name, value in options.items() if name not in _IRRELEVANT}

    def take(name: str, default: str = "") -> str:
        return left.pop(name, default)

    login = PasswordLogin(
        auth_url=take("auth_url"),
        username=take("username"),
        password=take("password"),
        project_name=take("project_name"),
        project_id=take("project_id"),
        user_domain_name=take("user_domain_name"),
        user_domain_id=take("user_domain_id"),
        project_domain_name=take("project_domain_name"),
        project_domain_id=take("project_domain_id"),
    )
    overrides: dict[str, str] = {}
    for service, service_types in SERVICE_TYPES.items():
        if url := take(f"{service_types[0].replace('-', '_')}_endpoint_override"):
            overrides[service] = url
    endpoints = Endpoints(take("region_name"), (take("interface", "public"),), overrides)
    ca_bundle, timeout = take("cacert"), take("api_timeout")
    is_plain = (
        take("auth_type", "password") in ("password", "v3password")
        and take("identity_api_version", "3") == "3"
        and not left
        and login.auth_url.rstrip("/").endswith("/v3")
        and login.username
        and login.password
        and (login.user_domain_id or login.user_domain_name)
        and (
            login.project_id
            or (login.project_name and (login.project_domain_id or login.project_domain_name))
        )
    )
    if not is_plain:
        return None
    tls = Tls(ca_bundle=str(Path(ca_bundle).expanduser()) if ca_bundle else None)
    return Settings(login, endpoints, tls, positive("OS_API_TIMEOUT", timeout, DEFAULT_TIMEOUT_S))


def positive(name: str, value: str | float | None, default: float) -> float:
    """The value of a numeric setting."""
    if value is None or value == "":
        return default
    try:
        if 0 < float(value) < math.inf:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise BadCloudConfig(f"{name} must be a number above zero, not {value!r}")


# Files matter only to a named cloud, and each request carries its own microversion.
_IRRELEVANT = {
    "client_config_file",
    "client_secure_file",
    "compute_api_version",
    "image_api_version",
    "network_api_version",
    "volume_api_version",
}
