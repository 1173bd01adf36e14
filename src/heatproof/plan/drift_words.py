"""A finding as a person reads it: names for ids, no secrets, and a part's told as its owner's."""

import re
from dataclasses import replace

from heatproof.model.objects import Object
from heatproof.model.values import Json
from heatproof.plan.context import Context
from heatproof.plan.drift import NOT_READ, Finding, Kind, mentions
from heatproof.resources.collections import BY_NOUN
from heatproof.resources.world import Refusal
from heatproof.template.schema import List

HIDDEN = "(hidden)"
_LONG = 30  # Characters.
_SIGNATURE = re.compile(r"(?i)(?:(?<=[?&]signature=)|(?<=[?&]temp_url_sig=))[^&\s]+")


def readable(context: Context, row: Object, finding: Finding) -> Finding:
    main, key = context.facts.objects.get(row.owner or "", row), finding.property
    secrets = [main.properties.get(each) for each in main.secret]
    hides = key in main.secret or (row.owner and mentions(secrets, finding.expected))
    if hides and finding.kind is not Kind.ATTACHED:
        finding = replace(finding, expected=HIDDEN, found=HIDDEN, note="")
    elif key:
        names = _names(context, row, main, key, finding.found)
        expected, found = _named(finding.expected, names), _named(finding.found, names)
        if expected == found:  # Two objects may have one name.
            expected, found = _named(finding.expected, {}), _named(finding.found, {})
        finding = replace(finding, expected=expected, found=found)
    if row.owner:
        its = f"its {context.kind(row).noun} {row.id}"
        finding = replace(finding, note=f"{its}: {finding.note}" if finding.note else its)
    return finding


def abridged(expected: Json, found: Json) -> tuple[Json, Json]:
    """Two long lists, with "..." for the entries that they share."""
    if not (isinstance(expected, list) and isinstance(found, list)):
        return expected, found
    lacking, extra = (
        [e for e in expected if e not in found],
        [e for e in found if e not in expected],
    )
    if not (lacking or extra) or len(str([e for e in expected if e in found])) < _LONG:
        return expected, found
    return [*lacking, "..."], [*extra, "..."]


def _names(context: Context, row: Object, main: Object, key: str, found: Json) -> dict[str, str]:
    """If the template gives names, what was found is looked up, so that the two can be compared."""
    names = {id: name.partition("/")[2] for name, id in main.names.items()}
    declared = (context.kind(row).properties or {}).get(key)
    declared = declared.item if isinstance(declared, List) else declared
    by_name = mentions(row.properties.get(key), [id for id in names if names[id] != id])
    if declared and declared.refers_to and by_name:
        for id in found if isinstance(found, list) else [found]:
            if id and isinstance(id, str) and id not in (*names, NOT_READ):
                try:
                    body = context.about(row).get(BY_NOUN[declared.refers_to], id)
                except Refusal:
                    continue
                names[id] = (body or {}).get("name") or id
    return names


def _named(value: Json, names: dict[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _named(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    return _SIGNATURE.sub("******", names.get(value, value)) if isinstance(value, str) else value
