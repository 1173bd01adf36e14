"""Reads a stack as it stands, nested templates and live attributes included. It changes nothing."""

import dataclasses
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from heatproof.engine.foresight import drain
from heatproof.engine.observer import Observer, Outage
from heatproof.engine.redaction import Redactor
from heatproof.engine.setting import Setting
from heatproof.installed import AsStored
from heatproof.model.objects import Object
from heatproof.model.stacks import Output, Stack
from heatproof.model.steps import Observe
from heatproof.model.values import Json, Unknown
from heatproof.plan.context import Context, Interrupt, Phase
from heatproof.plan.facts import Facts
from heatproof.plan.graph import Graph
from heatproof.plan.scope import Scope
from heatproof.plan.standing import Standing, no_choice, shown_rows
from heatproof.resources.heat import transports
from heatproof.resources.heat.composite import Composite
from heatproof.resources.world import Refusal
from heatproof.template.expressions import EvaluationError
from heatproof.template.problems import InvalidTemplate

Value = TypeVar("Value")
_NOWHERE = ("/",)  # A scope that covers no path.


class Inspection:
    """A path names a nested stack or a resource. The root stack's is empty."""

    def __init__(self, setting: Setting, stack: Stack) -> None:
        self._setting, self.stack = setting, stack

    @classmethod
    def of_one(cls, setting: Setting, stack: Stack, row: Object) -> "Inspection":
        """Of one row and its transport, and no template, so it costs the same in any stack."""
        users = map(setting.store.aliased, transports.part_aliases(row.properties))
        rows = [row, *(each.row for found in users for each in found if each.stack_id == stack.id)]
        inspection = cls(setting, stack)
        inspection.facts = Facts(setting.catalogue, rows)
        inspection.root = setting.graph(stack, None)
        return inspection

    @cached_property
    def facts(self) -> Facts:
        facts = Facts(self._setting.catalogue, self._setting.store.objects(self.stack.id))
        facts.now = self._setting.now()
        return facts

    @cached_property
    def rows(self) -> dict[str, Object]:
        return shown_rows(self.facts.objects.values())

    @cached_property
    def root(self) -> Graph:
        stack = self.stack
        number = None if stack.deleted else stack.shown_goal
        setting, goal = self._setting, self._setting.store.goal(stack.id, number)
        try:
            return setting.graph(stack, goal)
        except InvalidTemplate:  # Perhaps a plug-in has gone. No engine may get this template.
            types = AsStored(setting.catalogue)
            return dataclasses.replace(setting, catalogue=types, templates=None).graph(stack, goal)

    @cached_property
    def situation(self) -> Standing:
        operation = replace(self.stack.operation, scope=_NOWHERE)
        return Standing(self.facts, operation, self.root, self.stack, Phase.BUILD)

    @cached_property
    def redact(self) -> Redactor:
        redact = Redactor()
        redact.learn_goal(self.root)
        for row in self.facts.objects.values():
            redact.learn_row(self.facts.catalogue[row.type], row)
        return redact

    @cached_property
    def redact_parameters(self) -> Redactor:
        """It leaves generated secrets, which their owner has to be able to read."""
        redact = Redactor()
        for graph in self._graphs:
            redact.learn_goal(graph)
        return redact

    @cached_property
    def hidden_parameters(self) -> set[str]:
        """At any level."""
        templates = filter(None, (graph.template for graph in self._graphs))
        return {name for each in templates for name, p in each.parameters.items() if p.hidden}

    @cached_property
    def _graphs(self) -> list[Graph]:
        catalogue = self.facts.catalogue
        nested = [
            path for path, row in self.rows.items() if isinstance(catalogue[row.type], Composite)
        ]
        return list(filter(None, map(self.graph, ["", *nested])))

    def graph(self, path: str) -> Graph | None:
        """None for a nested stack that the goal does not have, or not yet."""
        if not path:
            return self.root
        try:
            opened = self.situation.opened_as(path)
        except (Refusal, Interrupt):
            return None
        return opened.graph if opened else None

    async def outputs(self, path: str, only: str | None = None) -> dict[str, Output]:
        graph = self.graph(path)
        if graph is None or graph.template is None:
            return {}
        wanted = {k: v.value for k, v in graph.template.outputs.items() if only in (None, k)}
        return await self.work_out(
            {
                name: lambda context, each=each: each.evaluate(Scope(context, graph, live=True))  # type: ignore[misc]
                for name, each in wanted.items()
            }
        )

    async def attributes(self, path: str, names: list[str]) -> dict[str, Json]:
        """One that cannot be read is null."""
        outer, _, resource = path.rpartition("/")
        graph = self.graph(outer)
        if graph is None or path not in graph.nodes:
            return dict.fromkeys(names)

        def reader(name: str) -> Callable[[Context], Json]:
            return lambda context: Scope(context, graph, live=True).attribute(resource, name, ())

        results = await self.work_out({name: reader(name) for name in names})
        return {name: result.value for name, result in results.items()}

    async def work_out(self, work: dict[str, Callable[[Context], Json]]) -> dict[str, Output]:
        """Asks each question again until the cloud has been read for it. Unknown parts are null."""
        requests: list[Coroutine[Any, Any, None]] = []
        observer, results = Observer(self._setting, self.facts, requests.append), {}
        while pending := [name for name in work if name not in results]:
            for name in pending:
                try:
                    value = work[name](Context(self.situation, ("output", name), no_choice))
                    results[name] = Output(_known(value))
                except EvaluationError as error:
                    results[name] = Output(error=self.redact(error.as_in_heat))
                except Refusal as error:
                    results[name] = Output(error=self.redact(str(error)))
                except Interrupt as interrupt:
                    if isinstance(interrupt.step, Observe):
                        observer.want(interrupt.step.read)
                    else:
                        results[name] = Output(error=f"it would have to {interrupt.step}")
            observer.start()
            try:
                await drain(requests)
            except Outage as outage:
                results = dict.fromkeys(work, Output(error=self.redact(str(outage)))) | results
        return {name: results[name] for name in work}


def _known(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _known(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_known(each) for each in value]
    return None if isinstance(value, Unknown) else value
