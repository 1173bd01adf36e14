"""`heatproof types`: the resource types, as their declarations describe them."""

import textwrap
from collections.abc import Iterator

import click

from heatproof.cli import text
from heatproof.installed import CATALOGUE, Installed
from heatproof.model.errors import BadInput
from heatproof.resources import reference
from heatproof.resources.base import ResourceType
from heatproof.resources.reference import Description
from heatproof.template.heat_types import HEAT_TYPES
from heatproof.template.json_schema import template_schema
from heatproof.template.problems import closest
from heatproof.template.registry import Registry


@click.command()
@click.argument("name", metavar="[TYPE]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the same as JSON.")
@click.option("--schema", is_flag=True, help="Print a JSON Schema of templates, for editors.")
@click.option("--markdown", is_flag=True, help="Print the reference page of all types.")
def types(name: str | None, as_json: bool, schema: bool, markdown: bool) -> None:
    """List the resource types, or show one's properties, attributes and what a change does."""
    if (schema or markdown) and name is not None:
        raise click.UsageError("--schema and --markdown cover all types, so name none")
    if markdown and (schema or as_json):
        raise click.UsageError("--markdown cannot be combined with --schema or --json")
    if schema:
        text.print_json(template_schema(CATALOGUE))
    elif markdown:
        click.echo(reference.page(CATALOGUE), nl=False)
    elif name is None:
        listed = [reference.describe(CATALOGUE[each]) for each in sorted(CATALOGUE)]
        if as_json:
            text.print_json([{"name": each.name, "retired": each.retired} for each in listed])
        else:
            click.echo("\n".join(_list_lines(listed)))
    elif as_json:
        text.print_json(reference.describe(find(name, CATALOGUE)))
    else:
        click.echo("\n".join(_type_lines(reference.describe(find(name, CATALOGUE)))))
    if name is None and (faults := CATALOGUE.faults()):
        click.echo("\n".join(f"heatproof: {text.plain(each)}" for each in faults), err=True)
        raise SystemExit(1)


def find(written: str, catalogue: Installed) -> ResourceType:
    name = (
        Registry().resolve(written, "", lambda each: each in catalogue or each in HEAT_TYPES).name
    )
    if name in catalogue:
        return catalogue[name]
    if why := catalogue.why_unusable(name):
        raise BadInput(why)
    if name in HEAT_TYPES:
        raise BadInput(f"heatproof does not have Heat's type {name} yet")
    endings = [each for each in catalogue if each.lower().endswith(f"::{written.lower()}")]
    by_last_word = {each.rpartition("::")[2]: each for each in reversed(list(catalogue))}
    match = (
        next(iter(endings), None)
        or closest(written, [*catalogue, *HEAT_TYPES])
        or by_last_word.get(closest(written, by_last_word) or "")
    )
    hint = f"did you mean {match!r}?" if match else "`heatproof types` lists them"
    raise BadInput(f"there is no resource type {written!r}; {hint}")


def _list_lines(listed: list[Description]) -> Iterator[str]:
    yield from (each.name for each in listed if not each.retired)
    if retired := [each.name for each in listed if each.retired]:
        yield "\nRetired by Heat. They accept any property and create nothing:"
        yield _wrapped(", ".join(retired), 2)


def _type_lines(kind: Description) -> Iterator[str]:
    yield click.style(kind.name, bold=True)
    yield from (_wrapped(note, 2) for note in kind.notes)
    if kind.properties:
        yield "\nProperties:"
        rows = list(reference.flattened(kind.properties))
        heads = text.table(
            [("NAME", "TYPE", "ON CHANGE")]
            + [(path, reference.type_text(each), each.on_change or "") for path, each in rows]
        )
        yield f"  {next(heads)}"
        for head, (_, each) in zip(heads, rows, strict=True):
            yield f"  {head}"
            if details := " ".join(reference.sentences(each)):
                yield _wrapped(details.replace("`", ""), 6)
    if kind.attributes:
        yield "\nAttributes:"
        named = [(name, reference.attribute_text(each)) for name, each in kind.attributes.items()]
        yield from (f"  {line}" for line in text.table(named))
    yield f"\nDeletion policies: {', '.join(kind.deletion_policies)}"


def _wrapped(words: str, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(
        words, 100, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
