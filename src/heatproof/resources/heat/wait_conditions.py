"""Handles, which gather signals, and wait conditions, which count them."""

import json
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import parse_qs

from msgspec.structs import replace

from heatproof.model.messages import Signal
from heatproof.model.objects import Object
from heatproof.model.steps import Write
from heatproof.model.values import UNKNOWN, Json, Properties
from heatproof.resources.base import INHERITED, Attribute, ResourceType, Signalled, attributes
from heatproof.resources.heat import signals, stack_users, transports
from heatproof.resources.swift import boxes
from heatproof.resources.world import Noting, Refusal, World
from heatproof.template.schema import UPDATE, Integer, Number, Property, String

_MOST_BYTES = 2_000_000  # Of all the signals that one handle keeps.


def _received(handle: Object) -> dict[str, Json]:
    """By id. Each has a status, a reason, data, and the time."""
    return dict(handle.data.get("signals", {}))


class Handle(transports.Signalling):
    """`fields` are a signal's names for its id, status, reason and data."""

    fields: ClassVar[tuple[str, str, str, str]]

    def create(self, row: Object, world: World) -> Write | None:
        if self.needs_address(row.properties):
            signals.require_site(row, world)
        stack_users.credentials(row, world)
        boxes.box_of(row, world)
        return None

    def created_id(self, row: Object, reply: Json) -> str:
        return str(row.data[signals.ACCESS_KEY])

    def metadata(self, row: Object, world: World) -> Json:
        return {
            id: {name: each[name.lower()] for name in self.fields[1:]}
            for id, each in _received(row).items()
        }

    def completed(self, row: Object, details: Json) -> dict[str, Json]:
        return dict(details or {})

    def signal_mistake(self, row: Object, details: Json) -> str | None:
        given = self.completed(row, details)
        if given.keys() != set(self.fields):
            return f"Metadata format invalid: a signal has the keys {', '.join(self.fields)}."
        if given[self.fields[1]] not in ("SUCCESS", "FAILURE"):
            return "Metadata format invalid: the status must be SUCCESS or FAILURE."
        if len(json.dumps([given, _received(row)])) > _MOST_BYTES:
            return f"A handle keeps {_MOST_BYTES} bytes of signals."
        return None

    def signal(self, row: Object, signal: Signal, world: World) -> Signalled:
        if mistake := self.signal_mistake(row, signal.details):
            raise Refusal(mistake)
        id, status, reason, data = map(self.completed(row, signal.details).get, self.fields)
        entry = {"status": status, "reason": reason, "data": data, "at": signal.at}
        kept = replace(row, data=row.data | {"signals": _received(row) | {str(id): entry}})
        return Signalled([kept], f"Signal: status:{status} reason:{reason}")


def _for_token(text: str) -> Attribute:
    def read(row: Object, body: Json, world: World) -> Json:
        if row.properties["signal_transport"] != "TOKEN_SIGNAL":
            return None
        return text.format(token=signals.token_of(row), endpoint=signals.native_url(row, world))

    return Attribute("Null unless the transport is `TOKEN_SIGNAL`.", read, (), "{token}" in text)


def _how_to_signal(row: Object, body: Json, world: World) -> Json:
    transport = row.properties["signal_transport"]
    how: Json = {} if transport == "NO_SIGNAL" else None
    if transport == "CFN_SIGNAL":
        how = {"alarm_url": signals.signed_url(row, world, "waitcondition")}
    elif box := boxes.box_of(row, world):
        how = {"alarm_url": boxes.temp_url(box, "PUT", boxes.SIGNAL)}
    elif user := stack_users.credentials(row, world):
        how = user | {"alarm_url": signals.native_url(row, world, user["project_id"])}
    return json.dumps(how)


class WaitConditionHandle(Handle):
    name = "OS::Heat::WaitConditionHandle"
    properties = {
        "signal_transport": String(
            default="TOKEN_SIGNAL", allowed=(*transports.SIGNALS, "TOKEN_SIGNAL")
        )
    }
    attributes = attributes(
        curl_cli=_for_token(
            "curl -i -X POST -H 'X-Auth-Token: {token}' -H 'Content-Type: application/json' "
            "-H 'Accept: application/json' {endpoint}"
        ),
        endpoint=_for_token("{endpoint}"),
        token=_for_token("{token}"),
        signal=Attribute("JSON: the URL, and any credentials.", _how_to_signal, secret=True),
    )
    fields = ("id", "status", "reason", "data")

    def needs_address(self, properties: Properties) -> bool | None:
        return properties.get("signal_transport") not in ("NO_SIGNAL", "TEMP_URL_SIGNAL")

    def parts(self, properties: Properties, world: World) -> list[tuple[str, Properties]]:
        if transports.uses_swift(properties):
            return [(boxes.Box.name, {"versioned": True})]
        return super().parts(properties, world)

    def completed(self, row: Object, details: Json) -> dict[str, Json]:
        """A signal with no id is a new one, and never takes the place of one that has an id."""
        received = _received(row)
        number = len(received) + 1
        while str(number) in received:
            number += 1
        usual = (number, "SUCCESS", f"Signal {number} received", None)
        return dict(zip(self.fields, usual, strict=True)) | (details or {})


