"""`heatproof validate`: checks a template offline."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import click

from heatproof.cli.gather import Gatherer, template_options, without_login
from heatproof.model.errors import BadInput
from heatproof.model.values import Json
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate, Problem
from heatproof.template.schema import Catalogue


@click.command()
@click.argument("others", metavar="[TEMPLATE]...", nargs=-1)
@partial(template_options, required=False)
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@click.option("--json", "as_json", is_flag=True, help="Print the problems as JSON.")
def validate(
    others: Sequence[str],
    template: str | None,
    environments: Sequence[str],
    parameters: Sequence[str],
    strict: bool,
    as_json: bool,
) -> None:
    """Check templates and all that they nest, without a cloud.

    A parameter with no value is unknown, not an error.
    """
    from heatproof.installed import CATALOGUE

    templates = [template, *others] if template is not None else others
    if not templates:
        raise click.UsageError("name a template, with -t FILE")
    listed, valid = [], True
    for path in templates:
        gatherer = Gatherer(path, follow_stack_urls=False)
        try:
            problems = find_problems(gatherer, environments, parameters, CATALOGUE)
        except BadInput as error:
            problems = [Problem(None, str(error))]
        if strict:
            problems = [replace(problem, is_warning=False) for problem in problems]
        valid &= all(problem.is_warning for problem in problems)
        if as_json:
            listed += [_as_json(problem, gatherer.shown_as) for problem in problems]
        else:
            _tell(path, problems, gatherer.shown_as)
    if as_json:
        click.echo(json.dumps({"valid": valid, "problems": listed}, indent=2))
    if not valid:
        raise SystemExit(BadInput.exit_status)


def _tell(path: str, problems: list[Problem], shown_as: Callable[[str], str]) -> None:
    for problem in problems:
        click.echo(problem.render(shown_as), err=True)
    warnings = sum(problem.is_warning for problem in problems)
    errors = len(problems) - warnings
    counts = ((errors, "error"), (warnings, "warning"))
    tally = ", ".join(f"{count} {word}{'s' * (count > 1)}" for count, word in counts if count)
    verdict = f"{without_login(path)} is {'not valid' if errors else 'valid'}"
    click.echo(f"{verdict}: {tally}" if tally else verdict, err=bool(errors))


def find_problems(
    gatherer: Gatherer, environments: Sequence[str], parameters: Sequence[str], catalogue: Catalogue
) -> list[Problem]:
    """The files that cannot be read, and then what is wrong with those that can."""
    goal = gatherer.gather(environments, parameters)
    unreadable = gatherer.problems.report()
    try:
        found = load(goal, catalogue, stack=None).warnings
    except InvalidTemplate as error:
        found = error.problems
    if gatherer.problems.errors:
        found = [problem for problem in found if not problem.message.endswith("was not supplied")]
    return unreadable + found


def _as_json(problem: Problem, shown_as: Callable[[str], str]) -> dict[str, Json]:
    span = problem.span
    return {
        "severity": "warning" if problem.is_warning else "error",
        "message": problem.message,
        "hint": problem.hint,
        "file": shown_as(span.file) if span else None,
        "line": span.line if span else None,
        "column": span.column if span else None,
        "end_line": span.end_line if span else None,
        "end_column": span.end_column if span else None,
    }
