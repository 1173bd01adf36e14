"""What an operator offers: flavors and availability zones, and the profile behind each."""

import json
from dataclasses import dataclass

from heatproof.cloud import checks
from heatproof.cloud.balancer.common import (
    PROVIDERS,
    REQUIRED,
    Fields,
    Resource,
    bad_option,
    failure,
    unsupported_by,
)
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Refusal, Reply, Request

_NAME: Fields = {"name": (checks.text(empty=False), REQUIRED)}
_OFFERED: Fields = {"description": (checks.TEXT, None), "enabled": (checks.boolean, True)}


def _check_provider(name: str) -> None:
    if name not in PROVIDERS:
        raise Refusal(400, f"Provider '{name}' is not enabled.")


def _profile(noun: str, member: str, kind: str, data: str, capabilities: Row) -> Resource:
    def check(request: Request, row: Row, given: Row) -> None:
        try:
            settings = json.loads(row[data])
        except (ValueError, RecursionError):
            raise bad_option(row[data], data) from None
        _check_provider(row["provider_name"])
        try:
            checks.record(capabilities)(settings)
        except (checks.Invalid, Refusal) as why:
            raise unsupported_by(row["provider_name"], str(why)) from None

    fields = {"provider_name": (checks.TEXT, REQUIRED), data: (checks.text(4096), REQUIRED)}
    return Resource(noun, member, kind, {}, {**_NAME, **fields}, check=check)


@dataclass(frozen=True)
class Offer:
    """`used_by` is the table that refers to it, and the field that does."""

    resource: Resource
    used_by: tuple[str, str]
    profile: Resource | None = None
    is_named: bool = False  # Its name is its id, and it shows no other.

    def _refuse_if_used(self, state: State, row: Row) -> None:
        kind, field = self.used_by
        if state.tables[kind].where(field, row["id"]):
            message = f"{self.resource.noun} {row['id']} is in use and cannot be modified."
            raise Refusal(409, message)

    def _check(self, request: Request, row: Row, given: Row) -> None:
        self.resource.check(request, row, given)
        namesake = self.profile and self.resource.table(request.state).first("name", row["name"])
        if namesake and namesake["_serial"] != row.get("_serial"):
            raise Refusal(409, f"A {self.resource.noun.lower()} of {row['name']} already exists.")

    def create(self, request: Request) -> Reply:
        state, given = request.state, self.resource.given(request, creating=True)
        row = given | {"id": given["name"] if self.is_named else state.uuid()}
        self._check(request, row, given)
        if self.profile:
            self.profile.find(request, given[f"{self.resource.member}_profile_id"])
        return self.resource.reply(request, self.resource.table(state).add(row), 201)

    def index(self, request: Request) -> Reply:
        return self.resource.listing(request, self.resource.table(request.state).rows.values())

    def show(self, request: Request, row_id: str) -> Reply:
        return self.resource.reply(request, self.resource.find(request, row_id))

    def update(self, request: Request, row_id: str) -> Reply:
        given, row = (
            self.resource.given(request, creating=False),
            self.resource.find(request, row_id),
        )
        if not self.profile and given.keys() - {"name"}:
            self._refuse_if_used(request.state, row)
        self._check(request, row | given, given)
        self.resource.table(request.state).update(row, given)
        return self.resource.reply(request, row)

    def delete(self, request: Request, row_id: str) -> Reply:
        row = self.resource.find(request, row_id)
        self._refuse_if_used(request.state, row)
        self.resource.table(request.state).remove(row)
        return 204, None


_FLAVOR_PROFILES = _profile(
    "Flavor profile", "flavorprofile", "lb_flavor_profiles", "flavor_data",
    {"loadbalancer_topology": checks.one_of("SINGLE", "ACTIVE_STANDBY")}
    | dict.fromkeys(("compute_flavor", "amp_image_tag"), checks.TEXT)
    | dict.fromkeys(("sriov_vip", "allow_member_sriov"), checks.boolean),
)  # fmt: skip
_ZONE_PROFILES = _profile(
    "Availability Zone Profile", "availability_zone_profile", "lb_zone_profiles",
    "availability_zone_data",
    dict.fromkeys(("compute_zone", "management_network", "volume_zone"), checks.TEXT)
    | {"valid_vip_networks": checks.array(checks.TEXT)},
)  # fmt: skip
_FLAVORS = Resource(
    "Flavor", "flavor", "lb_flavors", {"flavor_profile_id": (checks.uuid, REQUIRED)},
    {**_NAME, **_OFFERED},
)  # fmt: skip
_ZONES = Resource(
    "Availability Zone", "availability_zone", "lb_zones",
    {**_NAME, "availability_zone_profile_id": (checks.uuid, REQUIRED)}, _OFFERED, hidden=("id",),
)  # fmt: skip
# By path, and with the name that policy knows each by.
OFFERS = {
    ("flavors", "flavor"): Offer(_FLAVORS, ("load_balancers", "flavor_id"), _FLAVOR_PROFILES),
    ("flavorprofiles", "flavor-profile"): Offer(
        _FLAVOR_PROFILES, ("lb_flavors", "flavor_profile_id")
    ),
    ("availabilityzones", "availability-zone"): Offer(
        _ZONES, ("load_balancers", "availability_zone"), _ZONE_PROFILES, is_named=True
    ),
    ("availabilityzoneprofiles", "availability-zone-profile"): Offer(
        _ZONE_PROFILES, ("lb_zones", "availability_zone_profile_id")
    ),
}


def apply(state: State, balancer: Row) -> None:
    """Checks a new load balancer's flavor and zone, and settles its provider."""
    for field, table in (("flavor_id", state.lb_flavors), ("availability_zone", state.lb_zones)):
        if (asked := balancer[field]) is not None:
            if asked not in table.rows:
                raise failure(f"Invalid {field}.")
            if not table[asked]["enabled"]:
                message = f"The selected {field.removesuffix('_id')} is not allowed in this"
                raise Refusal(400, f"{message} deployment: {asked}")
    provider, flavor = balancer["provider"], state.lb_flavors.get(balancer["flavor_id"] or "")
    if flavor:
        implied = state.lb_flavor_profiles[flavor["flavor_profile_id"]]["provider_name"]
        if provider not in (None, implied):
            message = f"Flavor '{flavor['id']}' is not compatible with provider '{provider}'"
            raise Refusal(400, message)
        provider = implied
    balancer["provider"] = PROVIDERS[0] if provider is None else provider
    _check_provider(balancer["provider"])
