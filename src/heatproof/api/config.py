"""The service's settings, from a TOML file. Every one has a default."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from heatproof.model.errors import BadInput

Count = Annotated[int, Meta(ge=1)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Api(_Section, frozen=True):
    bind: str = "127.0.0.1:8004"
    public_url: str = ""  # As clients and guests reach it. By default, as each request did.
    policy_file: str = ""
    abandon: bool = True
    adopt: bool = True
    hidden_tags: tuple[str, ...] = ("data-processing-cluster",)
    fetch_hosts: tuple[str, ...] = ()  # The only hosts that a template may be fetched from.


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
    active_stacks: Count = 200  # That one process works on at once.


class Config(_Section, frozen=True):
    database: str = ""
    api: Api = Api()
    identity: Identity = Identity()
    limits: Limits = Limits()


def read_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        return msgspec.convert(tomllib.loads(path.read_text()), Config)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"{path}: {error}") from None
