"""The way in: a goal's files to a checked template."""

from collections.abc import Callable

from heatproof.model.goal import Goal
from heatproof.template.checks import Checker
from heatproof.template.compiler import Spent
from heatproof.template.definitions import StackIdentity, Template
from heatproof.template.environment import read_environments
from heatproof.template.levels import UNKNOWN_FACADE, Level, reporting
from heatproof.template.nodes import Node
from heatproof.template.parameters import hide_defaults
from heatproof.template.parser import parse
from heatproof.template.problems import Problem, Problems
from heatproof.template.schema import Catalogue

__all__ = ["StackIdentity", "load"]


def load(
    goal: Goal,
    catalogue: Catalogue,
    *,
    stack: StackIdentity | None,
    forgives: Callable[[Problem], bool] | None = None,
) -> Template:
    """Raises `InvalidTemplate` with every mistake, those in nested templates included.

    With no stack it is an offline check: a parameter with no value is unknown, and a type that
    Heat has and the catalogue lacks is a warning.
    """

    def work(problems: Problems) -> Template | None:
        name = goal.template.name
        root = parse(name, goal.template.text, problems)
        public = hide_defaults(root, problems) if root else frozenset()
        environment = read_environments(
            goal.environments, goal.parameters, goal.files, public, problems
        )
        if root is None or environment is None:
            return None
        level = Level(
            files=goal.files,
            catalogue=catalogue,
            building=stack is not None,
            environment=environment,
            base=name,
            check=_check_one_level,
            is_top=True,
            ancestry=((name, None),),
            provisional=frozenset() if stack else _declared(root) - goal.parameters.keys(),
        )
        spent = Spent()
        # Checked on its own, a template may well be meant for nesting.
        facade = None if stack else UNKNOWN_FACADE
        template = level.read(root, stack, None, facade, problems, spent)
        if template:
            checker = Checker(problems, spent)
            checker.check(level, template)
            template.below = checker.below
        return template

    template, warnings = reporting(work, forgives)
    template.warnings = warnings
    return template


def _declared(root: Node) -> frozenset[str]:
    section = root.get("parameters") or root.get("Parameters")
    return frozenset(section.value if section and isinstance(section.value, dict) else ())


def _check_one_level(level: Level, template: Template, problems: Problems) -> None:
    Checker(problems, None).check(level, template)
