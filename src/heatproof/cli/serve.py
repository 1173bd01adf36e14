"""`heatproof serve`."""

import asyncio
import gc
import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path

import click

from heatproof.api import logs, server
from heatproof.api.config import read_config
from heatproof.api.service import open_service
from heatproof.cli import real_guests
from heatproof.cli.connect import local_login
from heatproof.cli.gather import apply_limits
from heatproof.cli.maintain import service_options, service_state
from heatproof.installed import CATALOGUE
from heatproof.web import served_pages


@click.command()
@click.option("--bind", metavar="HOST:PORT", help="Where to listen. [default: 127.0.0.1:8004]")
@click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
@service_options
def serve(
    bind: str | None, db: str | None, config_file: Path | None, os_cloud: str | None, as_json: bool
) -> None:
    """Serve Heat's APIs and the dashboard. It needs an admin's or a service's login."""
    config = read_config(config_file)
    os_cloud = os_cloud or click.get_current_context().meta.get("os_cloud")
    listener = server.listen(bind or config.api.bind)
    logs.start(config.log_level)
    apply_limits()
    for fault in CATALOGUE.faults():
        logging.getLogger("heatproof.plugins").error("%s", fault)

    def ready(url: str) -> None:
        endpoint = f"{config.api.public_url.rstrip('/') or url}/v1/%(project_id)s"
        text = f"Serving at {url}. The catalog's orchestration endpoint is {endpoint}"
        text += f"\nThe dashboard is at {config.api.public_url.rstrip('/') or url}/ui/"
        click.echo(json.dumps({"url": url, "endpoint": endpoint}) if as_json else text)

    async def run(variables: Mapping[str, str]) -> None:
        with (
            real_guests.admitted(config.api.guest_url, listener),
            service_state(db, config) as store,
        ):
            async with open_service(config, store, os_cloud, variables) as service:
                gc.collect()
                gc.freeze()  # A collection then pauses requests only for what stacks have made.
                await server.serve(service, listener, ready, served_pages)

    asyncio.run(run(local_login(os_cloud, admin=True) or os.environ))
