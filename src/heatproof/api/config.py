"""The service's settings, from a TOML file. Every one has a default."""

import re
import tomllib
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from heatproof.model.errors import BadInput

Count = Annotated[int, Meta(ge=1)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Api(_Section, frozen=True):
    bind: str = "127.0.0.1:8004"
    public_url: str = ""  # As clients and guests reach it. By default, as each request did.
    guest_url: str = ""  # As guests reach it, if that is another way.
    policy_file: str = ""
    abandon: bool = True
    adopt: bool = True
    hidden_tags: tuple[str, ...] = ("data-processing-cluster",)
    fetch_hosts: tuple[str, ...] = ()  # The only hosts that a template may be fetched from.
    tls_certificate: str = ""
    tls_key: str = ""  # By default it is in the certificate's file.
    trusted_proxies: tuple[str, ...] = ()  # Networks whose X-Forwarded-* headers are believed.
    metrics_clients: tuple[str, ...] = ("0.0.0.0/0", "::/0")
    client_timeout_s: Annotated[float, Meta(gt=0, le=86400)] = 75.0  # Above a proxy's keep-alive.

    def __post_init__(self) -> None:
        for network in (*self.trusted_proxies, *self.metrics_clients):
            ip_network(network)
        for name, url in (("public_url", self.public_url), ("guest_url", self.guest_url)):
            is_url = re.fullmatch(r"(https?://[^/?#@\s]+(/[^?#\s]*)?)?", url)
            if not is_url or urlsplit(url).port == 0:  # It raises ValueError for other bad ports.
                raise ValueError(f"{name} must be http(s)://HOST[:PORT][/PATH]")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")


class Identity(_Section, frozen=True):
    token_cache_s: Annotated[float, Meta(ge=0)] = 300.0
    trust_roles: tuple[str, ...] = ()  # By default, all that the user has.
    stack_domain: str = "heat"
    stack_user_role: str = "heat_stack_user"


class Limits(_Section, frozen=True):
    """Those that Heat has are at its defaults."""

    body_bytes: Count = 1_048_576
    template_bytes: Count = 524_288
    resources_per_stack: Count = 1000
    nested_depth: Count = 5
    stacks_per_project: Count = 512
    snapshots_per_stack: Count = 32
    software_configs_per_project: Count = 4096
    software_deployments_per_project: Count = 4096
    events_per_stack: Count = 1000
    # The rest are for each process.
    active_stacks: Count = 200
    queued_stacks: Count = 1000
    requests_per_s: Annotated[float, Meta(ge=0.001, le=1e9)] = 300.0  # From one project.
    request_burst: Count = 3000
    concurrent_requests: Count = 1000
    idle_connections: Count = 2000


class Drift(_Section, frozen=True):
    check_every_s: Annotated[float, Meta(ge=0, le=1e9)] = 0.0  # 0 is never.

    def __post_init__(self) -> None:
        if 0 < self.check_every_s < 1:
            raise ValueError("check_every_s must be 0, for never, or at least 1")


class Config(_Section, frozen=True):
    database: str = ""
    key_file: str = ""
    log_level: Literal["info", "warning", "error"] = "info"
    api: Api = Api()
    identity: Identity = Identity()
    limits: Limits = Limits()
    drift: Drift = Drift()


def read_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        return msgspec.convert(tomllib.loads(path.read_text()), Config)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: {error}") from None
