"""Runs every template under some folders, and prints where each one stopped."""

import argparse
import re
import traceback
from collections import Counter
from pathlib import Path

from tests.corpus.runs import Case, Result, run

_VERSION = re.compile(r"^\W{0,9}(heat_template_version|\w+TemplateFormatVersion)\b", re.MULTILINE)
_OWN_TYPE = re.compile(r"""type: *['"]?((?!OS::(?:Nova|Neutron|Heat|Cinder)::\w+\s)\w+::[\w:]+)""")


def _registry_for(path):
    """A file nearby that maps one of the template's own types."""
    types = set(_OWN_TYPE.findall(path.read_text(errors="replace")))
    for each in sorted(path.parent.rglob("*env*")) if types else ():
        text = each.read_text(errors="replace") if each.is_file() else ""
        if "resource_registry" in text and any(name in text for name in types):
            return [each]
    return []


def cases_in(place):
    """A template's environment is the file beside it that is named after it."""
    for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
        is_text = path.suffix in (".yaml", ".yml", ".template", ".json", ".hot") and path.is_file()
        if is_text and _VERSION.search(path.read_text(errors="replace")):
            names = (".env", "-env.yaml", "_env.yaml", ".env.yaml")
            beside = (path.with_name(path.stem + name) for name in names)
            yield Case(path, [each for each in beside if each.is_file()] or _registry_for(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="+", type=Path, metavar="FOLDER_OR_FILE")
    parser.add_argument("--trace", action="store_true")
    arguments, stages = parser.parse_args(), Counter()
    for case in (case for place in arguments.places for case in cases_in(place)):
        try:
            result = run(case, trace=print if arguments.trace else None)
        except Exception:
            result = Result("crash", traceback.format_exc(-3))
        stages[result.stage] += 1
        print(result.stage, case.path, " ".join(result.reason.split())[:600], sep="\t", flush=True)
    print(dict(stages))


main()
