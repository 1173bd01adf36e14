"""What the `heatproof cloud` commands share: finding the cloud, calling it, and printing."""

import http.client
import json
from pathlib import Path
from typing import Any

import click

from heatproof.cli.home import state_home
from heatproof.cloud import control
from heatproof.model.errors import BadInput, HeatproofError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def number(what: str, text: str, lowest: float, highest: float) -> float:
    try:
        if lowest <= (value := float(text)) <= highest:
            return value
    except ValueError:
        pass
    raise BadInput(f"{what} must be a number from {lowest} to {highest}, not {text!r}")


def directory() -> Path:
    return state_home() / "cloud"


def require_running() -> control.Running:
    running = control.find(directory())
    if running is None:
        raise HeatproofError("the local cloud is down; start it with `heatproof cloud up`")
    return running


def say(as_json: bool, data: object, text: str) -> None:
    click.echo(json.dumps(data, indent=2) if as_json else text)


def call(method: str, path: str, body: object = None) -> Any:
    """One request to the cloud's control API."""
    running = require_running()
    connection = http.client.HTTPConnection(
        (running.local_url or running.url).removeprefix("http://"), timeout=30
    )
    try:
        headers = {"X-Control-Password": running.passwords["admin"]}
        connection.request(method, f"/control{path}", json.dumps(body), headers)
        response = connection.getresponse()
        reply = json.loads(response.read() or "null")
    except (OSError, http.client.HTTPException) as error:
        raise HeatproofError(f"the local cloud does not answer: {error}") from error
    finally:
        connection.close()
    if response.status >= 400:
        raise (BadInput if response.status in (400, 404) else HeatproofError)(
            reply["error"]["message"]
        )
    return reply
