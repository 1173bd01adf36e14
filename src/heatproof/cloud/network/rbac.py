"""RBAC policies: each lends one object to one project, or to all."""

from heatproof.cloud.checks import is_uuid
from heatproof.cloud.network import attributes as a
from heatproof.cloud.network import sharing
from heatproof.cloud.network.address_groups import ADDRESS_GROUPS
from heatproof.cloud.network.attributes import REQUIRED, Attribute
from heatproof.cloud.network.collection import OWNED, Collection, revise
from heatproof.cloud.network.errors import bad_request, invalid_input
from heatproof.cloud.network.networks import NETWORKS, outside_users
from heatproof.cloud.network.qos import POLICIES
from heatproof.cloud.network.security_groups import SECURITY_GROUPS
from heatproof.cloud.network.subnet_pools import ADDRESS_SCOPES, SUBNET_POOLS
from heatproof.cloud.state import State
from heatproof.cloud.tables import Row
from heatproof.cloud.web import Caller, Refusal

_LENDABLE = {
    kind.object_type: kind
    for kind in (NETWORKS, POLICIES, SECURITY_GROUPS, ADDRESS_GROUPS, ADDRESS_SCOPES, SUBNET_POOLS)
}


def _target(value: object) -> object:
    if a.string(value) != sharing.EVERYONE and not is_uuid(value):
        raise invalid_input(f"'{value}' is not a valid target project ID; expected a UUID or '*'")
    return value


def _subject(state: State, loan: Row) -> Row:
    return _LENDABLE[loan["object_type"]].table(state)[loan["object_id"]]


def _check_new(state: State, subject: Row, loan: Row) -> None:
    target = loan["target_tenant"]
    if any(
        other["target_tenant"] == target for other in sharing.loans(state, subject, loan["action"])
    ):
        raise Refusal(
            409, "An RBAC policy already exists with those values.", "DuplicateRbacPolicy"
        )
    scope = state.address_scopes.get(subject.get("address_scope_id", ""))
    if scope and not sharing.reaches(state, scope, target):
        raise bad_request("rbac_policy", "the target has no access to the pool's address scope")


def _settle(state: State, subject: Row, ended: Row | None = None) -> None:
    """Refuses if a project depends on the loan that has `ended`."""
    sharing.reflect(state, subject)
    revise(state, subject)
    if ended is None:
        return
    is_external = ended["action"] == sharing.EXTERNAL
    borrowers = outside_users if is_external else _LENDABLE[ended["object_type"]].borrowers
    assert borrowers
    for project_id in borrowers(state, subject):
        had_it = ended["target_tenant"] in (project_id, sharing.EVERYONE)
        if project_id == subject["project_id"]:
            has_it = not is_external or subject["router:external"]
        else:
            has_it = sharing.reaches(state, subject, project_id, ended["action"])
        if had_it and not has_it:
            raise Refusal(
                409,
                f"RBAC policy on object {subject['id']} cannot be removed because other objects "
                "depend on it.",
                "RbacPolicyInUse",
            )


def _create(state: State, caller: Caller, fields: Row) -> Row:
    kind = _LENDABLE[fields["object_type"]]
    actions = [sharing.SHARED, *([sharing.EXTERNAL] if kind is NETWORKS else [])]
    if fields["action"] not in actions:
        raise invalid_input(f"Invalid action '{fields['action']}'. Valid actions: {actions}")
    subject = kind.find(state, caller, fields["object_id"])
    if not caller.owns(subject):
        raise invalid_input("Only admins can manipulate policies on objects they do not own")
    _check_new(state, subject, fields)
    loan = sharing.lend(state, fields)
    _settle(state, subject)
    return loan


def _update(state: State, caller: Caller, loan: Row, changes: Row) -> None:
    before, subject = dict(loan), _subject(state, loan)
    if loan | changes != before:
        _check_new(state, subject, loan | changes)
        state.rbac_policies.update(loan, changes)
        _settle(state, subject, before)


def _delete(state: State, caller: Caller, loan: Row) -> None:
    state.rbac_policies.remove(loan)
    _settle(state, _subject(state, loan), loan)


def _entitled(state: State, caller: Caller, rule: str, loan: Row) -> bool:
    return ":" not in rule or loan["target_tenant"] != sharing.EVERYONE


RBAC_POLICIES = Collection(
    "rbac_policy",
    missing=("RbacPolicyNotFound", "RBAC policy of type unknown with ID {} not found"),
    attributes={
        "object_type": Attribute(a.choice(*_LENDABLE), REQUIRED, put=False),
        "object_id": Attribute(a.uuid, REQUIRED, put=False),
        "action": Attribute(a.string, REQUIRED, put=False),
        "target_tenant": Attribute(_target, REQUIRED, role="member"),
    },
    read_only=(),
    create=_create,
    update=_update,
    delete=_delete,
    standard=OWNED,
    filter_only={"target_project": lambda state, caller, loan: loan["target_tenant"]},
    entitled=_entitled,
)
