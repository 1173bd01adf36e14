"""Opens the state and logs in to the chosen cloud."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from random import SystemRandom

import click

from heatproof.cli.gather import apply_limits
from heatproof.cli.home import state_home
from heatproof.engine.setting import Setting
from heatproof.installed import CATALOGUE
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Place
from heatproof.openstack.config import is_configured, open_client
from heatproof.store.store import Store


def local_login(os_cloud: str | None, *, admin: bool = False) -> dict[str, str] | None:
    """If no cloud is chosen, starts the local one and gives its OS_* variables."""
    if is_configured(os_cloud):
        return None
    from heatproof.cloud import control

    try:
        environment = control.start(state_home() / "cloud").environment(admin)
    except control.CloudError as error:
        raise HeatproofError(str(error)) from None
    click.echo(
        f"No cloud is chosen, so this uses the local cloud at {environment['OS_AUTH_URL']}.",
        err=True,
    )
    return environment


@asynccontextmanager
async def connected(store: Store, os_cloud: str | None) -> AsyncIterator[Setting]:
    apply_limits()
    async with open_client(os_cloud, local_login(os_cloud)) as client:
        account = await client.connect()
        place = Place(
            account.identity_url, account.region, account.project_id, account.project_name
        )
        yield Setting(
            store,
            client,
            place,
            CATALOGUE,
            SystemRandom(),
            user=account.user_name or account.user_id,
        )
