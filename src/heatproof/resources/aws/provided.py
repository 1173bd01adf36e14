"""Types that stand for a template of ours: a database server and an alarm."""

import base64
from collections.abc import Sequence
from typing import ClassVar

from heatproof.model.values import UNKNOWN, Json, Properties, is_known
from heatproof.resources.aws import templates
from heatproof.resources.aws.instance_schema import NO_EFFECT
from heatproof.resources.base import Attribute, Mistakes, attributes
from heatproof.resources.heat.composite import Composite, Expansion, Inside, Site, member_attribute
from heatproof.resources.heat.stacks import nest
from heatproof.template.expressions import select
from heatproof.template.schema import UPDATE, List, String


class Provided(Composite):
    template: ClassVar[str]

    def parameters(self, want: Properties, site: Site) -> Properties:
        raise NotImplementedError

    def secret_parameters(self, want: Properties, site: Site) -> frozenset[str]:
        """By default a parameter has its property's name."""
        return site.secret_keys({key: each for key, each in want.items() if key[:1] != "$"})

    def expand(self, want: Properties, site: Site) -> Expansion | None:
        parameters, secret = self.parameters(want, site), self.secret_parameters(want, site)
        return nest(self.template, parameters, secret.intersection(parameters), site)

    def composed_reference(self, inside: Inside) -> Json:
        return inside.identity.arn

    def composed_attribute(self, name: str, path: Sequence[Json], inside: Inside) -> Json:
        if name.startswith("resource."):
            return member_attribute(name, path, inside)
        return select(inside.output(name), path) if name in inside.outputs else None


def _text(*, required: bool = True, **details: Json) -> String:
    return String(required=required, on_change=UPDATE, **details)


def _optional(default: str, **details: Json) -> String:
    return _text(required=False, default=default, **details)


def _sql_text(text: str) -> str:
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "''"))


def _setup_sql(database: str, user: str, password: str) -> str:
    """In base64, so that no shell or YAML reads the user's text."""
    name, by = "`{}`".format(database.replace("`", "``")), _sql_text(password)
    sql = (
        f"CREATE DATABASE {name};\n"
        f"GRANT ALL ON {name}.* TO {_sql_text(user)}@'%' IDENTIFIED BY {by};\n"
        f"SET PASSWORD FOR 'root'@'localhost' = PASSWORD({by});\n"
    )
    return base64.b64encode(sql.encode()).decode()


_REMAKES = "A change replaces the server, and its data is lost."


class DbInstance(Provided):
    name = "AWS::RDS::DBInstance"
    template = templates.DATABASE
    properties = {
        "AllocatedStorage": _text(doc=NO_EFFECT),
        "DBInstanceClass": _text(doc="`db.` and the name of a flavor."),
        "DBName": _text(doc=_REMAKES),
        "DBSecurityGroups": List(on_change=UPDATE, doc=NO_EFFECT),
        "Engine": _text(allowed=("MySQL",)),
        "KeyName": _optional("", doc=_REMAKES),
        "MasterUsername": _text(doc=_REMAKES),
        "MasterUserPassword": _text(secret=True, doc=_REMAKES),
        "Port": _optional("3306", doc=_REMAKES),
    }
    attributes = attributes(**{"Endpoint.Address": Attribute(), "Endpoint.Port": Attribute()})

    def mistakes(self, properties: Properties) -> Mistakes:
        port, size = properties["Port"], properties["DBInstanceClass"]
        if is_known(port) and not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536):
            yield "Port", "Port must be a number from 1 to 65535"
        if is_known(size) and not size.startswith("db."):
            yield "DBInstanceClass", "DBInstanceClass is db. and a flavor, such as db.m1.small"

    def parameters(self, want: Properties, site: Site) -> Properties:
        size = want["DBInstanceClass"]
        login = [want[key] for key in ("DBName", "MasterUsername", "MasterUserPassword")]
        return {
            "DBInstanceClass": size.removeprefix("db.") if is_known(size) else UNKNOWN,
            "Setup": _setup_sql(*login) if is_known(login) else UNKNOWN,
            **{key: want[key] for key in ("KeyName", "Port")},
        }


_OPERATORS = {
    "GreaterThanOrEqualToThreshold": "ge", "GreaterThanThreshold": "gt",
    "LessThanThreshold": "lt", "LessThanOrEqualToThreshold": "le",
}  # fmt: skip
_STATISTICS = {
    "SampleCount": "count", "Average": "avg", "Sum": "sum", "Minimum": "min", "Maximum": "max"
}  # fmt: skip
_SIZES = [
    *(f"{scale}bytes".title() for scale in ("", "kilo", "mega", "giga", "tera")),
    *(f"{scale}bits".title() for scale in ("", "kilo", "mega", "giga", "tera")),
    "Count",
]
_UNITS = (
    *("None", "Percent", "Seconds", "Milliseconds", "Microseconds"),
    *_SIZES,
    *(f"{each}/Second" for each in _SIZES),
)
_ACTIONS = ("AlarmActions", "OKActions", "InsufficientDataActions")


class CloudWatchAlarm(Provided):
    name = "AWS::CloudWatch::Alarm"
    template = templates.ALARM
    properties = {
        "AlarmDescription": _optional("An alarm"),
        "ComparisonOperator": _text(allowed=tuple(_OPERATORS)),
        "Dimensions": List(on_change=UPDATE, doc="Maps with `Name` and `Value`."),
        "EvaluationPeriods": _text(),
        "MetricName": _text(),
        "Namespace": _optional("system/linux", doc=NO_EFFECT),
        "Period": _text(doc="In seconds."),
        "Statistic": _text(allowed=tuple(_STATISTICS)),
        "Threshold": _text(),
        "Units": _optional("None", allowed=_UNITS, doc=NO_EFFECT),
        **dict.fromkeys(_ACTIONS, List(on_change=UPDATE, doc="URLs.")),
    }

    def mistakes(self, properties: Properties) -> Mistakes:
        dimensions = properties.get("Dimensions")
        for each in dimensions if isinstance(dimensions, list) else ():
            if is_known(each) and not (isinstance(each, dict) and {"Name", "Value"} <= each.keys()):
                yield "Dimensions", "each dimension has a Name and a Value"

    def parameters(self, want: Properties, site: Site) -> Properties:
        plain = ("AlarmDescription", "EvaluationPeriods", "MetricName", "Period", "Threshold")
        dimensions = want.get("Dimensions", [])
        return {
            **{key: want[key] for key in plain},
            **{key: want.get(key, []) for key in _ACTIONS},
            "ComparisonOperator": _OPERATORS.get(want["ComparisonOperator"], UNKNOWN),
            "Statistic": _STATISTICS.get(want["Statistic"], UNKNOWN),
            "Dimensions": (
                {str(each["Name"]): each["Value"] for each in dimensions}
                if is_known(dimensions)
                else UNKNOWN
            ),
        }
