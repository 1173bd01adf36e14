"""Makes the goal that a command line describes."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from msgspec.structs import replace

from heatproof.cli.gather import Gatherer, assignment
from heatproof.installed import CATALOGUE
from heatproof.model.errors import BadInput
from heatproof.model.goal import CARRIED, Document, Goal
from heatproof.template.definitions import Template
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate


class GoalReader:
    """Reads and checks the files before anything else is touched. Messages use the user's paths."""

    def __init__(
        self,
        template: str | None,
        environments: Sequence[str],
        parameters: Sequence[str],
        existing: bool,
    ) -> None:
        self._existing, self._goal = existing, None
        self._parameters = dict(assignment(*each) for each in enumerate(parameters, 1))
        self._shown_as: Callable[[str], str] = str
        if template is None:
            if environments or not existing:
                raise BadInput("name the template with -t; only --existing with -P can do without")
            return
        gatherer = Gatherer(template, follow_stack_urls=True)
        self._shown_as = gatherer.shown_as
        self._goal = gatherer.gather(environments, parameters)
        with self.explaining():
            if gatherer.problems.errors:
                raise InvalidTemplate(gatherer.problems.report())
            self._declared = load(self._goal, CATALOGUE, stack=None).parameters

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except InvalidTemplate as error:
            problems = "\n".join(problem.render(self._shown_as) for problem in error.problems)
            raise BadInput(
                f"the template cannot be used, and nothing was changed\n{problems}"
            ) from None

    def warn(self, template: Template | None) -> None:
        for problem in template.warnings if template else ():
            click.echo(problem.render(self._shown_as), err=True)
        for name, why in CATALOGUE.ignored().items():
            if template and name in template.types_used:
                click.echo(f"warning: {why}", err=True)

    def goal(self, earlier: Goal | None) -> Goal:
        """With --existing, earlier values come as a first environment, which all else overrides."""
        goal = self._goal
        if goal is None:
            if earlier is None:
                raise BadInput("there is no existing template to keep; name one with -t")
            return replace(earlier, parameters=earlier.parameters | self._parameters)
        goal = replace(goal, tags=earlier.tags) if earlier else goal  # No flag gives any.
        if earlier is None or not self._existing:
            return goal
        values = {
            name: parameter.value
            for name, parameter in load(earlier, CATALOGUE, stack=None).parameters.items()
            if parameter.given and name in self._declared and not self._declared[name].given
        }
        carried = Document(CARRIED, json.dumps({"parameters": values}, indent=1))
        return replace(goal, environments=(carried, *goal.environments)) if values else goal
