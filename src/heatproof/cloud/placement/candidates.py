"""Allocation candidates: every way in which one tree, with what is shared with it, can serve.

A query has groups, told apart by a suffix. One provider serves the whole of a suffixed group, while
each class of the plain group may come from another.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from heatproof.cloud import checks
from heatproof.cloud.placement import common, ledger, providers, wishes
from heatproof.cloud.placement.wishes import BAD_VALUE, Condition, Wish
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request, not_implemented

MOST_COMBINATIONS = 100_000  # The cloud serves nobody else while it tries them.
_SHARES = "MISC_SHARES_VIA_AGGREGATE"
_IN_GROUPS = {"resources": 10, "required": 17, "member_of": 21, "in_tree": 31}
_OVERALL = {"limit": 16, "group_policy": 25, "root_required": 35, "same_subtree": 36}

Part = tuple[str, dict[str, int]]  # A group's suffix, and what one provider must give it.
Served = dict[str, list[Row]]  # The providers of each group.


def _groups(request: Request, subtrees: list[list[str]]) -> dict[str, Wish]:
    ending = "[a-zA-Z0-9_-]{1,64}" if request.version >= 33 else "[1-9][0-9]*"
    known, suffixes = dict(_OVERALL), []
    for name in request.query:
        if match := re.fullmatch(f"({'|'.join(_IN_GROUPS)})({ending})?", name):
            known[name] = max(_IN_GROUPS[match[1]], 25 if match[2] else 0)
            suffixes.append(match[2] or "")
    common.only_parameters(request, known)
    groups = {suffix: wishes.read(request, suffix) for suffix in dict.fromkeys(suffixes)}
    if not any(wish.resources for wish in groups.values()):
        why = "At least one request group (`resources` or `resources{$S}`) is required."
        raise common.bad_query(why, "placement.query.missing_value")
    placed = {suffix for subtree in subtrees for suffix in subtree}
    if "" in placed or placed - groups.keys():
        raise common.bad_query("`same_subtree` takes the suffixes of request groups.", BAD_VALUE)
    for suffix, wish in groups.items():
        if not (wish.resources or suffix in placed):
            raise common.bad_query(f"Group '{suffix}' has no resources.", BAD_VALUE)
        _refuse_conflict(wish.traits)
    return groups


def _refuse_conflict(traits: Condition) -> None:
    if any(choices <= traits.forbidden for choices in traits.one_of_each):
        raise common.bad_query("Conflicting required and forbidden traits found.", BAD_VALUE)


def _may_serve(row: Row, root: Row, wish: Wish, part: Part) -> bool:
    suffix, amounts = part
    if suffix:
        return wish.suits(row) and ledger.fits(row, amounts)
    inherited = root["aggregates"] if row["root_id"] == root["id"] else []
    return (
        wish.root_id in (None, row["root_id"])
        and wish.traits.forbidden.isdisjoint(row["traits"])
        and wish.aggregates.is_met(row["aggregates"] + inherited)
        and ledger.fits(row, amounts)
    )


def _choices(
    request: Request, groups: dict[str, Wish], parts: list[Part]
) -> Iterator[tuple[Row, ...]]:
    """A provider for each part."""
    if len(request.query.get("root_required", ())) > 1:
        why = "'root_required' may be specified only once."
        raise common.bad_query(why, "placement.query.duplicate_key")
    of_root = wishes.traits(request, "root_required", any_of=False)
    _refuse_conflict(of_root)
    table = request.state.resource_providers
    sharing = [row for row in table.rows.values() if _SHARES in row["traits"]]
    trees: defaultdict[str, list[Row]] = defaultdict(list)
    for row in table.rows.values():
        trees[row["root_id"]].append(row)
    for root_id, tree in trees.items():
        root = table[root_id]
        if of_root.is_met(root["traits"]):
            joined = {aggregate for row in tree for aggregate in row["aggregates"]}
            near = (row for row in sharing if not joined.isdisjoint(row["aggregates"]))
            pool = tree + [row for row in near if row["root_id"] != root_id]
            able = ([r for r in pool if _may_serve(r, root, groups[p[0]], p)] for p in parts)
            yield from product(*able)


def _go_together(
    request: Request, groups: dict[str, Wish], served: Served, subtrees: list[list[str]]
) -> bool:
    traits = [name for row in served.get("", ()) for name in row["traits"]]
    if "" in groups and not groups[""].traits.is_met(traits):
        return False
    apart = [rows[0]["id"] for suffix, rows in served.items() if suffix]
    if request.param("group_policy") == "isolate" and len(set(apart)) < len(apart):
        return False
    roots = {row["id"]: row["root_id"] for rows in served.values() for row in rows}
    if request.version < 29 and len(set(roots.values())) < len(roots):
        return False
    for subtree in subtrees:
        rows = [served[suffix][0] for suffix in subtree]
        above_all = set.intersection(*(set(providers.lineage(request.state, row)) for row in rows))
        if not any(row["id"] in above_all for row in rows):
            return False
    return True


def index(request: Request) -> Reply:
    table = request.state.resource_providers
    subtrees = [[s.strip() for s in v.split(",")] for v in request.query.get("same_subtree", ())]
    groups = _groups(request, subtrees)
    limit = checks.checked("limit", request.query.get("limit", ["999999"])[0], checks.integer(1))
    if (policy := request.param("group_policy")) is not None:
        checks.checked("group_policy", policy, checks.one_of("none", "isolate"))
    elif sum(map(bool, groups)) > 1:
        raise Refusal(400, 'The "group_policy" parameter is required with several groups.')
    parts: list[Part] = [(suffix, wish.resources) for suffix, wish in groups.items() if suffix]
    if "" in groups:
        parts += [("", {name: amount}) for name, amount in groups[""].resources.items()]
    found: dict[tuple[str, ...], Row] = {}
    for tried, choice in enumerate(_choices(request, groups, parts)):
        if tried == MOST_COMBINATIONS:
            raise not_implemented(f"a search of more than {MOST_COMBINATIONS} combinations")
        served: Served = defaultdict(list)
        taken: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (suffix, amounts), row in zip(parts, choice, strict=True):
            served[suffix].append(row)
            if amounts:
                taken[row["id"]].update(amounts)
        has_room = all(ledger.fits(table[key], amounts) for key, amounts in taken.items())
        if has_room and _go_together(request, groups, served, subtrees):
            found[tuple(row["id"] for row in choice)] = _request_view(request, taken, served)
        if len(found) == limit:
            break
    used = {provider_id for choice in found for provider_id in choice}
    roots = {table[provider_id]["root_id"] for provider_id in used if request.version >= 29}
    classes = {name for _, amounts in parts for name in amounts}
    summaries = {
        row["id"]: _summary(request, row, classes)
        for row in table.rows.values()
        if row["id"] in used or row["root_id"] in roots
    }
    return 200, {"allocation_requests": list(found.values()), "provider_summaries": summaries}


def _request_view(request: Request, taken: dict[str, Counter[str]], served: Served) -> Row:
    if request.version < 12:
        listed = [{"resource_provider": {"uuid": k}, "resources": v} for k, v in taken.items()]
        return {"allocations": listed}
    shown: Row = {"allocations": {key: {"resources": amounts} for key, amounts in taken.items()}}
    if request.version >= 34:
        shown["mappings"] = {s: sorted({row["id"] for row in rows}) for s, rows in served.items()}
    return shown


def _summary(request: Request, row: Row, classes: set[str]) -> Row:
    resources = {
        name: {"capacity": ledger.capacity(inventory), "used": row["used"].get(name, 0)}
        for name, inventory in row["inventories"].items()
        if request.version >= 27 or name in classes
    }
    shown = {"resources": resources} | ({"traits": row["traits"]} if request.version >= 17 else {})
    return shown | (providers.place_in_tree(row) if request.version >= 29 else {})
