"""The CFN API's parameters, and its replies and errors: XML, or JSON with `ContentType=JSON`."""

import json
import re
from functools import wraps
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from heatproof.api import faults
from heatproof.api.call import Call, Handler, Reply
from heatproof.api.faults import Fault
from heatproof.model.errors import HeatproofError
from heatproof.model.values import Json

_AS_JSON = ("Metadata", "TemplateBody")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NOT_A_NAME = re.compile(r"[^\w.-]|^(?![A-Za-z_])", re.ASCII)
_BY_TYPE = {
    "StackExists": (400, "AlreadyExists"),
    "ActionInProgress": (400, "InvalidAction"),
    "RequestLimitExceeded": (400, "RequestLimitExceeded"),
}
_BY_STATUS = {
    401: (403, "AccessDenied"),
    403: (403, "AccessDenied"),
    429: (429, "Throttling"),
    503: (503, "ServiceUnavailable"),
}


class AwsFault(Fault):
    """Its type is AWS's code."""


def params_of(call: Call) -> dict[str, str]:
    """From the query and, unless it is a signal's, from the body of a form."""
    params = dict(parse_qsl(call.query_string, keep_blank_values=True))
    is_form = call.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
    if is_form and call.path.strip("/") == "v1":
        params |= parse_qsl(call.body.decode(errors="replace"), keep_blank_values=True)
    if any("\x00" in value for value in params.values()):
        raise faults.bad_request("A parameter holds a character that is not allowed.")
    return params


def _element(name: str, value: Json) -> str:
    if name in _AS_JSON:
        text = escape(json.dumps(value))
    elif isinstance(value, dict):
        text = "".join(_element(key, each) for key, each in value.items())
    elif isinstance(value, list):
        text = "".join(_element("member", each) for each in value)
    else:
        text = escape(_NOT_XML.sub("\ufffd", "" if value is None else str(value)))
    name = _NOT_A_NAME.sub("_", name.replace(":", "."))
    return f"<{name}>{text}</{name}>"


def reply(call: Call, status: int, name: str, value: Json) -> Reply:
    if call.param("ContentType") == "JSON" or b"ContentType=JSON" in call.body.split(b"&"):
        return Reply(status, {name: value})
    body = _element(name, value).encode("ascii", "xmlcharrefreplace")
    return Reply(status, body, {"Content-Type": "application/xml"})


def aws_errors(handler: Handler) -> Handler:
    @wraps(handler)
    async def answer(call: Call, *arguments: str) -> Reply:
        try:
            return await handler(call, *arguments)
        except (Fault, HeatproofError) as error:
            fault = error if isinstance(error, Fault) else faults.fault_of(error)
        usual = _BY_STATUS.get(fault.status, (400, "InvalidParameterValue"))
        status, code = _BY_TYPE.get(fault.type, usual)
        if isinstance(fault, AwsFault):
            status, code = fault.status, fault.type
        shown = {"Type": "Sender" if status < 500 else "Server", "Code": code}
        made = reply(call, status, "ErrorResponse", {"Error": shown | {"Message": fault.message}})
        return made._replace(headers={**fault.headers, **made.headers})

    return answer
