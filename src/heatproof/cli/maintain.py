"""`migrate`, `rotate-key` and `purge`. They need no cloud, and engines may run meanwhile."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

from heatproof.api.config import Config, read_config
from heatproof.cli import text
from heatproof.cli.inspect import json_option
from heatproof.cli.state import state
from heatproof.model.values import Json
from heatproof.store import pruning, rotation
from heatproof.store.database import SCHEMA
from heatproof.store.store import Store

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def service_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        json_option,
        click.option("--config", "config_file", type=Path, metavar="FILE", help="Settings (TOML)."),
        click.option("--db", metavar="URL", help="postgresql://…, or an SQLite file."),
    ):
        command = option(command)
    return command


def service_state(db: str | None, config: Config) -> AbstractContextManager[Store]:
    return state(db, configured=config.database, configured_key=config.key_file)


def _tell(as_json: bool, line: str, **facts: Json) -> None:
    if as_json:
        text.print_json(facts)
    else:
        click.echo(line)


@click.command()
@service_options
def migrate(db: str | None, config_file: Path | None, as_json: bool) -> None:
    """Create the database's tables, or bring them up to date."""
    with service_state(db, read_config(config_file)) as store:
        name, before = store.database.name, store.database.found_schema
    since = "already" if before == SCHEMA else f"now; it had {before or 'none'}"
    line = f"{name} has schema {SCHEMA} {since}."
    _tell(as_json, line, database=name, schema=SCHEMA, previous=before)


@click.command("rotate-key")
@service_options
def rotate_key(db: str | None, config_file: Path | None, as_json: bool) -> None:
    """Encrypt the state with a new key. Run again after a kill, it carries on."""
    with service_state(db, read_config(config_file)) as store:
        key_id, records, retired = rotation.rotate_key(store)
    files = list(map(str, retired))
    line = (
        f"The state is under key {key_id}; {records} records were encrypted again. "
        f"Only earlier backups and exports need {', '.join(files)}."
    )
    _tell(as_json, line, key_id=key_id, records=records, retired=files)


def _seconds(context: click.Context, option: click.Parameter, age: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})([smhd])", "0s" if age == "0" else age)):
        raise click.BadParameter("give a number and one of s, m, h and d, such as 30d")
    return int(match[1]) * _UNITS_S[match[2]]


@click.command()
@click.option(
    "--older-than", "age_s", default="90d", metavar="AGE", callback=_seconds, show_default=True
)
@click.option("--project", metavar="ID", help="Only this project's stacks.")
@service_options
def purge(
    age_s: int, project: str | None, db: str | None, config_file: Path | None, as_json: bool
) -> None:
    """Drop the records and events of stacks that were deleted long ago."""
    with service_state(db, read_config(config_file)) as store:
        purged, kept = pruning.purge(store, store.now() - age_s, project)
    why = f" {kept} must stay until an engine has finished with them." * bool(kept)
    _tell(as_json, f"Purged {purged} deleted stacks.{why}", purged=purged, kept=kept)
