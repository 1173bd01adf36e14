"""What each function gives. One test holds us to this table, and another holds real Heat to it."""

import yaml

from heatproof.template.expressions import EvaluationError
from heatproof.template.problems import InvalidTemplate
from tests.template.kit import Built, loaded

FAILS = "<the stack builds, but the output has an error>"
REFUSED = "<the template is refused>"
PLAIN = "<not a function, so the map stays as it is>"

HOT = [
    *("2013-05-23", "2014-10-16", "2015-04-30", "2015-10-15", "2016-04-08"),
    *("2016-10-14", "2017-02-24", "2017-09-01", "2018-03-02", "2018-08-31", "2021-04-16"),
]
CFN = ["2012-12-12", "2010-09-09"]
VERSIONS = HOT + CFN
VALUE = {"list": ["a", "b"], "text": "xyz", "none": None}
PARAMETERS = {
    "text": ("string", "hello"),
    "digits": ("string", 12),
    "number": ("number", "1.5"),
    "flag": ("boolean", "yes"),
    "items": ("comma_delimited_list", "a, b,,c"),
    "mixed": ("comma_delimited_list", [1, True]),
    "data": ("json", '{"k": [1, {"n": null}], "1": "one"}'),
}


def hot(first="2013", until="9999"):
    return [version for version in HOT if first <= version < until]


