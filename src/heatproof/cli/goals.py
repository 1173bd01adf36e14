"""Makes the goal that a command line describes."""

import json
from collections.abc import Sequence

import click
from msgspec.structs import replace

from heatproof.cli.gather import Gatherer
from heatproof.model.errors import BadInput
from heatproof.model.goal import Document, Goal
from heatproof.resources.catalogue import CATALOGUE
from heatproof.template.definitions import Template
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate

_CARRIED = "(the stack's existing parameters)"


class GoalReader:
    """Reads and checks the files before anything else is touched. Messages use the user's paths."""

    def __init__(
        self, template: str, environments: Sequence[str], parameters: Sequence[str]
    ) -> None:
        self._gatherer = Gatherer(template, follow_stack_urls=True)
        self.goal = self._gatherer.gather(environments, parameters)
        try:
            if self._gatherer.problems.errors:
                raise InvalidTemplate(self._gatherer.problems.report())
            self._offline = load(self.goal, CATALOGUE, stack=None)
        except InvalidTemplate as error:
            raise self.explained(error) from None

    def explained(self, error: InvalidTemplate) -> BadInput:
        problems = "\n".join(problem.render(self._gatherer.shown_as) for problem in error.problems)
        return BadInput(f"the template cannot be used, and nothing was changed\n{problems}")

    def warn(self, template: Template | None) -> None:
        for problem in template.warnings if template else ():
            click.echo(problem.render(self._gatherer.shown_as), err=True)

    def keeping_values_of(self, earlier: Goal) -> Goal:
        """The earlier values come as a first environment, which all that is given now overrides."""
        now = self._offline.parameters
        values = {
            name: parameter.value
            for name, parameter in load(earlier, CATALOGUE, stack=None).parameters.items()
            if parameter.given and name in now and not now[name].given
        }
        carried = Document(_CARRIED, json.dumps({"parameters": values}, indent=1))
        return (
            replace(self.goal, environments=(carried, *self.goal.environments))
            if values
            else self.goal
        )
