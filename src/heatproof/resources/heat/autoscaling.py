"""A scaling group of any resource."""

from collections.abc import Sequence

from heatproof.model.values import Json, Properties, is_known
from heatproof.resources.base import Mistakes
from heatproof.resources.heat.composite import Inside, Site, member_attribute
from heatproof.resources.heat.scaling import ScalingGroup, SizeKeys, in_service
from heatproof.resources.world import Refusal
from heatproof.template.expressions import select
from heatproof.template.schema import UPDATE, Integer, Map, Number

_MEMBER_KEYS = ("type", "properties", "metadata", "deletion_policy", "update_policy", "description")


class AutoScalingGroup(ScalingGroup):
    name = "OS::Heat::AutoScalingGroup"
    properties = {
        "resource": Map(required=True, on_change=UPDATE),
        "min_size": Integer(required=True, on_change=UPDATE, minimum=0),
        "max_size": Integer(required=True, on_change=UPDATE, minimum=0),
        "desired_capacity": Integer(on_change=UPDATE, doc="Sets the size when it changes."),
        "cooldown": Integer(on_change=UPDATE, doc="In seconds."),
        "rolling_updates": Map(
            {
                "min_in_service": Integer(default=0, minimum=0),
                "max_batch_size": Integer(default=1, minimum=1),
                "pause_time": Number(default=0, minimum=0),
            },
            default={"min_in_service": 0, "max_batch_size": 1, "pause_time": 0},
            on_change=UPDATE,
        ),
    }
    attributes = None
    usual_attributes = ("current_size", "outputs", "outputs_list", "refs", "refs_map")
    keys = SizeKeys("desired_capacity", "min_size", "max_size", "cooldown")
    shown_in_plans = (*keys, "rolling_updates")

    def mistakes(self, properties: Properties) -> Mistakes:
        yield from super().mistakes(properties)
        if not isinstance(member := properties["resource"], dict):
            return
        if is_known(member.get("type")) and not isinstance(member.get("type"), str):
            yield "resource", "resource needs a type, written as a string"
        for key, value in member.items():
            if not value or not is_known(value):
                continue
            if key not in _MEMBER_KEYS:
                yield "resource", f"resource cannot have {key!r}"
            elif key in ("properties", "metadata", "update_policy") and not isinstance(value, dict):
                yield "resource", f"resource.{key} must be a map"
            elif key == "deletion_policy" and value not in self.deletion_policies:
                yield "resource", "resource.deletion_policy must be Delete or Retain"

    def definition(self, want: Properties, site: Site) -> Json:
        if not isinstance(member := want["resource"], dict):
            return {}
        given = member.get("properties") or {}
        secret = site.secret_keys(
            given if isinstance(given, dict) else {}, "resource", "properties"
        )
        return {
            **member,
            "properties": given,
            "secret": sorted(secret),
            "secret_metadata": bool(site.secret_keys({"metadata": None}, "resource")),
        }

    def rolling_policy(self, want: Properties, site: Site) -> Json:
        return want["rolling_updates"] if is_known(want["rolling_updates"]) else {}

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        members = in_service(inside)
        if name == "current_size":
            return len(members)
        if name == "refs":
            return select([inside.reference(each) for each in members], path)
        if name == "refs_map":
            return select({each: inside.reference(each) for each in members}, path)
        if name in ("outputs", "outputs_list"):
            if not path:
                raise Refusal(f"a group's `{name}` has to be followed by an attribute's name")
            found = {each: inside.attribute(each, path[0], path[1:]) for each in members}
            return found if name == "outputs" else list(found.values())
        if name.startswith("resource."):
            _, place, *rest = name.split(".", 2)
            if not place.isdecimal() or int(place) >= len(members):
                raise Refusal(f"the group has no member at position {place}")
            return member_attribute(
                ".".join(["resource", members[int(place)], *rest]), path, inside
            )
        if name != "show":
            raise Refusal(f"{self.name} has no attribute {name!r}")
        return None

    def attribute_names(self, inside: Inside) -> Sequence[str]:
        return ("current_size", "refs", "refs_map")
