"""`heatproof cloud`: run the local cloud and change its settings."""

import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from heatproof.cli.cloud_calls import call, directory, json_option, number, require_running, say
from heatproof.cli.cloud_faults import fault, fault_line
from heatproof.cli.cloud_hosts import host, quarantine
from heatproof.cloud import control, faults
from heatproof.cloud.host.protocol import DRIVERS, SHORTEST_SILENCE_S
from heatproof.cloud.state import LONGEST_SETTING_S
from heatproof.model.errors import BadInput, HeatproofError

_LARGEST_POLICY = 1 << 20
# Left over from another login, each of these wins over what `env` prints, or spoils it.
_RIVALS = (
    *("OS_CLOUD", "OS_AUTH_TYPE", "OS_TOKEN", "OS_USER_ID", "OS_PROJECT_ID", "OS_TENANT_ID"),
    *("OS_USER_DOMAIN_ID", "OS_PROJECT_DOMAIN_ID", "OS_DOMAIN_ID", "OS_DOMAIN_NAME"),
    *("OS_SYSTEM_SCOPE", "OS_TRUST_ID"),
)


def _describe(running: control.Running) -> dict[str, object]:
    auth_url = running.environment()["OS_AUTH_URL"]
    return {"status": "up", "url": running.url, "auth_url": auth_url, "pid": running.pid}


@click.group()
def cloud() -> None:
    """Run a small OpenStack on this machine."""


def _check_address(bind: str, url: str) -> None:
    match = re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})", bind)
    if bind and not (match and int(match[2]) < 65536):
        raise BadInput(f"--bind must be HOST:PORT, not {bind!r}")
    if url and not re.fullmatch(r"https?://[\w.:\[\]-]+", url):
        raise BadInput(f"--url must be like http://HOST:PORT, with no path, not {url!r}")
    if match and match[1] in ("0.0.0.0", "[::]") and not url:
        raise BadInput(f"clients cannot be sent to {match[1]}; give their address with --url")


def _check_driver(driver: str) -> None:
    if driver not in DRIVERS:
        raise BadInput(f"the driver must be {' or '.join(DRIVERS)}, not {driver!r}")
    for program in ("qemu-system-x86_64", "qemu-img") if driver == "qemu" else ():
        if not shutil.which(program):
            raise HeatproofError(f"the qemu driver needs {program}, which is not on the PATH")


@cloud.command()
@click.option("--bind", default="", metavar="HOST:PORT", help="Listen here, not on loopback.")
@click.option("--url", default="", help="The address that clients are given, if it is another.")
@click.option("--driver", metavar="simulated|qemu", help="What runs servers built from now on.")
@json_option
def up(bind: str, url: str, driver: str | None, as_json: bool) -> None:
    """Start the local cloud in the background, unless it is up."""
    url = url.rstrip("/")
    _check_address(bind, url)
    if driver:
        _check_driver(driver)
    running = control.find(directory())
    if running and (bind or url) and running.url != (url or f"http://{bind}"):
        raise HeatproofError(f"it is up at {running.url}; run `heatproof cloud down` first")
    try:
        running = control.start(directory(), bind, url)
    except control.CloudError as error:
        raise HeatproofError(str(error)) from error
    if driver:
        call("PATCH", "/settings", {"settings": {"driver": driver}})
    text = f'The local cloud is up at {running.url}. Log in with: eval "$(heatproof cloud env)"'
    say(as_json, _describe(running), text)


@cloud.command()
@click.option("--purge", is_flag=True, help="Also discard everything in it.")
@click.option("--keep-guests", is_flag=True, help="Leave the guests running.")
@json_option
def down(purge: bool, keep_guests: bool, as_json: bool) -> None:
    """Stop the local cloud. What it holds is there again after the next `up`."""
    if purge and keep_guests:
        raise BadInput("--purge discards the guests, so it cannot go with --keep-guests")
    try:
        control.stop(directory(), purge, keep_guests)
    except (control.CloudError, OSError) as error:
        raise HeatproofError(str(error)) from error
    text = f"The local cloud is down, and its state is {'discarded' if purge else 'kept'}."
    say(as_json, {"status": "down", "purged": purge}, text)


