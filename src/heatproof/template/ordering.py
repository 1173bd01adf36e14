"""Puts resources after what they depend on, and finds the cycles that forbid it."""

from collections.abc import Mapping

from heatproof.template.problems import Kind, Problems, Span


def in_dependency_order(needs: Mapping[str, Mapping[str, Span]], problems: Problems) -> list[str]:
    """`needs` says, for each resource, which others it names and where."""
    order: dict[str, None] = {}
    for start in needs:
        if start in order:
            continue
        trail = [(start, iter(needs[start]))]
        depth_of = {start: 0}
        while trail:
            name, remaining = trail[-1]
            other = next(remaining, None)
            if other is None:
                order[name] = None
                del depth_of[trail.pop()[0]]
            elif other in depth_of:
                cycle = [name, *(step for step, _ in trail[depth_of[other] :])]
                if len(cycle) > 12:
                    cycle[6:-5] = ["..."]
                message = f"circular dependency: {' -> '.join(cycle)}"
                hint = "each needs the next to exist first"
                problems.add(needs[name][other], message, hint=hint, kind=Kind.CYCLE)
            elif other not in order:
                depth_of[other] = len(trail)
                trail.append((other, iter(needs[other])))
    return list(order)
