"""Groups of like resources, and chains of unlike ones."""

import itertools
from collections.abc import Callable, Sequence

from heatproof.model.stacks import Action
from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.heat import batching
from heatproof.resources.heat.composite import (
    Batch,
    Composite,
    Expansion,
    Inside,
    Site,
    member_attribute,
)
from heatproof.resources.world import Refusal
from heatproof.template import limits
from heatproof.template.definitions import Member
from heatproof.template.expressions import select
from heatproof.template.schema import UPDATE, Boolean, Integer, List, Map, String


class _Members(Composite):
    """Any name that is not an attribute of its own gives that attribute of each member."""

    attributes = None

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        members = inside.properties["$members"]
        if name.startswith("resource."):
            return member_attribute(name, path, inside)
        if name == "refs":
            return select([inside.reference(each) for each in members], path)
        if name == "refs_map":
            return select({each: inside.reference(each) for each in members}, path)
        if name == "removed_rsrc_list":
            return select(sorted(set(inside.properties.get("$removed", {}).values())), path)
        if name == "attributes":
            if not path:
                raise Refusal("a group's `attributes` has to be followed by an attribute's name")
            return {each: inside.attribute(each, path[0], path[1:]) for each in members}
        return [inside.attribute(each, name, path) for each in members]

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return ("refs", "refs_map", "removed_rsrc_list")


class ResourceGroup(_Members):
    name = "OS::Heat::ResourceGroup"
    usual_attributes = ("attributes", "refs", "refs_map", "removed_rsrc_list")
    properties = {
        "count": Integer(default=1, on_change=UPDATE, minimum=0),
        "resource_def": Map(
            {"type": String(required=True), "properties": Map(), "metadata": Map()},
            required=True,
            on_change=UPDATE,
        ),
        "index_var": String(default="%index%", on_change=UPDATE, minimum=3),
        "removal_policies": List(
            Map({"resource_list": List(default=[])}), default=[], on_change=UPDATE
        ),
        "removal_policies_mode": String(
            default="append", on_change=UPDATE, allowed=("append", "update")
        ),
    }
    shown_in_plans = ("count", "removal_policies", "removal_policies_mode")

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        committed, count = site.committed or {}, want["count"]
        removed = dict(committed.get("$removed", {}))
        if not site.rolling_back and is_known(want["removal_policies"]):
            known = removed | current.get("$removed", {})
            listed = [
                str(each) for policy in want["removal_policies"] for each in policy["resource_list"]
            ]
            names = {each: known.get(each) or member_named(each) for each in listed}
            adopts = site.world.operation.action is Action.ADOPT
            kept = removed if adopts or want["removal_policies_mode"] == "append" else {}
            removed = kept | {each: name for each, name in names.items() if name}
        if not isinstance(count, int):
            count = len(committed.get("$members", "0"))
        elif count > limits.current().group_size:
            raise Refusal(str(limits.OverLimit("group_size", "the group is too large")))
        skipped = set(removed.values())
        free = (name for name in map(str, itertools.count()) if name not in skipped)
        definition = want["resource_def"]
        kind = definition.get("type") if isinstance(definition, dict) else None
        return {
            "$members": list(itertools.islice(free, count)),
            "$removed": removed,
            "$source": batching.source_digest(kind if count else None, site),
        }

    def adopted_wiring(self, members: Sequence[str]) -> Properties:
        """A gap among the indexes is a member that was removed."""
        indexes = {int(name) for name in members if name.isdecimal() and len(name) < 6}
        gaps = [str(each) for each in range(max(indexes, default=0)) if each not in indexes]
        return {"$removed": {name: name for name in gaps}} if gaps else {}

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        definition, index_var = want["resource_def"], want["index_var"]
        if not isinstance(definition, dict) or not is_known([definition["type"], index_var]):
            return None
        given = definition.get("properties", {})
        if not isinstance(given, dict):
            return None
        batches = _batches(want, site)
        secret = site.secret_keys(given, "resource_def", "properties")
        names = sorted(
            {*want["$members"], *(n for batch in batches for n in batch.members)}, key=int
        )
        members = [
            Member(
                name,
                definition["type"],
                _indexed(given, index_var, name),
                secret,
                definition.get("metadata"),
            )
            for name in names
        ]
        certain = is_known([want["count"], want["removal_policies"]])
        return Expansion(site.template.of_members(site.definition, members), certain, batches)


def _indexed(value: Json, index_var: str, name: str) -> Json:
    if isinstance(value, dict):
        return {key: _indexed(each, index_var, name) for key, each in value.items()}
    if isinstance(value, list):
        return [_indexed(each, index_var, name) for each in value]
    return value.replace(index_var, name) if isinstance(value, str) else value


def _batches(want: Properties, site: Site) -> list[Batch]:
    """New members first, in `batch_create`'s batches. Then the others, from the highest down."""
    policy = (
        site.update_policy
        if isinstance(site.update_policy, dict) and is_known(site.update_policy)
        else {}
    )
    committed = site.committed or {}
    existing = set(committed.get("$members", ()))
    new = [name for name in want["$members"] if name not in existing]
    old = [name for name in reversed(want["$members"]) if name in existing]
    changed = any(
        site.meant(want[key]) != site.meant(committed.get(key))
        for key in ("resource_def", "index_var", "$source")
    )
    creating, rolling = policy.get("batch_create"), policy.get("rolling_update")
    if rolling is not None and old and changed:
        # Stand-ins keep enough members in service. The committed group has no use for them.
        total = len(want["$members"])
        taken = {*existing, *want["$members"], *want["$removed"].values()}
        unused = (name for name in map(str, itertools.count()) if name not in taken)
        new += itertools.islice(unused, batching.shortfall(rolling, total, len(old), total))
    return batching.batches(new, old, creating, rolling, changed, site)


class ResourceChain(_Members):
    name = "OS::Heat::ResourceChain"
    usual_attributes = ("attributes", "refs")
    properties = {
        "resources": List(String(), required=True, on_change=UPDATE),
        "concurrent": Boolean(default=False, on_change=UPDATE),
        "resource_properties": Map(on_change=UPDATE),
    }
    shown_in_plans = ("resources", "concurrent")

    def wiring(
        self,
        want: Properties,
        site: Site,
        current: Properties,
        member_named: Callable[[str], str | None],
    ) -> Properties:
        types = want["resources"]
        return {
            "$members": [
                str(index) for index in range(len(types) if isinstance(types, list) else 0)
            ]
        }

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        given = want.get("resource_properties", {})
        if not is_known([want["resources"], want["concurrent"]]) or not isinstance(given, dict):
            return None
        secret = site.secret_keys(given, "resource_properties")
        members = [
            Member(
                str(index),
                kind,
                given,
                secret,
                after=(str(index - 1),) if index and not want["concurrent"] else (),
            )
            for index, kind in enumerate(want["resources"])
        ]
        return Expansion(site.template.of_members(site.definition, members))

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return ("refs",)
