"""What each version of the language has: its sections, its keys and exactly its own functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

from heatproof.model.values import Json, Unknown, is_known
from heatproof.template import data_functions as data
from heatproof.template import queries
from heatproof.template import text_functions as text
from heatproof.template.expressions import Function
from heatproof.template.limits import CommandHint
from heatproof.template.nodes import Node
from heatproof.template.problems import Kind, Problems, Span, closest, kind_of


class Form(Enum):
    """A function that needs more than its arguments, so the compiler does its work."""

    PARAMETER = auto()
    RESOURCE = auto()
    REF = auto()
    ATTRIBUTE = auto()
    FILE = auto()
    FACADE = auto()
    MAPPING = auto()
    ZONES = auto()
    IF = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    REMOVED = auto()


Functions = Mapping[str, Function | Form]


@dataclass(frozen=True)
class Version:
    name: str
    is_hot: bool
    functions: Functions
    condition_functions: Functions

    def since(self, date: str) -> bool:
        return self.is_hot and self.name >= date

    def word(self, hot_word: str) -> str:
        """The spelling of a key: CFN writes `depends_on` as `DependsOn`."""
        return hot_word if self.is_hot else hot_word.title().replace("_", "")

    @property
    def sections(self) -> list[str]:
        words = ["description", "parameters", "resources", "outputs"]
        words.append("parameter_groups" if self.is_hot else "mappings")
        if self.condition_functions:
            words.append("conditions")
        return [*VERSION_KEYS, *map(self.word, words)]


def _list_of(least: int, most: int | None = None) -> Callable[[Json], bool]:
    return lambda value: isinstance(value, list) and least <= len(value) <= (most or len(value))


def _is_map(value: Json) -> bool:
    return isinstance(value, dict | Unknown)


def _replace_form(value: Json) -> bool:
    return isinstance(value, dict) and "template" in value and _is_map(value.get("params"))


def _repeat_form(value: Json) -> bool:
    return isinstance(value, dict) and "template" in value and _is_map(value.get("for_each"))


def _yaql_form(value: Json) -> bool:
    if not isinstance(value, dict) or value.keys() - {"expression", "data"}:
        return False
    if isinstance(value.get("expression"), str):
        queries.check(value["expression"])
    return isinstance(value.get("expression"), str | Unknown)


def _url_form(value: Json) -> bool:
    if not isinstance(value, dict) or value.keys() - set(text.URL_PARTS):
        return False
    # A scheme with a colon is refused only once the value is asked for.
    known = {key: part for key, part in value.items() if key != "scheme" and is_known(part)}
    text.make_url(known)
    return True


def _replace(**options: bool) -> Function:
    usage = "{template: text, params: {placeholder: value}}"
    return Function(
        partial(text.replace, **options), usage, _replace_form, effort=text.replace_effort
    )


def _repeat(**options: bool) -> Function:
    usage = "{for_each: {placeholder: [items]}, template: value}"
    return Function(partial(data.repeat, **options), usage, _repeat_form, effort=data.repeat_effort)


_PAIR = _list_of(2, 2)
_JOIN = Function(text.join_one, "[delimiter, [strings]]", _PAIR)
_EQUALS = Function(data.equals, "[value, value]", _PAIR)
_CONTAINS = Function(data.contains, "[value, [values]]", _PAIR)
_YAQL = Function(queries.evaluate, "{expression: text, data: value}", _yaql_form)
_SHARED_WITH_CFN: Functions = {
    "Ref": Form.REF,
    "Fn::GetAZs": Form.ZONES,
    "Fn::ResourceFacade": Form.FACADE,
    "Fn::Join": _JOIN,
    "Fn::Select": Function(data.select, "[index, list or map]", _PAIR, passes_unknowns=True),
    "Fn::Split": Function(text.split_cfn, "[delimiter, string]", _PAIR),
    "Fn::Base64": Function(text.base64, "string", passes_unknowns=True),
    "Fn::Replace": Function(
        text.replace_cfn,
        "[{placeholder: value}, text]",
        lambda v: _PAIR(v) and _is_map(v[0]),
        effort=text.replace_effort,
    ),
    "Fn::MemberListToMap": Function(
        data.member_list_to_map,
        "[key name, value name, [members]]",
        lambda v: _list_of(3, 3)(v) and isinstance(v[0], str) and isinstance(v[1], str),
    ),
}

# Each version keeps what the one before it had.
_HOT_CHANGES: dict[str, Functions] = {
    "2013-05-23": {
        **_SHARED_WITH_CFN,
        "get_param": Form.PARAMETER,
        "get_resource": Form.RESOURCE,
        "get_attr": Form.ATTRIBUTE,
        "get_file": Form.FILE,
        "resource_facade": Form.FACADE,
        "list_join": _JOIN,
        "str_replace": _replace(structures=False),
    },
    "2014-10-16": {name: Form.REMOVED for name in _SHARED_WITH_CFN if name != "Fn::Select"},
    "2015-04-30": {
        "repeat": _repeat(over_maps=False, can_pair=False),
        "digest": Function(text.digest, "[algorithm, string]"),
    },
    "2015-10-15": {
        "Fn::Select": Form.REMOVED,
        "list_join": Function(
            text.join_many, "[delimiter, [items], ...]", _list_of(2), effort=text.join_effort
        ),
        "str_replace": _replace(),
        "str_split": Function(
            text.split,
            "[delimiter, string, optional index]",
            lambda v: not isinstance(v, str | dict),
        ),
    },
    "2016-04-08": {"map_merge": Function(data.map_merge, "[map, ...]", passes_unknowns=True)},
    "2016-10-14": {
        "if": Form.IF,
        "yaql": _YAQL,
        "repeat": _repeat(can_pair=False),
        "map_replace": Function(data.map_replace, "[map, {keys: {old: new}, values: {old: new}}]"),
    },
    "2017-02-24": {
        "filter": Function(data.without, "[[values to leave out], [values]]", _PAIR),
        "str_replace_strict": _replace(all_used=True),
    },
    "2017-09-01": {
        "contains": _CONTAINS,
        "list_concat": Function(data.list_concat, "[list, ...]", passes_unknowns=True),
        "list_concat_unique": Function(data.list_concat_unique, "[list, ...]"),
        "str_replace_vstrict": _replace(all_used=True, none_empty=True),
        "repeat": replace(
            _repeat(),
            usage="{for_each: {placeholder: [items]}, template: value, permutations: boolean}",
            well_formed=lambda v: _repeat_form(v) and isinstance(v.get("permutations", True), bool),
        ),
        "make_url": Function(
            text.make_url,
            "{" + ", ".join(text.URL_PARTS) + "}, each optional",
            _url_form,
        ),
    },
    "2018-03-02": {},
    "2018-08-31": {},
    "2021-04-16": {},
}
_HOT_CONDITION_CHANGES: dict[str, Functions] = {
    "2016-10-14": {
        "get_param": Form.PARAMETER,
        "equals": _EQUALS,
        "not": Form.NOT,
        "and": Form.AND,
        "or": Form.OR,
    },
    "2017-09-01": {"yaql": _YAQL, "contains": _CONTAINS},
}
_ALIASES = {
    "newton": "2016-10-14",
    "ocata": "2017-02-24",
    "pike": "2017-09-01",
    "queens": "2018-03-02",
    "rocky": "2018-08-31",
    "wallaby": "2021-04-16",
}


def _hot_versions() -> dict[str, Version]:
    versions = {}
    functions: Functions = {}
    conditions: Functions = {}
    for date, changes in _HOT_CHANGES.items():
        functions = {**functions, **changes}
        conditions = {**conditions, **_HOT_CONDITION_CHANGES.get(date, {})}
        versions[date] = Version(date, True, functions, conditions)
    return versions | {alias: versions[date] for alias, date in _ALIASES.items()}


_CFN: Functions = {**_SHARED_WITH_CFN, "Fn::FindInMap": Form.MAPPING, "Fn::GetAtt": Form.ATTRIBUTE}
_CFN_CONDITIONS: Functions = {
    "Ref": Form.PARAMETER,
    "Fn::FindInMap": Form.MAPPING,
    "Fn::Equals": _EQUALS,
    "Fn::Not": Form.NOT,
    "Fn::And": Form.AND,
    "Fn::Or": Form.OR,
}
VERSION_KEYS: dict[str, dict[str, Version]] = {
    "heat_template_version": _hot_versions(),
    "HeatTemplateFormatVersion": {"2012-12-12": Version("2012-12-12", False, _CFN, {})},
    "AWSTemplateFormatVersion": {
        "2010-09-09": Version("2010-09-09", False, {**_CFN, "Fn::If": Form.IF}, _CFN_CONDITIONS)
    },
}
# The first HOT version that has each function.
_INTRODUCED = {name: date for date, new in reversed(_HOT_CHANGES.items()) for name in new}
_AWS_ONLY = ("Fn::Sub", "Fn::ImportValue", "Fn::Cidr", "Fn::Transform")
SUCCESSORS = {
    "Ref": "get_resource or get_param",
    "Fn::Join": "list_join",
    "Fn::Split": "str_split",
    "Fn::Replace": "str_replace",
    "Fn::Select": "a path in get_param or get_attr, or str_split with an index",
    "Fn::ResourceFacade": "resource_facade",
    "Fn::Base64": "the string itself",
}


def warn_if_meant_as_function(name: str, at: Span, version: Version, problems: Problems) -> None:
    """Heat silently reads a function that the version lacks as a map with one entry."""
    if "\xa0" in name and name.strip() in version.functions:
        message = f"{name.strip()} is plain data here, because of a no-break space beside it"
        problems.warn(at, message, hint="replace it with a plain space")
    elif name in _INTRODUCED or name.startswith("Fn::"):
        hint = None
        if version.is_hot and name in _INTRODUCED:
            hint = f"it needs heat_template_version {_INTRODUCED[name]} or later"
        elif name not in _AWS_ONLY and (match := closest(name, version.functions)):
            hint = f"did you mean {match!r}?"
        message = f"{name} is plain data here: it is not a function in version {version.name}"
        problems.warn(at, message, hint=hint)
    elif name.startswith(("get_", "str_", "list_")) and name != "get_input":
        match = closest(name, version.functions)
        if match:
            message = f"{name} is plain data here: there is no such function"
            problems.warn(at, message, hint=f"did you mean {match!r}?")


def version_of(root: Node, problems: Problems) -> Version | None:
    start = "a template starts with a line such as 'heat_template_version: 2021-04-16'"
    if not isinstance(root.value, dict):
        found = "empty" if root.value is None else f"{kind_of(root.value)}, not a map"
        problems.add(root, f"the template is {found}", hint=start)
        return None
    keys = [key for key in root.value if key in VERSION_KEYS]
    if not keys:
        is_environment = root.get("resource_registry") or root.get("parameter_defaults")
        misplaced = CommandHint("this looks like an environment file; pass it with -e")
        hint = misplaced if is_environment else start
        first = next(iter(root.value.values()), root)
        problems.add(
            first.label, "the template does not name its version", hint=hint, kind=Kind.VERSION
        )
        return None
    if len(keys) > 1:
        problems.add(
            root.value[keys[1]].label,
            f"{keys[0]} already names the version",
            hint="keep one of the two",
            kind=Kind.VERSION,
        )
        return None
    node, versions = root.value[keys[0]], VERSION_KEYS[keys[0]]
    version = versions.get(node.value) if isinstance(node.value, str) else None
    if version is None:
        hint = f"choose from {', '.join(versions)}"
        problems.add(node, f"there is no such {keys[0]}", hint=hint, kind=Kind.VERSION)
    return version
