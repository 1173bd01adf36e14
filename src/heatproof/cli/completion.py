"""Shell completion, on click's protocol.

Loading every command takes far too long for a key press. So their outline is kept in a cache file,
and completion runs on stand-ins that are made from it. Nothing here logs in or creates any state.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class, shell_complete

from heatproof.cli.home import state_home
from heatproof.model.errors import HeatproofError
from heatproof.model.values import Json
from heatproof.store import peeking

VARIABLE = "_HEATPROOF_COMPLETE"
_NOT_OURS = ("import",)  # Its NAME is a stack of Heat's.
# Click's own script cannot complete a type's name, because bash breaks words at colons.
_BASH = """\
_heatproof_completion() {
    local line=${COMP_LINE-${COMP_WORDS[*]}} words kind value kept=
    line=${line:0:${COMP_POINT-${#line}}}
    read -ra words <<< "$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    local last=$((${#words[@]} - 1))
    [[ $COMP_WORDBREAKS == *:* ]] && kept=${words[last]%"${words[last]##*:}"}
    COMPREPLY=()
    while IFS=, read -r kind value; do
        case $kind in
            plain) COMPREPLY+=("${value#"$kept"}") ;;
            file) compopt -o default 2> /dev/null ;;
        esac
    done < <(env COMP_WORDS="${words[*]}" COMP_CWORD=$last _HEATPROOF_COMPLETE=bash_complete "$1")
}
complete -F _heatproof_completion heatproof"""

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands, flags, stacks, revisions and types in a shell."""
    root, kind = context.find_root().command, get_completion_class(shell)
    assert kind is not None
    script = _BASH if shell == "bash" else kind(root, {}, "heatproof", VARIABLE).source()
    click.echo(json.dumps({"shell": shell, "script": script}) if as_json else script)


def complete(root: click.Group) -> int:
    """Answers the shell. Whatever is wrong is for a real command to tell."""
    with suppress(HeatproofError, OSError, KeyError, ValueError):
        outline = _cached_outline(root)
        stand_in = _stand_in("heatproof", outline["root"], outline["types"])
        return shell_complete(stand_in, {}, "heatproof", VARIABLE, os.environ[VARIABLE])
    return 1


def _cached_outline(root: click.Group) -> Json:
    """Installing a plug-in touches a folder on the path."""
    package = Path(__file__).parent.parent
    sources = [*package.glob("cli/*.py"), *package.glob("resources/*.py"), *map(Path, sys.path[1:])]
    stamp = [str(package), max(each.stat().st_mtime_ns for each in sources if each.exists())]
    folder = Path(os.environ.get("XDG_CACHE_HOME", ""))
    path = (
        folder if folder.is_absolute() else Path.home() / ".cache"
    ) / "heatproof/completion.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (kept := json.loads(path.read_bytes()))["stamp"] == stamp:
            return kept
    from heatproof.installed import CATALOGUE

    outline = {"stamp": stamp, "root": _outline(root), "types": sorted(CATALOGUE)}
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outline))
    return outline


def _outline(command: click.Command) -> Json:
    context, inside = click.Context(command), {}
    if isinstance(command, click.Group):
        found = {
            name: command.get_command(context, name) for name in command.list_commands(context)
        }
        inside = {name: _outline(each) for name, each in found.items() if each and not each.hidden}
    parameters = [
        {
            "name": each.name,
            "flags": [*each.opts, *each.secondary_opts] if isinstance(each, click.Option) else None,
            "nargs": each.nargs,
            "help": getattr(each, "help", None),
            "multiple": each.multiple,
            "is_flag": getattr(each, "is_flag", False),
            "choices": list(map(str, getattr(each.type, "choices", ()))),
            "is_file": isinstance(each.type, click.Path | click.File)
            or any(word in (each.metavar or "") for word in ("FILE", "DIR", "FOLDER")),
        }
        for each in command.params
        if not getattr(each, "hidden", False) and each.name != "version"
    ]
    return {"help": command.get_short_help_str(80), "parameters": parameters, "commands": inside}


def _stand_in(name: str, outline: Json, types: list[str], depth: int = 0) -> click.Command:
    parameters: list[click.Parameter] = []
    for each in outline["parameters"]:
        values = _values(name if depth == 1 else "", each, types)
        if each["flags"] is None:
            parameters.append(
                click.Argument([each["name"]], nargs=each["nargs"], shell_complete=values)
            )
        else:
            takes = {"is_flag": True} if each["is_flag"] else {"nargs": each["nargs"]}
            parameters.append(
                click.Option(
                    [*each["flags"], each["name"]], help=each["help"], multiple=each["multiple"],
                    shell_complete=values, **takes,
                )
            )  # fmt: skip
    if not outline["commands"]:
        return click.Command(name, params=parameters, short_help=outline["help"])
    inside = {k: _stand_in(k, v, types, depth + 1) for k, v in outline["commands"].items()}
    return click.Group(name, inside, params=parameters, short_help=outline["help"])


def _values(command: str, parameter: Json, types: list[str]) -> Completer:
    """Told by the parameter's name, so that a new command needs to do nothing."""
    name, is_argument = parameter["name"], parameter["flags"] is None
    if parameter["is_file"]:
        return lambda context, _, begun: [CompletionItem(begun, type="file")]
    if command == "types" and is_argument:
        return partial(_offer, lambda _: types)
    if name in ("revision", "diff"):
        return partial(_offer, _revisions)
    if name == "name" and is_argument and command and command not in _NOT_OURS:
        return partial(_offer, lambda _: peeking.stack_names(_database()))
    return partial(_offer, lambda _: parameter["choices"])


def _offer(
    values: Callable[[click.Context], list[str]], context: click.Context, _: object, begun: str
) -> list[CompletionItem]:
    return [CompletionItem(each) for each in values(context) if each.startswith(begun)]


def _revisions(context: click.Context) -> list[str]:
    # While a flag lacks its value, click leaves the arguments unparsed.
    name = context.params.get("name") or next(iter(context.args), "")
    return peeking.revision_numbers(_database(), name)


def _database() -> str:
    return os.environ.get("HEATPROOF_DB") or str(state_home() / "state.db")
