"""Offline validation beside Heat's verdicts on public templates."""

import csv

import pytest

from heatproof.cli import gather
from heatproof.cli.validate import find_problems
from heatproof.resources.catalogue import CATALOGUE
from tests.support import SHARED

pytestmark = pytest.mark.shared
CORPUS = SHARED / "corpus"

# Heat calls these valid, but could not build them. Each has the error that Heat does not see.
HEAT_IS_SHALLOW = {
    "openstack-heat-templates/hot/mistral/templates/autoscaling_using_mistral.yaml": (
        "has no parameter 'security_group'"
    ),
    "openstack-heat-templates/hot/software-config/example-templates/example-chef-template.yaml": (
        "config must be a map, not a list"
    ),
    "openstack-magnum/contrib/drivers/k8s_opensuse_v1/templates/kubemaster.yaml": (
        "there is no parameter 'kube_master_ips_list'"
    ),
    "syseleven-heat-examples/single-server-with-existing-floating-ip/example.yaml": (
        "parameter 'floating_ip' must match"
    ),
}


def test_validate_agrees_with_heat(monkeypatch):
    def no_network(url, most_bytes):
        raise gather.Unreadable("tests fetch nothing")

    monkeypatch.setattr(gather, "fetch", no_network)
    with (CORPUS / "verdicts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    disagreements = {}
    for row in rows:
        gatherer = gather.Gatherer(str(CORPUS / row["path"]), follow_stack_urls=False)
        environments = [str(CORPUS / path) for path in row["env"].split(",") if path]
        problems = find_problems(gatherer, environments, [], CATALOGUE)
        errors = "\n".join(str(problem) for problem in problems if not problem.is_warning)
        if bool(errors) != (row["verdict"] == "invalid"):
            disagreements[row["path"]] = errors
    for path, error in HEAT_IS_SHALLOW.items():
        assert error in disagreements.pop(path)
    assert len(rows) > 300
    assert disagreements == {}
