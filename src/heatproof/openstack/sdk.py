"""Settings and logins through openstacksdk and keystoneauth, which are slow to import."""

import asyncio
import getpass
import math
import os
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import yaml
from keystoneauth1 import exceptions, loading
from keystoneauth1.identity.base import BaseIdentityPlugin
from keystoneauth1.session import Session
from openstack.config import loader
from openstack.config.cloud_region import CloudRegion

from heatproof.openstack.aiohttp_transport import Tls
from heatproof.openstack.catalog import (
    SERVICE_TYPES,
    Catalog,
    Endpoints,
    Entry,
    without_credentials,
)
from heatproof.openstack.errors import BadCloudConfig, CloudError, LoginFailed, Unreachable
from heatproof.openstack.login import Token
from heatproof.openstack.replies import one_line
from heatproof.openstack.settings import DEFAULT_TIMEOUT_S, Settings, positive
from heatproof.openstack.transport import Transport

_SECRET_WORDS = ("password", "secret", "token", "passcode")


def load_settings(cloud: str | None, options: Mapping[str, str]) -> Settings:
    """The named cloud of clouds.yaml, if any, with OS_* `options` laid over it."""
    try:
        region = _load_region(cloud, dict(options))
        return _settings(region)
    except CloudError:
        raise
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may be a password.
        mark = error.problem_mark
        where = f"{mark.name}:{mark.line + 1}" if mark else "clouds.yaml"
        raise BadCloudConfig(f"{where} is not valid YAML") from None
    except Exception as error:  # A malformed file fails in the library with any kind of error.
        raise BadCloudConfig(one_line(f"cannot use the cloud's settings: {error}")) from None


def _load_region(cloud: str | None, options: dict[str, Any]) -> CloudRegion:
    config_file = options.pop("client_config_file", None)
    secure_file = options.pop("client_secure_file", None)
    options.pop("cloud", None)
    options.pop("cloud_name", None)
    config = loader.OpenStackConfig(
        config_files=_first_file(config_file, *loader.CONFIG_FILES) if cloud else [],
        secure_files=_first_file(secure_file, *loader.SECURE_FILES) if cloud else [],
        load_yaml_config=cloud is not None,
        load_envvars=False,
        pw_func=_ask_for_secret,
    )
    if cloud and cloud not in config.get_cloud_names():
        raise BadCloudConfig(f"{config.config_filename or 'clouds.yaml'} has no cloud {cloud!r}")

    stored = config.get_one(cloud, validate=False, region_name=options.get("region_name")).config
    given = {**stored, **stored.get("auth", {}), **options}
    auth_type = options["auth_type"] = _auth_type(given)
    # As in `openstack`, a variable wins over the file's `auth` section too.
    auth = {
        option.dest: options.pop(name)
        for option in loading.get_plugin_loader(auth_type).get_options()
        for spelling in (*option.deprecated, option)
        if (name := spelling.name.replace("-", "_")) in options
    }
    return config.get_one(cloud, **options, auth={**_default_domains(auth_type, given), **auth})


def _first_file(*candidates: str | None) -> list[str]:
    """The library passes over a file that it cannot parse, and might then use another cloud's."""
    for name in candidates:
        if name and os.access(name, os.R_OK):
            if not name.endswith(".json"):
                with Path(name).open() as file:
                    yaml.safe_load(file)
            return [name]
    return []


def _auth_type(given: Mapping[str, Any]) -> str:
    """`password` is the library's default, so it gives way to the only credential there is."""
    chosen = str(given.get("auth_type") or "password")
    if chosen == "password" and not given.get("password"):
        if given.get("application_credential_secret"):
            return "v3applicationcredential"
        if given.get("token"):
            return "token"
    return chosen


def _default_domains(auth_type: str, given: Mapping[str, Any]) -> dict[str, str]:
    """`openstack` puts a user or project that is named without a domain in the default one."""
    is_v2 = str(given.get("identity_api_version", "3")).startswith("2")
    if is_v2 or auth_type not in ("password", "v3password", "v3totp", "token", "v3token"):
        return {}
    named = {
        "user": "token" not in auth_type and given.get("username"),
        "project": given.get("project_name") or given.get("tenant_name"),
    }
    return {
        f"{owner}_domain_id": given.get("default_domain") or "default"
        for owner, name in named.items()
        if name
        and not any(
            given.get(f"{prefix}domain_{field}")
            for prefix in (f"{owner}_", "default_", "")
            for field in ("id", "name")
        )
    }


