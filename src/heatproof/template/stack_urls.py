"""Finds the URLs of nested templates that functions put together, which reading the text cannot."""

import re

from heatproof.model.goal import Goal
from heatproof.template import paths
from heatproof.template.levels import NOT_SUPPLIED
from heatproof.template.load import load
from heatproof.template.problems import InvalidTemplate
from heatproof.template.schema import Catalogue

_KEY = "TemplateURL"
_WITH_FUNCTION = re.compile(rf"""({_KEY}["']?\s*:\s*(\{{|\n)|\btype"?:\s*\{{?\s*"?get_param)""")


def may_compute_urls(goal: Goal) -> bool:
    return any(map(_WITH_FUNCTION.search, (goal.template.text, *goal.files.values())))


def unread_urls(goal: Goal, catalogue: Catalogue) -> list[str]:
    """Those that parameters decide. The templates behind them may name more."""
    try:
        root = load(goal, catalogue, stack=None)
    except InvalidTemplate as error:  # Whoever loads it next says what else is wrong.
        urls = [each.subject for each in error.problems if each.message.endswith(NOT_SUPPLIED)]
    else:
        urls = [
            resource.properties.part(_KEY).known
            for template in filter(None, (root, *root.below.values()))
            for resource in template.resources.values()
            if resource.type == "AWS::CloudFormation::Stack"
        ]
        # A URL becomes the name of a file, which is no secret.
        hidden = [
            str(each.value) for each in root.parameters.values() if each.hidden and each.value
        ]
        urls = [url for url in urls if not any(each in str(url) for each in hidden)]
    named = {url for url in urls if isinstance(url, str) and paths.is_url(url)}
    return sorted(url for url in named if not paths.find(goal.files, "", url))
