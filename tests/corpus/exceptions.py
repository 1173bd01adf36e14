"""The corpus's templates that need more than guesses, and those that cannot be built."""

from typing import NamedTuple

_HEAT = "openstack-heat-templates"
UPSTREAM = "https://raw.github.com/openstack/heat-templates/master/"  # The corpus has a copy.
_OPENSHIFT = [
    f"openshift-origin/F19/hot-template/openshift-scalable-{kind}"
    for kind in ("cpu", "cpu-nbgears", "nbgears")
]
NEED_DEFAULTS = (
    *(f"{_HEAT}/hot/barbican/{name}.yaml" for name in ("container_generic", "order", "secret")),
    *(f"{_HEAT}/{folder}/openshift.yaml" for folder in _OPENSHIFT),
)
PARAMETERS = {
    "NeCTAR-RC-heat-templates/server_with_dns_record.yaml": {"zone": "example.org."},
    **{
        f"{_HEAT}/{folder}/openshift.yaml": {
            "asg_template_repo_address": f"{UPSTREAM}{folder}/nodeinstance.yaml"
        }
        for folder in _OPENSHIFT
    },
    f"{_HEAT}/hot/nova/host_aggregate.yaml": {"hosts": "host1"},
    f"{_HEAT}/hot/resource_group/random.yaml": {"lengths": "8,9"},
    "openstack-magnum/contrib/drivers/k8s_opensuse_v1/templates/kubeminion.yaml": {
        "docker_volume_size": "1"
    },
}


class Lack(NamedTuple):
    """What the template lacks, and some of what its user is told."""

    what: str
    told: str


_REGIONS = Lack("a second region, and nested stacks there", "cannot be built in another region")
_LBAAS = "Neutron's old load balancers, which Heat has retired too"
EXCEPTIONS = {
    "NeCTAR-RC-heat-templates/glance_image.yaml": Lack(
        "the internet, for its image", "fetches only from loopback"
    ),
    "SUSE-caasp-openstack-heat-templates/caasp-stack.yaml": Lack(
        "the right indentation of runcmd", "str_replace cannot put a list in place of 'runcmd'"
    ),
    f"{_HEAT}/hot/multi_region_hello_world.yaml": _REGIONS,
    f"{_HEAT}/hot/software-config/example-templates/example-chef-template.yaml": Lack(
        "a map as its config", "config must be a map, not a list"
    ),
    f"{_HEAT}/openshift-origin/centos65/highly-available/invalid/oso_ha.yaml": Lack(
        _LBAAS, "port_id is empty"
    ),
    "openstack-magnum/contrib/drivers/k8s_opensuse_v1/templates/kubemaster.yaml": Lack(
        "parameters that it uses", "there is no parameter 'kube_master_ips_list'"
    ),
    **{
        f"redhat-openstack-openshift-on-openstack/{name}.yaml": Lack(
            _LBAAS, "needs the property 'port_id'"
        )
        for name in ("loadbalancer_neutron", "openshift")
    },
    "syseleven-heat-examples/kickstart/kickstart-ipv6.yaml": Lack(
        "a gateway, which older Neutrons gave it unasked", "must have a gateway IP"
    ),
    "syseleven-heat-examples/substacks/masterstack.yaml": _REGIONS,
    "syseleven-heat-examples/two-regions-app-lb/masterstack.yaml": _REGIONS,
}