class WaitCondition(ResourceType):
    """`fields` are its names for the handle, the timeout and the count."""

    name: ClassVar[str] = "OS::Heat::WaitCondition"
    properties: ClassVar[Mapping[str, Property]] = {
        "handle": String(required=True),
        "timeout": Number(required=True, minimum=1, maximum=43200, doc="In seconds."),
        "count": Integer(default=1, minimum=1, on_change=UPDATE),
    }
    attributes = attributes(data=Attribute("JSON: each signal's data, by its id."))
    fields: ClassVar[tuple[str, str, str]] = ("handle", "timeout", "count")
    handles: ClassVar[str] = "wait condition handle"
    known_as: ClassVar[str] = "WaitCondition"  # In the reasons that clients match.
    no_data: ClassVar[Json] = {}

    def handle_of(self, row: Object, world: World) -> Object | None:
        """It is named by its id, or by its URL, which has the id in it."""
        given = row.properties[self.fields[0]]
        id = parse_qs(given.partition("?")[2]).get("AWSAccessKeyId", [given])[0]
        handle = world.ours(id)
        return handle if handle and handle.type.endswith("WaitConditionHandle") else None

    def box_of(self, handle: Object, world: World) -> Object | None:
        return boxes.box_of(handle, world)

    def _signals(self, row: Object, world: World, *, noting: bool = False) -> dict[str, Json]:
        handle = self.handle_of(row, world)
        if handle is None or (box := self.box_of(handle, world)) is None:
            return _received(handle) if handle else {}
        texts = dict(row.data.get("texts", {}))
        received = _received(handle) | boxes.signals_in(box, texts, world)
        if noting and texts != row.data.get("texts", {}):  # So that each is fetched once.
            last = max(received.values(), key=lambda each: each["at"])
            raise Noting(
                {"texts": texts}, f"Signal: status:{last['status']} reason:{last['reason']}"
            )
        return received

    def _data(self, row: Object, world: World) -> str:
        data = {id: each["data"] for id, each in self._signals(row, world).items()}
        return json.dumps(data or self.no_data)

    def attribute(self, name: str, row: Object, body: Json, world: World, key: Json = None) -> Json:
        if name == "show":
            return None
        if row.id is None:
            return UNKNOWN
        if name in row.data.get(INHERITED, ()):
            return row.data[INHERITED][name]
        return self._data(row, world) if world.live else row.data.get("data")

    def learn(self, row: Object, body: Json, world: World) -> dict[str, Json]:
        """Resources see the data as it was then, so that a late signal replaces nothing."""
        is_new = row.status.endswith("IN_PROGRESS")
        outdated: Json = {INHERITED: {}} if INHERITED in row.data and row.seen is not None else {}
        return {"data": self._data(row, world), **outdated} if is_new else {}

    def await_rest(self, row: Object, body: Json, world: World) -> None:
        if not row.status.endswith("IN_PROGRESS") or (world.rolling_back and row.committed):
            return
        if (handle := self.handle_of(row, world)) is None:
            raise Refusal(f"{self.fields[0]} is not a valid {self.handles} of this stack")
        received = self._signals(row, world, noting=True).values()
        failures = [each for each in received if each["status"] != "SUCCESS"]
        _refuse_failures(row, failures, self.known_as, world)
        reasons = [str(each["reason"]) for each in received if each["status"] == "SUCCESS"]
        timeout_s, count = (row.properties[key] for key in self.fields[1:])
        if len(reasons) >= count or handle.properties.get("signal_transport") == "NO_SIGNAL":
            return
        tally, until = f"{len(reasons)} of {count} received", row.status_at + timeout_s
        if world.now >= until:
            told = f" - {';'.join(reasons)}" if reasons else ""
            raise Refusal(f"{self.known_as}Timeout: {tally}{told}")
        polls = self.box_of(handle, world) is not None
        transports.await_guest(f"signals ({tally})", world, None if polls else until)


def _refuse_failures(row: Object, failures: list[Json], known_as: str, world: World) -> None:
    """A failure fails one operation. The next waits for the guest to try again."""
    number = world.operation.number
    if row.data.get("failed_in") == number:
        raise Refusal(f"{known_as}Failure: {row.data['failure']}")
    if new := [each for each in failures if each["at"] > row.data.get("failed_at", 0)]:
        reasons = ";".join(str(each["reason"]) for each in new)[:1000]
        latest = max(each["at"] for each in new)
        raise Noting({"failed_in": number, "failed_at": latest, "failure": reasons})
