"""The versions of the template language and their functions, and the service's own version."""

from importlib import metadata

from heatproof.api import faults
from heatproof.api.call import Call, Reply
from heatproof.template.versions import VERSION_KEYS, Form

# By each spelling of a function.
_PURPOSES = {
    spelling: f"A function for {purpose}."
    for spellings, purpose in {
        "get_param": "reading a parameter",
        "get_resource": "referring to a resource",
        "Ref": "referring to a resource or a parameter",
        "get_attr Fn::GetAtt": "reading a resource's attribute",
        "get_file": "including a file inline",
        "resource_facade Fn::ResourceFacade": "reading the resource that this template stands for",
        "Fn::GetAZs": "listing the availability zones",
        "Fn::FindInMap": "looking a value up in the template's mappings",
        "Fn::Select": "taking one item of a list or a map",
        "Fn::Base64": "passing a string on, which is encoded later",
        "Fn::MemberListToMap": "turning an AWS member list into a map",
        "list_join Fn::Join": "joining items into a string",
        "str_split Fn::Split": "splitting a string into a list",
        "str_replace Fn::Replace": "filling in placeholders",
        "str_replace_strict": "filling in placeholders, each of which must occur",
        "str_replace_vstrict": "filling in placeholders, each of which must occur and have a value",
        "repeat": "making one item for each combination of values",
        "digest": "hashing a string",
        "map_merge": "merging maps",
        "map_replace": "replacing a map's keys and values",
        "yaql": "evaluating a YAQL expression",
        "filter": "leaving values out of a list",
        "contains": "telling whether a list holds a value",
        "list_concat": "joining lists",
        "list_concat_unique": "joining lists without repeats",
        "make_url": "building a URL from its parts",
        "if Fn::If": "choosing a value by a condition",
        "equals Fn::Equals": "telling whether two values are equal",
        "not Fn::Not": "negating a condition",
        "and Fn::And": "telling whether all conditions hold",
        "or Fn::Or": "telling whether any condition holds",
    }.items()
    for spelling in spellings.split()
}


async def versions(call: Call) -> Reply:
    listed = [
        {
            "version": f"{key}.{name}",
            "type": "hot" if version.is_hot else "cfn",
            "aliases": [f"{key}.{each}" for each in known if known[each].name == name != each],
        }
        for key, known in sorted(VERSION_KEYS.items())
        for name, version in known.items()
        if name == version.name
    ]
    return Reply(200, {"template_versions": listed})


async def functions(call: Call, name: str) -> Reply:
    key, _, date = name.partition(".")
    if (version := VERSION_KEYS.get(key, {}).get(date)) is None:
        raise faults.Fault(404, "NotFound", f"Template with version {name[:255]} not found")
    conditions = version.condition_functions if call.flag("with_condition_func") else {}
    listed = [
        {"functions": each, "description": _PURPOSES[each]}
        for each, function in {**version.functions, **conditions}.items()
        if function is not Form.REMOVED
    ]
    return Reply(200, {"template_functions": listed})


async def build_info(call: Call) -> Reply:
    revision = {"revision": f"heatproof {metadata.version('heatproof')}"}
    return Reply(200, {"api": revision, "engine": revision})
