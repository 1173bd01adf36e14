"""`import`: takes stacks over from the cloud's Heat."""

import asyncio
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from heatproof.cli import text
from heatproof.cli.command import Command
from heatproof.cli.gather import assignment
from heatproof.cli.inspect import details, json_option
from heatproof.cli.options import cloud_option, yes_option
from heatproof.cli.state import state
from heatproof.engine import caveats, importing, requests
from heatproof.engine.contents import plain
from heatproof.engine.exporting import SECTIONS
from heatproof.engine.heat_api import Heat, HeatStack
from heatproof.engine.setting import Setting
from heatproof.engine.survey import Survey, survey
from heatproof.model.errors import BadInput, HeatproofError, NameTaken
from heatproof.model.goal import Document
from heatproof.model.requests import Outcome
from heatproof.model.stacks import Action, Stack
from heatproof.model.values import Json
from heatproof.plan.preview import Note
from heatproof.template.problems import InvalidTemplate

_GENERATED = re.compile(r".+-[a-z2-7]{12}")


@click.command("import")
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help="Import each of the project's stacks.")
@click.option("--abandon", is_flag=True, help="Then have Heat drop its record of the stack.")
@click.option(
    "-P", "--parameter", "parameters", multiple=True, metavar="NAME=VALUE",
    help="A hidden parameter's value. May be repeated.",
)  # fmt: skip
@click.option(
    "-e", "--environment", "environments", multiple=True, metavar="FILE",
    help="An environment file to take hidden parameters from. May be repeated.",
)  # fmt: skip
@yes_option
@cloud_option
@json_option
def import_stacks(
    name: str | None,
    everything: bool,
    abandon: bool,
    parameters: Sequence[str],
    environments: Sequence[str],
    yes: bool,
    os_cloud: str | None,
    as_json: bool,
) -> None:
    """Take a live stack over from Heat. It changes none of the stack's objects."""
    if (name is None) != everything:
        raise BadInput("give either a stack's name or --all")
    typed = dict(assignment(*each) for each in enumerate(parameters, 1))
    filed = {key: value for each in environments for key, value in _values_in(each).items()}

    async def work(setting: Setting) -> bool:
        importer = _Importer(command, setting, typed, filed, yes=yes, abandon=abandon)
        try:
            results = await importer.all() if name is None else [await importer.named(name)]
        except asyncio.CancelledError:
            if importer.has_changed:
                raise HeatproofError("stopped; what is imported stays so") from None
            raise
        if as_json:
            text.print_json(results if everything else results[0])
        return not any("error" in each for each in results)

    with state() as store:
        command = Command(store, os_cloud, as_json)
        sys.exit(0 if command.run(work) else 1)


def _values_in(path: str) -> dict[str, Json]:
    try:
        sections = plain(Document(path, Path(path).read_text("utf-8-sig")), secret=True) or {}
        return {k: v for each in SECTIONS[::-1] for k, v in (sections.get(each) or {}).items()}
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (AttributeError, UnicodeError):
        raise BadInput(f"{path} is not an environment file") from None


