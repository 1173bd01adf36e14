"""Nested stacks and groups in a design.

A nest is a resource, and others name it in `within`. References cross its boundary freely: `render`
turns them into parameters and outputs. One that enters a group means the group's first member.
"""

import graphlib
from collections import defaultdict

from tests.simulation.design import (
    Attr,
    Ref,
    Resource,
    is_sound,
    mapped,
    mentions,
    of_kind,
    orderings,
)

STACKS = ("template resource", "OS::Heat::Stack", "AWS::CloudFormation::Stack")
GROUPS = ("OS::Heat::ResourceGroup", "OS::Heat::ResourceChain")


def nests_in(design):
    return [name for name, each in design.items() if each.type in (*STACKS, *GROUPS)]


def lineage(design, name):
    """The nests around a resource, outermost first, and then itself."""
    within = design[name].within
    return [*lineage(design, within), name] if within else [name]


def path_of(design, name, members=()):
    """`members` gives the member of each group that is not the first."""
    steps = []
    for each in lineage(design, name):
        steps.append(each)
        if each != name and design[each].type in GROUPS:
            steps.append(str(dict(members).get(each, 0)))
    return "/".join(steps)


def flatten(design, count=None):
    """Each resource under its path, once for each member. `count` overrides every group's."""
    nests, flat = nests_in(design), {}
    if not nests:
        return design
    for name, resource in design.items():
        places = [{}]
        for nest in lineage(design, name)[:-1]:
            if design[nest].type in GROUPS:
                indexes = range(count or design[nest].properties["count"])
                places = [place | {nest: index} for place in places for index in indexes]
        for place in places:

            def located(leaf, place=place):
                if type(leaf) is Attr:
                    return Attr(path_of(design, leaf.name, place), leaf.path)
                return Ref(path_of(design, leaf.name, place)) if type(leaf) is Ref else leaf

            properties = mapped(resource.properties, located)
            flat[path_of(design, name, place)] = Resource(resource.type, properties)
    return flat


def siblings(design, first, second):
    """The two, or the nests around them, at the level where they meet. None if one holds both."""
    pairs = zip(lineage(design, first), lineage(design, second), strict=False)
    return next(((one, other) for one, other in pairs if one != other), None)


def is_buildable(design):
    """Whether a sound engine can create it in an empty project, and give any group a stand-in."""
    return (
        not _reaches_into_an_empty_group(design)
        and is_sound(flatten(design, count=2))
        and _is_well_placed(design)
        and _has_an_order(design)
    )


def _reaches_into_an_empty_group(design):
    return any(
        design[nest].type in GROUPS and not design[nest].properties["count"]
        for name, each in design.items()
        for other in mentions(each.properties)
        for nest in lineage(design, other)[:-1]
        if nest not in lineage(design, name)
    )


def _is_well_placed(design):
    """Orderings that go without saying do not reach out of a nest, here or in Heat."""
    subnets = of_kind(design, "Subnet").items()
    return (
        all(design[name].within == design[p["network"].name].within for name, p in subnets)
        and not any(design[name].within for name in of_kind(design, "Router", "RouterInterface"))
        and all(len(lineage(design, name)) <= 2 for name in nests_in(design))
    )


def _has_an_order(design):
    routes = of_kind(design, "Router", "RouterInterface")
    edges = [*orderings(design), *((nest, route) for nest in nests_in(design) for route in routes)]
    after = defaultdict(list)
    for later, earlier in edges:
        if (pair := siblings(design, later, earlier)) is None:
            return False
        after[pair[0]].append(pair[1])
    try:
        graphlib.TopologicalSorter(after).prepare()
    except graphlib.CycleError:
        return False
    return True
