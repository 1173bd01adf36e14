"""Chooses the cloud as `openstack` does, and opens a client for it."""

import logging
import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heatproof.openstack.client import Client, Limits
    from heatproof.openstack.settings import Settings

# Any of these shows that a cloud was meant, even if the rest of its login is missing.
_CHOOSING_VARIABLES = (
    "OS_CLOUD",
    "OS_AUTH_URL",
    "OS_AUTH_TYPE",
    "OS_USERNAME",
    "OS_USER_ID",
    "OS_PASSWORD",
    "OS_TOKEN",
    "OS_PROJECT_NAME",
    "OS_PROJECT_ID",
    "OS_APPLICATION_CREDENTIAL_ID",
    "OS_APPLICATION_CREDENTIAL_SECRET",
)


def is_configured(os_cloud: str | None) -> bool:
    """Whether `--os-cloud`, OS_CLOUD or OS_* chooses a cloud."""
    return bool(os_cloud) or any(os.environ.get(name) for name in _CHOOSING_VARIABLES)


@asynccontextmanager
async def open_client(
    os_cloud: str | None, environment: Mapping[str, str] | None = None
) -> AsyncIterator["Client"]:
    """`environment` stands in for the process's OS_* and proxy variables.

    Nothing is sent until the client is used. Raises `BadCloudConfig`.
    """
    # Imported here, so that a command that asks only `is_configured` does not load aiohttp.
    from heatproof.openstack.aiohttp_transport import AiohttpTransport
    from heatproof.openstack.client import Client

    variables = os.environ if environment is None else environment
    settings, limits = read_settings(os_cloud, variables), read_limits()
    async with AiohttpTransport(settings.tls, variables) as transport:
        yield Client(
            transport,
            settings.login,
            settings.endpoints,
            request_timeout_s=settings.request_timeout_s,
            limits=limits,
        )


def read_limits() -> "Limits":
    from heatproof.openstack.client import Limits
    from heatproof.openstack.settings import positive

    def limit(name: str, default: float) -> float:
        return positive(name, os.environ.get(name), default)

    return Limits(
        math.ceil(limit("HEATPROOF_MAX_CONCURRENT_REQUESTS", Limits.concurrency)),
        limit("HEATPROOF_MAX_REQUESTS_PER_SECOND", Limits.rate_per_s),
    )


def read_settings(os_cloud: str | None, variables: Mapping[str, str]) -> "Settings":
    from heatproof.openstack.settings import os_options, plain_password_settings

    options = os_options(variables)
    cloud = os_cloud or options.get("cloud")
    settings = None if cloud else plain_password_settings(options)
    if settings is None:
        from heatproof.openstack.sdk import load_settings

        # Its warnings repeat, at length, the errors that we report.
        logging.getLogger("keystoneauth").addHandler(logging.NullHandler())
        settings = load_settings(cloud, options)
    ca_bundle = variables.get("REQUESTS_CA_BUNDLE") or variables.get("CURL_CA_BUNDLE")
    return replace(
        settings, tls=replace(settings.tls, ca_bundle=settings.tls.ca_bundle or ca_bundle)
    )