@cloud.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the local cloud is up. Exits 1 if it is down."""
    running = control.find(directory())
    if running is None:
        say(as_json, {"status": "down"}, "The local cloud is down.")
        raise SystemExit(1)
    settings = call("GET", "/settings")["settings"]
    armed = [row for row in call("GET", "/faults")["faults"] if not faults.is_spent(row)]
    lines = [f"The local cloud is up at {running.url} (process {running.pid}).", _summary(settings)]
    lines += [f"Fault {fault_line(row)}" for row in armed]
    say(as_json, _describe(running) | {"settings": settings, "faults": armed}, "\n".join(lines))


@cloud.command()
@click.option("--admin", is_flag=True, help="Log in as the admin instead of the member `demo`.")
@json_option
def env(admin: bool, as_json: bool) -> None:
    """Print the OS_* variables for a login, as lines for `eval`."""
    variables = require_running().environment(admin)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    say(as_json, variables, "\n".join(lines))
    rivals = [name for name in _RIVALS if os.environ.get(name) not in (None, "", "password")]
    if rivals:
        click.echo(
            f"heatproof: another login would get in the way; run: unset {' '.join(rivals)}",
            err=True,
        )


def _summary(settings: dict[str, Any]) -> str:
    text = (
        f"The delay is {settings['delay_s']:g} s, tokens last {settings['token_lifetime_s']:g} s, "
        f"and soft delete is {'on' if settings['soft_delete'] else 'off'}."
    )
    if "driver" not in settings:  # An older release is still running.
        return text
    leases = f"last {settings['lease_s']:g} s" if settings["lease_s"] else "are off"
    return (
        f"{text}\nThe driver is {settings['driver']}, a host is down after "
        f"{settings['host_timeout_s']:g} s of silence, and leases {leases}."
        + (f" The policy replaces {len(settings['policy'])} rules." if settings["policy"] else "")
    )


def _change(as_json: bool, name: str, value: object) -> None:
    settings = call("PATCH", "/settings", {"settings": {name: value}})["settings"]
    say(as_json, settings, _summary(settings))


@cloud.command(context_settings={"ignore_unknown_options": True})
@click.argument("seconds")
@json_option
def delay(seconds: str, as_json: bool) -> None:
    """Make boots, deletes, interface and volume work take this long."""
    _change(as_json, "delay_s", number("the delay", seconds, 0, LONGEST_SETTING_S))


def _switch(name: str, value: str) -> bool:
    if value not in ("on", "off"):
        raise BadInput(f"{name} must be on or off, not {value!r}")
    return value == "on"


def _seconds(name: str, value: str) -> float:
    return number(
        name, value, 1 if name == "token-lifetime" else SHORTEST_SILENCE_S, LONGEST_SETTING_S
    )


def _driver(name: str, value: str) -> str:
    _check_driver(value)
    return value


def _policy(name: str, value: str) -> object:
    import yaml

    if value == "default":
        return {}
    try:
        with Path(value).open("rb") as file:
            text = file.read(_LARGEST_POLICY + 1)
        if len(text) > _LARGEST_POLICY:
            raise BadInput(f"{value}: a policy file may have at most {_LARGEST_POLICY} bytes")
        rules = yaml.safe_load(text)
    except OSError as error:
        raise BadInput(f"{value}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{value} is not YAML or JSON: {error}") from None
    pairs = rules.items() if isinstance(rules, dict) else [] if rules is None else [(None, None)]
    if not all(isinstance(part, str) for pair in pairs for part in pair):
        raise BadInput(f"{value}: a policy maps the name of each rule to a string")
    return dict(pairs)


# Each setting's field, and how its value is read.
_SETTINGS: dict[str, tuple[str, Callable[[str, str], object]]] = {
    "soft-delete": ("soft_delete", _switch),
    "token-lifetime": ("token_lifetime_s", _seconds),
    "driver": ("driver", _driver),
    "host-timeout": ("host_timeout_s", _seconds),
    "lease": ("lease_s", lambda name, value: 0 if value == "off" else _seconds(name, value)),
    "policy": ("policy", _policy),
}


@cloud.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name", type=click.Choice(list(_SETTINGS)), metavar="NAME")
@click.argument("value")
@json_option
def set_(name: str, value: str, as_json: bool) -> None:
    """Change a setting.

    \b
    soft-delete on|off        Keep deleted servers until they are forced
    token-lifetime SECONDS    How long a new token lasts
    driver simulated|qemu     What runs servers built from now on
    host-timeout SECONDS      The silence after which a host is down
    lease SECONDS|off         Hosts stop their guests after this long with no answer
    policy FILE|default       Rules in place of OpenStack's defaults
    """
    field, read = _SETTINGS[name]
    _change(as_json, field, read(name, value))


for group in (fault, host, quarantine):
    cloud.add_command(group)