OLD = hot(until="2014") + CFN
TABLE = [
    (
        hot(),
        [
            ("get_param: text", "hello"),
            ("get_param: digits", "12"),
            ("get_param: number", 1.5),
            ("get_param: flag", True),
            ("get_param: items", ["a", " b", "", "c"]),
            ("get_param: mixed", ["1", "True"]),
            ("get_param: [text]", "hello"),
            ("get_param: [text, 1]", "e"),
            ("get_param: [items, '-1']", "c"),
            ("get_param: [items, 9]", ""),
            ("get_param: [items, x]", ""),
            ("get_param: [data, k, 1, n]", None),
            ("get_param: [data, k, 1, n, deeper]", ""),
            ("get_param: [data, 1]", ""),
            ("get_param: [data, '1']", "one"),
            ("get_param: [data, [k]]", ""),
            ("get_param: missing", FAILS),
            ("get_param: []", FAILS),
            ("get_param: 3", FAILS),
            ("get_attr: [v, value]", VALUE),
            ("get_attr: [v, value, list, -1]", "b"),
            ("get_attr: [v, value, list, '0']", None),
            ("get_attr: [v, value, text, 0]", "x"),
            ("get_attr: [v, value, missing, deeper]", None),
            ("get_attr: [v, missing]", REFUSED),
            ("get_attr: [missing, value]", REFUSED),
            ("get_attr: text", REFUSED),
            ("get_resource: missing", FAILS),
            ("get_file: note.txt", "a note\n"),
            ("list_join: ['-', [a, null, b]]", "a--b"),
            ("list_join: ['-', {get_attr: [v, value, list]}]", "a-b"),
            ("list_join: ['-', null]", ""),
            ("list_join: ['-', []]", ""),
            ("list_join: ['-', [1]]", FAILS),
            ("list_join: ['-', abc]", FAILS),
            ("list_join: [1, [a]]", FAILS),
            ("list_join: ['-']", REFUSED),
            ("str_replace: {template: a ab abc, params: {a: '1', ab: '2'}}", "1 2 2c"),
            ("str_replace: {template: a b, params: {a: b, b: a}}", "b a"),
            ("str_replace: {template: abc, params: {bc: X, ab: Y}}", "Yc"),
            ("str_replace: {template: abcd, params: {ab: X, bcd: Y}}", "aY"),
            ("str_replace: {template: a b c, params: {a: true, b: 1.5, c: null}}", "True 1.5 "),
            ("str_replace: {template: a, params: {}}", "a"),
            ("str_replace: {template: a, params: {z: y}, extra: 1}", "a"),
            ("str_replace: {template: a, params: {'': y}}", FAILS),
            ("str_replace: {template: 1, params: {}}", FAILS),
            ("str_replace: {template: a, params: {get_param: text}}", FAILS),
            ("str_replace: {template: a}", REFUSED),
            ("str_replace: {template: a, params: null}", REFUSED),
            ("resource_facade: name", REFUSED),
            ("Fn::GetAtt: [v, value]", PLAIN),
        ],
    ),
    (
        hot(until="2015-10"),
        [
            ("get_attr: [v]", REFUSED),
            ("list_join: ['-', [[a]]]", FAILS),
            ("list_join: ['-', [a], [b]]", REFUSED),
            ("str_replace: {template: a, params: {a: [1]}}", FAILS),
            ("str_split: [',', a]", PLAIN),
        ],
    ),
    (
        hot("2015-10"),
        [
            ("get_attr: [v]", {"value": VALUE}),
            ("list_join: ['-', [a], null, '', [b]]", "a-b"),
            ("list_join: ['-', [{z: 1, a: é}, [1]]]", '{"a": "\\u00e9", "z": 1}-[1]'),
            ("str_replace: {template: a, params: {a: {z: null, b: 1}}}", '{"b": 1, "z": null}'),
            ("str_split: [',', 'a,b,']", ["a", "b", ""]),
            ("str_split: [',', '']", [""]),
            ("str_split: [',', 'a,b', '1']", "b"),
            ("str_split: [',', 'a,b', -1]", "b"),
            ("str_split: [null, ' a  b ']", ["a", "b"]),
            ("str_split: [',', null]", None),
            ("str_split: [',', 'a,b', 2]", FAILS),
            ("str_split: [',', 'a,b', x]", FAILS),
            ("str_split: ['', ab]", FAILS),
            ("str_split: [',']", FAILS),
            ("str_split: text", REFUSED),
            ("Fn::Select: [0, [a]]", REFUSED),
        ],
    ),
    (hot("2014"), [("Ref: text", REFUSED), ("Fn::Join: ['', []]", REFUSED)]),
    (hot(until="2015"), [("digest: [md5, a]", PLAIN), ("repeat: {}", PLAIN)]),
    (
        hot("2015"),
        [
            ("digest: [MD5, a]", "0cc175b9c0f1b6a831c399e269772661"),
            ("digest: [md5, é]", "3406877694691ddd1dfb0aca54681407"),
            ("digest: [md5, €]", FAILS),
            ("digest: [rot13, a]", FAILS),
            ("digest: [md5, 1]", FAILS),
            ("repeat: {for_each: {X: [a, b]}, template: {X: [X1, 2]}}",
             [{"a": ["a1", 2]}, {"b": ["b1", 2]}]),
            ("repeat: {for_each: {X: [a, b], Y: [c, d]}, template: XY}", ["ac", "ad", "bc", "bd"]),
            ("repeat: {for_each: {X: [Y], Y: [c]}, template: X}", ["c"]),
            ("repeat: {for_each: {X: null}, template: X}", []),
            ("repeat: {for_each: {X: [1, 2]}, template: 5}", [5, 5]),
            ("repeat: {for_each: {X: [1]}, template: X}", FAILS),
            ("repeat: {for_each: {X: ab}, template: X}", FAILS),
            ("repeat: {for_each: {}, template: X}", FAILS),
            ("repeat: {for_each: [a], template: X}", REFUSED),
            ("repeat: {template: X}", REFUSED),
        ],
    ),
    (hot("2015", "2016-10"), [("repeat: {for_each: {X: {a: 1}}, template: X}", FAILS)]),
    (
        hot("2015", "2017-09"),
        [("repeat: {for_each: {X: [a, b], Y: [c]}, template: XY, permutations: false}",
          ["ac", "bc"])],
    ),
    (hot(until="2016"), [("map_merge: []", PLAIN)]),
    (
        hot("2016"),
        [
            ("map_merge: [{a: {x: 1}, b: 1}, null, {a: {y: 2}}]", {"a": {"y": 2}, "b": 1}),
            ("map_merge: []", {}),
            ("map_merge: [[a]]", FAILS),
            ("map_merge: {a: 1}", FAILS),
        ],
    ),
    (hot(until="2016-10"), [("if: [a, b, c]", PLAIN), ("yaql: {}", PLAIN)]),
    (
        hot("2016-10"),
        [
            ("repeat: {for_each: {X: {a: 1, b: 2}}, template: X}", ["a", "b"]),
            ("if: [holds, a, b]", "a"),
            ("if: [fails, {get_resource: missing}, b]", "b"),
            ("if: [true, a, b]", "a"),
            ("if: [null, a, b]", "a"),
            ("if: [{get_param: flag}, a, b]", "a"),
            ("if: [{not: holds}, a, b]", "b"),
            ("if: [{and: [holds, {not: fails}, true]}, a, b]", "a"),
            ("if: [{or: [fails, {equals: [1, '1']}]}, a, b]", "b"),
            ("if: [{or: [holds, missing]}, a, b]", "a"),
            ("if: [{equals: [1, true]}, a, b]", "a"),
            ("if: [{equals: [{not: holds}, false]}, a, b]", "a"),
            ("if: [missing, a, b]", REFUSED),
            ("if: [{and: [holds]}, a, b]", REFUSED),
            ("if: [{get_param: number}, a, b]", REFUSED),
            ("if: [{equals: [{get_resource: v}, 1]}, a, b]", REFUSED),
            ("if: [holds]", REFUSED),
            ("equals: [1, 1]", PLAIN),
            ("map_replace: [{a: 1, b: [2]}, {keys: {a: c}, values: {x: y}}]", {"c": 1, "b": [2]}),
            ("map_replace: [{a: x}, {keys: {a: a}, values: {x: y}}]", {"a": "y"}),
            ("map_replace: [null, null]", {}),
            ("map_replace: [{a: 1, b: 2}, {keys: {a: b}}]", FAILS),
            ("map_replace: [{a: 1, b: 2}, {keys: {a: c, b: c}}]", FAILS),
            ("map_replace: [{a: 1}, {names: {}}]", FAILS),
            ("yaql: {expression: $.data.sum(), data: [1, 2]}", 3),
            ("yaql: {expression: '$.data.list.select($.toUpper())', data: {get_attr: [v, value]}}",
             ["A", "B"]),
            ("yaql: {expression: $.data}", {}),
            ("yaql: {expression: $.data.missing}", FAILS),
            ("yaql: {expression: range(300).toList()}", FAILS),
            ("yaql: {expression: '1 +'}", REFUSED),
            ("yaql: {expression: '1', other: 2}", REFUSED),
        ],
    ),
    (hot("2016-10", "2021"), [("if: [holds, a]", REFUSED)]),
    (
        hot("2021"),
        [
            ("if: [fails, a]", None),
            ("[x, {if: [fails, a]}, {if: [holds, b]}]", ["x", "b"]),
            ("{x: {if: [fails, a]}, y: {if: [holds, {if: [fails, a]}]}, z: 1}", {"z": 1}),
            ("list_join: ['-', [a, {if: [fails, b]}, c]]", "a-c"),
        ],
    ),
    (hot(until="2017"), [("filter: [[], []]", PLAIN), ("str_replace_strict: {}", PLAIN)]),
    (
        hot("2017"),
        [
            ("filter: [[1, {a: b}], [1, '1', true, {a: b}, [1]]]", ["1", [1]]),
            ("filter: [null, [1]]", [1]),
            ("filter: [[1], '']", ""),
            ("filter: [a, [a]]", FAILS),
            ("filter: [[a]]", REFUSED),
            ("str_replace_strict: {template: a, params: {a: ''}}", ""),
            ("str_replace_strict: {template: ab, params: {ab: x, a: y}}", FAILS),
        ],
    ),
    (hot(until="2017-09"), [("list_concat: []", PLAIN), ("make_url: {}", PLAIN)]),
    (hot("2016-10", "2017-09"), [("if: [{yaql: {expression: 'true'}}, a, b]", REFUSED)]),
    (
        hot("2017-09"),
        [
            ("list_concat: [[a], null, [a, [b]]]", ["a", "a", ["b"]]),
            ("list_concat: [a]", FAILS),
            ("list_concat_unique: [[b, {a: 1}, 1], [{a: 1}, b, true]]", ["b", {"a": 1}, 1]),
            ("contains: [a, [a]]", True),
            ("contains: [1, ['1']]", False),
            ("contains: [ell, hello]", True),
            ("contains: [a, {a: 1}]", FAILS),
            ("if: [{contains: [c, {get_param: items}]}, a, b]", "a"),
            ("if: [{yaql: {expression: 1 > 2}}, a, b]", "b"),
            ("str_replace_vstrict: {template: a b, params: {a: 0, b: false}}", "0 False"),
            ("str_replace_vstrict: {template: a, params: {a: []}}", FAILS),
            ("str_replace_vstrict: {template: a, params: {a: ''}}", FAILS),
            ("repeat: {for_each: {X: [a, b], Y: [c, d]}, template: XY, permutations: false}",
             ["ac", "bd"]),
            ("repeat: {for_each: {X: [a, b], Y: [c]}, template: XY, permutations: false}", FAILS),
            ("repeat: {for_each: {X: [a]}, template: X, permutations: 'no'}", REFUSED),
            ("make_url: {}", ""),
            ("make_url: {scheme: http, host: '::1', port: '80', path: a b, fragment: é}",
             "http://[::1]:80/a%20b#%C3%A9"),
            ("make_url: {host: '[::1]', username: a@b, password: 'c/d'}", "//a%40b:c%2Fd@[::1]"),
            ("make_url: {host: h, query: {a: b c/d, n: 1}}", "//h?a=b+c/d&n=1"),
            ("make_url: {scheme: 'a:'}", FAILS),
            ("make_url: {port: 0}", REFUSED),
            ("make_url: {host: 1}", REFUSED),
            ("make_url: {host: {get_param: number}}", FAILS),
            ("make_url: {hostname: h}", REFUSED),
        ],
    ),
    (
        hot(until="2015-10") + CFN,
        [
            ("Fn::Select: ['1', [a, b]]", "b"),
            ("Fn::Select: [5, [a]]", ""),
            ("Fn::Select: [k, {k: v}]", "v"),
            ("Fn::Select: [x, {k: v}]", ""),
            ("Fn::Select: [0, '[7]']", 7),
            ("Fn::Select: [0, '']", ""),
            ("Fn::Select: [0, null]", ""),
            ("Fn::Select: [0, text]", FAILS),
            ("Fn::Select: [x, [a]]", FAILS),
            ("Fn::Select: [0]", REFUSED),
        ],
    ),
    (
        OLD,
        [
            ("Ref: text", "hello"),
            ("Ref: items", ["a", " b", "", "c"]),
            ("Ref: missing", FAILS),
            ("Fn::Join: ['', [a, {Ref: text}]]", "ahello"),
            ("Fn::Join: ['', [{Ref: number}]]", FAILS),
            ("Fn::Split: [',', 'a,b']", ["a", "b"]),
            ("Fn::Split: [',', null]", FAILS),
            ("Fn::Replace: [{$a: 1}, $a$a]", "11"),
            ("Fn::Replace: [a, b]", REFUSED),
            ("Fn::Base64: abc", "abc"),
            ("Fn::Base64: 1", FAILS),
            ("Fn::GetAZs: ''", ["nova"]),
            ("Fn::MemberListToMap: [N, V, [.member.0.N=k, .member.0.V=a=b, .member.1.N=j]]",
             {"k": "a=b"}),
            ("Fn::MemberListToMap: [N, V, [x]]", FAILS),
        ],
    ),
    (
        CFN,
        [
            ("Ref: AWS::Region", "ap-southeast-1"),
            ("Fn::GetAtt: [v, value]", VALUE),
            ("Fn::GetAtt: [v, value, list]", REFUSED),
            ("Fn::FindInMap: [sizes, {Ref: text}, disk]", 20),
            ("Fn::FindInMap: [sizes, other, disk]", FAILS),
            ("get_param: text", PLAIN),
        ],
    ),
    (["2012-12-12"], [("Fn::If: [a, b, c]", PLAIN)]),
    (
        ["2010-09-09"],
        [
            ("Fn::If: [holds, a, b]", "a"),
            ("Fn::If: [{Fn::Not: [holds]}, a, b]", "b"),
            ("Fn::If: [{Fn::And: [holds, {Fn::Or: [fails, {Ref: flag}]}]}, a, b]", "a"),
            ("Fn::If: [{Fn::Not: holds}, a, b]", REFUSED),
        ],
    ),
]  # fmt: skip
FILES = {"note.txt": "a note\n"}


