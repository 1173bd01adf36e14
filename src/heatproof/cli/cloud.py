"""`heatproof cloud`: run the local cloud, and make it misbehave."""

import http.client
import json
import os
import shlex
from pathlib import Path
from typing import Any

import click

from heatproof.cli.home import state_home
from heatproof.cloud import control, faults
from heatproof.cloud.state import LONGEST_SETTING_S
from heatproof.model.errors import BadInput, HeatproofError

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
# Left over from another login, each of these wins over what `env` prints, or spoils it.
_RIVALS = (
    *("OS_CLOUD", "OS_AUTH_TYPE", "OS_TOKEN", "OS_USER_ID", "OS_PROJECT_ID", "OS_TENANT_ID"),
    *("OS_USER_DOMAIN_ID", "OS_PROJECT_DOMAIN_ID", "OS_DOMAIN_ID", "OS_DOMAIN_NAME"),
    *("OS_SYSTEM_SCOPE", "OS_TRUST_ID"),
)


def _number(what: str, text: str, lowest: float, highest: float) -> float:
    try:
        if lowest <= (number := float(text)) <= highest:
            return number
    except ValueError:
        pass
    raise BadInput(f"{what} must be a number from {lowest} to {highest}, not {text!r}")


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
    armed = [row for row in _call("GET", "/faults")["faults"] if not faults.is_spent(row)]
    lines = [f"The local cloud is up at {running.url} (process {running.pid}).", _summary(settings)]
    lines += [f"Fault {_fault_line(row)}" for row in armed]
    _say(as_json, _describe(running) | {"settings": settings, "faults": armed}, "\n".join(lines))


@cloud.command()
@click.option("--admin", is_flag=True, help="Log in as the admin instead of the member `demo`.")
@_json_option
def env(admin: bool, as_json: bool) -> None:
    """Print the OS_* variables for a login, as lines for `eval`."""
    variables = _running().environment(admin)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    _say(as_json, variables, "\n".join(lines))
    rivals = [name for name in _RIVALS if os.environ.get(name) not in (None, "", "password")]
    if rivals:
        click.echo(
            f"heatproof: another login would get in the way; run: unset {' '.join(rivals)}",
            err=True,
        )


def _summary(settings: dict[str, Any]) -> str:
    return (
        f"The delay is {settings['delay_s']:g} s, tokens last {settings['token_lifetime_s']:g} s, "
        f"and soft delete is {'on' if settings['soft_delete'] else 'off'}."
    )


def _change(as_json: bool, name: str, value: object) -> None:
    settings = _call("PATCH", "/settings", {"settings": {name: value}})["settings"]
    _say(as_json, settings, _summary(settings))


@cloud.command(context_settings={"ignore_unknown_options": True})
@click.argument("seconds")
@_json_option
def delay(seconds: str, as_json: bool) -> None:
    """Make boots, deletes, interface and volume work take this long."""
    _change(as_json, "delay_s", _number("the delay", seconds, 0, LONGEST_SETTING_S))


@cloud.command(
    "set",
    short_help="Turn soft delete on or off, or set how long tokens last.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("name", type=click.Choice(["soft-delete", "token-lifetime"]), metavar="NAME")
@click.argument("value")
@_json_option
def set_(name: str, value: str, as_json: bool) -> None:
    """Change a setting: `soft-delete on|off` or `token-lifetime SECONDS`."""
    if name == "token-lifetime":
        _change(as_json, "token_lifetime_s", _number(name, value, 1, LONGEST_SETTING_S))
    elif value in ("on", "off"):
        _change(as_json, "soft_delete", value == "on")
    else:
        raise BadInput(f"{name} must be on or off, not {value!r}")


@cloud.group()
def fault() -> None:
    """Lose, delay, double or refuse requests, and fail builds."""


def _fault_line(row: dict[str, Any]) -> str:
    what = row["kind"]
    if what in faults.USED_BY["status"]:
        what += f" {row['status']}"
    if what in faults.USED_BY["seconds"]:
        what += f" {row['seconds']:g} s"
    target = " ".join(row[name] for name in ("service", "method", "path") if row[name]) or "any"
    if row["project_id"]:
        target += f" in project {row['project_id']}"
    chance = "" if row["probability"] is None else f", probability {row['probability']:g}"
    limit = "" if row["count"] is None else f" of {row['count']}"
    return f"{row['id']}  {what}  {target}  (struck {row['hits']}{limit}{chance})"


@fault.command()
@click.argument("kind", type=click.Choice(faults.KINDS), metavar="KIND")
@click.option("--service", type=click.Choice(faults.SERVICES), help="Strike only this service.")
@click.option(
    "--method",
    type=click.Choice(faults.METHODS, case_sensitive=False),
    metavar="METHOD",
    help="Such as POST.",
)
@click.option("--path", help="A pattern for the end of the path, such as '/servers/*/action'.")
@click.option("--project", metavar="NAME|ID", help="Strike only this project.")
@click.option("--count", type=click.IntRange(min=1), help="Strike this many times [default: 1].")
@click.option("--probability", metavar="0..1", help="Strike by chance, until cleared.")
@click.option("--seconds", metavar="NUMBER", help="How late [default: 5].")
@click.option("--status", type=int, help="The error's status [default: 500, or 409 to refuse].")
@click.option("--text", help="The error's message.")
@_json_option
def add(as_json: bool, **fields: Any) -> None:
    """Add a fault. It strikes the next request that matches.

    \b
    KIND             The cloud        The client gets
    lose-request     does nothing     a broken connection
    lose-reply       acts             a broken connection
    late-request     acts late        the reply
    late-reply       acts             the reply, late
    double-request   acts twice       the second reply
    error-before     does nothing     500
    error-after      acts             500
    refuse           does nothing     409
    expire-tokens    ends all tokens  401
    fail-build       fails a boot     a server in ERROR
    fail-volume      fails a volume   a volume in error
    """
    given = {name: value for name, value in fields.items() if value is not None}
    for name, highest in (("probability", 1), ("seconds", faults.LATEST_S)):
        if name in given:
            given[name] = _number(f"--{name}", given[name], 0, highest)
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
