"""`heatproof ui`."""

import asyncio
import json
import os
import signal
import sys
import tempfile
import threading
import webbrowser
from functools import partial
from pathlib import Path

import click

from heatproof.cli.connect import connected
from heatproof.cli.gather import apply_limits
from heatproof.cli.inspect import json_option
from heatproof.cli.listening import Listening
from heatproof.cli.state import state
from heatproof.engine.driver import Driver
from heatproof.engine.setting import Setting
from heatproof.model.stacks import Stack


async def _see_through(setting: Setting, stack: Stack) -> None:
    async with Listening().during(setting, stack):
        await Driver(setting).finish(stack.id)


def _open_browser(link: str, folder: str) -> None:
    """By way of a private file, since other users can read a command's arguments."""
    page = Path(folder, "open.html")
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _has_desktop() -> bool:
    """Without one, a text browser would take the terminal over."""
    return sys.platform == "darwin" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On loopback. [default: a free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
@json_option
def ui(port: int, no_browser: bool, os_cloud: str | None, as_json: bool) -> None:
    """Show your stacks in a browser, until Ctrl-C."""
    from heatproof.api.server import listen
    from heatproof.web.local import Engines, serving

    os_cloud = os_cloud or click.get_current_context().meta.get("os_cloud")
    listener = listen(f"127.0.0.1:{port}")
    apply_limits()

    async def run(folder: str) -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        engines = Engines(partial(connected, store, os_cloud), _see_through)
        async with serving(store, listener, engines) as link:
            text = f"The dashboard is at {link}\nKeep the link to yourself. Ctrl-C stops it."
            click.echo(json.dumps({"url": link}) if as_json else text)
            if not (no_browser or as_json) and sys.stdout.isatty() and _has_desktop():
                _open_browser(link, folder)
            await stopping.wait()

    with state() as store, tempfile.TemporaryDirectory(prefix="heatproof-ui-") as folder:
        asyncio.run(run(folder))
