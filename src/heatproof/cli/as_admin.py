"""What `evacuate` and `audit` share: an admin's login, Ctrl-C, and their options."""

import asyncio
import math
import signal
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import click

from heatproof.cli.connect import local_login
from heatproof.model.errors import HeatproofError
from heatproof.openstack.client import Account
from heatproof.openstack.config import open_client
from heatproof.recovery.nova import Nova

T = TypeVar("T")

cloud_option = click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Duration(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(0, 1e7, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a length of time", param, ctx)
        return number


def as_admin(os_cloud: str | None, work: Callable[[Nova, Account], Awaitable[T]]) -> T:
    """Raises `HeatproofError` on Ctrl-C and SIGTERM too."""
    os_cloud = os_cloud or click.get_current_context().meta.get("os_cloud")

    async def logged_in(environment: Mapping[str, str] | None) -> T:
        task = asyncio.current_task()
        assert task is not None
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with open_client(os_cloud, environment) as client:
            return await work(Nova(client), await client.connect())

    try:
        return asyncio.run(logged_in(local_login(os_cloud, admin=True)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        raise HeatproofError("stopped") from None