def _ask_for_secret(prompt: str | None = None) -> str:
    prompt = prompt or "Password: "
    if not sys.stdin.isatty():
        raise BadCloudConfig(f"the login lacks its {prompt.strip(': ').lower()}")
    return getpass.getpass(prompt)


def _settings(region: CloudRegion) -> Settings:
    plugin = region.get_auth()
    if not isinstance(plugin, BaseIdentityPlugin):
        raise BadCloudConfig(f"auth type {region.config['auth_type']!r} gives no Keystone project")
    timeout_s = positive("api_timeout", region.config.get("api_timeout"), DEFAULT_TIMEOUT_S)
    verify, certificate = region.get_requests_verify_args()
    pair = certificate if isinstance(certificate, tuple) else (certificate, None)
    tls = Tls(bool(verify), verify if isinstance(verify, str) else None, *pair)

    types = {service: service_types[0] for service, service_types in SERVICE_TYPES.items()}
    endpoints = Endpoints(
        region=region.get_region_name() or "",
        interfaces=_interfaces(region.get_interface()),
        overrides={s: url for s, t in types.items() if (url := region.get_endpoint(t))},
        service_regions={s: region.get_region_name(t) or "" for s, t in types.items()},
        service_interfaces={s: _interfaces(region.get_interface(t)) for s, t in types.items()},
    )
    secrets = [
        value
        for name, value in region.config["auth"].items()
        if value and isinstance(value, str) and name.endswith(_SECRET_WORDS)
    ]
    return Settings(PluginLogin(plugin, region.get_session(), secrets), endpoints, tls, timeout_s)


def _interfaces(value: list[str] | str | None) -> tuple[str, ...]:
    return tuple(value.split(",") if isinstance(value, str) else value or ["public"])


class PluginLogin:
    """Any keystoneauth identity plugin. It makes its own requests, so it runs in a thread."""

    def __init__(self, plugin: BaseIdentityPlugin, session: Session, secrets: list[str]) -> None:
        self.auth_url = without_credentials(plugin.auth_url or "")
        self._plugin = plugin
        self._session = session
        self._secrets = secrets

    async def new_token(self, transport: Transport, timeout_s: float) -> Token:
        self._session.timeout = timeout_s
        result: Future[Token] = Future()
        result.set_running_or_notify_cancel()

        def log_in() -> None:
            try:
                result.set_result(self._new_token())
            except Exception as error:
                result.set_exception(self._explain(error))

        # A daemon, so that Ctrl-C need not wait for a cloud that does not answer.
        threading.Thread(target=log_in, daemon=True).start()
        return await asyncio.wrap_future(result)

    def _new_token(self) -> Token:
        self._plugin.invalidate()
        access = self._plugin.get_access(self._session)
        if not access.project_id:
            raise LoginFailed("the login has no project; set OS_PROJECT_NAME or OS_PROJECT_ID")
        entries = tuple(
            Entry(kind, found.interface or "", found.region_name or "", found.catalog_url or "")
            for kind, endpoints in access.service_catalog.get_endpoints_data().items()
            for found in endpoints
        )
        expires, issued = access.expires, access.issued
        return Token(
            value=access.auth_token or "",
            headers=self._plugin.get_headers(self._session) or {},
            lifetime_s=(expires - issued).total_seconds() if expires and issued else math.inf,
            catalog=Catalog(entries),
            project_id=access.project_id,
            project_name=access.project_name or "",
            user_id=access.user_id or "",
            user_name=access.username or "",
        )

    def _explain(self, error: Exception) -> CloudError:
        if isinstance(error, CloudError):
            return error
        text = without_credentials(str(error))
        for secret in self._secrets:
            text = text.replace(secret, "***")
        text = one_line(text)
        status = error.http_status if isinstance(error, exceptions.HttpError) else 0
        silent = (
            exceptions.ConnectionError,
            exceptions.DiscoveryFailure,
            exceptions.InvalidResponse,
        )
        if isinstance(error, silent) or status == 429 or status >= 500:
            return Unreachable(f"cannot reach the cloud at {self.auth_url}: {text}")
        hint = "check the password or secret, the names and their domains" if status == 401 else ""
        reason = f"{hint} ({text})" if hint else text
        return LoginFailed(f"{self.auth_url} refused the login: {reason}")
