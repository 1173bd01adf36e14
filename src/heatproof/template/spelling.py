"""Sees through what Heat's client does to a template: it sends JSON, and makes paths absolute."""

import json
from functools import lru_cache

from heatproof.model.values import Json
from heatproof.template.parser import parse
from heatproof.template.problems import Problems
from heatproof.template.versions import VERSION_KEYS

PATH_KEYS = ("type", "Type", "get_file", "TemplateURL")


def meaning(value: Json) -> Json:
    """The value with each template in it parsed, and each path cut down to its file's name."""
    if isinstance(value, str) and any(key in value for key in VERSION_KEYS):
        return _of_text(value)
    return _unspelt(value)


def _unspelt(value: Json) -> Json:
    if isinstance(value, list):
        return [meaning(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: each.rpartition("/")[2] if key in PATH_KEYS and type(each) is str else meaning(each)
        for key, each in value.items()
    }


@lru_cache(maxsize=8)
def _of_text(text: str) -> str:
    root = parse("", text, Problems())
    if root is None or not any(map(root.get, VERSION_KEYS)):
        return text
    return json.dumps(_unspelt(root.plain()), sort_keys=True)
