"""Address groups: named sets of prefixes, for security group rules."""

from heatproof.cloud.network import attributes as a
from heatproof.cloud.network.attributes import Attribute
from heatproof.cloud.network.collection import Collection, insert, just_revise, revise
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal


def _addresses(value: object) -> list[str]:
    return list(dict.fromkeys(str(a.block(each)) for each in a.items(a.ip_or_cidr)(value)))


def _borrowers(state: State, group: Row) -> list[str]:
    rules = state.security_group_rules.where("remote_address_group_id", group["id"])
    return [rule["project_id"] for rule in rules]


def _delete(state: State, caller: Caller, group: Row) -> None:
    if _borrowers(state, group):
        message = f"Address group {group['id']} is in use on one or more security group rules."
        raise Refusal(409, message, "AddressGroupInUse")
    state.address_groups.remove(group)


def add(state: State, caller: Caller, group: Row, body: Row) -> None:
    given = a.required("addresses", body, _addresses)
    if held := [each for each in given if each in group["addresses"]]:
        message = f"Addresses {held} already exist in the address group {group['id']}."
        raise Refusal(400, message, "AddressesAlreadyExist")
    revise(state, group, {"addresses": group["addresses"] + given})


def remove(state: State, caller: Caller, group: Row, body: Row) -> None:
    given = a.required("addresses", body, _addresses)
    if absent := [each for each in given if each not in group["addresses"]]:
        message = f"Addresses {absent} not found in the address group {group['id']}."
        raise Refusal(404, message, "AddressesNotFound")
    revise(state, group, {"addresses": [each for each in group["addresses"] if each not in given]})


ADDRESS_GROUPS = Collection(
    "address_group",
    missing=("AddressGroupNotFound", "Address group {} could not be found."),
    attributes={
        "name": a.NAME,
        "description": a.NAME,
        "addresses": Attribute(_addresses, [], put=False),
    },
    read_only=("shared",),
    create=lambda state, caller, fields: insert(state, state.address_groups, fields, revision=0),
    update=just_revise,
    delete=_delete,
    borrowers=_borrowers,
)
