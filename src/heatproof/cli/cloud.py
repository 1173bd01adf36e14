"""`heatproof cloud`: run the local cloud, and make it misbehave."""

import http.client
import json
import shlex
from pathlib import Path
from typing import Any

import click

from heatproof.cli.home import state_home
from heatproof.cloud import control, faults
from heatproof.model.errors import BadInput, HeatproofError

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_SETTINGS: dict[str, tuple[str, Any]] = {
    "soft-delete": ("soft_delete", click.BOOL),
    "token-lifetime": ("token_lifetime_s", click.FLOAT),
}


def _directory() -> Path:
    return state_home() / "cloud"


def _running() -> control.Running:
    running = control.find(_directory())
    if running is None:
        raise HeatproofError("the local cloud is down; start it with `heatproof cloud up`")
    return running


def _say(as_json: bool, data: object, text: str) -> None:
    click.echo(json.dumps(data, indent=2) if as_json else text)


def _call(method: str, path: str, body: object = None) -> Any:
    """One request to the cloud's control API."""
    running = _running()
    connection = http.client.HTTPConnection(running.url.removeprefix("http://"), timeout=30)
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


def _describe(running: control.Running) -> dict[str, object]:
    auth_url = running.environment()["OS_AUTH_URL"]
    return {"status": "up", "url": running.url, "auth_url": auth_url, "pid": running.pid}


@click.group()
def cloud() -> None:
    """Run a small OpenStack on this machine."""


@cloud.command()
@_json_option
def up(as_json: bool) -> None:
    """Start the local cloud in the background, unless it is up."""
    try:
        running = control.start(_directory())
    except control.CloudError as error:
        raise HeatproofError(str(error)) from error
    text = f'The local cloud is up at {running.url}. Log in with: eval "$(heatproof cloud env)"'
    _say(as_json, _describe(running), text)


@cloud.command()
@click.option("--purge", is_flag=True, help="Also discard everything in it.")
@_json_option
def down(purge: bool, as_json: bool) -> None:
    """Stop the local cloud. What it holds is there again after the next `up`."""
    try:
        control.stop(_directory(), purge)
    except (control.CloudError, OSError) as error:
        raise HeatproofError(str(error)) from error
    text = f"The local cloud is down, and its state is {'discarded' if purge else 'kept'}."
    _say(as_json, {"status": "down", "purged": purge}, text)


@cloud.command()
@_json_option
def status(as_json: bool) -> None:
    """Say whether the local cloud is up. Exits 1 if it is down."""
    running = control.find(_directory())
    if running is None:
        _say(as_json, {"status": "down"}, "The local cloud is down.")
        raise SystemExit(1)
    settings = _call("GET", "/settings")["settings"]
    text = f"The local cloud is up at {running.url} (process {running.pid}).\n{_summary(settings)}"
    _say(as_json, _describe(running) | {"settings": settings}, text)


@cloud.command()
@click.option("--admin", is_flag=True, help="Log in as the admin instead of the member `demo`.")
@_json_option
def env(admin: bool, as_json: bool) -> None:
    """Print the OS_* variables for a login, as lines for `eval`."""
    variables = _running().environment(admin)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    _say(as_json, variables, "\n".join(lines))


def _summary(settings: dict[str, Any]) -> str:
    return (
        f"The delay is {settings['delay_s']:g} s, tokens last {settings['token_lifetime_s']:g} s, "
        f"and soft delete is {'on' if settings['soft_delete'] else 'off'}."
    )


def _change(as_json: bool, name: str, value: object) -> None:
    settings = _call("PATCH", "/settings", {"settings": {name: value}})["settings"]
    _say(as_json, settings, _summary(settings))


@cloud.command()
@click.argument("seconds", type=click.FloatRange(min=0))
@_json_option
def delay(seconds: float, as_json: bool) -> None:
    """Make boots, deletes, interface and volume work take this long."""
    _change(as_json, "delay_s", seconds)


@cloud.command("set")
@click.argument("name", type=click.Choice(list(_SETTINGS)))
@click.argument("value")
@_json_option
def set_(name: str, value: str, as_json: bool) -> None:
    """Change a setting: `soft-delete on|off` or `token-lifetime SECONDS`."""
    setting, convert = _SETTINGS[name]
    _change(as_json, setting, convert(value))


@cloud.group()
def fault() -> None:
    """Lose, delay, double or refuse requests, and fail builds."""


def _fault_line(row: dict[str, Any]) -> str:
    target = " ".join(row[name] for name in ("service", "method", "path") if row[name])
    chance = "" if row["probability"] is None else f", probability {row['probability']:g}"
    limit = "" if row["count"] is None else f" of {row['count']}"
    return f"{row['id']}  {row['kind']}  {target or 'any'}  (struck {row['hits']}{limit}{chance})"


@fault.command()
@click.argument("kind", type=click.Choice([*faults.REQUEST_KINDS, *faults.WORK_KINDS]))
@click.option("--service", type=click.Choice(faults.SERVICES))
@click.option("--method", type=str.upper, metavar="METHOD", help="Such as POST.")
@click.option("--path", help="A pattern for the end of the path, such as '/servers/*/action'.")
@click.option("--project", "project_id", metavar="ID", help="Strike only this project.")
@click.option("--count", type=click.IntRange(min=1), help="Strike this many times [default: 1].")
@click.option("--probability", type=click.FloatRange(0, 1), help="Strike by chance, until cleared.")
@click.option("--seconds", type=float, help="How late [default: 5].")
@click.option("--status", type=int, help="The error's status [default: 500, or 409 to refuse].")
@click.option("--text", help="The error's message.")
@_json_option
def add(as_json: bool, **fields: object) -> None:
    """Add a fault. It strikes the next request that matches."""
    given = {name: value for name, value in fields.items() if value is not None}
    row = _call("POST", "/faults", {"fault": given})["fault"]
    _say(as_json, row, _fault_line(row))


@fault.command("list")
@_json_option
def list_(as_json: bool) -> None:
    """List the faults, and how often each has struck."""
    rows = _call("GET", "/faults")["faults"]
    _say(as_json, rows, "\n".join(map(_fault_line, rows)) or "There are no faults.")


@fault.command()
@click.argument("fault_id", metavar="[ID]", required=False)
@_json_option
def clear(fault_id: str | None, as_json: bool) -> None:
    """Remove one fault, or all of them."""
    if fault_id is not None and not (fault_id.isascii() and fault_id.isalnum()):
        raise BadInput(f"{fault_id!r} is not a fault's id; see `heatproof cloud fault list`")
    _call("DELETE", f"/faults/{fault_id or ''}")
    _say(as_json, {"cleared": fault_id or "all"}, "Cleared.")