def cases(version):
    """Pairs of a value as it is written and what it gives."""
    rows = [row for versions, rows in TABLE if version in versions for row in rows]
    written = [yaml.load(text, yaml.CSafeLoader) for text, _ in rows]
    return [
        (w, w if gives is PLAIN else gives) for w, (_, gives) in zip(written, rows, strict=True)
    ]


def template(version, values):
    """Has an output `o0`, `o1`, ... for each value."""
    if version in HOT:
        body = {
            "heat_template_version": version,
            "parameters": {n: {"type": t, "default": d} for n, (t, d) in PARAMETERS.items()},
            "resources": {"v": {"type": "OS::Heat::Value", "properties": {"value": VALUE}}},
            "outputs": {f"o{number}": {"value": value} for number, value in enumerate(values)},
        }
        if version >= "2016-10-14":
            body["conditions"] = {"holds": {"equals": [1, 1]}, "fails": False}
        return body
    body = {
        "AWSTemplateFormatVersion" if version < "2012" else "HeatTemplateFormatVersion": version,
        "Parameters": {
            name: {"Type": kind.title().replace("_", ""), "Default": default}
            for name, (kind, default) in PARAMETERS.items()
        },
        "Mappings": {"sizes": {"hello": {"disk": 20}}},
        "Resources": {"v": {"Type": "OS::Heat::Value", "Properties": {"value": VALUE}}},
        "Outputs": {f"o{number}": {"Value": value} for number, value in enumerate(values)},
    }
    if version < "2012":
        body["Conditions"] = {"holds": {"Fn::Equals": [1, 1]}, "fails": False}
    return body


def our_answer(version, value):
    try:
        output = loaded(template(version, [value]), files=FILES).outputs["o0"]
        return output.value.evaluate(Built(value=VALUE))
    except InvalidTemplate:
        return REFUSED
    except EvaluationError:
        return FAILS
