"""Protects a stack or some of its resources, and refuses the requests that cannot respect that.

What only a plan or the operation itself can tell is for `plan/guards.py`.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from heatproof.model.errors import BadInput, HeatproofError, Protected
from heatproof.model.stacks import EVERYTHING, Stack, within
from heatproof.plan.guards import is_protected
from heatproof.plan.preview import Preview
from heatproof.store.store import Store
from heatproof.template.problems import did_you_mean

_MOST_NAMED = 5
_MOST_LINES = 50


def protect(store: Store, stack: Stack, paths: Sequence[str]) -> Stack:
    """With no path, the whole stack. It holds for an operation that is under way too."""
    known = [*stack.shown.resources, *(r.resource for r in store.objects(stack.id) if r.alive)]
    for path in paths:
        if path not in known:
            hint = did_you_mean(path, dict.fromkeys(known))
            raise BadInput(
                f"stack {stack.name} has no resource {path!r}" + f"; {hint}" * bool(hint)
            )
    while not stack.deleted:
        protected = stack.protected | dict.fromkeys(paths or [EVERYTHING], store.now())
        if changed := store.change(stack, replace(stack, protected=protected), []):
            return changed
        stack = store.stack(stack.id)
    raise HeatproofError(f"stack {stack.name} was deleted meanwhile")


def unprotect(store: Store, stack: Stack, paths: Sequence[str]) -> Stack:
    """With no path, it lifts all protection. A path lifts what is inside it too."""
    while True:
        kept = {k: at for k, at in stack.protected.items() if paths and not within(k, paths)}
        lifted = replace(stack, protected=kept)
        for path in paths:
            if outer := [each for each in kept if within(path, [each])]:
                raise BadInput(
                    f"{path!r} is protected as part of {_named(outer)}; lift that, "
                    "and protect what is to stay so"
                )
            if not any(within(each, [path]) for each in stack.protected):
                raise BadInput(f"stack {stack.name} has no protected resource {path!r}")
        if changed := stack if lifted == stack else store.change(stack, lifted, []):
            return changed
        stack = store.stack(stack.id)


def refuse_delete(stack: Stack, verb: str = "deleted", path: str = EVERYTHING) -> None:
    """Of the stack, or of the nested one at this path. Abandoning and forgetting count."""
    if barring := [k for k in stack.protected if within(k, [path]) or within(path, [k])]:
        what = f"stack {stack.name}" if path == EVERYTHING else f"{path} in stack {stack.name}"
        raise Protected(f"{what} cannot be {verb}: {_are_protected(stack, barring)}")


def refuse_plan(stack: Stack, plan: Preview) -> None:
    if notes := plan.protected:
        lines = "".join(f"\n  {note.resource}: {note.text}" for note in notes[:_MOST_LINES])
        command = how_to_lift(stack, [note.resource for note in notes])
        raise Protected(
            f"protection forbids this, and nothing was changed{lines}\nLift it with `{command}`."
        )


def refuse_rollback(store: Store, stack: Stack) -> None:
    """A rollback deletes what is not committed, which is protected only if that was asked since."""
    rows = store.objects(stack.id) if stack.protected else []
    committed = {row.resource: [row] for row in rows if row.committed}
    if doomed := [
        row.resource
        for row in rows
        if not row.committed and is_protected(stack, row, committed.get(row.resource, ()))
    ]:
        raise Protected(
            f"rolling back would delete {_named(doomed)}, and "
            f"{_are_protected(stack, doomed)}, or cancel without rollback"
        )


def how_to_lift(stack: Stack, paths: Sequence[str]) -> str:
    """The command that lifts the protection of these paths, and no more than it has to."""
    barring = [k for k in stack.protected if any(within(p, [k]) or within(k, [p]) for p in paths)]
    is_all = EVERYTHING in barring or len(barring) > _MOST_NAMED
    return " ".join(["heatproof unprotect", stack.name, *([] if is_all else barring)])


def _are_protected(stack: Stack, paths: Sequence[str]) -> str:
    verb = "are" if len(paths) > 1 and EVERYTHING not in paths else "is"
    return f"{_named(paths)} {verb} protected; lift that with `{how_to_lift(stack, paths)}`"


def _named(paths: Sequence[str]) -> str:
    if EVERYTHING in paths:
        return "the whole stack"
    more = len(paths) - _MOST_NAMED
    return ", ".join(paths[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
