"""The `heatproof` command. A subcommand's module is imported only when it is used."""

import gc
import importlib
import json
import os
import sys

import click

from heatproof.model.errors import HeatproofError

_COMMANDS = {
    "validate": "validate",
    "types": "types",
    "plan": "change",
    "up": "change",
    "cancel": "unfinished",
    "down": "down",
    "resume": "unfinished",
    "drift": "drift",
    "list": "inspect",
    "show": "inspect",
    "events": "inspect",
    "import": "importing",
    "export": "exporting",
    "why": "why",
    "history": "history",
    "rollback": "rollback",
    "protect": "protect",
    "unprotect": "protect",
    "evacuate": "evacuate",
    "audit": "audit",
    "ui": "ui",
    "serve": "serve",
    "migrate": "maintain",
    "rotate-key": "maintain",
    "purge": "maintain",
    "cloud": "cloud",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"heatproof.cli.{_COMMANDS[cmd_name]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(each for each in commands if each.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--os-cloud", metavar="NAME", help="The cloud in clouds.yaml to use.")
@click.version_option(package_name="heatproof")
@click.pass_context
def heatproof(context: click.Context, os_cloud: str | None) -> None:
    """Build Heat templates on OpenStack. Kill, cancel or redirect it at any instant.

    The cloud is chosen as `openstack` chooses it. With none set, the local cloud is used.
    """
    context.meta["os_cloud"] = os_cloud


def main() -> None:
    # A large stack makes many objects and few cycles. Looking for them less often saves a fifth.
    gc.set_threshold(5000, 4, 4)
    if os.environ.get("_HEATPROOF_COMPLETE"):
        from heatproof.cli.completion import complete

        sys.exit(complete(heatproof))
    try:
        heatproof(prog_name="heatproof")
    except HeatproofError as error:
        _fail(str(error), error.exit_status)
    except UnicodeEncodeError as error:
        if error.object not in sys.argv:
            raise
        _fail(f"{error.object[:80]!a} is not valid text", 2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}", 1)
    finally:
        gc.freeze()  # Python would look through everything for cycles as it exits.


def _fail(message: str, status: int) -> None:
    try:
        click.echo(f"heatproof: {message}", err=True)
        if "--json" in sys.argv[1:]:
            click.echo(json.dumps({"error": message}))
    except OSError:
        os._exit(status)  # Nothing can be printed, not even Python's own complaint about that.
    sys.exit(status)