class _Importer:
    def __init__(
        self,
        command: Command,
        setting: Setting,
        typed: dict[str, str],
        filed: dict[str, Json],
        *,
        yes: bool,
        abandon: bool,
    ) -> None:
        self._command, self._setting, self._heat = command, setting, Heat(setting)
        self._typed, self._filed, self._yes, self._abandon = typed, filed, yes, abandon
        self._listed: list[HeatStack] = []
        self._is_for_all = self.has_changed = False
        self._surveys: dict[str, Survey] = {}

    async def named(self, name: str) -> dict[str, Json]:
        self._listed = await self._heat.stacks()
        theirs = next((each for each in self._listed if name in (each.stack_name, each.id)), None)
        ours = requests.find_here(self._setting, theirs.stack_name if theirs else name)
        if ours and ours.origin and (theirs is None or theirs.id == ours.id):
            return await self._conclude(await self._finished(ours), [], asked=False)
        if theirs is None:
            raise HeatproofError(f"Heat has no stack named {text.plain(name)} in this project")
        if holder := await self._holder_of(theirs):
            raise HeatproofError(f"{theirs.stack_name} is a resource of {holder}, and goes with it")
        return await self._one(theirs)

    async def all(self) -> list[dict[str, Json]]:
        """One that is refused does not hold up the others."""
        self._listed, self._is_for_all, results = await self._heat.stacks(), True, []
        for theirs in sorted(self._listed, key=lambda each: each.stack_name):
            try:
                if not await self._holder_of(theirs):
                    results.append(await self._one(theirs))
            except HeatproofError as error:
                click.echo(f"heatproof: {theirs.stack_name} is skipped: {error}", err=True)
                results.append({"name": theirs.stack_name, "error": str(error)})
            self._command.say("")
        done = sum("error" not in each for each in results)
        self._command.say(f"Imported {done} of Heat's {len(results)} stacks in this project.")
        return results

    async def _survey(self, theirs: HeatStack) -> Survey:
        if theirs.id not in self._surveys:
            self._surveys[theirs.id] = await survey(self._heat, theirs, self._listed)
        return self._surveys[theirs.id]

    async def _holder_of(self, theirs: HeatStack) -> str | None:
        """The stack of which it is an OS::Heat::Stack. Its name begins with that one's."""
        for ours in self._setting.store.stacks_of(self._setting.place.project_id):
            if ours.origin and theirs.id in ours.origin.apart:
                return ours.name
        for outer in self._listed if _GENERATED.fullmatch(theirs.stack_name) else ():
            is_near = theirs.stack_name.startswith(f"{outer.stack_name}-") and outer is not theirs
            if is_near and theirs in (await self._survey(outer)).apart:
                return outer.stack_name
        return None

    async def _one(self, theirs: HeatStack) -> dict[str, Json]:
        name, setting = theirs.stack_name, self._setting
        requests.check_name(name)
        ours = requests.find_here(setting, name)
        if ours and not (ours.origin and ours.origin.stack_id == theirs.id):
            raise NameTaken(f"there is another stack named {name} here already")
        if ours and (ours.committed_goal or _is_adopting(ours)):
            return await self._conclude(await self._finished(ours), [], asked=False)
        found = await self._survey(theirs)
        importing.check_at_rest(found)
        export = await self._heat.export(theirs)
        if self._abandon and export.outcome is Outcome.REFUSED:
            raise HeatproofError(
                f"this Heat does not allow abandon ({export.message}), so nothing was changed. "
                "Import without --abandon, or ask the operator for enable_stack_abandon"
            )
        exported = export.body if export.outcome is Outcome.OK else {}
        goal = await importing.goal_of(self._heat, found, self._values(found), exported)
        try:
            rehearsal = await importing.rehearse(setting, found, goal)
        except InvalidTemplate as error:
            problems = "\n".join(problem.render() for problem in error.problems)
            raise HeatproofError(
                f"{name} cannot be imported, and nothing was changed\n{problems}"
            ) from None
        notes = caveats.of_an_import(found, goal, rehearsal)
        if (await self._heat.optional(f"{theirs.path}/snapshots", "")).get("snapshots"):
            notes.append(Note("", "Its snapshots stay in Heat's record, and go with it"))
        count = sum(not row.owner for row in rehearsal.rows)
        self._command.say(
            f"{name} is {text.plain(theirs.stack_status)} in Heat. Importing takes over {count} "
            f"resource{'s' * (count != 1)}, and changes none of them."
        )
        for line in text.note_lines("Not carried over:", notes):
            self._command.say(line)
        if not self._yes:
            then = ", and abandon it in Heat" if self._abandon else ""
            self._command.confirm(f"Import {name}{then}?")
            if (await survey(self._heat, theirs, self._listed)).ids != found.ids:
                raise HeatproofError(f"{name} has changed in Heat meanwhile; run the command again")
        if ours:
            requests.forget(setting.store, ours)
        stack, store_it = importing.start(setting, found, goal)
        stack = self._adopted(await self._command.see_through(setting, stack, store_it))
        return await self._conclude(stack, notes, asked=True)

    def _values(self, found: Survey) -> dict[str, Json]:
        hidden = importing.hidden_in(found)
        stated = {name for each in SECTIONS for name in found.environment.get(each, ())}
        if not self._is_for_all and (others := sorted(self._typed.keys() - stated)):
            raise BadInput(
                f"Heat was given no {text.plain(others[0])} for {found.stack.stack_name}, and an "
                "import changes no parameter"
            )
        values = {name: self._filed[name] for name in hidden if name in self._filed} | self._typed
        lacking = [name for name in hidden if name not in values]
        if lacking and not (sys.stdin and sys.stdin.isatty()):
            raise BadInput(
                f"Heat hides these parameters of {found.stack.stack_name}: "
                f"{text.plain(', '.join(lacking))}. Give their values with -P NAME=VALUE or "
                "-e FILE; nothing was changed"
            )
        for name in lacking:
            question = text.plain(f"The hidden parameter {name} of {found.stack.stack_name}")
            values[name] = self._command.ask_for_secret(question)
        return values

    async def _finished(self, ours: Stack) -> Stack:
        if not _is_adopting(ours):
            self._command.say(f"{ours.name} was imported earlier.")
            return self._adopted(ours)
        self._command.say(f"Carrying on with the interrupted import of {ours.name}.")
        return self._adopted(await self._command.see_through(self._setting, ours))

    def _adopted(self, stack: Stack) -> Stack:
        """An import that fails leaves no record, since an update of it would double objects."""
        if stack.committed_goal is not None and not stack.deleted:
            return stack
        if not stack.deleted:
            requests.forget(self._setting.store, stack)
        raise importing.failure_of(stack)

    async def _conclude(self, stack: Stack, notes: list[Note], *, asked: bool) -> dict[str, Json]:
        """Our record is committed by now, so Heat's may go."""
        assert stack.origin is not None
        self.has_changed = True
        ids = (stack.origin.stack_id, *stack.origin.apart)
        left = [each for id in ids for each in self._listed if each.id == id]
        if left and self._abandon:
            if not (asked or self._yes):
                self._command.confirm(f"Abandon {stack.name} in Heat?")
            try:
                for theirs in left:
                    await self._let_go(stack, theirs.id)
            except HeatproofError as error:
                raise HeatproofError(f"{stack.name} is imported, but {error}") from None
            self._command.say(f"Heat has abandoned {stack.name}.")
        elif left:
            click.echo(
                f"warning: Heat still has {stack.name}. Deleting, updating or scaling it there "
                f"acts on the same objects. `heatproof import {stack.name} --abandon` ends that.",
                err=True,
            )
        shown = details(self._setting.store, stack, reveal=False)
        return shown | {"notes": notes, "still_in_heat": bool(left) and not self._abandon}

    async def _let_go(self, stack: Stack, id: str) -> None:
        listed = await self._heat.stacks()
        if (theirs := next((each for each in listed if each.id == id), None)) is None:
            return
        if stack.origin and id == stack.origin.stack_id and "DELETE" not in theirs.stack_status:
            importing.check_at_rest(found := await survey(self._heat, theirs, listed))
            if new := importing.strangers(self._setting, stack, found):
                raise HeatproofError(
                    f"Heat has since made {text.plain(', '.join(new[:5]))}, which nobody would "
                    f"track. Run `heatproof down {stack.name} --forget`, and import it again"
                )
        await self._heat.abandon(theirs)


def _is_adopting(stack: Stack) -> bool:
    return stack.operation.running and stack.operation.action is Action.ADOPT
