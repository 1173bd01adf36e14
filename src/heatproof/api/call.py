"""One request, as a handler sees it, and what a handler gives back."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from heatproof.api import faults
from heatproof.api.policy import Credentials
from heatproof.api.service import Service
from heatproof.engine.setting import Setting
from heatproof.model.objects import Object
from heatproof.model.stacks import Access, Stack
from heatproof.model.values import Json
from heatproof.openstack.keystone import Identity
from heatproof.template.limits import OverLimit, measure

_TRUTH = {"true": True, "false": False}

# A policy file can take these from guests, and can give them no other.
_GUESTS_RULES = (
    *("stacks:lookup", "resource:metadata", "resource:signal", "software_deployments:metadata"),
    *("cloudformation:DescribeStackResource", "cloudformation:ListStackResources"),
)


class Reply(NamedTuple):
    """A body of `bytes` is sent as it is. Any other is sent as JSON, unless the status is 204."""

    status: int
    body: Json = None
    headers: Mapping[str, str] = {}


class Guest(NamedTuple):
    """A caller that may reach only the resources for which its credentials were made."""

    stack_id: str
    resources: tuple[str, ...]
    rows: tuple[Object, ...] = ()  # Its own first. During a replacement, a resource has two.


@dataclass(frozen=True)
class Caller:
    credentials: Credentials
    identity: Identity | None = None  # A user's.
    guest: Guest | None = None


@dataclass
class Call:
    service: Service
    id: str
    method: str
    base_url: str  # The service's own, with no final slash.
    path: str  # As it was sent, without the query.
    query_string: str
    query: Mapping[str, list[str]]
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    address: str = ""  # The client's.
    project_id: str = ""  # From the path.
    caller: Caller = Caller(Credentials("", "", ()))

    # Who is asking

    @property
    def user(self) -> Identity:
        if self.caller.identity is None or self.caller.guest:
            raise faults.forbidden()
        return self.caller.identity

    @property
    def is_admin(self) -> bool:
        return not self.caller.guest and self.allows("context_is_admin")

    def allows(self, rule: str) -> bool:
        if self.caller.guest and rule not in _GUESTS_RULES:
            return False
        who = self.caller.credentials
        return self.service.policy.allows(rule, who, who.project_id)

    def enforce(self, rule: str) -> None:
        if not self.allows(rule):
            raise faults.forbidden()

    def owns(self, stack: Stack) -> bool:
        """Whether it is in the project of the caller's token. An admin sees others too."""
        return stack.place.project_id == self.user.token.project_id

    @property
    def token(self) -> Access:
        return Access(self.user.token.user_id, None, self.user.token.value)

    def setting(self, stack: Stack | None = None, *, by_id: bool = False) -> Setting:
        """For reading the cloud: as the caller or, in another project's stack, as its owner.

        An admin needs no owner to read objects `by_id`.
        """
        identity = None if self.caller.guest else self.caller.identity
        is_own = identity and (not stack or self.owns(stack))
        if stack and not is_own and ((stack.access and not by_id) or not identity):
            setting = self.service.setting(stack.place, stack.access)
        else:
            place = stack.place if stack and is_own else self.service.place_of(self.user)
            setting = self.service.setting(place, self.token)
        pace = replace(setting.pace, outage_s=0.0)  # Somebody is waiting.
        return replace(setting, pace=pace, user=identity.token.user_name if identity else "")

    # What is asked

    @cached_property
    def json(self) -> dict[str, Json]:
        try:
            body = msgspec.json.decode(self.body or b"{}")
            measure(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverLimit) as error:
            raise faults.bad_request(f"The request's body is not usable JSON: {error}") from None
        if body is not None and not isinstance(body, dict):
            raise faults.bad_request("The request's body must be a JSON object.")
        return body or {}

    def member(self, name: str, kind: type | tuple[type, ...], default: Json = None) -> Any:
        """Of the body. Null counts as absent."""
        value = self.json.get(name)
        if value is not None and not isinstance(value, kind):
            raise faults.bad_request(f'"{name}" cannot be of type {type(value).__name__}.')
        return default if value is None else value

    def param(self, name: str) -> str | None:
        return self.query[name][-1] if name in self.query else None

    def flag(self, name: str, default: bool = False) -> bool:
        return default if name not in self.query else truth(name, self.param(name))

    def number(self, name: str) -> int | None:
        return None if name not in self.query else whole_number(name, self.param(name))

    def url(self, *steps: str, project_id: str = "") -> str:
        parts = (quote(step, safe="") for step in (project_id or self.project_id, *steps))
        return f"{self.base_url}/v1/{'/'.join(parts)}"


Handler = Callable[..., Awaitable[Reply]]  # Takes the call, then each variable part of the path.


def truth(name: str, value: Json) -> bool:
    if (found := _TRUTH.get(str(value).lower())) is None:
        raise faults.bad_request(
            f'Unrecognized value "{value}" for "{name}", acceptable values are: true, false.'
        )
    return found


def whole_number(name: str, value: Json) -> int:
    if not (str(value).isascii() and str(value).isdecimal() and len(str(value)) < 10):
        raise faults.bad_request(f'Only integer is acceptable by "{name}", and not below 0.')
    return int(value)


def paged(
    call: Call, views: list[Json], sortable: Mapping[str, str], descending: bool
) -> list[Json]:
    """Sorts, and cuts at `marker` and `limit`. `views` come oldest first, and each has an `id`."""
    direction = call.param("sort_dir") or ("desc" if descending else "asc")
    if direction not in ("asc", "desc"):
        raise faults.bad_request(f"Unknown sort direction {direction!r}.", "Invalid")
    keys: Iterable[str] = [sortable[k] for k in call.query.get("sort_keys", ()) if k in sortable]
    views = sorted(views, key=lambda view: [view.get(key) or "" for key in keys])
    if direction == "desc":
        views.reverse()
    ids = [view["id"] for view in views]
    if (marker := call.param("marker")) in ids:
        views = views[ids.index(marker) + 1 :]
    return views[: call.number("limit")]
