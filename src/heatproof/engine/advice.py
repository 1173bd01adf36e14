"""What to try about a failure or a wait. A failure is told by its kind, or else by its words."""

import re

from heatproof.engine.protection import how_to_lift
from heatproof.model.stacks import Action, FailureKind, Operation, Stack

_BY_WORDS = (
    (
        r"WaitConditionTimeout|waiting for (signals|the server's signal)",
        "See in `openstack console log show` whether the guest booted and can reach {site}. "
        "If it is only slow, raise the timeout.",
    ),
    (
        r"WaitConditionFailure|[Dd]eployment (to server )?failed|deploy_status_code",
        "The guest reported this itself. Its log is in `openstack console log show`.",
    ),
    (
        r"(?i)quota|limit exceeded|exceeds",
        "See `openstack quota show --usage`. Free something, or ask for a higher quota.",
    ),
    (
        r"No valid host",
        "No host has room for it. Try a smaller flavor, another zone or a looser server group, "
        "or give the operator the request id.",
    ),
    (r"there is no \w+.* named|are named", "Correct the name, or give an id."),
    (
        r"(?i)already (allocated|exists|in use)|overlap|no more IP",
        "Something else holds that name or address. Choose another, or free it.",
    ),
    (
        r"(?i)polic(y|ies)\b.*\b(allow|forbid)|disallowed by policy|not authorized|forbidden",
        "The cloud's policy does not let this user do it. Leave the property out, or use a login "
        "that has the role.",
    ),
    (
        r"(?i)token|trust|log ?in\b",
        "The login no longer works. Log in again, and repeat the request.",
    ),
    (
        r"(?i)is in error|internal server error|unexpected|gave up waiting|did not do it",
        "The fault is in the cloud. If it happens again, give the operator the request id.",
    ),
    (r"timed out", "If it is only slow, repeat it with a longer `--timeout`."),
    (
        r"no longer in the cloud|not in the cloud|changed behind",
        "`heatproof drift {name}` shows what has changed.",
    ),
)


def for_failure(
    stack: Stack, operation: Operation, path: str, kind: FailureKind, reason: str
) -> list[str]:
    name = stack.name
    if kind is FailureKind.PROTECTED:
        if stack.protected_since(path) is None:
            return ["Its protection has been lifted since, so this can be repeated."]
        return [f"If that is meant, run `{how_to_lift(stack, [path])}` first."]
    if kind is FailureKind.UNPLANNED:
        return [f"Make a new plan with `heatproof plan {name} --out FILE`, and review it."]
    if kind is FailureKind.RESTRICTED:
        return ["Undo the change, or take it out of the environment's `restricted_actions`."]
    site = stack.site.cfn_url if stack.site else "the stack's signal address"
    told = (
        text.format(name=name, site=site) for words, text in _BY_WORDS if re.search(words, reason)
    )
    advice = next(told, None)
    if operation.action is Action.DELETE and path:
        return [
            advice or "Remove what stands in the way.",
            f"To leave it in the cloud: `heatproof down {name} --retain {path}`.",
        ]
    return [advice or "Correct what the message names, in the template or in the cloud."]


def way_on(stack: Stack) -> list[str]:
    """From a stack at rest whose last operation failed or was rolled back."""
    name, operation = stack.name, stack.operation
    if operation.scope:
        return [f"`heatproof up {name} --existing` brings the whole stack in line again."]
    if operation.action is Action.DELETE:
        return [f"`heatproof down {name}` tries the delete again."]
    if not operation.action.has_goal:
        return [f"Repeat the {operation.action.lower()}, or update the stack."]
    again = f"`heatproof up {name} -t TEMPLATE` tries again, and keeps what is built."
    can_go_back = stack.committed_goal and not operation.committed
    return [
        again,
        *[f"`heatproof cancel {name}` goes back to the last applied revision."] * bool(can_go_back),
    ]


def for_hook(stack: Stack, path: str, hook: str) -> list[str]:
    return [
        f"`openstack stack hook clear --{hook} {stack.name} {path}` lets it go on, through the "
        f"service. `heatproof cancel {stack.name}` stops the operation."
    ]


def for_signal(stack: Stack) -> list[str]:
    site = stack.site.cfn_url if stack.site else "the stack's signal address"
    return [f"See in `openstack console log show` whether the guest booted and can reach {site}."]
