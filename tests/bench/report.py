"""The table, printed as Markdown a row at a time."""

from statistics import median

HEADER = "| Work | heatproof | Beside | Result | Target | Met |\n" + "| --- " * 6 + "|"
missed = []


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values, unit):
    """The median, and the least and the greatest."""
    low, high = number(min(values)), number(max(values))
    return f"{number(median(values))} {unit}" + (f" ({low} to {high})" if low != high else "")


def row(work, ours, beside="", result="", target="", met=None):
    missed.extend([work] * (met is False))
    verdict = {True: "yes", False: "**no**", None: ""}[met]
    print(f"| {work} | {ours} | {beside} | {result} | {target} | {verdict} |", flush=True)


def faster(work, ours, theirs, times, unit="s", who="Heat"):
    gain = median(theirs) / median(ours)
    beside = f"{who}: {spread(theirs, unit)}"
    row(work, spread(ours, unit), beside, f"1/{number(gain)}", f"1/{times}", gain >= times)


def within(work, ours, base, times, what, unit="s"):
    ratio = median(ours) / median(base)
    beside = f"{what}: {spread(base, unit)}"
    row(
        work,
        spread(ours, unit),
        beside,
        f"{ratio:.2f} times",
        "The same" if times == 1 else f"{times} times",
        ratio <= times,
    )


def at_most(work, ours, most, unit):
    row(work, spread(ours, unit), target=f"{most} {unit}", met=max(ours) <= most)


def walls(lives, step):
    return [life[step].wall_s for life in lives]
