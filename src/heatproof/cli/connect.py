"""Opens the state and logs in to the chosen cloud."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from random import SystemRandom

import click

from heatproof.cli.gather import apply_limits
from heatproof.cli.home import key_file, state_home
from heatproof.engine.setting import Setting
from heatproof.model.errors import HeatproofError
from heatproof.model.stacks import Place
from heatproof.openstack.config import is_configured, open_client
from heatproof.resources.catalogue import CATALOGUE
from heatproof.store.folder import open_store
from heatproof.store.store import Store


def state() -> AbstractContextManager[Store]:
    return open_store(state_home(), key_file())


@asynccontextmanager
async def connected(store: Store, os_cloud: str | None) -> AsyncIterator[Setting]:
    apply_limits()
    environment = None
    if not is_configured(os_cloud):
        from heatproof.cloud import control

        try:
            environment = control.start(state_home() / "cloud").environment()
        except control.CloudError as error:
            raise HeatproofError(str(error)) from None
        click.echo(
            f"No cloud is chosen, so this uses the local cloud at {environment['OS_AUTH_URL']}.",
            err=True,
        )
    async with open_client(os_cloud, environment) as client:
        account = await client.connect()
        place = Place(
            account.identity_url, account.region, account.project_id, account.project_name
        )
        yield Setting(store, client, place, CATALOGUE, SystemRandom())
