"""Every valid template of the corpus whose types are all in the catalogue."""

from pathlib import Path

import pytest

from heatproof.resources.catalogue import CATALOGUE
from tests.corpus.exceptions import EXCEPTIONS, NEED_DEFAULTS, PARAMETERS, UPSTREAM
from tests.corpus.runs import Case, run
from tests.e2e.test_build import CORPUS, table

pytestmark = [pytest.mark.shared, pytest.mark.exhaustive]
VALID = [row for row in table("verdicts.tsv") if row["verdict"] == "valid"]
BUILDABLE = [row for row in VALID if CATALOGUE.keys() >= set(filter(None, row["types"].split(",")))]
COPIES = {UPSTREAM: CORPUS / "openstack-heat-templates"}


def case_of(row):
    environments = [CORPUS / name for name in row["env"].split(",") if name]
    environments += [Path(__file__).with_name("defaults.yaml")] * (row["path"] in NEED_DEFAULTS)
    return Case(CORPUS / row["path"], environments, PARAMETERS.get(row["path"], {}), COPIES)


def test_nearly_all_use_only_types_that_we_have():
    assert len(BUILDABLE) / len(VALID) >= 0.96


def test_few_are_exceptions():
    assert EXCEPTIONS.keys() <= {row["path"] for row in BUILDABLE}
    assert len(EXCEPTIONS) / len(BUILDABLE) <= 0.15


@pytest.mark.parametrize("row", BUILDABLE, ids=lambda row: row["path"])
def test_it_builds_rests_and_deletes_or_says_what_it_lacks(row):
    result = run(case_of(row))
    if row["path"] in EXCEPTIONS:
        assert result.stage in ("load", "create"), result
        assert EXCEPTIONS[row["path"]].told in result.reason
    else:
        assert result.stage == "done", result.reason
