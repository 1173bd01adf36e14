"""Requests to a cloud and its replies, as plain data."""

from enum import StrEnum

from msgspec import Struct

from heatproof.model.values import Json

# Two more services. One is Keystone under the service's own login, and one is heatproof's store.
STACK_DOMAIN, SOFTWARE_CONFIGS = "stack domain", "software config"
CATALOG = "catalog"  # The path is a service. The reply is why it cannot be used, or null.
OTHER_STACKS = "other stacks"  # The store again: the links of the project's other stacks.
FED_BY = "fed by"  # And again. The path is a server, and the reply is `engine.software.feeder_of`.
OBJECT_STORE = "object-store"


class Read(Struct, frozen=True, cache_hash=True):
    """A GET. It is hashable, because observations are kept under the read that made them.

    `service` is one of compute, network, volume, image and identity. `path` follows the service's
    versioned root ("/ports", "/servers/ID") and is already percent-encoded. `listing` names the
    list in the reply's body; every page of it is fetched. `microversion` is the one to ask for.
    `ask` is a JSON body, for the rare question that a service takes only as a POST. A `plain`
    read, and any write to Swift, is answered with `url`, `headers` and `text` in place of JSON.
    """

    service: str
    path: str
    query: tuple[tuple[str, str], ...] = ()
    listing: str | None = None
    microversion: str | None = None
    ask: str | None = None
    headers: tuple[tuple[str, str], ...] = ()
    plain: bool = False


class Request(Struct, frozen=True):
    """A request that changes something. The fields mean what those of `Read` do."""

    service: str
    method: str
    path: str
    body: Json = None
    microversion: str | None = None
    headers: tuple[tuple[str, str], ...] = ()


class Outcome(StrEnum):
    """What a reply, or the lack of one, means. The status code alone does not say."""

    OK = "ok"
    NOT_FOUND = "not found"
    BUSY = "busy"  # Not done; the object is in a state that passes by itself.
    CONFLICT = "conflict"  # Not done; something exists already, or is in use.
    OVER_QUOTA = "over quota"  # Not done.
    FORBIDDEN = "forbidden"  # Not done; policy says no.
    REFUSED = "refused"  # Not done, for any other reason that waiting will not cure.
    UNAVAILABLE = "unavailable"  # Not done: no connection was made, or a rate limiter answered.
    ERROR = "error"  # Perhaps done: the service itself answered 500.
    LOST = "lost"  # Perhaps done: a timeout, a broken or garbled reply, or 502, 503 or 504.

    @property
    def in_doubt(self) -> bool:
        return self in (Outcome.ERROR, Outcome.LOST)


class Reply(Struct, frozen=True):
    """`message` is the cloud's own explanation of a failure, in one line of bounded length."""

    outcome: Outcome
    status: int = 0
    body: Json = None
    message: str = ""
    request_id: str = ""
    retry_after_s: float | None = None
