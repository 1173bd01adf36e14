"""A pytest plugin, which installing heatproof registers: a private cloud for a test."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import pytest

__all__ = ["PrivateCloud", "heatproof_cloud", "private_cloud"]


class PrivateCloud(Protocol):
    @property
    def url(self) -> str: ...

    def environment(self, admin: bool = False) -> dict[str, str]:
        """The OS_* variables that log in as the member `demo`, or as the admin."""


@contextmanager
def private_cloud(home: Path) -> Iterator[PrivateCloud]:
    """Run a fresh cloud in a state folder that has none, and discard it afterwards."""
    from heatproof.cloud import control  # Every pytest run on the machine imports this module.

    directory = home / "cloud"
    if (directory / control.DATABASE).exists():
        raise FileExistsError(f"{home} holds a cloud already, which would be discarded")
    try:
        yield control.start(directory)
    finally:
        control.stop(directory, purge=True)


@pytest.fixture
def heatproof_cloud(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[PrivateCloud]:
    """A fresh local OpenStack. OS_* and HEATPROOF_HOME point at it, and at nothing else."""
    home = tmp_path_factory.mktemp("heatproof")
    with private_cloud(home) as cloud:
        for name in [name for name in os.environ if name.startswith("OS_")]:
            monkeypatch.delenv(name)
        for name, value in {**cloud.environment(), "HEATPROOF_HOME": str(home)}.items():
            monkeypatch.setenv(name, value)
        yield cloud
