"""Which resource types a caller is offered: by policy, and by what the cloud has."""

from collections.abc import Collection, Mapping

from heatproof.api import faults
from heatproof.api.call import Call
from heatproof.installed import CATALOGUE
from heatproof.model.requests import Outcome, Read
from heatproof.plan.graph import Graph
from heatproof.resources.heat.stacks import HeatStack
from heatproof.template.definitions import Template
from heatproof.template.expressions import no_attribute_is_secret
from heatproof.template.heat_types import HEAT_TYPES, RETIRED
from heatproof.template.problems import MASK, InvalidTemplate, Kind

UNAVAILABLE_CODE = "99001"
# By how a type's name begins: the service, and the types under which a catalog may list it.
_SERVICES = {
    "OS::Nova::": "nova compute",
    "OS::Neutron::": "neutron network",
    "OS::Cinder::": "cinder volume",
    "OS::Glance::": "glance image",
    "OS::Aodh::": "aodh alarming",
    "OS::Barbican::": "barbican key-manager",
    "OS::Blazar::": "blazar reservation",
    "OS::Designate::": "designate dns",
    "OS::Ironic::": "ironic baremetal",
    "OS::Magnum::": "magnum container-infra container-infrastructure-management",
    "OS::Manila::": "manila sharev2 shared-file-system share",
    "OS::Mistral::": "mistral workflowv2 workflow",
    "OS::Octavia::": "octavia load-balancer",
    "OS::Swift::": "swift object-store",
    "OS::Heat::SwiftSignal": "swift object-store",
    "OS::Trove::": "trove database",
    "OS::Zaqar::": "zaqar messaging message",
    "OS::Zun::": "zun container application-container",
    "AWS::S3::": "swift object-store",
    "AWS::EC2::Instance": "nova compute",
    "AWS::EC2::Volume": "cinder volume",
    "AWS::EC2::": "neutron network",
}
_EXTENSIONS = {
    f"OS::Neutron::{start}": alias
    for start, alias in {
        "AddressScope": "address-scope",
        "ExtraRouteSet": "extraroute-atomic",
        "ExtraRoute": "extraroute",
        "FloatingIPPortForward": "floating-ip-port-forwarding",
        "ProviderNet": "provider",
        "QoSMinimumPacketRateRule": "qos-pps-minimum",
        "QoS": "qos",
        "RBACPolicy": "rbac-policies",
        "Segment": "segment",
        "SubnetPool": "subnet_allocation",
        "Trunk": "trunk",
    }.items()
}


def _entry(table: Mapping[str, str], type: str) -> str:
    starts = () if type in RETIRED else table
    return next((table[start] for start in starts if type.startswith(start)), "")


def is_allowed(call: Call, type: str) -> bool:
    return call.service.policy.allows_type(type, call.caller.credentials)


async def unavailable(call: Call, types: Collection[str]) -> dict[str, str]:
    """Why each of these types that cannot be built here cannot."""
    reasons, aliases = {}, None
    if any(_entry(_EXTENSIONS, each) for each in types):
        reply = await call.setting().client.read(Read("network", "/extensions", (), "extensions"))
        if reply.outcome is Outcome.OK:
            aliases = {each["alias"] for each in reply.body["extensions"]}
    for type in types:
        service, *listed_as = _entry(_SERVICES, type).split() or [""]
        extension = _entry(_EXTENSIONS, type)
        if listed_as and not any(call.service.has_endpoint(call.user, each) for each in listed_as):
            reasons[type] = f"{service} {listed_as[0]} endpoint is not in service catalog."
        elif extension and aliases is not None and extension not in aliases:
            reasons[type] = f"Required extension {extension} in {service} service is not available."
        elif type in HEAT_TYPES and type not in CATALOGUE:
            reasons[type] = "heatproof does not have this type."
    return reasons


def require_allowed(call: Call, types: Collection[str]) -> None:
    for type in sorted(types):
        if not is_allowed(call, type):
            raise faults.forbidden(f"You are not authorized to use {type}.")


async def require_available(call: Call, types: Collection[str]) -> None:
    for type, reason in (await unavailable(call, sorted(types))).items():
        service = _entry(_SERVICES, type).partition(" ")[0] or "heat"
        message = f"Service {service} is not available for resource type {type}, reason: {reason}"
        raise faults.bad_request(f"HEAT-E{UNAVAILABLE_CODE} {message}", "ResourceTypeUnavailable")


def require_facades(template: Template) -> None:
    if any(each.kind is Kind.FACADE for each in template.warnings):
        raise InvalidTemplate(template.warnings)


async def check_types(call: Call, graph: Graph) -> None:
    """Before a goal is accepted."""
    if (template := graph.template) is None:
        return
    require_allowed(call, template.types_used)
    await require_available(call, template.types_used)
    require_facades(template)
    own = call.service.account.region
    for resource in template.resources.values():
        region = resource.properties.known if resource.type == HeatStack.name else None
        for key in ("context", "region_name"):
            region = region.get(key) if isinstance(region, dict) else None
        if isinstance(region, str) and region not in ("", own):
            is_secret = "context" in resource.secret_properties(no_attribute_is_secret)
            name = MASK if is_secret else region[:255]
            message = (
                f'Cannot establish connection to Heat endpoint at region "{name}" due to "public '
                f'endpoint for orchestration service in {name} region not found"\n'
                "A nested stack can be built only in its parent's region."
            )
            raise faults.bad_request(message, "StackValidationFailed")
